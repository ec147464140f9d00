"""Somebody who works in the providers' consoles, on one cluster of each kind that Muster manages."""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote

from rig.installation import minimal
from rig.web import Client, Json

from .users import SIZES, Ledger, insist

# The operator protects the cluster of this kind, so that Muster has to fail to terminate it.
PROTECTED = "aws-emr"


class Operator(threading.Thread):
    def __init__(self, seed: int, servers: list[Client], sandbox: Client, ledger: Ledger) -> None:
        super().__init__(daemon=True)
        self.random = random.Random(f"{seed}/operator")
        self.servers, self.sandbox, self.ledger = servers, sandbox, ledger
        self.clusters: dict[str, Json] = {}
        self.done: Counter[str] = Counter()

    def begin(self, api: Client, kinds: list[str]) -> None:
        for kind in kinds:
            api.finish(api.call("POST", "/clusters", minimal(kind, f"console-{kind}")))
            cluster = api.get(f"/clusters/console-{kind}")
            (item,) = (item for item in self.sandbox.get("/inventory")["items"] if item["id"] == cluster["provider_id"])
            self.clusters[cluster["id"]] = cluster | {
                "console": f"/{item['cloud']}/clusters/{quote(item['id'], safe='')}"
            }
            if kind == PROTECTED:
                self.sandbox.call("POST", self.clusters[cluster["id"]]["console"], {"action": "protect", "on": True})

    def run(self) -> None:
        try:
            while not self.ledger.is_closed:
                self.act(self.random.choice(list(self.clusters.values())))
                time.sleep(self.random.expovariate(1))
        except Exception as error:
            self.ledger.surprises.append(f"the operator gave up: {error!r}")
            raise

    def act(self, cluster: Json) -> None:
        path, group = f"/clusters/{cluster['id']}", [it for it in cluster["groups"] if it["scalable"]][-1]["name"]
        action = self.random.choice(["resize", "resize", "scale", "accept", "revert", "terminate"])
        size = self.random.choice(SIZES)
        match action:
            case "resize":
                reply = self.sandbox.send(
                    "POST", cluster["console"], {"action": "resize", "group": group, "count": size}
                )
            case "scale":
                reply = insist(self.servers, self.ledger, "POST", f"{path}/scale", {"group": group, "count": size})
            case "terminate" if cluster["kind"] == PROTECTED:
                reply = insist(self.servers, self.ledger, "DELETE", path)
            case "terminate":
                return
            case _:
                seen = insist(self.servers, self.ledger, "GET", path).body["drift_id"]
                reply = insist(self.servers, self.ledger, "POST", f"{path}/drift/{action}?drift={seen}")
        self.done[action] += reply.status < 300

    def violations(self, clusters: dict[str, Json], inventory: dict[str, Json]) -> Iterator[str]:
        for id, first in self.clusters.items():
            if clusters[id]["state"] != "running" or inventory[first["provider_id"]]["ended"]:
                yield f"{first['name']} is {clusters[id]['state']}: {clusters[id]['state_reason']}"
