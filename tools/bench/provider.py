"""What Muster asks of a provider: how many calls, and how it shares the request limits."""

import json
import logging
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from rig.installation import Installation, minimal
from rig.web import Json, wait_for
from werkzeug.serving import make_server

from .fleet import Fleet
from .report import Figure

CLUSTERS, ADOPTED = 500, 20
# Not a divisor of the sync's 60 seconds, so that the changes fall on all parts of its round.
CHANGE_EVERY = 13


def calls(rig: Installation) -> Iterator[Figure]:
    """Against moto, where everything happens at once and so nothing is polled for."""
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    moto, made = DomainDispatcherApplication(create_backend_app), list[str]()

    def counting(environ: dict[str, Any], start_response: Any) -> Any:
        made.append(environ.get("HTTP_X_AMZ_TARGET", "STS"))
        return moto(environ, start_response)

    server = make_server("127.0.0.1", 0, counting, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    api, document = rig.serve("--no-worker")[1], minimal("aws-emr", "etl")
    keys = {"type": "keys", "access_key_id": "dummy", "secret_access_key": "dummy"}
    account = {"name": "moto", "kind": "aws-emr", "region": "us-east-1", "credentials": keys}
    api.call("POST", "/accounts?verify=true", account | {"endpoint": f"http://127.0.0.1:{server.port}"})
    rig.postgres.sql("UPDATE accounts SET next_sync_at = now() + interval '1 day'")
    rig.postgres.sql("UPDATE catalogs SET due_at = now() + interval '1 day'")
    rig.start("worker")

    requests = [
        ("create", 4, "/clusters", document),
        ("refresh", 3, "/clusters/etl/refresh", None),
        ("resize", 5, "/clusters/etl/scale", {"group": "core", "count": 4}),
        ("plan", 0, "/plans", document),
    ]
    for name, most, path, body in requests:
        made.clear()
        if "job" in (answer := api.call("POST", path, body)):
            api.finish(answer)
        yield Figure(f"EMR calls on moto: {name}", len(made), at_most=most)
    server.shutdown()


def adoption(rig: Installation) -> Iterator[Figure]:
    """`adopt --from-state`, of clusters that Muster has made and forgotten."""
    fleet = Fleet(rig)
    fleet.grow_to(ADOPTED)
    resources = []
    for cluster in map(fleet.api.get, (f"/clusters/c-{number}" for number in range(ADOPTED))):
        fleet.api.finish(fleet.api.call("DELETE", f"/clusters/{cluster['name']}?forget=true"))
        instances = [{"attributes": cluster["document"]["spec"] | {"id": cluster["provider_id"]}}]
        resources.append(
            {"mode": "managed", "type": "aws_emr_cluster", "name": f"adopted-{cluster['name']}", "instances": instances}
        )
    state = rig.folder / "state.json"
    state.write_text(json.dumps({"version": 4, "resources": resources}))
    fleet.take_calls()
    settings = rig.settings | {"MUSTER_URL": f"http://127.0.0.1:{fleet.api.port}", "MUSTER_TOKEN": rig.token}
    subprocess.run([rig.binary, "adopt", "--from-state", state, "--yes"], env=settings, check=True, capture_output=True)
    for operation, count in Counter(call["operation"] for call in fleet.take_calls()).items():
        yield Figure(f"{operation} for each cluster", count / ADOPTED, at_most=1)


def statements(rig: Installation) -> Iterator[Figure]:
    """Counted in PostgreSQL's log, over a round of the sync that finds no change."""
    fleet, sql = Fleet(rig), rig.postgres.sql
    fleet.grow_to(CLUSTERS)

    def logged_in_a_round() -> list[str]:
        log, [began] = rig.postgres.folder / "log", sql("SELECT now()")
        before = log.stat().st_size
        fleet.set_account("next_sync_at = now()")
        unread = "SELECT 1 FROM resources WHERE observed_at < %s LIMIT 1"
        wait_for("a round", lambda: not sql(unread, began), every=0.5)
        return re.findall(r"LOG:  (?:execute \S+|statement): (.*)", log.read_text()[before:])

    # The first round after a job records in full.
    logged_in_a_round()
    time.sleep(15)
    sql("ALTER SYSTEM SET log_statement = 'all'")
    sql("SELECT pg_reload_conf()")
    counts = Counter(logged_in_a_round())
    of_each = sum(count for count in counts.values() if count >= CLUSTERS)
    yield Figure("statements for each cluster", of_each / CLUSTERS, at_most=2)
    yield Figure("all other statements meanwhile, for each cluster", (counts.total() - of_each) / CLUSTERS)


def limits(rig: Installation) -> Iterator[Figure]:
    """One account, in real time and under AWS's documented request limits."""
    fleet = Fleet(rig)
    fleet.grow_to(CLUSTERS)
    fleet.sandbox.call("POST", "/clock", {"speed": 1})
    fleet.sandbox.call("PATCH", "/settings", {"rate_factor": 1})
    fleet.set_account("rate_factor = 1")
    fleet.take_calls()

    def scale(number: int) -> tuple[float, float]:
        sent = time.time()
        fleet.api.finish(fleet.scale(number, 3))
        took, all_calls = time.time() - sent, fleet.sandbox.get("/calls")["items"]
        return 1000 * (next(call["at"] for call in all_calls if call["mutating"] and call["at"] > sent) - sent), took

    def end_outside(cluster: Json) -> float:
        fleet.sandbox.call("POST", f"/aws/clusters/{cluster['provider_id']}", {"action": "terminate"})
        ended, path = time.monotonic(), f"/clusters/{cluster['id']}"
        wait_for("the sync", lambda: fleet.api.get(path)["state"] != "running", patience=600, every=0.5)
        return time.monotonic() - ended

    alone = [scale(number) for number in range(3)]
    fleet.set_account("next_sync_at = now()")
    beside, seen = [], []
    with ThreadPoolExecutor(16) as pool:
        for number in range(10):
            due = time.monotonic() + CHANGE_EVERY
            time.sleep(3)
            seen.append(pool.submit(end_outside, fleet.api.get(f"/clusters/c-{CLUSTERS - 1 - number}")))
            beside.append(scale(100 + number))
            time.sleep(max(0, due - time.monotonic()))
    made = fleet.take_calls()
    yield Figure(
        f"calls throttled, of {len(made)} for {CLUSTERS} clusters", sum(call["throttled"] for call in made), at_most=0
    )
    yield Figure(
        "an end from outside to Muster showing it, worst of 10", max(it.result() for it in seen), "s", at_most=90
    )
    for name, scales in [("with no sync, worst of 3", alone), ("beside the sync, worst of 10", beside)]:
        yield Figure(f"a scale to its resize call {name}", max(call for call, _ in scales), "ms")
        yield Figure(f"a scale to its end {name}", max(end for _, end in scales), "s")
