"""Spot's SDK as a client of the sandbox at SANDBOX_URL, and as the judge of the request bodies on standard input."""

import inspect
import json
import os
import sys
import unittest

import requests
from spotinst_sdk2 import SpotinstSession
from spotinst_sdk2.client import SpotinstClientException
from spotinst_sdk2.models.mrscaler import aws

URL = os.environ["SANDBOX_URL"]

# The model of each member that holds objects.
MODELS = {
    "action": aws.Action,
    "applications": aws.Application,
    "availability_zones": aws.AvailabilityZone,
    "bootstrap_actions": aws.BootstrapActions,
    "capacity": aws.Capacity,
    "cloning": aws.Cloning,
    "cluster": aws.Cluster,
    "compute": aws.Compute,
    "configurations": aws.Configurations,
    "core_group": aws.CoreGroup,
    "core_scaling": aws.Scaling,
    "dimensions": aws.Dimension,
    "down": aws.Metric,
    "ebs_block_device_configs": aws.SingleEbsConfig,
    "ebs_configuration": aws.EbsConfiguration,
    "file": aws.File,
    "instance_groups": aws.InstanceGroups,
    "instance_weights": aws.InstanceWeight,
    "master_group": aws.MasterGroup,
    "new": aws.New,
    "provisioning_timeout": aws.ProvisioningTimeout,
    "scaling": aws.Scaling,
    "scheduling": aws.Scheduling,
    "statements": aws.Statement,
    "steps": aws.Steps,
    "strategy": aws.Strategy,
    "tags": aws.Tag,
    "task_group": aws.TaskGroup,
    "tasks": aws.Task,
    "termination_policies": aws.TerminationPolicy,
    "up": aws.Metric,
    "volume_specification": aws.VolumeSpecification,
    "wrapping": aws.Wrapping,
}


def client(token="sandbox-spot-token", account="act-1"):
    session = SpotinstSession(auth_token=token, account_id=account, base_url=URL)
    return session.client("mrScaler_aws", print_output=False)


def control(path, body):
    requests.post(f"{URL}/_sandbox/{path}", json=body, timeout=30).raise_for_status()


def tasks(target, **more):
    group = aws.TaskGroup(capacity=aws.Capacity(minimum=0, target=target, maximum=9), **more)
    return aws.Compute(instance_groups=aws.InstanceGroups(task_group=group))


def wrap():
    return aws.EMR(
        name="extra",
        region="us-west-2",
        strategy=aws.Strategy(wrapping=aws.Wrapping(source_cluster_id="j-1")),
        compute=tasks(2, instance_types=["m5.xlarge"], life_cycle="SPOT"),
    )


def strangers(model, body):
    """Yields the members of a body for which the SDK's model has no parameter."""
    for name, value in body.items():
        if name not in inspect.signature(model).parameters:
            yield f"{model.__name__}.{name}"
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from strangers(MODELS[name], item)


class Sandbox(unittest.TestCase):
    def refused(self, words, call, *arguments):
        with self.assertRaises(SpotinstClientException) as caught:
            call(*arguments)
        self.assertIn(words, caught.exception.message)

    def test_a_scaler_is_created_resized_and_deleted(self):
        spot = client(account="act-life")
        scaler = spot.create_emr(wrap())["id"]
        self.assertEqual([each["id"] for each in spot.get_all_emr()], [scaler])
        self.refused("does not exist", client().get_emr, scaler)

        spot.update_emr(scaler, aws.EMR(compute=tasks(4)))
        control("clock", {"advance_seconds": 10})
        self.assertEqual(spot.get_emr(scaler)["compute"]["instance_groups"]["task_group"]["capacity"]["target"], 4)
        self.assertEqual(spot.get_emr_cluster(scaler)["id"], "j-1")
        machines = [each for each in spot.get_emr_instances(scaler) if each["instance_group_role"] == "TASK"]
        self.assertEqual([each["status"] for each in machines], ["Running"] * 4)

        spot.delete_emr(scaler)
        control("clock", {"advance_seconds": 3})
        self.refused('"code": 400', spot.get_emr, scaler)
        self.assertEqual(spot.get_all_emr(), [])

    def test_tags_cannot_change(self):
        scaler = client().create_emr(wrap())["id"]
        update = aws.EMR(compute=aws.Compute(tags=[aws.Tag(tag_key="a", tag_value="b")]))
        self.refused("cannot be updated", client().update_emr, scaler, update)

    def test_a_wrap_takes_no_core_group(self):
        scaler = wrap()
        scaler.compute.instance_groups.core_group = aws.CoreGroup(target=0)
        self.refused("not allowed", client().create_emr, scaler)

    def test_a_wrong_token_is_refused(self):
        self.refused('"code": 401', client(token="wrong").get_all_emr)


class Bodies(unittest.TestCase):
    def test_the_sdk_knows_every_member_but_two(self):
        spot = client()
        bodies = [spot.convert_json(body, spot.camel_to_underscore) for body in json.load(sys.stdin)]
        unknown = {name for body in bodies for name in strangers(aws.EMR, body)}
        self.assertEqual(unknown, {"EMR.core_scaling", "Action.max_target_capacity"})


if __name__ == "__main__":
    unittest.main()
