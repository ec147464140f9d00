"""Google's SDK as a client of the sandbox, and as the judge of Muster's requests.

Standard input is JSON: the sandbox's `url`, a `key` that it accepts, and the `writes` that Muster has sent to it.
"""

import json
import sys
import unittest

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import RefreshError
from google.auth.transport.requests import Request
from google.cloud import dataproc_v1 as dataproc
from google.oauth2 import service_account
from google.protobuf.field_mask_pb2 import FieldMask

GIVEN = json.load(sys.stdin)
HERE = {"project_id": "sandbox-project", "region": "us-central1"}
State = dataproc.ClusterStatus.State
BODIES = {
    "dataproc.CreateCluster": dataproc.Cluster,
    "dataproc.UpdateCluster": dataproc.Cluster,
    "dataproc.ResizeNodeGroup": dataproc.ResizeNodeGroupRequest,
    "dataproc.StopCluster": dataproc.StopClusterRequest,
}


def token(**changes):
    key = GIVEN["key"] | {"token_uri": GIVEN["url"] + "/token"} | changes
    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    credentials = service_account.Credentials.from_service_account_info(key, scopes=scopes)
    credentials.refresh(Request())
    return credentials.token


class Bearer(AnonymousCredentials):
    """Only sets the header. The library's own credentials may also look the account up at Google."""

    def before_request(self, request, method, url, headers):
        headers["authorization"] = f"Bearer {token()}"


def client():
    return dataproc.ClusterControllerClient(
        credentials=Bearer(),
        transport="rest",
        client_options={"api_endpoint": GIVEN["url"]},
    )


class Sandbox(unittest.TestCase):
    def test_a_cluster_goes_through_its_life(self):
        api, named = client(), HERE | {"cluster_name": "sdk"}
        config = {"secondary_worker_config": {"num_instances": 2, "preemptibility": "SPOT"}}
        create = HERE | {"cluster": {"cluster_name": "sdk", "config": config}, "request_id": "first"}
        operation = api.create_cluster(create)
        self.assertEqual(api.create_cluster(create).operation.name, operation.operation.name)
        with self.assertRaises(exceptions.Conflict):
            api.create_cluster(create | {"request_id": "second"})
        self.assertEqual(operation.result().config.worker_config.instance_names, ["sdk-w-0", "sdk-w-1"])

        mask = {"paths": ["config.secondary_worker_config.num_instances"]}
        api.update_cluster(
            named | {"cluster": {"config": {"secondary_worker_config": {}}}, "update_mask": mask}
        ).result()
        self.assertEqual(api.get_cluster(named).config.secondary_worker_config.num_instances, 0)
        self.assertEqual(api.stop_cluster(named).result().status.state, State.STOPPED)
        self.assertEqual(api.start_cluster(named).result().status.state, State.RUNNING)

        with self.assertRaises(exceptions.NotFound):
            api.delete_cluster(named | {"cluster_uuid": "another"})
        api.delete_cluster(named).result()
        with self.assertRaises(exceptions.NotFound):
            api.get_cluster(named)

    def test_lists_are_paged_and_filtered(self):
        pages = client().list_clusters(HERE | {"page_size": 2, "filter": "labels.muster-team = default"}).pages
        self.assertEqual([len(page.clusters) for page in pages], [2, 1])

    def test_a_failed_operation_raises_by_its_grpc_code(self):
        cluster = {"cluster_name": "full", "config": {"gce_cluster_config": {"zone_uri": "us-central1-x"}}}
        with self.assertRaises(exceptions.ServiceUnavailable):
            client().create_cluster(HERE | {"cluster": cluster}).result()

    def test_credentials_are_checked(self):
        with self.assertRaisesRegex(RefreshError, "invalid_grant"):
            token(private_key_id="00")
        with self.assertRaises(exceptions.Forbidden):
            client().list_clusters(HERE | {"project_id": "partner"})


def names(value):
    """The path of every field in some JSON."""
    if isinstance(value, list):
        return {name for item in value for name in names(item)}
    if isinstance(value, dict):
        return {(key, *rest) for key, item in value.items() for rest in names(item) | {()}}
    return set()


class MustersRequests(unittest.TestCase):
    def test_every_body_parses_and_is_spelled_as_google_spells_it(self):
        self.assertEqual({write["operation"] for write in GIVEN["writes"]}, set(BODIES))
        for write in GIVEN["writes"]:
            message, body = BODIES[write["operation"]], write["request"]["body"]
            again = json.loads(message.to_json(message.from_json(json.dumps(body))))
            self.assertEqual(names(body) - names(again), set())

    def test_every_mask_names_a_field(self):
        masks = [write["request"]["query"].get("updateMask") for write in GIVEN["writes"]]
        mask = FieldMask(paths=filter(None, masks))
        self.assertTrue(mask.paths and mask.IsValidForDescriptor(dataproc.Cluster.pb().DESCRIPTOR))


if __name__ == "__main__":
    unittest.main()
