"""Faults that last for the whole campaign, each on a cluster of its own, in the accounts that the users work in."""

from collections import Counter
from collections.abc import Iterator

import boto3
from rig.installation import minimal
from rig.postgres import Postgres
from rig.web import Client, Json, wait_for

FOR_GOOD = 1_000_000_000
REFUSAL = {"reject": {"code": "ValidationException", "message": "Not today"}}
DENIAL = {"reject": {"code": "AccessDeniedException", "message": "Not in this region"}}
# Each has a region of its own, which is what the sandbox aims a fault at.
REGIONS = {"refused": "eu-west-1", "protected": "eu-west-2", "busy": "eu-west-3", "denied": "eu-north-1"}
ENDLESS_STEP = {"Name": "theirs", "HadoopJarStep": {"Jar": "x.jar", "Args": ["seconds=604800"]}}
# The events that reach people unless they ask for others.
NOTICES = ("job.failed", "cluster.failed", "cluster.blocked")
# A pause that starts at 5 seconds and doubles allows 10 tries in an hour and a half.
MOST_JOBS = 15


class LastingFaults:
    def __init__(self, api: Client, sandbox: Client, postgres: Postgres) -> None:
        self.api, self.sandbox, self.postgres = api, sandbox, postgres
        self.clusters: dict[str, str] = {}
        # By the name of its cluster, each old EMR cluster that has to stay.
        self.old: dict[str, str] = {}

    def begin(self) -> None:
        for name in ("refused", "protected", "busy"):
            self.replace_in_vain(name)
        self.sandbox.call("POST", f"/aws/clusters/{self.old['protected']}", {"action": "protect", "on": True})
        keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
        console = boto3.client("emr", REGIONS["busy"], endpoint_url=f"http://127.0.0.1:{self.sandbox.port}", **keys)
        console.add_job_flow_steps(JobFlowId=self.old["busy"], Steps=[ENDLESS_STEP])
        for name in ("protected", "busy"):
            self.sandbox.call("DELETE", f"/faults?region={REGIONS[name]}")

        # Muster has to look out for the lost create for an hour, and is never let in again.
        self.fault("denied", "RunJobFlow", "drop_request", 1)
        self.create("denied")
        self.fault("denied", "*", DENIAL, FOR_GOOD)

        # The second is due after the first, whose row cannot be decoded.
        for name in ("unreadable", "expiring"):
            self.create(name, {"lifetime": {"max_age": "1d"}})
        self.postgres.sql("UPDATE clusters SET groups = '[7]' WHERE name = 'unreadable'")
        self.postgres.sql("UPDATE expiries SET own_at = now() + interval '10 seconds', look_at = started_at")

    def create(self, name: str, extra: Json = None) -> Json:
        document = minimal("aws-emr", name) | (extra or {})
        document["spec"]["region"] = REGIONS.get(name, "us-east-1")
        accepted = self.api.call("POST", "/clusters", document)
        self.api.finish(accepted)
        self.clusters[name] = accepted["cluster"]["id"]
        return document

    def fault(self, name: str, operation: str, effect: Json, times: int) -> None:
        fault = {"operation": operation, "region": REGIONS[name], "effect": effect, "times": times}
        self.sandbox.call("POST", "/faults", fault)

    def replace_in_vain(self, name: str) -> None:
        document = self.create(name)
        self.old[name] = self.api.get(f"/clusters/{name}")["provider_id"]
        self.fault(name, "TerminateJobFlows", REFUSAL, FOR_GOOD)
        document["spec"]["release_label"] = "emr-7.6.0"
        job = self.api.call("PUT", f"/clusters/{name}?replace=true", document)["job"]
        wait_for("the refusal", lambda: self.api.get(f"/jobs/{job['id']}?wait=10")["state"] == "failed")

    def counts(self, query: Json) -> Counter[str]:
        return Counter(self.postgres.sql(query, list(self.clusters.values())))

    def jobs(self) -> Counter[str]:
        return self.counts("SELECT name FROM jobs JOIN clusters c ON c.id = cluster_id WHERE c.id::text = ANY(%s)")

    def notices(self) -> Counter[str]:
        return self.counts(
            f"SELECT name FROM events JOIN clusters c ON c.id = cluster_id WHERE c.id::text = ANY(%s) AND type IN {NOTICES}"
        )

    def violations(self, clusters: dict[str, Json], inventory: dict[str, Json]) -> Iterator[str]:
        yield from (f"the old cluster of `{name}` was ended" for name, id in self.old.items() if inventory[id]["ended"])
        shown = {name: clusters[id] for name, id in self.clusters.items()}
        if shown["expiring"]["state"] != "terminated":
            yield f"`expiring` is {shown['expiring']['state']} past its maximum age"
        if "cannot read" not in (shown["unreadable"]["state_reason"] or ""):
            yield "the list does not name the cluster that cannot be read"
        unread = self.postgres.sql(
            "SELECT name FROM clusters c JOIN resources r ON r.cluster_id = c.id AND role = 'current'"
            " WHERE name = ANY(%s) AND observed_at < now() - interval '1 minute'",
            list(self.old),
        )
        yield from (f"the sync no longer reads `{name}`" for name in unread)
        yield from (f"`{name}` has {count} jobs" for name, count in self.jobs().items() if count > MOST_JOBS)
        notices = self.notices()
        # Both the sync and the maximum age fail over the row that cannot be read, and each says so.
        expected = dict.fromkeys(REGIONS, 1) | {"unreadable": 2, "expiring": 0}
        yield from (
            f"`{name}` has {notices[name]} notices, and should have {count}"
            for name, count in expected.items()
            if notices[name] != count
        )
