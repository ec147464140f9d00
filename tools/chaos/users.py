"""People who ask for things without waiting, and remember what they were told had been accepted."""

import random
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

from rig.installation import minimal
from rig.web import Client, Json, Reply, wait_for

# For each kind, a field that takes a replacement, and two values for it.
REPLACING = {
    "aws-emr": (["release_label"], "emr-7.5.0", "emr-7.6.0"),
    "gcp-dataproc": (["cluster_config", "master_config", "machine_type"], "n2-standard-4", "n2-standard-8"),
    "byteplus-emr": (["security_group_id"], "sg-0a1b2c3d", "sg-4e5f6a7b"),
    "spot-mrscaler": (["release_label"], "emr-6.15.0", "emr-7.5.0"),
    "flexibleengine-cce": (["flavor_id"], "s3.large.4", "s3.xlarge.4"),
}
OPERATIONS = {"scale": 45, "relabel": 15, "replace": 12, "refresh": 8, "terminate": 20}
NAMES_EACH = 3


@dataclass
class Wish:
    """What was last asked of one cluster."""

    group: str
    size: int
    revision: int
    terminated: bool = False


@dataclass
class Ledger:
    wishes: dict[str, Wish] = field(default_factory=dict)
    jobs: set[str] = field(default_factory=set)
    accepted: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    surprises: list[str] = field(default_factory=list)
    # Users go on until this many requests were accepted. The campaign raises it as its faults keep pace.
    allowance: int = 0
    is_closed: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def total(self) -> int:
        with self.lock:
            return self.accepted.total()

    def await_total(self, count: int) -> None:
        wait_for(f"{count} accepted requests", lambda: self.total() >= count, patience=300)


class User(threading.Thread):
    """Has a few names of its own, so that the order of the requests about each cluster is known."""

    def __init__(self, number: int, seed: int, kinds: list[str], servers: list[Client], ledger: Ledger) -> None:
        super().__init__(daemon=True)
        self.random = random.Random(f"{seed}/{number}")
        self.kinds, self.servers, self.ledger = kinds, servers, ledger
        self.clusters: dict[str, str | None] = {f"user-{number}-{slot}": None for slot in range(NAMES_EACH)}

    def run(self) -> None:
        try:
            while not self.ledger.is_closed:
                if self.ledger.total() < self.ledger.allowance:
                    self.act(self.random.choice(list(self.clusters)))
                time.sleep(self.random.expovariate(20))
        except TimeoutError as error:
            self.ledger.surprises.append(f"a user {error}")

    def act(self, name: str) -> None:
        cluster = self.clusters[name]
        operation = self.random.choices(list(OPERATIONS), list(OPERATIONS.values()))[0] if cluster else "create"
        size, path = self.random.randint(2, 7), f"/clusters/{cluster}"
        match operation:
            case "create":
                reply = self.insist("POST", "/clusters", minimal(self.random.choice(self.kinds), name))
            case "scale":
                reply = self.insist("POST", f"{path}/scale", {"group": self.wish(name).group, "count": size})
            case "refresh":
                reply = self.insist("POST", f"{path}/refresh")
            case "terminate":
                reply = self.insist("DELETE", path)
            case _:
                reply = self.edit(path, replace=operation == "replace")

        with self.ledger.lock:
            if reply.status >= 300:
                self.ledger.refused[f"{operation}: {reply.body['code']}"] += 1
                # A name is taken until its last cluster has ended, and nothing is scaled during a replacement.
                if (operation, reply.body["code"]) not in [("create", "name_taken"), ("scale", "conflict")]:
                    self.ledger.surprises.append(f"{operation} of {name} was refused: {reply.body['detail']}")
                return
            self.note(name, operation, size, reply.body)
        if (job := reply.body["job"]) and self.random.random() < 0.6:
            self.insist("GET", f"/jobs/{job['id']}?wait=2")

    def wish(self, name: str) -> Wish:
        return self.ledger.wishes[self.clusters[name] or ""]

    def note(self, name: str, operation: str, size: int, accepted: Json) -> None:
        cluster = accepted["cluster"]
        self.ledger.accepted[operation] += 1
        if accepted["job"]:
            self.ledger.jobs.add(accepted["job"]["id"])
        if operation == "create":
            group = [group for group in cluster["groups"] if group["scalable"]][-1]
            self.clusters[name] = cluster["id"]
            self.ledger.wishes[cluster["id"]] = Wish(group["name"], group["desired"], cluster["revision"])
        wish = self.wish(name)
        wish.revision = cluster["revision"]
        if operation == "scale":
            wish.size = size
        if operation == "terminate":
            wish.terminated, self.clusters[name] = True, None

    def edit(self, path: str, replace: bool) -> Reply:
        cluster = self.insist("GET", path).body
        document = cluster["document"]
        if replace:
            (*parents, leaf), one, other = REPLACING[cluster["kind"]]
            place = document["spec"]
            for parent in parents:
                place = place[parent]
            place[leaf] = other if place[leaf] == one else one
        else:
            document["labels"] = {"edit": str(cluster["revision"])}
        # With consent even for a label: the edit may come on top of a replacement that is under way.
        reply = self.insist("PUT", f"{path}?replace=true", document, {"If-Match": str(cluster["revision"])})
        if reply.status != 412:
            return reply
        # Nobody else edits this cluster, so an earlier sending got through.
        return Reply(200, {"cluster": self.insist("GET", path).body, "job": None}, reply.headers)

    def insist(self, method: str, path: str, body: Json = None, headers: dict[str, str] | None = None) -> Reply:
        """Sends the same request to any server until one answers."""
        headers = (headers or {}) | {"Idempotency-Key": str(uuid.uuid4())}

        def answered() -> Reply | None:
            reply = random.choice(self.servers).send(method, path, body, headers)
            if reply.status >= 500 and reply.status != 503:
                self.ledger.surprises.append(f"{method} {path} was answered with {reply.status}")
            return reply if reply.status < 500 else None

        return wait_for(f"an answer to {method} {path}", answered, patience=180, every=0.1)
