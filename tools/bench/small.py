"""A new installation: lookups with one cluster, and memory under sign-ins that hang up."""

import socket
import time
from collections.abc import Iterator
from functools import partial

from rig.installation import Installation
from rig.web import Client, wait_for

from .fleet import Fleet
from .report import Figure, percentile

LOOKUPS = 200
SIGN_INS = 200


def milliseconds_of(client: Client, path: str) -> float:
    began = time.perf_counter()
    client.get(path)
    return (time.perf_counter() - began) * 1000


def lookup(rig: Installation) -> Iterator[Figure]:
    """With statistics of nearly empty tables, PostgreSQL's estimates are at their worst."""
    fleet = Fleet(rig)
    fleet.grow_to(1)
    rig.postgres.sql("ANALYZE")
    for name, client, target in [("API", fleet.api, 20), ("page", fleet.pages(), None)]:
        times = [milliseconds_of(client, "/clusters/c-0") for _ in range(LOOKUPS)]
        yield Figure(f"one cluster after ANALYZE, {name}, median", percentile(times, 0.5), "ms")
        yield Figure(f"one cluster after ANALYZE, {name}, p99", percentile(times, 0.99), "ms", at_most=target)


def sign_ins(rig: Installation) -> Iterator[Figure]:
    server, api = rig.serve()
    before = server.peak_mebibytes()
    for number in range(SIGN_INS):
        # Every second one has an id, as a browser's form does.
        body = f"name=user-{number}&password=wrong" + f"&_form_id={number}" * (number % 2)
        head = f"POST /sign-in HTTP/1.1\r\nHost: muster\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection(("127.0.0.1", api.port)) as connection:
            connection.sendall(f"{head}Content-Type: application/x-www-form-urlencoded\r\n\r\n{body}".encode())
            # A try is counted just before its hash, so this hangs up while the hash runs or waits.
            is_tried = partial(
                rig.postgres.sql, "SELECT 1 FROM sign_in_failures HAVING count(DISTINCT name) > %s", number
            )
            wait_for("the try", is_tried, every=0.001)
    time.sleep(5)
    yield Figure(f"memory added by {SIGN_INS} sign-ins that hang up", server.peak_mebibytes() - before, "MiB", 100)
