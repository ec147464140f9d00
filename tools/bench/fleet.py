"""EMR clusters in the sandbox, made through the API and the job engine like any others."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import LiteralString

from rig.installation import Installation, connect, minimal
from rig.web import Client, Json, wait_for

# So high that the simulated provider takes no time and no request limit is ever reached.
AT_ONCE = 100_000
UNLIMITED = 10_000


class Fleet:
    def __init__(self, rig: Installation, *flags: str) -> None:
        self.rig, self.size = rig, 0
        self.cloud, self.sandbox = rig.sandbox(AT_ONCE, UNLIMITED)
        self.server, self.api = rig.serve(*flags)
        connect(self.api, self.sandbox, "aws-emr", rate_factor=UNLIMITED)
        self.set_account("next_sync_at = now() + interval '1 day'")

    def set_account(self, change: LiteralString) -> None:
        """Not through the API, which would start a round of the sync."""
        self.rig.postgres.sql(f"UPDATE accounts SET {change}")

    def grow_to(self, size: int) -> None:
        document = minimal("aws-emr", "")
        names = (f"c-{number}" for number in range(self.size, size))
        self.send_all(("/clusters", document | {"name": name, "labels": {"shard": name[-1]}}) for name in names)
        self.size = size
        self.await_jobs()

    def send_all(self, requests: Iterable[tuple[str, Json]]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda request: self.api.call("POST", *request)["job"]["id"], requests))

    def await_jobs(self) -> None:
        wait_for("the jobs", lambda: self.rig.unfinished_jobs() == 0, patience=1800, every=0.5)
        if failed := self.rig.postgres.sql("SELECT error FROM jobs WHERE state <> 'succeeded'"):
            raise RuntimeError(f"{len(failed)} jobs did not succeed: {failed[0]}")

    def scale(self, number: int, count: int) -> Json:
        return self.api.call("POST", f"/clusters/c-{number}/scale", {"group": "core", "count": count})

    def take_calls(self) -> list[Json]:
        calls: list[Json] = self.sandbox.get("/calls")["items"]
        self.sandbox.call("DELETE", "/calls")
        return calls

    def pages(self) -> Client:
        return self.rig.browser(self.api.port)
