"""How soon a job starts, how many go through, and how long failures hold them up."""

import os
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path

from rig.installation import Installation, installation
from rig.web import Client, wait_for

from .fleet import Fleet
from .report import Figure, percentile

JOBS = 2000
# As many as a worker runs at once for one account.
CLIENTS = 8


def latency(rig: Installation) -> Iterator[Figure]:
    """From before the request is sent, with the worker in a process of its own."""
    fleet, delays = Fleet(rig, "--no-worker"), []
    rig.start("worker")
    fleet.grow_to(1)
    for round in range(300):
        time.sleep(0.1)
        fleet.take_calls()
        sent = time.time()
        fleet.api.finish(fleet.scale(0, 3 + round % 2))
        delays.append(1000 * (fleet.take_calls()[0]["at"] - sent))
    yield Figure("request to first provider call, median of 300", percentile(delays, 0.5), "ms")
    yield Figure("request to first provider call, p99", percentile(delays, 0.99), "ms", at_most=50)


def throughput(rig: Installation) -> Iterator[Figure]:
    """If MUSTER_BENCH_BASELINE names a release build of 0.1.0, that build drains the same queue afterwards."""
    figures = list(drain(rig))
    yield from figures
    if baseline := os.environ.get("MUSTER_BENCH_BASELINE"):
        for process in rig.processes:
            process.end()
        with installation(Path(baseline)) as old:
            before = next(drain(old)).value
        yield Figure("scale jobs of the baseline", before, "/s")
        yield Figure("this build over the baseline", figures[0].value / before, at_least=2)


def drain(rig: Installation) -> Iterator[Figure]:
    """One worker drains a queue of scale jobs. Then pgbench makes as many commits."""
    fleet, sql = Fleet(rig, "--no-worker"), rig.postgres.sql
    worker = rig.start("worker")
    fleet.grow_to(JOBS)
    worker.end(signal.SIGTERM)
    fleet.send_all((f"/clusters/c-{number}/scale", {"group": "core", "count": 3}) for number in range(JOBS))
    sql("VACUUM ANALYZE")

    # Only a transaction that writes gets an id, so reads are not counted as commits.
    first, began, of_cloud = sql("SELECT txid_current()")[0], sql("SELECT now()")[0], fleet.cloud.cpu_seconds()
    worker.start()
    fleet.await_jobs()
    seconds = (sql("SELECT max(ended_at) FROM jobs")[0] - began).total_seconds()
    commits = sql("SELECT txid_current()")[0] - first
    yield Figure(f"scale jobs, over {JOBS}", JOBS / seconds, "/s")
    yield Figure("commits for each job", commits / JOBS)
    yield Figure("CPU time of the worker for each job", 1000 * worker.cpu_seconds() / JOBS, "ms")
    yield Figure("CPU time of the sandbox for each job", 1000 * (fleet.cloud.cpu_seconds() - of_cloud) / JOBS, "ms")

    rig.postgres.run("pgbench", "--initialize", "--scale=10", "--quiet", "postgres")
    flags = [f"--client={CLIENTS}", "--jobs=2", f"--transactions={commits // CLIENTS}"]
    for protocol, target in [("simple", 0.5), ("prepared", None)]:
        output = rig.postgres.run("pgbench", *flags, f"--protocol={protocol}", "postgres")
        rate = float(re.findall(r"tps = ([\d.]+)", output)[0])
        yield Figure(f"pgbench, {protocol} protocol", rate, "/s")
        yield Figure(f"Muster's commits a second over pgbench's, {protocol}", commits / seconds / rate, at_least=target)


def takeover(rig: Installation) -> Iterator[Figure]:
    """A worker is killed while it waits for the provider's answer."""
    fleet, delays = Fleet(rig, "--no-worker"), []
    worker = rig.start("worker")
    fleet.grow_to(1)
    for count in (3, 4, 5):
        fleet.sandbox.call(
            "POST", "/faults", {"operation": "ModifyInstanceGroups", "effect": {"delay": {"ms": 25_000}}}
        )
        fleet.take_calls()
        accepted = fleet.scale(0, count)
        wait_for("the call", lambda: any(call["faulted"] for call in fleet.sandbox.get("/calls")["items"]))
        worker.end()
        killed, worker = time.time(), rig.start("worker")
        fleet.api.finish(accepted)
        delays.append(min(call["at"] for call in fleet.take_calls() if call["at"] > killed) - killed)
    yield Figure("kill -9 of a worker to its job's next call, worst of 3", max(delays), "s", at_most=15)


def outage(rig: Installation) -> Iterator[Figure]:
    fleet, delays = Fleet(rig), []
    site = Client(fleet.api.port)
    rig.postgres.stop()
    for client, path in [(fleet.api, "/clusters"), (site, "/readyz")] * 10:
        sent = time.monotonic()
        if (status := client.send("GET", path).status) != 503:
            raise RuntimeError(f"{path} answered {status} without a database")
        delays.append(1000 * (time.monotonic() - sent))
    yield Figure("503 while the database is down, worst of 20", max(delays), "ms")
    rig.postgres.start()
    back = time.monotonic()
    wait_for("readiness", lambda: site.send("GET", "/readyz").status == 200)
    yield Figure("database back to ready", 1000 * (time.monotonic() - back), "ms")
