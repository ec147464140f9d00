"""The long lists and the costs with each filter, order and grouping, on the API and the pages.

The API refuses a parameter that it does not know. A page ignores it, so a page gets only those that its handler reads.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import product
from typing import LiteralString

from .fleet import Fleet
from .props import shared_props
from .report import Figure
from .routes import askers
from .stage import ACCOUNT, TEAM, Stage, stage_of
from .timing import READ_MS, Request, Sample, median_of, samples_of

COSTS_MS = 300
NOTHING = "nothing-has-this"
# With no match, one match, and many matches among the live and among the ended.
SEARCHES = [f"q={NOTHING}", "q=c-0", "q=c-", "q=copy-"]
CLUSTER_FILTERS = [
    *SEARCHES,
    *f"""team={TEAM} kind=aws-emr kind=gcp-dataproc owner=user-0 account={ACCOUNT} account=gcp-dataproc region=us-east-1
    region=eu-west-1 release=emr-7.14.0 release=emr-6.0.0 observe_only=true drifted=true label=shard label=shard=7
    label={NOTHING}""".split(),
]
CLUSTER_STATES = ["state=running", "state=terminated", "state=failed"]
ORDERS = ["asc", "desc"]
SORTS = ["name", "state", "hourly_cost", "owner", "expires_at", "created_at", "ends"]
# The sorts that are a column of the table, for which SQL can find a late page.
COLUMNS: list[LiteralString] = ["name", "state", "hourly_cost", "created_at"]
INVENTORY_GROUPS = ["account", "region", "release", "team", "owner", "kind", "state"]
JOB_STATES = [
    f"state={it}" for it in ["queued", "running", "waiting", "awaiting_approval", "succeeded", "failed", "cancelled"]
]
COST_GROUPS = "team owner account kind region run provider_name market instance_type label:shard day month team,day"
COST_FILTERS = f"team={TEAM} owner=user-0 account={ACCOUNT} kind=aws-emr cluster=c-0 region=us-east-1 label=shard=7"
# Where each list has the clusters that have not ended, and where it has them all.
LIVE = ["/api/v1/clusters?ended=false&", "/clusters?"]
ALL = ["/api/v1/clusters?", "/clusters?state=all&"]


def days_ago(days: int) -> str:
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"


def both(path: str) -> list[str]:
    return [f"/api/v1{path}", path]


def each(starts: list[str], queries: list[str]) -> list[str]:
    return [start + query for start, query in product(starts, queries)]


def late(stage: Stage, rows: LiteralString, order: LiteralString, cursor: LiteralString = "id") -> str:
    """The cursor nine tenths down a list."""
    query = f"SELECT {cursor} FROM {rows} ORDER BY {order} OFFSET (SELECT count(*) * 9 / 10 FROM {rows}) LIMIT 1"
    return f"cursor={''.join(map(str, stage.sql(query)))}"


def cluster_lists(stage: Stage) -> Iterator[str]:
    yield from each(LIVE + ALL, ["", *CLUSTER_FILTERS])
    yield from each(LIVE + ALL, [f"sort={sort}&order={order}" for sort, order in product(SORTS, ORDERS)])
    yield from each(both("/clusters?"), CLUSTER_STATES)
    inventories = ["/api/v1/inventory?ended=false&", "/api/v1/inventory?", LIVE[1], ALL[1]]
    yield from each(inventories, [f"group_by={group}" for group in INVENTORY_GROUPS])
    # A cluster of the team, so that the member can start from it too.
    of_team = f"clusters WHERE team_id = (SELECT id FROM teams WHERE name = '{TEAM}')"
    for starts, rows in [(LIVE, f"{of_team} AND ended_at IS NULL"), (ALL, of_team)]:
        for column, order in product(COLUMNS, ORDERS):
            yield from each(
                starts, [f"sort={column}&order={order}&{late(stage, rows, f'{column} {order}, id {order}')}"]
            )
    # Of the clusters that the member sees, this one has a history.
    yield from each(both("/clusters/c-0"), ["", "/nodes", "/revisions", "/steps", "/metrics"])


def activity_lists(stage: Stage) -> Iterator[str]:
    runs = [f"team={TEAM}", "name=nightly-7", f"name={NOTHING}", *JOB_STATES, late(stage, "runs", "id DESC")]
    yield from each(both("/runs?"), runs)
    pipeline = stage.api.get(f"/pipelines/{shared_props(stage.fleet).pipeline}")["id"]
    yield f"/api/v1/runs?pipeline_id={pipeline}"
    types = [f"type={it}" for it in ["create", "scale", "run", "terminate", "adopt"]]
    yield from each(both("/jobs?"), ["cluster=c-0", *JOB_STATES, *types, late(stage, "jobs", "id DESC")])
    yield f"/api/v1/jobs?team={TEAM}"
    events = ["cluster=c-0", "order=newest", "order=oldest"]
    yield from each(["/api/v1/events?"], [*events, f"order=newest&{late(stage, 'events', 'id DESC')}"])
    yield from each(["/api/v1/clusters/c-0/events?"], ["order=newest", "order=oldest"])
    states = [f"state={it}" for it in ["pending", "approved", "rejected", "withdrawn"]]
    yield from each(["/api/v1/approvals?"], [f"team={TEAM}", *states])
    yield from each(both("/approvals?"), [late(stage, "approvals", "job_id DESC", "job_id")])
    cursor = "concat_ws('~', coalesce(monthly_saving, -1), cluster_id, type)"
    findings = [f"team={TEAM}", "cluster=c-0", "type=no_idle_timeout", "type=idle", "dismissed=true"]
    findings.append(late(stage, "findings", "monthly_saving DESC NULLS LAST, cluster_id", cursor))
    yield from each(["/api/v1/findings?", "/savings?"], findings)


def maintainers_lists(stage: Stage) -> Iterator[str]:
    deliveries = [f"webhook={shared_props(stage.fleet).webhook}", "state=pending", "state=succeeded", "state=failed"]
    yield from each(["/api/v1/deliveries?"], deliveries)
    yield from each(["/api/v1/deliveries?", "/webhooks?"], [late(stage, "deliveries", "id DESC")])
    audit = f"""q={NOTHING} q=maintainer-0 q=copy- actor=user-0 actor={NOTHING} action=cluster.scale action=sso.remove
    team={TEAM} outcome=done outcome=rejected from={days_ago(7)} to={days_ago(330)}
    from={days_ago(200)}&to={days_ago(190)}""".split()
    yield from each(both("/audit?"), [*audit, late(stage, "audit_log", "id DESC")])


def sampled(stage: Stage, address: str, allowed: str) -> Iterator[tuple[str, list[Sample]]]:
    """The name has no cursor and no date, so that it is the same on every installation."""
    address = address.rstrip("?&")
    name = re.sub(r"(cursor|pipeline_id|webhook)=[^&]*", r"\1=…", address)
    name = re.sub(
        r"\d{4}-\d\d-\d\d", lambda day: f"-{(datetime.now(UTC).date() - date.fromisoformat(day[0])).days}d", name
    )
    for role, person in askers(stage, allowed).items():
        request = Request(person.client_for(address), "GET", address, tolerated=b"rows; group by less")
        yield f"{name}, {role}", samples_of(request.send)


def timed(stage: Stage, addresses: Iterable[str], allowed: str, at_most: float) -> Iterator[Figure]:
    for address in addresses:
        for name, samples in sampled(stage, address, allowed):
            yield median_of(name, samples, at_most)


def lists(fleet: Fleet) -> Iterator[Figure]:
    stage = stage_of(fleet)
    yield from timed(stage, [*cluster_lists(stage), *activity_lists(stage)], "users", READ_MS)
    yield from timed(stage, maintainers_lists(stage), "maintainers", READ_MS)


def cost_reports(api: str, page: str) -> Iterator[str]:
    """Of a year. A page takes the second grouping as a parameter of its own."""
    for query in [*(f"group_by={group}" for group in COST_GROUPS.split()), *COST_FILTERS.split()]:
        yield f"{api}from={days_ago(364)}&{query}"
        yield f"{page}from={days_ago(364)}&{query.replace(',', '&then_by=')}"


def costs(fleet: Fleet) -> Iterator[Figure]:
    yield from timed(stage_of(fleet), cost_reports(*both("/costs?")), "users", COSTS_MS)


def csv_files(fleet: Fleet) -> Iterator[Figure]:
    """A list grows with the installation, so only its first byte has a target."""
    year = f"from={days_ago(364)}&group_by=team"
    files = [
        (each(LIVE, ["format=csv"]), "users", READ_MS),
        (both("/audit?format=csv"), "maintainers", READ_MS),
        ([f"/api/v1/costs?format=csv&{year},day", f"/costs.csv?{year}&then_by=day"], "users", READ_MS),
        ([f"/api/v1/costs?format=csv&{year},cluster"], "users", READ_MS),
    ]
    for addresses, allowed, at_most in files:
        for address in addresses:
            for name, samples in sampled(stage_of(fleet), address, allowed):
                yield median_of(f"{name}, first byte", [replace(it, ms=it.first_byte_ms) for it in samples], at_most)
                yield median_of(f"{name}, whole", samples)
