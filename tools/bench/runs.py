"""Runs: a long history, many pipelines at once, and a large upload."""

import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rig.installation import Installation, connect, minimal
from rig.web import Json, wait_for

from .fleet import Fleet
from .report import Figure, percentile
from .small import milliseconds_of

RUNS = 100_000
PIPELINES = 200
LARGEST_UPLOAD = 256 << 20
REQUESTS = 40
# Each table of a run, and what differs in a copy. `n` counts the copies.
COPIES = {
    "clusters": "'id', ids.cluster, 'name', 'copy-' || n",
    "jobs": "'id', job, 'cluster_id', ids.cluster, 'state', CASE WHEN mod(n, 5000) = 0 THEN 'failed' ELSE o.state END",
    "runs": "'id', job, 'cluster_id', ids.cluster, 'name', 'nightly-' || mod(n, 200)",
    "resources": "'id', ids.cluster, 'cluster_id', ids.cluster, 'provider_id', 'j-' || n",
    "steps": "'id', md5(o.id::text || n), 'cluster_id', ids.cluster, 'resource_id', ids.cluster, 'job_id', NULL,"
    " 'source', 'provider', 'spec', NULL",
    "usage_spans": "'cluster_id', ids.cluster, 'resource_id', ids.cluster",
}


def add_runs(fleet: Fleet, count: int) -> None:
    """The newest 50 are real. The others are copies of one run's rows, since that many would take hours."""
    sql = fleet.rig.postgres.sql
    steps = [{"name": name, "type": "jar", "file": "s3://etl/job.jar"} for name in ("extract", "clean", "load")]
    document = minimal("aws-emr", "nightly") | {"steps": steps}
    for _ in range(50):
        model = fleet.api.call("POST", "/runs", document)["run"]["cluster_id"]
    fleet.await_jobs()
    sql(
        "CREATE TABLE ids AS SELECT n, (lpad(to_hex(n), 12, '0') || left(md5(n::text), 20))::uuid AS cluster,"
        " lpad(to_hex(n), 32, '0')::uuid AS job"
        f" FROM generate_series(1, {count - 50}) AS n"
    )
    for table, differences in COPIES.items():
        [columns] = sql(
            "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = %s::regclass"
            " AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity = ''",
            table,
        )
        which = {"clusters": "id = %s", "jobs": "cluster_id = %s AND o.type = 'run'"}.get(table, "cluster_id = %s")
        sql(
            f"INSERT INTO {table} ({columns}) SELECT {columns} FROM (SELECT copy.* FROM {table} o, ids,"
            f" jsonb_populate_record(o, jsonb_build_object({differences})) AS copy WHERE o.{which}) AS copies",
            model,
        )


def runs(rig: Installation) -> Iterator[Figure]:
    fleet = Fleet(rig)
    add_runs(fleet, RUNS)
    rig.postgres.sql("ANALYZE")
    for name, query in [("all", ""), ("by name", "?name=nightly-7"), ("failed", "?state=failed")]:
        for way, client in [("API", fleet.api), ("page", fleet.pages())]:
            times = [milliseconds_of(client, f"/runs{query}") for _ in range(REQUESTS)]
            yield Figure(f"list of {RUNS} runs, {name}, {way}, p95", percentile(times, 0.95), "ms", at_most=100)
    times = [milliseconds_of(client, "/") for _ in range(REQUESTS)]
    yield Figure(f"overview, with all {RUNS} runs in this month's costs, p95", percentile(times, 0.95), "ms")


def pipelines(rig: Installation) -> Iterator[Figure]:
    """All due in the same minute, on one account, in real time and under AWS's documented request limits."""
    fleet, sql = Fleet(rig), rig.postgres.sql
    step = {"name": "load", "type": "jar", "file": "s3://etl/job.jar", "args": ["seconds=120", "${var.date}"]}
    due = (datetime.now(UTC) + timedelta(seconds=90)).replace(second=0, microsecond=0)
    for number in range(PIPELINES):
        pipeline = {"cron": f"{due:%M %H} * * *", "document": minimal("aws-emr", f"p-{number}") | {"steps": [step]}}
        fleet.api.call("PUT", f"/pipelines/p-{number}", pipeline)
    fleet.sandbox.call("POST", "/clock", {"speed": 1})
    fleet.sandbox.call("PATCH", "/settings", {"rate_factor": 1})
    fleet.set_account("rate_factor = 1, next_sync_at = now()")
    time.sleep(due.timestamp() - time.time() - 1)
    fleet.take_calls()
    made: list[Json] = []

    def have_ended() -> bool:
        # The sandbox keeps only its newest calls.
        made.extend(fleet.take_calls())
        return sql("SELECT count(*) FROM runs") == [PIPELINES] and rig.unfinished_jobs() == 0

    wait_for("the runs", have_ended, patience=3600, every=5)
    fleet.await_jobs()
    all_runs = list(fleet.api.items("/runs"))
    creates = [call["at"] - due.timestamp() for call in made if call["operation"] == "RunJobFlow"]
    accepted = max(datetime.fromisoformat(run["started_at"]) for run in all_runs) - due
    yield Figure("runs that succeeded", sum(run["state"] == "succeeded" for run in all_runs), at_least=PIPELINES)
    yield Figure(f"until all {PIPELINES} runs exist", accepted.total_seconds(), "s")
    yield Figure("until EMR has the first cluster", min(creates), "s")
    yield Figure("until EMR has the last cluster", max(creates), "s")
    yield Figure("duration of a run, median", percentile([seconds_of(run) for run in all_runs], 0.5), "s")
    yield Figure("duration of a run, longest", max(map(seconds_of, all_runs)), "s")
    yield Figure("provider calls for each run", len(made) / PIPELINES)
    for operation, count in Counter(call["operation"] for call in made).most_common():
        yield Figure(f"  of those, {operation}", count / PIPELINES)
    yield Figure(f"calls throttled, of {len(made)}", sum(call["throttled"] for call in made), at_most=0)
    for way, client in [("API", fleet.api), ("page", fleet.pages())]:
        for name, path in [(f"list of {PIPELINES} pipelines", "/pipelines?limit=200"), ("pipeline", "/pipelines/p-7")]:
            times = [milliseconds_of(client, path) for _ in range(REQUESTS)]
            yield Figure(f"{name}, {way}, p95", percentile(times, 0.95), "ms", at_most=100)


def seconds_of(run: Json) -> float:
    return float(sum(phase["seconds"] for phase in run["phases"]))


def uploads(rig: Installation) -> Iterator[Figure]:
    """Random bytes, through the command line and the server to the sandbox."""
    fleet = Fleet(rig)
    connect(fleet.api, fleet.sandbox, "gcp-dataproc")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.py"), Path(folder, "large.jar")
        small.write_text("print(1)")
        large.write_bytes(os.urandom(LARGEST_UPLOAD))

        def upload(file: Path, account: str) -> float:
            settings = {"MUSTER_URL": f"http://127.0.0.1:{fleet.api.port}", "MUSTER_TOKEN": rig.token, "HOME": folder}
            began = time.monotonic()
            command = [str(rig.binary), "upload", str(file), "--account", account]
            subprocess.run(command, env=settings, check=True, capture_output=True)
            return time.monotonic() - began

        for account, staging in [("aws-emr", "s3://staging/"), ("gcp-dataproc", "gs://staging/")]:
            fleet.api.call("PATCH", f"/accounts/{account}", {"staging_uri": staging})
            upload(small, account)
            yield Figure(f"upload of one line, {account}", 1000 * upload(small, account), "ms")
            # Writing 5 there makes the peak start again from what is in use now.
            Path(f"/proc/{fleet.server.child.pid}/clear_refs").write_text("5")
            before = fleet.server.peak_mebibytes()
            yield Figure(f"upload of 256 MiB, {account}", upload(large, account), "s")
            yield Figure("  added to the server's memory", fleet.server.peak_mebibytes() - before, "MiB", at_most=50)

    began, connection = time.monotonic(), fleet.api.connect()
    headers = {"Authorization": f"Bearer {rig.token}", "Content-Length": str(LARGEST_UPLOAD + 1)}
    connection.request("POST", f"{fleet.api.prefix}/files?account=aws-emr&name=a.jar", headers=headers)
    if (status := connection.getresponse().status) != 413:
        raise RuntimeError(f"a file over the limit got {status}")
    yield Figure(
        "refusal of one byte more, before any of it is sent", 1000 * (time.monotonic() - began), "ms", at_most=100
    )
