"""Runs moto on loopback with signature checking on, and tells what boto3 sees there.

Prints the settings of an account, then answers each cluster id on standard input with a line about that cluster.
"""

import json
import logging
import os
import sys

import boto3
from moto.server import ThreadedMotoServer

REGION = "us-east-1"
ALLOW_ALL = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}


def client(service, endpoint, key, secret):
    return boto3.client(service, REGION, endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret)


def make_keys(endpoint):
    """Spends the three calls that moto lets through unchecked."""
    iam = client("iam", endpoint, "dummy", "dummy")
    iam.create_user(UserName="muster")
    iam.put_user_policy(UserName="muster", PolicyName="all", PolicyDocument=json.dumps(ALLOW_ALL))
    key = iam.create_access_key(UserName="muster")["AccessKey"]
    return key["AccessKeyId"], key["SecretAccessKey"]


def describe(emr, cluster_id):
    cluster = emr.describe_cluster(ClusterId=cluster_id)["Cluster"]
    groups = emr.list_instance_groups(ClusterId=cluster_id)["InstanceGroups"]
    return {
        "name": cluster["Name"],
        "state": cluster["Status"]["State"],
        "counts": {group["InstanceGroupType"]: group["RequestedInstanceCount"] for group in groups},
        "tags": {tag["Key"]: tag["Value"] for tag in cluster["Tags"] if not tag["Key"].startswith("muster:")},
    }


def main():
    if os.environ.get("INITIAL_NO_AUTH_ACTION_COUNT") != "3":
        sys.exit("set INITIAL_NO_AUTH_ACTION_COUNT=3, or moto checks no signature")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    key, secret = make_keys(endpoint)
    credentials = {"type": "keys", "access_key_id": key, "secret_access_key": secret}
    print("account:", json.dumps({"region": REGION, "endpoint": endpoint, "credentials": credentials}), flush=True)

    emr = client("emr", endpoint, key, secret)
    for line in sys.stdin:
        print("cluster:", json.dumps(describe(emr, line.strip())), flush=True)


main()
