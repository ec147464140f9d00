"""What goes wrong."""

import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rig.installation import Process
from rig.postgres import Postgres
from rig.web import Client, Json

LEASE_SECONDS = 10
SETTLE_SECONDS = 2
CALL_EFFECTS: list[Json] = [
    "drop_reply",
    "drop_request",
    "server_error",
    "server_error_after",
    "throttle",
    {"delay": {"ms": 1500}},
]
# The first of each come in this order, so that even a short campaign meets them all.
SHARES = {
    "provider call": 48,
    "kill -9 of a worker": 14,
    "list lag": 8,
    "SIGSTOP of a worker": 7,
    "kill -9 of a server": 8,
    "expired credentials": 8,
    "PostgreSQL crash": 3,
    "SIGSTOP of a server": 2,
    "PostgreSQL restart": 2,
    "panic in a loop": 3,
    "read-only database": 2,
}
LOOPS = [
    "jobs",
    "sync",
    "automation",
    "expiry",
    "notifications",
    "database_listener",
    "due_times",
    "pipelines",
    "diagnoses",
]


class Saboteur:
    def __init__(
        self,
        seed: int,
        servers: list[Process],
        workers: list[Process],
        postgres: Postgres,
        sandbox: Client,
        panics: Path,
    ):
        self.panics = panics
        self.random = random.Random(f"{seed}/faults")
        self.servers, self.workers, self.postgres, self.sandbox = servers, workers, postgres, sandbox
        self.done: Counter[str] = Counter()
        self.under_way: dict[object, threading.Thread] = {}
        self.writes: set[str] = set()

    def lose_the_next_reply_to_each_write(self) -> None:
        self.learn_writes()
        for operation in sorted(self.writes):
            self.sandbox.call("POST", "/faults", {"operation": operation, "effect": "drop_reply"})

    def learn_writes(self) -> None:
        self.writes |= {call["operation"] for call in self.sandbox.get("/calls")["items"] if call["mutating"]}
        self.sandbox.call("DELETE", "/calls")

    def strike(self) -> None:
        untried = [fault for fault in SHARES if not self.done[fault]]
        fault = untried[0] if untried else self.random.choices(list(SHARES), list(SHARES.values()))[0]
        victim = self.random.choice(self.servers if "server" in fault else self.workers)
        moment = self.random.random()
        match fault.split(" of ")[0]:
            case "provider call":
                self.learn_writes()
                operation = self.random.choice([*sorted(self.writes), "*", "*", "*"])
                self.sandbox.call(
                    "POST", "/faults", {"operation": operation, "effect": self.random.choice(CALL_EFFECTS)}
                )
            case "expired credentials":
                self.sandbox.call("POST", "/faults", {"operation": "*", "effect": "expired_credentials", "times": 8})
            case "list lag":
                # Often longer than an account waits for a lost create, so that twins are made and have to be found.
                self.lasting("list", lambda: self.set_lag(3 * SETTLE_SECONDS * moment), 4, lambda: self.set_lag(0))
            case "panic in a loop":
                order = self.panics / self.random.choice(LOOPS)
                self.lasting(order, order.touch, 1 + 2 * moment, order.unlink)
            case "read-only database":
                switch = self.postgres.set_read_only
                self.lasting(self.postgres, lambda: switch(True), 1 + 3 * moment, lambda: switch(False))
            case "kill -9":
                self.lasting(victim, victim.end, moment, victim.start)
            case "SIGSTOP":
                stop, resume = self.sender(victim, signal.SIGSTOP), self.sender(victim, signal.SIGCONT)
                self.lasting(victim, stop, LEASE_SECONDS + 1 + 2 * moment, resume)
            case _:
                mode = "immediate" if fault == "PostgreSQL crash" else "fast"
                self.lasting(self.postgres, lambda: self.postgres.stop(mode), moment, self.postgres.start)
        self.done[fault] += 1

    def lasting(self, target: object, begin: Callable[[], object], seconds: float, end: Callable[[], object]) -> None:
        """Faults overlap, but not on one target."""
        if target in self.under_way:
            self.under_way[target].join()
        begin()
        self.under_way[target] = threading.Timer(seconds, end)
        self.under_way[target].start()

    def sender(self, process: Process, number: signal.Signals) -> Callable[[], None]:
        return lambda: process.child.send_signal(number)

    def set_lag(self, seconds: float) -> None:
        self.sandbox.call("PATCH", "/settings", {"list_lag_seconds": seconds})

    def clear_faults(self) -> None:
        for fault in self.under_way.values():
            fault.join()
        # The faults that were ordered for one region last.
        self.sandbox.call("DELETE", "/faults?region=")
        # A process that was started just now has to get as far as listening.
        time.sleep(1)
