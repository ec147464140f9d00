"""Somebody who starts runs and backfills, and has pipelines that are due each minute."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import pairwise

from rig.installation import minimal
from rig.postgres import Postgres
from rig.web import Client, Json

from .users import PROGRAMS, Ledger, insist

MAX_CONCURRENT = 2
MOST_RUNS_BY_HAND = 4
FIRST_DAY = date(2026, 3, 27)
MINUTE = timedelta(minutes=1)


def document(kind: str, name: str, *, fails: bool = False, mark: str = "-") -> Json:
    """Each step's last argument is its name."""
    steps: list[Json] = [
        {"name": "first", "args": ["seconds=5", mark, "first"]},
        {"name": "second", "args": ["seconds=5", "fail" if fails else "-", "second"], "retries": int(fails)},
    ]
    return minimal(kind, name) | {"steps": [step | {"type": "pyspark", "file": PROGRAMS[kind]} for step in steps]}


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text)


class Analyst(threading.Thread):
    def __init__(self, seed: int, servers: list[Client], ledger: Ledger) -> None:
        super().__init__(daemon=True)
        self.random, self.servers, self.ledger = random.Random(f"{seed}/analyst"), servers, ledger
        self.done: Counter[str] = Counter()
        # By its id, the names of the steps that each run by hand may have.
        self.runs: dict[str, list[str]] = {}
        self.open: list[str] = []
        self.cancelled: set[str] = set()
        self.failing: set[str] = set()
        # By pipeline: the days of its backfills, or the first due time of its schedule and when it was paused.
        self.days: dict[str, set[date]] = {f"daily-{kind}": set() for kind in PROGRAMS}
        self.first_due: dict[str, datetime] = {}
        self.paused_at: dict[str, datetime] = {}

    def begin(self, api: Client) -> None:
        for kind in PROGRAMS:
            for name, cron in [(f"daily-{kind}", None), (f"minutely-{kind}", "* * * * *")]:
                pipeline = {"cron": cron, "timezone": "Europe/Berlin", "max_concurrent": MAX_CONCURRENT}
                pipeline["document"] = document(kind, name, mark="${var.date}")
                if due := api.call("PUT", f"/pipelines/{name}", pipeline)["next_due_times"]:
                    self.first_due[name] = moment(due[0])

    def ask(self, method: str, path: str, body: Json = None, refusable: bool = False) -> Json:
        reply = insist(self.servers, self.ledger, method, path, body)
        if reply.status >= 300 and not (refusable and reply.status == 409):
            self.ledger.surprises.append(f"{method} {path} was refused: {reply.body['detail']}")
        return reply.body if reply.status < 300 else None

    def run(self) -> None:
        try:
            while not self.ledger.is_closed:
                self.backfill() if self.random.random() < 0.15 else self.tend_runs()
                time.sleep(self.random.expovariate(1))
            for name in self.first_due:
                self.paused_at[name] = datetime.now().astimezone()
                self.ask("POST", f"/pipelines/{name}/pause")
        except Exception as error:
            self.ledger.surprises.append(f"the analyst gave up: {error!r}")
            raise

    def backfill(self) -> None:
        """It overlaps the backfills before it, so that it meets days in every state."""
        name = self.random.choice(list(self.days))
        if self.ask("GET", f"/pipelines/{name}")["waiting"] == 0:
            days = [FIRST_DAY + timedelta(number) for number in range(len(self.days[name]) + 2)][-6:]
            self.ask("POST", f"/pipelines/{name}/backfills", {"from": str(days[0]), "to": str(days[-1])})
            self.days[name].update(days)
            self.done["backfill"] += 1

    def tend_runs(self) -> None:
        if len(self.open) < MOST_RUNS_BY_HAND:
            fails = self.random.random() < 0.4
            started = self.ask("POST", "/runs", document(self.random.choice(list(PROGRAMS)), "by-hand", fails=fails))
            self.note("run", started, ["first", "second"], fails)
            return
        run = self.ask("GET", f"/runs/{self.random.choice(self.open)}")
        if run["ended_at"]:
            self.open.remove(run["id"])
            if run["state"] != "succeeded" and not run["retry_of"]:
                retry = self.ask("POST", f"/runs/{run['id']}/retry", {"from_step": "second"})
                self.note("retry", retry, ["second"], run["id"] in self.failing)
        elif self.random.random() < 0.05:
            self.cancelled.add(run["id"])
            self.done["cancel"] += self.ask("POST", f"/runs/{run['id']}/cancel", refusable=True) is not None

    def note(self, what: str, accepted: Json, steps: list[str], fails: bool) -> None:
        id = accepted["run"]["id"]
        self.runs[id] = steps
        self.open.append(id)
        self.failing.update([id] if fails else [])
        self.done[what] += 1

    def violations(
        self, api: Client, runs: list[Json], inventory: dict[str, Json], postgres: Postgres
    ) -> Iterator[str]:
        yield from (f"the accepted run {id} is lost" for id in self.runs.keys() - {run["id"] for run in runs})
        for run in runs:
            made = postgres.sql("SELECT provider_id FROM resources WHERE cluster_id = %s", run["cluster_id"])
            yield from self.run_violations(run, [inventory[id] for id in made if id])
        late = "SELECT r.id::text FROM runs r JOIN jobs j USING (id) JOIN clusters c ON c.id = r.cluster_id"
        late += " WHERE j.ended_at < coalesce(c.ended_at, 'infinity')"
        yield from (f"the cluster of run {id} outlived its run" for id in postgres.sql(late))
        for name in [*self.days, *self.first_due]:
            yield from self.pipeline_violations(api, name, [run for run in runs if run["name"] == name])

    def run_violations(self, run: Json, clusters: list[Json]) -> Iterator[str]:
        id, about = run["id"], f"run {run['name']} ({run['id']}, cluster {run['cluster_id']})"
        if id not in self.runs and not run["due_at"]:
            yield f"nobody asked for {about}"
        given = Counter(arguments[-1] for cluster in clusters for arguments in cluster["steps"])
        allowed = Counter(self.runs.get(id, ["first", "second"])) + Counter(["second"] if id in self.failing else [])
        if given - allowed or (run["state"] == "succeeded" and given != allowed):
            yield f"{about} ran {dict(given)}, and may run {dict(allowed)}"
        if not run["ended_at"]:
            yield f"{about} has not ended: {run['progress']}"
            return
        if not all(cluster["ended"] for cluster in clusters):
            yield f"{about} has ended, and its cluster runs"
        # EMR takes no token for a step, so one whose request was lost is given up instead of being sent again.
        excuses = {"outcome_unknown": any(it["id"].startswith("j-") for it in clusters)}
        excuses |= {"cancelled": id in self.cancelled, "step_failed": id in self.failing}
        if id in self.failing if run["state"] == "succeeded" else not excuses.get(run["error"]["code"]):
            yield f"{about} is {run['state']}: {run['error']}"

    def pipeline_violations(self, api: Client, name: str, runs: list[Json]) -> Iterator[str]:
        due_times = {moment(it["due_at"]): it for it in api.items(f"/pipelines/{name}/due-times")}
        if name in self.days:
            if {date.fromisoformat(it["date"]) for it in due_times.values()} != self.days[name]:
                yield f"{name} has {len(due_times)} due times, and should have {len(self.days[name])}"
        else:
            minutes = (self.paused_at[name] - self.first_due[name]) // MINUTE + 1
            expected = {self.first_due[name] + number * MINUTE for number in range(minutes)}
            yield from (f"the due time {at} of {name} has vanished" for at in expected - due_times.keys())

        by_due_time = defaultdict(list)
        for run in reversed(runs):
            by_due_time[moment(run["due_at"])].append(run)
        for at, due in due_times.items():
            own = by_due_time[at]
            is_accounted_for = own[-1]["state"] == due["state"] if own else due["state"] == "missed" and due["reason"]
            if not is_accounted_for or (due["state"] == "missed" and name in self.days):
                yield f"the due time {at} of {name} is {due['state']}, with {len(own)} runs: {due['reason']}"
            # Only a backfill takes a due time up again, and only after a failure.
            if any(name not in self.days or earlier["state"] != "failed" for earlier, _ in pairwise(own)):
                yield f"the due time {at} of {name} ran {len(own)} times"

        spans = [(moment(run["started_at"]), moment(run["ended_at"])) for run in runs if run["ended_at"]]
        at_once = max((sum(start <= at < end for start, end in spans) for at, _ in spans), default=0)
        if at_once > MAX_CONCURRENT:
            yield f"{name} had {at_once} runs under way"
