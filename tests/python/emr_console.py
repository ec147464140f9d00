"""Plays somebody who uses EMR without Muster. Takes the sandbox's address.

Each line on standard input is a call, `{"operation": "add_tags", "input": {…}}`, and is answered with boto3's reply.
"""

import json
import sys

import boto3


def make_call(emr, line):
    call = json.loads(line)
    reply = getattr(emr, call["operation"])(**call["input"])
    print("reply:", json.dumps(reply, default=str), flush=True)


def main():
    keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
    emr = boto3.client("emr", "us-east-1", endpoint_url=sys.argv[1], **keys)
    for line in sys.stdin:
        make_call(emr, line)


if __name__ == "__main__":
    main()
