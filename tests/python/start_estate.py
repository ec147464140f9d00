"""Starts clusters in two regions of each cloud with boto3 and Google's client, as other tools would.

Reads the sandbox's address and a Google key on standard input. Each cluster has the tag `expect`, with the team and the
owner that Muster should give it.
"""

import boto3
from botocore.config import Config
from sandbox_gcp import GIVEN, client


def emr(region):
    keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
    return boto3.client("emr", endpoint_url=GIVEN["url"], region_name=region, config=Config(proxies={}), **keys)


def group(role, count, instance_type="m5.xlarge", **more):
    return {"Name": role.lower(), "InstanceRole": role, "InstanceType": instance_type, "InstanceCount": count, **more}


def run(region, name, tags, instances, release="emr-7.5.0", **more):
    emr(region).run_job_flow(
        Name=name,
        ReleaseLabel=release,
        Applications=[{"Name": "Spark"}],
        ServiceRole="EMR_DefaultRole",
        JobFlowRole="EMR_EC2_DefaultRole",
        Instances={"KeepJobFlowAliveWhenNoSteps": True, **instances},
        Tags=[{"Key": key, "Value": value} for key, value in tags.items()],
        **more,
    )


def groups(*more):
    return {"InstanceGroups": [group("MASTER", 1), group("CORE", 2), *more]}


def fleet(role, on_demand, spot, *types):
    configs = [{"InstanceType": name, "WeightedCapacity": weight} for name, weight in types]
    capacity = {"TargetOnDemandCapacity": on_demand, "TargetSpotCapacity": spot}
    return {"InstanceFleetType": role, "InstanceTypeConfigs": configs, **capacity}


def dataproc(region, name, labels, **config):
    cluster = {"cluster_name": name, "labels": labels, "config": config}
    return client().create_cluster({"project_id": "sandbox-project", "region": region, "cluster": cluster})


data, nobody = {"Team": "data", "Owner": "dana", "expect": "data_dana"}, {"expect": "default_unknown"}
for place in ["us-east-1", "us-east-1", "eu-west-1"]:
    run(place, "etl", data, groups())
run(
    "us-east-1",
    '=Ad hoc, "Ünï" & 数据',
    {"team": " DATA ", "owner": "Dana@Example.com", "expect": "data_dana"},
    groups(),
)
run("us-east-1", "2024", {"Team": "no-such-team", "Owner": "dana", **nobody}, groups(), release="emr-6.15.0")
run("us-east-1", "not granted", {"Team": "web", "Owner": "wes", **nobody}, groups())
run("eu-west-1", "owner elsewhere", {"Team": "data", "Owner": "wes", "expect": "data_unknown"}, groups())
disks = {
    "EbsBlockDeviceConfigs": [{"VolumeSpecification": {"VolumeType": "gp3", "SizeInGB": 500}, "VolumesPerInstance": 2}]
}
run("eu-west-1", "spot", data, groups(group("TASK", 6, "r5.4xlarge", Market="SPOT", EbsConfiguration=disks)))
limits = {"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 30}
run("us-east-1", "managed scaling", data, groups(group("TASK", 1)), ManagedScalingPolicy={"ComputeLimits": limits})
fleets = [fleet("MASTER", 1, 0, ("m5.xlarge", 1)), fleet("CORE", 8, 16, ("r5.2xlarge", 8), ("m5.xlarge", 4))]
run("eu-west-1", "fleets", data, {"InstanceFleets": fleets})
for place in ["us-east-1", "eu-west-1"]:
    run(place, "ended", data, groups(group("TASK", 3, "c5.2xlarge", Market="SPOT")))

labels = {"team": "data", "owner": "dana", "expect": "data_dana"}
big = {
    "num_instances": 4,
    "machine_type_uri": "e2-highmem-8",
    "disk_config": {"boot_disk_type": "pd-ssd", "boot_disk_size_gb": 200},
}
started = [
    dataproc("us-central1", "etl", labels),
    dataproc("europe-west1", "etl", labels, worker_config=big),
    dataproc(
        "europe-west1", "preempted", nobody, secondary_worker_config={"num_instances": 5, "preemptibility": "SPOT"}
    ),
]
for operation in started:
    operation.result()
