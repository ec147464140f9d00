"""BytePlus's own SDK as a client of the sandbox at SANDBOX_URL, whose clock is frozen."""

import json
import os
import unittest
import urllib.request
import uuid

import byteplussdkcore
import byteplussdksts
from byteplussdkcore.rest import ApiException
from byteplussdkcore.universal import UniversalApi, UniversalInfo

URL = os.environ["SANDBOX_URL"]
# The TargetState of a create that Muster sent.
TARGET = json.loads(os.environ["TARGET_STATE"])
CLUSTER = "Byteplus::EMR::Cluster"
GROUP = "Byteplus::EMR::NodeGroup"


def client(key="AKLTSANDBOX7", secret="sandbox-secret", token=""):
    settings = byteplussdkcore.Configuration()
    settings.ak, settings.sk, settings.session_token = key, secret, token
    settings.region, settings.host, settings.auto_retry = "ap-southeast-1", URL, False
    return byteplussdkcore.ApiClient(settings)


def call(action, through=None, **body):
    info = UniversalInfo("POST", "cloudcontrol", "2025-06-01", action, "application/json")
    return UniversalApi(through or client()).do_call(info, body)


def write(action, **body):
    return call(action, **{"ClientToken": uuid.uuid4().hex, **body})


def finish(event):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{URL}/_sandbox/clock", b'{"advance_seconds": 10}', headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    return call("GetTask", TaskID=event["TaskID"])


def read(type_name, identifier):
    return json.loads(
        call("GetResource", TypeName=type_name, Identifier=identifier)["ResourceDescription"]["Properties"]
    )


class CloudControl(unittest.TestCase):
    def refused(self, words):
        return self.assertRaisesRegex(ApiException, words)

    def test_a_cluster_is_created_resized_and_deleted(self):
        accepted = write("CreateResource", TypeName=CLUSTER, TargetState=TARGET)
        self.assertEqual(accepted["OperationStatus"], "IN_PROGRESS")
        cluster = finish(accepted)["Identifier"]
        properties = read(CLUSTER, cluster)
        self.assertEqual((properties["ClusterState"], properties["ProjectName"]), ("RUNNING", "default"))
        self.assertNotIn("NodeGroupAttributes", properties)

        listing = {"TypeName": GROUP, "Filter": {"ClusterId": cluster}, "MaxResults": 1}
        first = call("ListResources", **listing)
        second = call("ListResources", **listing, NextToken=first["NextToken"])
        self.assertEqual(second["NextToken"], "")
        groups = [page["ResourceDescriptions"][0]["Identifier"] for page in (first, second)]
        (core,) = [group for group in groups if read(GROUP, group)["NodeGroupType"] == "CORE"]
        patch = [{"op": "replace", "path": "/NodeCount", "value": 5}]
        resizing = write("UpdateResource", TypeName=GROUP, Identifier=core, PatchDocument=patch)
        self.assertEqual(read(GROUP, core)["NodeGroupState"], "EXTENDING")
        self.assertEqual(finish(resizing)["OperationStatus"], "SUCCESS")
        self.assertEqual([node["NodeState"] for node in read(GROUP, core)["Nodes"]], ["RUNNING"] * 5)

        with self.refused("System tags"):
            patch = [{"op": "replace", "path": "/Tags", "value": []}]
            write("UpdateResource", TypeName=CLUSTER, Identifier=cluster, PatchDocument=patch)
        finish(write("DeleteResource", TypeName=CLUSTER, Identifier=cluster))
        with self.refused("HandlerErrorCode: NotFound"):
            read(CLUSTER, cluster)

    def test_a_token_replays_its_task_even_if_that_failed(self):
        request = {"TypeName": CLUSTER, "ClientToken": uuid.uuid4().hex}
        failed = call("CreateResource", **request, TargetState={**TARGET, "VpcId": "vpc-missing"})
        again = call("CreateResource", **request, TargetState=TARGET)
        self.assertEqual((again["TaskID"], again["OperationStatus"]), (failed["TaskID"], "FAILED"))
        self.assertEqual(call("GetTask", TaskId=failed["TaskID"])["OperationStatus"], "FAILED")

    def test_an_error_inside_http_200_is_raised(self):
        with self.refused("no property Colour") as raised:
            write("CreateResource", TypeName=CLUSTER, TargetState={**TARGET, "Colour": "red"})
        self.assertEqual(raised.exception.status, 200)

    def test_keys_are_checked(self):
        for through, code in [
            (client(secret="another"), "SignatureDoesNotMatch"),
            (client(key="AKLTOTHER"), "InvalidAccessKey"),
            (client(key="AKTPSANDBOX7"), "InvalidSecretToken"),
        ]:
            with self.refused(code):
                call("ListResources", through, TypeName=CLUSTER)

    def test_sts_names_the_account_of_a_temporary_key(self):
        sts = byteplussdksts.STSApi(client(key="AKTPSANDBOX8", token="sandbox-session-token"))
        self.assertEqual(sts.get_caller_identity(byteplussdksts.GetCallerIdentityRequest()).account_id, 8)


if __name__ == "__main__":
    unittest.main()
