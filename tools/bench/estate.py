"""A watched account: how soon its clusters appear under the real request limits, and how fast its pages answer."""

import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import boto3
from botocore.config import Config
from rig.installation import Installation
from rig.web import Client, Json, wait_for

from .fleet import UNLIMITED, Fleet
from .report import Figure, percentile

TEAMS = 20
TYPES = ["m5.xlarge", "r5.2xlarge", "m7g.xlarge", "c5.4xlarge", "m6i.2xlarge"]
READS = {
    "inventory by release, API": "/api/v1/inventory?ended=false&group_by=release",
    "clusters on emr-6, API": "/api/v1/clusters?release=emr-6&ended=false",
    "findings, API": "/api/v1/findings",
    "this month's costs, API": "/api/v1/costs",
    "this month's costs by instance type, API": "/api/v1/costs?group_by=instance_type",
    "inventory, page": "/clusters?group_by=team",
    "Savings, page": "/savings",
    "this month's costs, page": "/costs",
    "overview, page": "/",
}


def start_others(fleet: Fleet, count: int) -> None:
    """Clusters that Muster did not make, in the account of the fleet."""
    keys = {"aws_access_key_id": "SANDBOX123456789012", "aws_secret_access_key": "sandbox-secret"}
    endpoint = f"http://127.0.0.1:{fleet.sandbox.port}"
    emr = boto3.client("emr", endpoint_url=endpoint, region_name="us-east-1", config=Config(proxies={}), **keys)

    def start(number: int) -> None:
        sizes = {"MASTER": 1, "CORE": 2 + number % 5, "TASK": number % 7}
        groups = [
            {"InstanceRole": role, "InstanceType": TYPES[number % len(TYPES)], "InstanceCount": size}
            for role, size in sizes.items()
            if size
        ]
        emr.run_job_flow(
            Name=f"job {number % 300}",
            ReleaseLabel="emr-6.15.0" if number % 9 == 0 else "emr-7.14.0",
            ServiceRole="EMR_DefaultRole",
            JobFlowRole="EMR_EC2_DefaultRole",
            Instances={"InstanceGroups": groups, "KeepJobFlowAliveWhenNoSteps": True},
            Tags=[{"Key": "Team", "Value": f"team-{number % TEAMS}"}],
        )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, range(count)))


def use_real_limits(fleet: Fleet) -> None:
    fleet.sandbox.call("POST", "/clock", {"speed": 1})
    fleet.sandbox.call("PATCH", "/settings", {"rate_factor": 1})
    fleet.set_account("rate_factor = 1")
    fleet.rig.postgres.sql("DELETE FROM rate_buckets")
    fleet.take_calls()


def connect_watching(fleet: Fleet, **more: Json) -> None:
    account = next(it for it in fleet.sandbox.get("/accounts")["items"] if it["kind"] == "aws-emr")
    watch = {"team": "default", "team_tag": "Team", "history": "60d"}
    own = {"name": "estate", "endpoint": f"http://127.0.0.1:{fleet.sandbox.port}", "read_only": True, "watch": watch}
    fleet.api.call("POST", "/accounts?verify=true", account | own | more)


def await_estate(fleet: Fleet, count: int) -> None:
    def is_complete() -> bool:
        total = fleet.api.get("/inventory?account=estate")["total"]
        regions = fleet.api.get("/accounts/estate/regions")["items"]
        return total["clusters"] == count and not total["unpriced_clusters"] and all(it["complete"] for it in regions)

    wait_for("the estate", is_complete, patience=1800, every=1)


def first_look(rig: Installation) -> Iterator[Figure]:
    """25 live clusters, in real time and under AWS's documented request limits."""
    fleet = Fleet(rig)
    start_others(fleet, 25)
    use_real_limits(fleet)
    fleet.api.call("DELETE", "/accounts/aws-emr")
    began = time.monotonic()
    connect_watching(fleet)
    await_estate(fleet, 25)
    yield Figure("from connecting to 25 clusters, read and priced", time.monotonic() - began, "s", at_most=120)
    calls = fleet.take_calls()
    yield Figure(f"calls throttled, of {len(calls)}", sum(call["throttled"] for call in calls), at_most=0)
    for operation, count in sorted(Counter(call["operation"] for call in calls).items()):
        yield Figure(f"  {operation}", count)


def long_list(rig: Installation) -> Iterator[Figure]:
    """2,000 live clusters, in real time and under AWS's documented request limits."""
    fleet = Fleet(rig)
    fleet.grow_to(8)
    start_others(fleet, 2000 - 8)
    use_real_limits(fleet)

    def scale(number: int) -> tuple[float, float]:
        sent = time.time()
        fleet.api.finish(fleet.scale(number, 3))
        took, calls = time.time() - sent, fleet.sandbox.get("/calls")["items"]
        return 1000 * (next(call["at"] for call in calls if call["mutating"] and call["at"] > sent) - sent), took

    alone, began = [scale(number) for number in range(3)], time.monotonic()
    fleet.take_calls()
    patient = Client(fleet.api.port, "/api/v1", rig.token, timeout=700)
    found = sum(1 for _ in patient.items("/accounts/aws-emr/discover"))
    yield Figure(f"`discover` of {found} clusters", time.monotonic() - began, "s")
    yield Figure("its list calls", sum(it["operation"] == "ListClusters" for it in fleet.take_calls()), at_most=42)

    def listed_at() -> Json:
        return fleet.api.get("/accounts/aws-emr/regions")["items"][0]["listed_at"]

    before, began, beside = listed_at(), time.monotonic(), []
    fleet.api.call("PATCH", "/accounts/aws-emr", {"watch": {"team": "default"}})
    for number in range(3, 8):
        time.sleep(11)
        beside.append(scale(number))
    wait_for("the sync's list", lambda: listed_at() not in (before, None), patience=900, every=1)
    took, calls = time.monotonic() - began, fleet.take_calls()
    yield Figure("a whole list in the sync, with `watch` on", took, "s")
    yield Figure("clusters brought in meanwhile", fleet.api.get("/inventory?observe_only=true")["total"]["clusters"])
    yield Figure(f"calls throttled, of {len(calls)}", sum(call["throttled"] for call in calls), at_most=0)
    for name, scales in [("with no sync, worst of 3", alone), ("beside the sync, worst of 5", beside)]:
        yield Figure(f"a scale to its resize call {name}", max(call for call, _ in scales), "ms")
        yield Figure(f"a scale to its end {name}", max(end for _, end in scales), "s")


def milliseconds(client: Client, path: str) -> float:
    began, reply = time.monotonic(), client.send("GET", path)
    if reply.status != 200:
        raise RuntimeError(f"{path} answered {reply.status}")
    return 1000 * (time.monotonic() - began)


def estate(rig: Installation) -> Iterator[Figure]:
    """10,000 watched clusters in 20 teams. One client asks 40 times, while the sync runs at the real limits."""
    fleet, sql = Fleet(rig), rig.postgres.sql
    start_others(fleet, 10_000)
    teams = [fleet.api.call("POST", "/teams", {"name": f"team-{number}"})["name"] for number in range(TEAMS)]
    began = time.monotonic()
    connect_watching(fleet, rate_factor=UNLIMITED, teams=["default", *teams])
    await_estate(fleet, 10_000)
    yield Figure("bringing in 10,000 clusters with no request limit", time.monotonic() - began, "s")
    fleet.set_account("rate_factor = 1")
    assessed = "SELECT count(DISTINCT cluster_id) FROM findings"
    wait_for("the findings", lambda: sql(assessed)[0] == 10_000, patience=900, every=1)
    sql("VACUUM ANALYZE")
    yield Figure("their findings", fleet.api.get("/findings")["count"])
    pages, api = fleet.pages(), Client(fleet.api.port, token=rig.token)
    for name, path in READS.items():
        times = [milliseconds(api if "API" in name else pages, path) for _ in range(40)]
        yield Figure(f"{name}: median", percentile(times, 0.5), "ms")
        yield Figure(f"{name}: p95", percentile(times, 0.95), "ms", at_most=100)
    yield Figure("the inventory as CSV", milliseconds(api, "/api/v1/clusters?format=csv"), "ms")
    yield Figure("memory", fleet.server.peak_mebibytes(), "MiB")
