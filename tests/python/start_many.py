"""Starts many small EMR clusters with boto3. Reads the sandbox's address and their number on standard input."""

import json
import sys

import boto3
from botocore.config import Config

given = json.load(sys.stdin)
keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
emr = boto3.client("emr", endpoint_url=given["url"], region_name="us-east-1", config=Config(proxies={}), **keys)
master = {"InstanceRole": "MASTER", "InstanceType": "m5.xlarge", "InstanceCount": 1}
for number in range(given["count"]):
    emr.run_job_flow(
        Name=f"job {number}",
        ReleaseLabel="emr-7.14.0",
        ServiceRole="EMR_DefaultRole",
        JobFlowRole="EMR_EC2_DefaultRole",
        Instances={"InstanceGroups": [master], "KeepJobFlowAliveWhenNoSteps": True},
    )
