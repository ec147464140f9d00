"""Holds the sandbox's AWS against boto3. Needs a fresh sandbox at SANDBOX_URL."""

import gzip
import itertools
import json
import os
import time
import unittest
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import ClientError, HTTPClientError

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

URL = os.environ["SANDBOX_URL"].rstrip("/")
SESSION = boto3.Session()
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
ACCOUNTS = (str(number) for number in itertools.count(900_000_000_001))
UNTHROTTLED = 1000
CREATE, RESIZE, TERMINATE, STEP, COPY = 10, 5, 3, 3, 5

INVALID = "ValidationException"
BAD_REQUEST = "InvalidRequestException"
ENDED = "shutting down, terminated, or finished"
NOT_READY = "may only be modified when the cluster is running or waiting"


def control(method, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    with DIRECT.open(urllib.request.Request(f"{URL}/_sandbox/{path}", data, method=method), timeout=10) as reply:
        return json.load(reply)


def advance(seconds):
    control("POST", "clock", {"advance_seconds": seconds})


def fault(operation, effect, **counts):
    control("POST", "faults", {"operation": operation, "effect": effect, **counts})


def client(service, key, secret="sandbox-secret", token=None, region="us-east-1", **config):
    return SESSION.client(
        service,
        endpoint_url=URL,
        region_name=region,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        aws_session_token=token,
        config=Config(retries={"total_max_attempts": 1}, proxies={}, read_timeout=10, **config),
    )


def group(role, count, **more):
    return {"Name": role.lower(), "InstanceRole": role, "InstanceType": "m5.xlarge", "InstanceCount": count, **more}


def fleet(role, on_demand, spot=0, weight=1, **more):
    return {
        "InstanceFleetType": role,
        "TargetOnDemandCapacity": on_demand,
        "TargetSpotCapacity": spot,
        "InstanceTypeConfigs": [{"InstanceType": "m5.xlarge", "WeightedCapacity": weight}],
        **more,
    }


def step(*args, on_failure="CONTINUE"):
    return {"Name": "job", "ActionOnFailure": on_failure, "HadoopJarStep": {"Jar": "job.jar", "Args": list(args)}}


def configuration(classification, properties):
    return {"Classification": classification, "Properties": properties}


def scaling_rules(**alarm):
    condition = {"ComparisonOperator": "LESS_THAN", "MetricName": "IsIdle", "Period": 300, "Threshold": 1.0}
    rule = {
        "Name": "grow",
        "Action": {"SimpleScalingPolicyConfiguration": {"ScalingAdjustment": 1}},
        "Trigger": {"CloudWatchAlarmDefinition": condition | alarm},
    }
    return {"Constraints": {"MinCapacity": 2, "MaxCapacity": 10}, "Rules": [rule]}


def managed_scaling(unit="Instances", minimum=2):
    return {"ComputeLimits": {"UnitType": unit, "MinimumCapacityUnits": minimum, "MaximumCapacityUnits": 10}}


def setUpModule():
    control("POST", "clock", {"speed": 0})


def tearDownModule():
    control("POST", "clock", {"speed": 1})
    control("PATCH", "settings", {"rate_factor": 1, "list_lag_seconds": 0})


class SandboxTest(unittest.TestCase):
    """Gives each test an account of its own. The helpers act on the cluster that was launched last."""

    def setUp(self):
        control("PATCH", "settings", {"rate_factor": UNTHROTTLED, "list_lag_seconds": 0})
        self.addCleanup(control, "DELETE", "faults")
        self.account = next(ACCOUNTS)
        self.key = f"SANDBOX{self.account}"
        self.emr = client("emr", self.key)

    def launch(self, groups=None, fleets=None, instances=None, **more):
        nodes = {"InstanceGroups": groups or [group("MASTER", 1), group("CORE", 2)]}
        request = {
            "Name": "etl",
            "ReleaseLabel": "emr-7.5.0",
            "ServiceRole": "EMR_DefaultRole",
            "JobFlowRole": "profile",
            "Instances": {"KeepJobFlowAliveWhenNoSteps": True}
            | ({"InstanceFleets": fleets} if fleets else nodes)
            | (instances or {}),
        }
        self.id = self.emr.run_job_flow(**request | more)["JobFlowId"]
        return self.id

    def start(self, *args, **more):
        self.launch(*args, **more)
        advance(CREATE)
        return self.id

    def terminate(self):
        self.emr.terminate_job_flows(JobFlowIds=[self.id])

    def describe(self):
        return self.emr.describe_cluster(ClusterId=self.id)["Cluster"]

    def state(self):
        return self.describe()["Status"]["State"]

    def ending(self):
        status = self.describe()["Status"]
        return status["State"], status["StateChangeReason"].get("Code")

    def groups(self):
        return {item["Name"]: item for item in self.emr.list_instance_groups(ClusterId=self.id)["InstanceGroups"]}

    def size(self, name="core"):
        found = self.groups()[name]
        return found["Status"]["State"], found["RequestedInstanceCount"], found["RunningInstanceCount"]

    def inventory(self):
        return [item for item in control("GET", "inventory")["items"] if item["account"] == self.account]

    def modify(self, **change):
        """Changes the core group, whose id comes from the inventory so as not to use up a stale read."""
        change["InstanceGroupId"] = next(item for item in self.inventory() if item["id"] == self.id)["groups"][1]["id"]
        self.emr.modify_instance_groups(ClusterId=self.id, InstanceGroups=[change])

    def outside(self, action, **more):
        control("POST", f"aws/clusters/{self.id}", {"action": action, **more})

    def pages(self, operation, key, **filters):
        return [page[key] for page in self.emr.get_paginator(operation).paginate(**filters)]

    def refused(self, code, words, call, *args, **kwargs):
        with self.assertRaises(ClientError) as caught:
            call(*args, **kwargs)
        reply = caught.exception.response
        self.assertEqual(reply["Error"]["Code"], code, reply["Error"])
        self.assertIn(words, reply["Error"]["Message"])
        return reply


class Credentials(SandboxTest):
    def assume(self, role, **more):
        arn = f"arn:aws:iam::{self.account}:role/{role}"
        reply = client("sts", "SANDBOX123456789012").assume_role(RoleArn=arn, RoleSessionName="muster", **more)
        return [reply["Credentials"][part] for part in ("AccessKeyId", "SecretAccessKey", "SessionToken")]

    def test_the_key_names_the_account(self):
        self.assertEqual(client("sts", self.key).get_caller_identity()["Account"], self.account)

    def test_bad_credentials_get_each_services_own_error(self):
        for keys, emr_code, sts_code in [
            (["AKIAUNKNOWN"], "UnrecognizedClientException", "InvalidClientTokenId"),
            ([self.key, "wrong"], "InvalidSignatureException", "SignatureDoesNotMatch"),
        ]:
            self.refused(emr_code, "", client("emr", *keys).list_clusters)
            self.refused(sts_code, "", client("sts", *keys).get_caller_identity)
        unsigned = client("emr", self.key, signature_version=UNSIGNED)
        self.refused("MissingAuthenticationTokenException", "", unsigned.list_clusters)

    def test_an_assumed_role_acts_in_its_own_account_and_needs_its_token(self):
        self.launch()
        key, secret, token = self.assume("team/deploy")
        identity = client("sts", key, secret, token).get_caller_identity()
        self.assertEqual(identity["Arn"], f"arn:aws:sts::{self.account}:assumed-role/deploy/muster")
        self.assertEqual(client("emr", key, secret, token).list_clusters()["Clusters"][0]["Id"], self.id)
        for wrong in (None, self.assume("other")[2]):
            self.refused("UnrecognizedClientException", "invalid", client("emr", key, secret, wrong).list_clusters)

    def test_magic_role_names(self):
        self.refused("AccessDenied", "sts:AssumeRole", self.assume, "denied")
        self.refused("AccessDenied", "", self.assume, "external")
        self.refused("AccessDenied", "", self.assume, "external", ExternalId="wrong")
        self.assertTrue(self.assume("external", ExternalId="sandbox-external-id")[0].startswith("ASIA"))

    def test_accounts_and_regions_are_apart(self):
        self.launch()
        for other in (client("emr", f"SANDBOX{next(ACCOUNTS)}"), client("emr", self.key, region="eu-west-1")):
            self.assertEqual(other.list_clusters()["Clusters"], [])
            reply = self.refused(BAD_REQUEST, "is not valid", other.describe_cluster, ClusterId=self.id)
            self.assertEqual(reply["ErrorCode"], "NoSuchCluster")


class Life(SandboxTest):
    def test_a_cluster_starts_and_ends(self):
        self.launch()
        seen = []
        for seconds in (0, 4, 3, 3):
            advance(seconds)
            seen.append((self.state(), self.size()[2]))
        self.assertEqual(seen, [("STARTING", 0), ("BOOTSTRAPPING", 0), ("BOOTSTRAPPING", 1), ("WAITING", 2)])
        self.terminate()
        self.assertEqual(self.state(), "TERMINATING")
        advance(TERMINATE)
        self.terminate()
        self.assertEqual((self.ending(), self.size()), (("TERMINATED", "USER_REQUEST"), ("TERMINATED", 2, 0)))

    def test_timestamps_follow_the_wall_clock(self):
        advance(86_400)
        self.start()
        for date in self.describe()["Status"]["Timeline"].values():
            self.assertLess(abs(datetime.now(UTC) - date), timedelta(seconds=30))

    def test_without_keep_alive_it_ends_after_its_steps(self):
        self.start(Instances={"InstanceGroups": [group("MASTER", 1)]}, Steps=[step()])
        self.assertEqual((self.state(), self.describe()["AutoTerminate"]), ("RUNNING", True))
        advance(STEP + TERMINATE)
        self.assertEqual(self.ending(), ("TERMINATED", "ALL_STEPS_COMPLETED"))

    def test_magic_values_fail_an_accepted_cluster(self):
        script = {"Name": "setup", "ScriptBootstrapAction": {"Path": "s3://bucket/fail.sh"}}
        for request, code, detail in [
            ({"BootstrapActions": [script]}, "BOOTSTRAP_FAILURE", "NON_ZERO_CODE"),
            ({"instances": {"Ec2SubnetId": "subnet-full"}}, "INTERNAL_ERROR", "INSUFFICIENT_CAPACITY"),
            ({"instances": {"Ec2SubnetId": "subnet-missing"}}, "VALIDATION_ERROR", "SUBNET"),
        ]:
            self.start(**request)
            self.assertEqual(self.ending(), ("TERMINATED_WITH_ERRORS", code))
            self.assertIn(detail, self.describe()["Status"]["ErrorDetails"][0]["ErrorCode"])

    def test_a_bad_request_creates_nothing(self):
        master = group("MASTER", 1)
        for words, request in [
            ("'huge' is not supported", {"groups": [master | {"InstanceType": "huge"}]}),
            ("1 or 3 master", {"groups": [group("MASTER", 2)]}),
            ("needs a master", {"groups": [group("CORE", 2)]}),
            ("at most 1 CORE", {"groups": [master, group("CORE", 1), group("CORE", 1)]}),
            ("exceeds the limit", {"groups": [master, group("CORE", 2**31 - 1)]}),
            ("cannot be read", {"groups": [master, group("CORE", -1)]}),
            ("exactly one of", {"instances": {"InstanceFleets": [fleet("MASTER", 1)]}}),
            ("several subnets", {"instances": {"Ec2SubnetIds": ["subnet-a", "subnet-b"]}}),
            ("release label", {"ReleaseLabel": "7.5"}),
            ("between 1 and 256", {"StepConcurrencyLevel": 999}),
        ]:
            self.refused(INVALID, words, self.launch, **request)
        self.assertEqual(self.inventory(), [])

    def test_protection_stops_the_whole_call(self):
        ids = [self.start(), self.start(instances={"TerminationProtected": True})]
        self.refused(INVALID, "termination protected", self.emr.terminate_job_flows, JobFlowIds=ids)
        self.refused(INVALID, "At most 10", self.emr.terminate_job_flows, JobFlowIds=ids * 6)
        self.assertEqual([item["state"] for item in self.inventory()], ["WAITING"] * 2)
        self.emr.set_termination_protection(JobFlowIds=ids, TerminationProtected=False)
        self.emr.terminate_job_flows(JobFlowIds=ids)
        self.assertEqual([item["state"] for item in self.inventory()], ["TERMINATING"] * 2)

    def test_settings_change_in_place(self):
        ids = [self.start()]
        self.emr.set_unhealthy_node_replacement(JobFlowIds=ids, UnhealthyNodeReplacement=False)
        self.emr.set_visible_to_all_users(JobFlowIds=ids, VisibleToAllUsers=False)
        self.emr.modify_cluster(ClusterId=self.id, StepConcurrencyLevel=4)
        names = ("UnhealthyNodeReplacement", "VisibleToAllUsers", "StepConcurrencyLevel")
        self.assertEqual([self.describe()[name] for name in names], [False, True, 4])
        self.emr.set_keep_job_flow_alive_when_no_steps(JobFlowIds=ids, KeepJobFlowAliveWhenNoSteps=False)
        self.assertEqual(self.ending(), ("TERMINATING", "ALL_STEPS_COMPLETED"))

    def test_tags(self):
        self.launch(Tags=[{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "1"}])
        self.emr.add_tags(ResourceId=self.id, Tags=[{"Key": "a", "Value": "2"}])
        self.emr.remove_tags(ResourceId=self.id, TagKeys=["b", "absent"])
        self.refused(BAD_REQUEST, "reserved", self.emr.add_tags, ResourceId=self.id, Tags=[{"Key": "aws:x"}])
        self.assertEqual(self.describe()["Tags"], [{"Key": "a", "Value": "2"}])

    def test_an_ended_cluster_takes_no_changes(self):
        self.start()
        self.terminate()
        self.refused(INVALID, ENDED, self.modify, InstanceCount=3)
        self.refused(INVALID, ENDED, self.emr.add_job_flow_steps, JobFlowId=self.id, Steps=[step()])
        self.refused(INVALID, ENDED, self.emr.get_managed_scaling_policy, ClusterId=self.id)
        self.refused(BAD_REQUEST, ENDED, self.emr.add_tags, ResourceId=self.id, Tags=[{"Key": "a"}])

    def test_listing_pages_and_filters(self):
        ids = [self.launch() for _ in range(52)]
        self.terminate()
        pages = self.pages("list_clusters", "Clusters")
        self.assertEqual([len(page) for page in pages], [50, 2])
        self.assertCountEqual([item["Id"] for page in pages for item in page], ids)
        earlier, later = (datetime.now(UTC) + timedelta(minutes=minutes) for minutes in (-5, 5))
        for filters, count in [
            ({"ClusterStates": ["TERMINATING"], "CreatedAfter": earlier, "CreatedBefore": later}, 1),
            ({"CreatedAfter": later}, 0),
            ({"CreatedBefore": earlier}, 0),
        ]:
            self.assertEqual(len(self.emr.list_clusters(**filters)["Clusters"]), count)
        self.refused(BAD_REQUEST, "marker", self.emr.list_clusters, Marker="nonsense")

    def test_list_lag_hides_a_new_cluster_from_listing_only(self):
        control("PATCH", "settings", {"list_lag_seconds": 60})
        self.launch()
        advance(3600)
        self.assertEqual((self.emr.list_clusters()["Clusters"], self.state()), ([], "WAITING"))

    def test_an_operation_that_is_not_simulated_says_so(self):
        self.refused("UnknownOperationException", "ListStudios", self.emr.list_studios)


class Rewriting(SandboxTest):
    def test_a_cluster_reads_back_as_aws_would_word_it(self):
        self.launch(
            LogUri="s3://logs/etl/",
            AdditionalInfo="{}",
            EbsRootVolumeSize=40,
            Applications=[{"Name": "spark"}],
            Configurations=[{"Classification": "spark", "Configurations": []}],
            KerberosAttributes={"Realm": "R", "KdcAdminPassword": "secret", "ADDomainJoinUser": "joiner"},
            VisibleToAllUsers=False,
        )
        cluster = self.describe()
        expected = {
            "LogUri": "s3n://logs/etl/",
            "EbsRootVolumeSize": 40,
            "Applications": [{"Name": "Spark", "Version": "3.5.2"}],
            "Configurations": [configuration("spark", {})],
            "KerberosAttributes": {"Realm": "R", "KdcAdminPassword": "********", "ADDomainJoinUser": "********"},
            "VisibleToAllUsers": True,
            "AutoTerminate": False,
            "ScaleDownBehavior": "TERMINATE_AT_TASK_COMPLETION",
            "InstanceCollectionType": "INSTANCE_GROUP",
        }
        self.assertEqual({name: cluster[name] for name in expected}, expected)
        self.assertIn("OSReleaseLabel", cluster)
        self.assertRegex(cluster["Ec2InstanceAttributes"]["EmrManagedMasterSecurityGroup"], "^sg-")

    def test_volumes_are_listed_one_by_one_and_filled_in(self):
        volume = {"VolumeType": "gp3", "SizeInGB": 100}
        ebs = {"EbsBlockDeviceConfigs": [{"VolumeSpecification": volume, "VolumesPerInstance": 3}]}
        self.launch([group("MASTER", 1), group("CORE", 2, EbsConfiguration=ebs)])
        groups = self.groups()
        self.assertEqual([device["VolumeSpecification"] for device in groups["core"]["EbsBlockDevices"]], [volume] * 3)
        self.assertEqual(len(groups["master"]["EbsBlockDevices"]), 2)

    def test_three_masters_force_protection_and_keep_alive(self):
        self.launch([group("MASTER", 3), group("CORE", 4)], instances={"KeepJobFlowAliveWhenNoSteps": False})
        self.assertEqual((self.describe()["TerminationProtected"], self.describe()["AutoTerminate"]), (True, False))

    def test_bootstrap_actions_read_back(self):
        self.launch(BootstrapActions=[{"Name": "a", "ScriptBootstrapAction": {"Path": "s3://b/c", "Args": ["d"]}}])
        listed = self.emr.list_bootstrap_actions(ClusterId=self.id)["BootstrapActions"]
        self.assertEqual(listed, [{"Name": "a", "ScriptPath": "s3://b/c", "Args": ["d"]}])


class Groups(SandboxTest):
    def settled_size(self):
        self.groups()
        advance(RESIZE)
        return self.size()

    def test_the_first_read_after_a_resize_is_stale(self):
        self.launch()
        self.refused(INVALID, NOT_READY, self.modify, InstanceCount=5)
        advance(CREATE)
        self.modify(InstanceCount=5)
        self.assertEqual([self.size(), self.size()], [("RUNNING", 2, 2), ("RESIZING", 5, 2)])
        self.assertEqual(self.settled_size(), ("RUNNING", 5, 5))

    def test_core_stops_shrinking_at_the_replication_factor(self):
        for copies, left in [(None, 2), ("1", 1), ("4", 4)]:
            overrides = [configuration("hdfs-site", {"dfs.replication": copies})] if copies else []
            self.start([group("MASTER", 1), group("CORE", 5)], Configurations=overrides)
            self.modify(InstanceCount=1)
            self.assertEqual(self.settled_size(), ("RUNNING", 1, left))

    def test_a_suspended_group_resumes_when_its_count_is_sent_again(self):
        self.start()
        self.modify(InstanceCount=4)
        self.outside("suspend", group="core")
        self.assertEqual(self.settled_size(), ("SUSPENDED", 4, 2))
        self.modify(InstanceCount=4)
        self.assertEqual(self.size()[0], "SUSPENDED")
        self.assertEqual(self.settled_size(), ("RUNNING", 4, 4))

    def test_adding_groups(self):
        self.start()
        added = self.emr.add_instance_groups(JobFlowId=self.id, InstanceGroups=[group("TASK", 0, Market="SPOT")])
        self.assertEqual(added["InstanceGroupIds"], [self.groups()["task"]["Id"]])
        self.assertEqual(self.size("task"), ("PROVISIONING", 0, 0))
        advance(RESIZE)
        self.assertEqual(self.size("task"), ("RUNNING", 0, 0))
        more = [group("TASK", 1)] * 48
        self.refused(INVALID, "at most 48", self.emr.add_instance_groups, JobFlowId=self.id, InstanceGroups=more)
        self.assertEqual(len(self.inventory()[0]["groups"]), 3)

    def test_the_master_cannot_be_resized(self):
        self.start()
        change = {"InstanceGroupId": self.groups()["master"]["Id"], "InstanceCount": 3}
        self.refused(INVALID, "cannot be resized", self.emr.modify_instance_groups, InstanceGroups=[change])

    def test_reconfiguring(self):
        self.start([group("MASTER", 1), group("CORE", 2, Configurations=[configuration("spark", {"a": "1"})])])
        for kind, properties in [("MERGE", {"a": "1", "b": "2"}), ("OVERWRITE", {"b": "2"})]:
            self.modify(Configurations=[configuration("spark", {"b": "2"})], ReconfigurationType=kind)
            core = self.groups()["core"]
            self.assertEqual(core["Status"]["State"], "RECONFIGURING")
            self.assertEqual(core["ConfigurationsVersion"], core["LastSuccessfullyAppliedConfigurationsVersion"] + 1)
            advance(RESIZE)
            applied = self.groups()["core"]["LastSuccessfullyAppliedConfigurations"]
            self.assertEqual(applied, [configuration("spark", properties)])

    def test_instances_are_paged_and_stay_listed_after_they_end(self):
        self.start([group("MASTER", 1), group("CORE", 60)])
        victim = self.emr.list_instances(ClusterId=self.id, InstanceGroupTypes=["CORE"])["Instances"][0]
        self.modify(EC2InstanceIdsToTerminate=[victim["Ec2InstanceId"]])
        ended = self.emr.list_instances(ClusterId=self.id, InstanceStates=["TERMINATED"])["Instances"]
        self.assertEqual([item["Id"] for item in ended], [victim["Id"]])
        self.assertEqual([len(page) for page in self.pages("list_instances", "Instances", ClusterId=self.id)], [50, 11])
        self.assertEqual(self.settled_size(), ("RUNNING", 59, 59))


class Fleets(SandboxTest):
    def fleets(self):
        return self.emr.list_instance_fleets(ClusterId=self.id)["InstanceFleets"]

    def capacity(self, index=1):
        found = self.fleets()[index]
        return found["Status"]["State"], found["ProvisionedOnDemandCapacity"], found["ProvisionedSpotCapacity"]

    def test_fleets_and_groups_exclude_each_other(self):
        self.start()
        self.refused(BAD_REQUEST, "uses instance groups", self.fleets)
        self.start(fleets=[fleet("MASTER", 1)])
        self.refused(BAD_REQUEST, "uses instance fleets", self.groups)
        self.assertEqual(self.describe()["InstanceCollectionType"], "INSTANCE_FLEET")

    def test_a_resize_needs_both_targets_and_may_overshoot(self):
        self.start(fleets=[fleet("MASTER", 1), fleet("CORE", 4, weight=4)])
        change = {"InstanceFleetId": self.fleets()[1]["Id"], "TargetOnDemandCapacity": 5}
        self.refused(INVALID, "both", self.emr.modify_instance_fleet, ClusterId=self.id, InstanceFleet=change)
        self.emr.modify_instance_fleet(ClusterId=self.id, InstanceFleet=change | {"TargetSpotCapacity": 1})
        self.assertEqual([self.capacity(), self.capacity()], [("RUNNING", 4, 0), ("RESIZING", 4, 0)])
        advance(RESIZE)
        self.assertEqual(self.capacity(), ("RUNNING", 8, 4))
        core = self.inventory()[0]["groups"][1]
        self.assertEqual((core["requested"], core["running"]), (6, 12))

    def test_new_instance_types_apply_to_new_nodes(self):
        self.start(fleets=[fleet("MASTER", 1), fleet("CORE", 1)])
        change = {"InstanceFleetId": self.fleets()[1]["Id"], "InstanceTypeConfigs": [{"InstanceType": "r5.xlarge"}]}
        self.emr.modify_instance_fleet(ClusterId=self.id, InstanceFleet=change)
        self.outside("resize", group="core", count=2)
        nodes = self.emr.list_instances(ClusterId=self.id, InstanceFleetType="CORE")["Instances"]
        self.assertEqual([node["InstanceType"] for node in nodes], ["m5.xlarge", "r5.xlarge"])

    def test_one_task_fleet_can_be_added(self):
        self.launch(fleets=[fleet("MASTER", 1), fleet("CORE", 1)])
        request = {"ClusterId": self.id, "InstanceFleet": fleet("TASK", 0, spot=3)}
        self.refused(BAD_REQUEST, NOT_READY, self.emr.add_instance_fleet, **request)
        advance(CREATE)
        self.assertEqual(self.emr.add_instance_fleet(**request)["InstanceFleetId"], self.fleets()[2]["Id"])
        advance(RESIZE)
        self.assertEqual(self.capacity(2), ("RUNNING", 0, 3))
        self.refused(INVALID, "at most 1 TASK", self.emr.add_instance_fleet, **request)

    def test_the_strategy_is_respelt_and_a_subnet_is_chosen(self):
        spot = {"TimeoutDurationMinutes": 10, "TimeoutAction": "TERMINATE_CLUSTER"}
        launch = {"SpotSpecification": spot | {"AllocationStrategy": "capacity-optimized"}}
        subnets = ["subnet-a", "subnet-b"]
        self.launch(fleets=[fleet("MASTER", 0, 1, LaunchSpecifications=launch)], instances={"Ec2SubnetIds": subnets})
        returned = self.fleets()[0]["LaunchSpecifications"]["SpotSpecification"]
        self.assertEqual(returned, spot | {"AllocationStrategy": "CAPACITY_OPTIMIZED"})
        network = self.describe()["Ec2InstanceAttributes"]
        self.assertEqual((network["RequestedEc2SubnetIds"], network["Ec2SubnetId"]), (subnets, "subnet-b"))


class Policies(SandboxTest):
    def core(self):
        return {"ClusterId": self.id, "InstanceGroupId": self.groups()["core"]["Id"]}

    def put_rules(self, **alarm):
        return self.emr.put_auto_scaling_policy(**self.core(), AutoScalingPolicy=scaling_rules(**alarm))

    def put_managed(self, **limits):
        self.emr.put_managed_scaling_policy(ClusterId=self.id, ManagedScalingPolicy=managed_scaling(**limits))

    def test_scaling_rules_gain_a_status_and_a_dimension(self):
        self.start(AutoScalingRole="scaler")
        for alarm in ({}, {"Dimensions": [{"Key": "JobFlowId", "Value": "${emr.clusterId}"}]}):
            self.assertEqual(self.put_rules(**alarm)["AutoScalingPolicy"]["Status"]["State"], "PENDING")
            policy = self.groups()["core"]["AutoScalingPolicy"]
            self.assertEqual(policy.pop("Status")["State"], "ATTACHED")
            self.assertEqual(policy, scaling_rules(Dimensions=[{"Key": "JobFlowId", "Value": self.id}]))
        self.emr.remove_auto_scaling_policy(**self.core())
        self.assertNotIn("AutoScalingPolicy", self.groups()["core"])

    def test_scaling_rules_need_a_role(self):
        self.start()
        self.refused(INVALID, "AutoScalingRole", self.put_rules)

    def test_managed_scaling_excludes_scaling_rules(self):
        self.start(AutoScalingRole="scaler")
        self.refused(INVALID, "UnitType", self.put_managed, unit="InstanceFleetUnits")
        self.refused(INVALID, "MinimumCapacityUnits", self.put_managed, minimum=11)
        self.put_managed()
        read = self.emr.get_managed_scaling_policy
        self.assertEqual(read(ClusterId=self.id)["ManagedScalingPolicy"], managed_scaling())
        self.refused(INVALID, "both", self.put_rules)
        self.emr.remove_managed_scaling_policy(ClusterId=self.id)
        self.assertNotIn("ManagedScalingPolicy", read(ClusterId=self.id))
        self.put_rules()
        self.refused(INVALID, "both", self.put_managed)

    def test_old_releases_have_neither_managed_scaling_nor_auto_termination(self):
        for release in ("emr-5.29.0", "emr-6.0.0"):
            self.launch(ReleaseLabel=release)
            self.refused(INVALID, "not available", self.emr.get_managed_scaling_policy, ClusterId=self.id)
            self.refused(INVALID, "not available", self.emr.get_auto_termination_policy, ClusterId=self.id)

    def test_an_idle_cluster_ends_and_a_step_restarts_the_wait(self):
        self.start()
        put = self.emr.put_auto_termination_policy
        self.refused(INVALID, "between 60", put, ClusterId=self.id, AutoTerminationPolicy={"IdleTimeout": 59})
        put(ClusterId=self.id, AutoTerminationPolicy={"IdleTimeout": 60})
        advance(59)
        self.emr.add_job_flow_steps(JobFlowId=self.id, Steps=[step()])
        advance(STEP + 59)
        self.assertEqual(self.state(), "WAITING")
        advance(1 + TERMINATE)
        self.assertEqual(self.state(), "TERMINATED")

    def test_a_removed_idle_timeout_ends_nothing(self):
        self.start(AutoTerminationPolicy={"IdleTimeout": 60})
        read = self.emr.get_auto_termination_policy
        self.assertEqual(read(ClusterId=self.id)["AutoTerminationPolicy"], {"IdleTimeout": 60})
        self.emr.remove_auto_termination_policy(ClusterId=self.id)
        advance(3600)
        self.assertNotIn("AutoTerminationPolicy", read(ClusterId=self.id))
        self.assertEqual(self.state(), "WAITING")


class Steps(SandboxTest):
    def add(self, *steps):
        return self.emr.add_job_flow_steps(JobFlowId=self.id, Steps=list(steps))["StepIds"]

    def states(self):
        return [item["Status"]["State"] for item in reversed(self.emr.list_steps(ClusterId=self.id)["Steps"])]

    def test_steps_run_in_turn(self):
        self.start()
        self.add(step(), step())
        self.assertEqual((self.state(), self.states()), ("RUNNING", ["RUNNING", "PENDING"]))
        advance(2 * STEP)
        self.assertEqual((self.state(), self.states()), ("WAITING", ["COMPLETED", "COMPLETED"]))

    def test_concurrent_steps_must_continue_on_failure(self):
        self.start(StepConcurrencyLevel=2)
        self.refused(INVALID, "CONTINUE", self.add, step(on_failure="CANCEL_AND_WAIT"))
        self.add(step(), step(), step())
        self.assertEqual(self.states(), ["RUNNING", "RUNNING", "PENDING"])

    def test_a_failure_has_the_consequence_that_was_asked_for(self):
        for action, next_step, ending in [
            ("CONTINUE", "COMPLETED", ("WAITING", None)),
            ("CANCEL_AND_WAIT", "CANCELLED", ("WAITING", None)),
            ("TERMINATE_CLUSTER", "CANCELLED", ("TERMINATED_WITH_ERRORS", "STEP_FAILURE")),
        ]:
            self.start(LogUri="s3://logs")
            failed, _ = self.add(step("fail", on_failure=action), step())
            advance(2 * STEP)
            self.assertEqual((self.states(), self.ending()), (["FAILED", next_step], ending))
            described = self.emr.describe_step(ClusterId=self.id, StepId=failed)["Step"]
            self.assertIn(failed, described["Status"]["FailureDetails"]["LogFile"])

    def test_cancelling_takes_a_moment_and_answers_per_step(self):
        self.start()
        ids = self.add(step(), step(), step())
        advance(STEP)
        answers = self.emr.cancel_steps(ClusterId=self.id, StepIds=[*ids, "s-NONE"])["CancelStepsInfoList"]
        self.assertEqual([answer["Status"] for answer in answers], ["FAILED", "SUBMITTED", "SUBMITTED", "FAILED"])
        self.assertEqual(self.states(), ["COMPLETED", "CANCEL_PENDING", "CANCEL_PENDING"])
        advance(1)
        self.assertEqual(self.states(), ["COMPLETED", "CANCELLED", "CANCELLED"])

    def test_limits_and_paging(self):
        self.start()
        ids = self.add(*[step()] * 256)
        self.refused(INVALID, "256 active", self.add, step())
        pages = self.pages("list_steps", "Steps", ClusterId=self.id)
        self.assertEqual((len(pages), [item["Id"] for page in pages for item in page]), (6, ids[::-1]))
        self.assertEqual(len(self.emr.list_steps(ClusterId=self.id, StepIds=ids[:10])["Steps"]), 10)
        self.assertEqual(len(self.emr.list_steps(ClusterId=self.id, StepStates=["RUNNING"])["Steps"]), 1)
        self.refused(INVALID, "at most 10", self.emr.list_steps, ClusterId=self.id, StepIds=ids[:11])
        self.refused(BAD_REQUEST, "Step id", self.emr.describe_step, ClusterId=self.id, StepId="s-NONE")

    def test_a_steps_strings_are_limited_in_all(self):
        self.start()
        self.refused(INVALID, "10240", self.add, step("x" * 6000, "y" * 6000))


class Logs(SandboxTest):
    FOLDER = "a b+c&d/ü%20"

    def setUp(self):
        super().setUp()
        self.s3 = client("s3", self.key)

    def run_step(self, *args):
        self.start(LogUri=f"s3://my.logs/{self.FOLDER}/")
        (step_id,) = self.emr.add_job_flow_steps(JobFlowId=self.id, Steps=[step(*args)])["StepIds"]
        self.folder = f"{self.FOLDER}/{self.id}/steps/{step_id}/"

    def stored(self, name, **more):
        return self.s3.get_object(Bucket="my.logs", Key=self.folder + name, **more)["Body"].read()

    def text(self, name):
        return gzip.decompress(self.stored(name)).decode()

    def test_logs_arrive_late_and_grow(self):
        self.run_step("seconds=8", "lines=8", "fail")
        advance(COPY - 1)
        self.refused("NoSuchKey", "", self.stored, "stdout.gz")
        advance(4)
        self.assertTrue(self.text("stdout.gz").endswith("line 5 of 8\n"))
        self.assertNotIn("told to fail", self.text("stderr.gz"))
        advance(COPY)
        self.assertTrue(self.text("stdout.gz").endswith("line 8 of 8\n"))
        self.assertIn("told to fail", self.text("stderr.gz"))

        whole = self.stored("stdout.gz")
        for bounds, part in [("7-", whole[7:]), ("2-4", whole[2:5]), ("-3", whole[-3:])]:
            self.assertEqual(self.stored("stdout.gz", Range=f"bytes={bounds}"), part)
        self.refused("InvalidRange", "", self.stored, "stdout.gz", Range=f"bytes={len(whole)}-")

    def test_a_long_step_has_a_part_for_each_hour_and_the_listing_pages(self):
        self.run_step(f"seconds={60 * 3600 + 1}", "lines=200")
        advance(61 * 3600)
        pages = list(self.s3.get_paginator("list_objects_v2").paginate(Bucket="my.logs", Prefix=f"{self.folder}stdout"))
        self.assertEqual([page["KeyCount"] for page in pages], [50, 11])
        sizes = {item["Key"].removeprefix(self.folder): item["Size"] for page in pages for item in page["Contents"]}
        self.assertEqual(sizes["stdout.gz"], len(self.stored("stdout.gz")))
        lines = "".join(map(self.text, sizes)).splitlines()
        self.assertEqual(lines[3:], [f"line {number} of 200" for number in range(1, 201)])
        top = self.s3.list_objects_v2(Bucket="my.logs", Delimiter="/")
        self.assertEqual((top["CommonPrefixes"], top.get("Contents")), ([{"Prefix": "a b+c&d/"}], None))
        self.assertEqual(client("s3", "SANDBOX111111111111").list_objects_v2(Bucket="my.logs")["KeyCount"], 0)

    def test_refusals_are_in_s3s_words_and_a_redirect_is_followed(self):
        self.refused("SignatureDoesNotMatch", "", client("s3", self.key, "wrong").list_objects_v2, Bucket="logs")
        self.refused("AccessDenied", "", self.s3.list_objects_v2, Bucket="denied")
        self.refused("NotImplemented", "", self.s3.delete_object, Bucket="logs", Key="x")
        fault("GetObject", "throttle")
        self.refused("SlowDown", "", self.s3.get_object, Bucket="logs", Key="x")
        self.assertEqual(self.s3.list_objects_v2(Bucket="abroad")["KeyCount"], 0)
        self.assertEqual([call["status"] for call in control("GET", "calls")["items"][-2:]], [301, 200])


class Limits(SandboxTest):
    def test_a_launch_beyond_a_documented_limit_is_refused(self):
        master = group("MASTER", 1)
        io2 = {"EbsBlockDeviceConfigs": [{"VolumeSpecification": {"VolumeType": "io2", "SizeInGB": 50}}]}
        for words, request in [
            ("at least one instance", {"groups": [master, group("CORE", 1), group("TASK", 0)]}),
            ("On-Demand", {"groups": [group("MASTER", 3, Market="SPOT")]}),
            ("io2", {"groups": [master | {"EbsConfiguration": io2}]}),
            ("custom AMI", {"groups": [master | {"CustomAmiId": "ami-1"}], "CustomAmiId": "ami-2"}),
            ("not both", {"instances": {"Ec2SubnetId": "subnet-1", "Placement": {"AvailabilityZone": "us-east-1a"}}}),
            ("100 GiB", {"EbsRootVolumeSize": 101}),
            ("cluster name", {"Name": "a|b"}),
            ("The tag", {"Tags": [{"Key": "owner", "Value": "R&D"}]}),
        ]:
            with self.subTest(words):
                self.refused(INVALID, words, self.launch, **request)

    def test_without_spot_capacity_only_task_nodes_can_come_later(self):
        no_spot = {"Ec2SubnetId": "subnet-nospot"}
        self.start([group("MASTER", 1), group("CORE", 1), group("TASK", 2, Market="SPOT")], instances=no_spot)
        self.assertEqual((self.state(), self.size("task")), ("WAITING", ("PROVISIONING", 2, 0)))
        self.start([group("MASTER", 1), group("CORE", 1, Market="SPOT")], instances=no_spot)
        advance(3600)
        self.assertEqual(self.state(), "STARTING")


class Faults(SandboxTest):
    def test_throttling_is_per_operation_and_ignores_simulated_time(self):
        self.launch()
        control("PATCH", "settings", {"rate_factor": 1})
        request = {"JobFlowIds": [self.id], "TerminationProtected": False}
        for _ in range(5):
            self.emr.set_termination_protection(**request)
        advance(3600)
        reply = self.refused("ThrottlingException", "Rate exceeded", self.emr.set_termination_protection, **request)
        self.assertEqual(reply["ResponseMetadata"]["HTTPStatusCode"], 400)
        self.assertEqual(self.state(), "WAITING")

    def test_a_broken_connection_may_or_may_not_have_had_an_effect(self):
        for effect, clusters in [("drop_request", 0), ("drop_reply", 1)]:
            fault("RunJobFlow", effect)
            self.assertRaises(HTTPClientError, self.launch)
            self.assertEqual(len(self.inventory()), clusters)

    def test_errors_on_request(self):
        for effect, code, status, clusters in [
            ("throttle", "ThrottlingException", 400, 0),
            ("expired_credentials", "ExpiredTokenException", 400, 0),
            ({"reject": {"code": INVALID, "message": "Invalid InstanceProfile"}}, INVALID, 400, 0),
            ("server_error", "InternalServerError", 500, 0),
            ("server_error_after", "InternalServerError", 500, 1),
        ]:
            fault("RunJobFlow", effect)
            reply = self.refused(code, "", self.launch)
            self.assertEqual((reply["ResponseMetadata"]["HTTPStatusCode"], len(self.inventory())), (status, clusters))

    def test_sts_words_faults_in_xml(self):
        identify = client("sts", self.key).get_caller_identity
        fault("*", "expired_credentials")
        fault("*", {"reject": {"code": "Odd", "message": "<a & b>"}})
        self.refused("ExpiredToken", "expired", identify)
        self.refused("Odd", "<a & b>", identify)

    def test_a_delayed_reply(self):
        fault("RunJobFlow", {"delay": {"ms": 200}})
        began = time.monotonic()
        self.launch()
        self.assertGreaterEqual(time.monotonic() - began, 0.2)

    def test_a_late_request_lands_after_its_connection_broke(self):
        fault("RunJobFlow", {"late": {"ms": 500}})
        self.assertRaises(HTTPClientError, self.launch)
        broke = time.time()
        while not (clusters := self.emr.list_clusters()["Clusters"]) and time.time() < broke + 10:
            time.sleep(0.05)
        self.assertGreater(clusters[0]["Status"]["Timeline"]["CreationDateTime"].timestamp(), broke)

    def test_the_call_log_shows_what_a_fault_hit(self):
        control("DELETE", "calls")
        fault("DescribeCluster", "throttle", skip=1, times=2)
        self.launch()
        self.describe()
        for _ in range(2):
            self.assertRaises(ClientError, self.describe)
        self.describe()
        calls = control("GET", "calls")["items"]
        self.assertEqual([call["status"] for call in calls], [200, 200, 400, 400, 200])
        self.assertEqual((calls[0]["operation"], calls[0]["mutating"]), ("RunJobFlow", True))
        call = {"cloud": "aws", "operation": "DescribeCluster", "mutating": False, "request": {"ClusterId": self.id}}
        self.assertEqual(calls[2], call | {"status": 400, "throttled": True, "faulted": True, "at": calls[2]["at"]})


class Control(SandboxTest):
    def test_the_inventory(self):
        self.start([group("MASTER", 1)], Tags=[{"Key": "team", "Value": "data"}])
        master = {"id": self.groups()["master"]["Id"], "name": "master", "role": "MASTER", "state": "RUNNING"}
        place = {"cloud": "aws", "account": self.account, "region": "us-east-1"}
        cluster = {"id": self.id, "name": "etl", "state": "WAITING", "ended": False, "tags": {"team": "data"}}
        [item] = self.inventory()
        [node] = item.pop("nodes")
        self.assertEqual(item, place | cluster | {"groups": [master | {"requested": 1, "running": 1}], "steps": []})
        self.assertEqual((node["instance_type"], node["spot"], node["ended"]), ("m5.xlarge", False, None))
        self.assertEqual(sorted(node["disks"]), [["gp2", 32], ["gp2", 32], ["gp3", 15]])

    def test_the_outside_world_resizes_terminates_and_purges(self):
        self.start([group("MASTER", 1), group("CORE", 2, Name="hdfs")], instances={"TerminationProtected": True})
        for count, name in enumerate(["Core", "hdfs", self.groups()["hdfs"]["Id"]], start=3):
            self.outside("resize", group=name, count=count)
            advance(RESIZE)
            self.assertEqual(self.size("hdfs"), ("RUNNING", count, count))
        self.outside("terminate")
        advance(TERMINATE)
        self.assertEqual((self.state(), self.inventory()[0]["ended"]), ("TERMINATED", True))
        self.outside("purge")
        self.assertEqual(self.refused(BAD_REQUEST, "is not valid", self.describe)["ErrorCode"], "NoSuchCluster")

    def test_mistakes_are_refused_with_a_reason(self):
        ready, starting = (f"aws/clusters/{cluster}" for cluster in (self.start(), self.launch()))
        for method, path, body, status, words in [
            ("POST", "faults", {"operation": "*", "effect": "throttle", "count": 2}, 400, "count"),
            ("POST", "faults", {"operation": "*", "effect": {"delay": {"ms": 1, "s": 1}}}, 400, "`s`"),
            ("POST", "faults", {"operation": "RunJobflow", "effect": "throttle"}, 400, "RunJobflow"),
            ("POST", "clock", {"advance_seconds": -1}, 400, "advance_seconds"),
            ("POST", "clock", {"speed": 1e300}, 400, "speed"),
            ("PATCH", "settings", {"rate_factor": 0}, 400, "rate factor"),
            ("POST", ready, {"action": "purge", "group": "core"}, 400, "group"),
            ("POST", ready, {"action": "suspend", "group": "task"}, 404, "task"),
            ("POST", starting, {"action": "suspend", "group": "core"}, 409, "STARTING"),
            ("POST", "aws/clusters/j-NONE", {"action": "purge"}, 404, "j-NONE"),
            ("GET", "nothing", None, 404, "no such path"),
        ]:
            with self.subTest(path=path, body=body):
                with self.assertRaises(urllib.error.HTTPError) as caught:
                    control(method, path, body)
                with caught.exception as reply:
                    self.assertEqual(reply.code, status)
                    self.assertIn(words, json.load(reply)["error"])


class Prices(SandboxTest):
    def test_products_are_filtered_and_paged(self):
        def prices(service, **terms):
            filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()]
            pages = client("pricing", self.key).get_paginator("get_products")
            found = {}
            for page in pages.paginate(ServiceCode=service, Filters=filters):
                for offer in map(json.loads, page["PriceList"]):
                    (term,) = offer["terms"]["OnDemand"].values()
                    (rate,) = term["priceDimensions"].values()
                    found[offer["product"]["attributes"]["instanceType"]] = float(rate["pricePerUnit"]["USD"])
            return found

        machines = prices("AmazonEC2", operatingSystem="Linux", regionCode="eu-west-1")
        self.assertEqual((len(machines), machines["m5.xlarge"]), (71, 0.192))
        self.assertEqual(prices("ElasticMapReduce", softwareType="EMR", instanceType="m5.xlarge"), {"m5.xlarge": 0.048})

    def test_spot_prices_differ_by_zone(self):
        history = client("ec2", self.key).describe_spot_price_history(InstanceTypes=["m5.xlarge"])["SpotPriceHistory"]
        by_zone = {item["AvailabilityZone"]: float(item["SpotPrice"]) for item in history}
        self.assertEqual(by_zone, {"us-east-1a": 0.048, "us-east-1b": 0.096})
        with self.assertRaisesRegex(ClientError, "AuthFailure"):
            client("ec2", self.key, secret="wrong").describe_spot_price_history()


if __name__ == "__main__":
    unittest.main()
