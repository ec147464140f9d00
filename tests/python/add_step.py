"""Plays somebody who gives a cluster in the sandbox a step. Takes the sandbox's address and the cluster's id."""

import sys

import boto3

url, cluster_id = sys.argv[1:]
keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
step = {"Name": "theirs", "ActionOnFailure": "CONTINUE", "HadoopJarStep": {"Jar": "theirs.jar"}}
boto3.client("emr", "us-east-1", endpoint_url=url, **keys).add_job_flow_steps(JobFlowId=cluster_id, Steps=[step])
