"""How long a worker takes to judge many autoscaled clusters."""

import math
import re
import struct
import time
from collections.abc import Iterator

from rig.installation import Installation, minimal

from .fleet import Fleet
from .report import Figure, percentile

CLUSTERS = 1000
ROUNDS = 30
# One more than following demand looks back on EMR.
HOURS = 4
LOGGED_ROUND = re.compile(r"a round of automation\D+(\d+)\D+(\d+)\D+(\d+)")


def hour_of_samples(metric: str, minutes: int) -> bytes:
    """One a minute, as `store/metrics.rs` packs them. The load wavers, but never calls for another size."""
    level, swing = {"nodes_busy": (1.5, 0.5), "nodes_active": (2, 0)}.get(metric, (0, 0))
    return b"".join(struct.pack("<Id", minute * 60_000, level + swing * math.sin(minute)) for minute in range(minutes))


def fill_history(rig: Installation) -> None:
    for metric in ("nodes_busy", "nodes_pending", "nodes_active"):
        for back in range(HOURS):
            rig.postgres.sql(
                """INSERT INTO metric_hours SELECT id, %s, date_trunc('hour', now()) - make_interval(hours => %s), %s
                   FROM clusters ON CONFLICT (cluster_id, name, hour) DO UPDATE SET samples = excluded.samples""",
                metric,
                back,
                hour_of_samples(metric, 60 if back else time.gmtime().tm_min + 1),
            )


def steering(rig: Installation) -> Iterator[Figure]:
    """The time is the worker's own, from claiming the clusters to having saved what it found."""
    rig.settings |= {"MUSTER_LOG": "muster::worker::tasks::automation=debug", "NO_COLOR": "1"}
    fleet = Fleet(rig)
    document = minimal("aws-emr", "") | {"autoscaling": [{"group": "core", "min": 2, "max": 20}]}
    fleet.send_all(("/clusters", document | {"name": f"c-{number}"}) for number in range(CLUSTERS))
    fleet.await_jobs()
    fill_history(rig)
    rig.postgres.sql("VACUUM ANALYZE")
    status = fleet.api.get("/clusters/c-0/scaling")["groups"][0]["status"]
    if "`nodes_busy` is" not in status:
        raise RuntimeError(f"the samples are not taken for demand: {status}")

    start = fleet.server.log.stat().st_size
    for _ in range(ROUNDS):
        rig.postgres.sql("UPDATE steering SET look_at = now()")
        time.sleep(2)
    rounds = LOGGED_ROUND.findall(fleet.server.log.read_bytes()[start:].decode())
    times = [int(micros) / 1000 for clusters, _, micros in rounds if int(clusters) == CLUSTERS]
    yield Figure(f"a round over {CLUSTERS:,} clusters, median of {len(times)}", percentile(times, 0.5), "ms")
    yield Figure("the slowest", max(times), "ms", at_most=1000)
