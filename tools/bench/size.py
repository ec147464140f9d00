"""Memory, reads and streams on an installation with many clusters."""

import re
import subprocess
import time
from collections.abc import Iterator

from rig.installation import Installation
from rig.web import Client, events_in

from .fleet import UNLIMITED, Fleet
from .report import Figure

EVENTS_EACH = 100
STREAMS = 500
READS = {
    "list, API": "/api/v1/clusters",
    "detail, API": "/api/v1/clusters/c-%d",
    "list, page": "/clusters",
    "detail, page": "/clusters/c-%d",
}
# Have no target. The second finds a single cluster, and so has to look at them all.
FILTERED = {"list by label, API": "/api/v1/clusters?label=shard=7", "search, API": "/api/v1/clusters?q=c-%d"}
WRK_SCRIPT = """
request = function() return wrk.format("GET", string.format("%s", math.random(0, %d))) end
done = function(summary, latency)
  local e = summary.errors
  io.write("p99 ", latency:percentile(99), " errors ", e.connect + e.read + e.write + e.status + e.timeout, "\\n")
end
"""


def p99_of(fleet: Fleet, client: Client, path: str) -> float:
    """Eight clients that each ask again as soon as they have an answer, about clusters picked at random."""
    if (status := client.send("GET", path.replace("%d", "0")).status) != 200:
        raise RuntimeError(f"{path} answered {status}")
    script = fleet.rig.folder / "wrk.lua"
    script.write_text(WRK_SCRIPT % (path, fleet.size - 1))
    headers = [f"--header={name}: {value}" for name, value in client.headers.items()]
    load = ["wrk", "--threads=1", "--connections=8", f"--script={script}", *headers, f"http://127.0.0.1:{client.port}"]
    # Each database connection plans a statement the first few times that it runs it.
    subprocess.check_output([*load, "--duration=2s"])
    output = subprocess.check_output([*load, "--duration=8s"], text=True)
    microseconds, errors = re.findall(r"p99 (\d+) errors (\d+)", output)[0]
    if int(errors):
        raise RuntimeError(f"{errors} requests for {path} failed")
    return int(microseconds) / 1000


def read_times(fleet: Fleet, size: int, reads: dict[str, str]) -> dict[str, float]:
    sql = fleet.rig.postgres.sql
    sql("UPDATE accounts SET rate_factor = %s", UNLIMITED)
    fleet.grow_to(size)
    # The clusters are real. Most of their history is filler.
    missing = size * EVENTS_EACH - sql("SELECT count(*) FROM events")[0]
    sql(
        """INSERT INTO events (cluster_id, type, message, actor)
           SELECT ids[1 + n %% cardinality(ids)], 'job.progress', 'core: 2 of 3 nodes running', 'muster'
           FROM (SELECT array_agg(id) AS ids FROM clusters) AS every, generate_series(1, %s::integer) AS n""",
        missing,
    )
    sql("VACUUM ANALYZE")
    sql("CHECKPOINT")
    # The sync runs meanwhile, at the provider's real limits.
    fleet.set_account("rate_factor = 1, next_sync_at = now()")
    pages, api = fleet.pages(), Client(fleet.api.port, token=fleet.rig.token)
    times = {name: p99_of(fleet, api if "API" in name else pages, path) for name, path in reads.items()}
    fleet.set_account("next_sync_at = now() + interval '1 day'")
    return times


def size(rig: Installation) -> Iterator[Figure]:
    """One process is both server and worker. Its memory is the peak since it started."""
    fleet = Fleet(rig)
    read_times(fleet, 50, {"list, API": READS["list, API"]})
    yield Figure("memory with 50 clusters", fleet.server.peak_mebibytes(), "MiB", at_most=86)
    small, large = read_times(fleet, 1000, READS), read_times(fleet, 10_000, READS | FILTERED)
    for name in READS:
        yield Figure(f"{name}: p99 with 1,000 clusters and 100,000 events", small[name], "ms")
        yield Figure(f"{name}: p99 with 10,000 clusters and 1,000,000 events", large[name], "ms", at_most=25)
        yield Figure(f"{name}: the second over the first", large[name] / small[name], at_most=2)
    for name in FILTERED:
        yield Figure(f"{name}: p99 with 10,000 clusters", large[name], "ms")
    yield Figure("memory with 10,000 clusters", fleet.server.peak_mebibytes(), "MiB", at_most=100)


def streams(rig: Installation) -> Iterator[Figure]:
    fleet, sql = Fleet(rig), rig.postgres.sql
    fleet.grow_to(1)
    opened = [fleet.api.stream() for _ in range(STREAMS)]
    held = []
    for _ in range(20):
        time.sleep(0.3)
        held += sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'muster' AND state <> 'idle'")
    connections = sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'muster'")[0]
    yield Figure(f"database connections with {STREAMS} streams open", connections, at_most=16)
    yield Figure("of those in use, least of 20 looks", min(held), at_most=0)

    sent = time.monotonic()
    fleet.scale(0, 3)
    for stream in opened:
        next(event for event in events_in(stream) if event["type"] == "job.succeeded")
    yield Figure("a scale, from its request to its end on every stream", 1000 * (time.monotonic() - sent), "ms")
    yield Figure("memory with those streams", fleet.server.peak_mebibytes(), "MiB")
