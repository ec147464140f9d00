"""A folder of documents, through the command line."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import yaml
from rig.installation import Installation, connect, minimal
from rig.web import Json

from .fleet import UNLIMITED, Fleet
from .report import Figure, percentile

DOCUMENTS = 200
RUNS = 5
HIVE = [{"Classification": "hive-site", "Properties": {"javax.jdo.option.ConnectionPassword": "${secret.hive}"}}]
POLICY = {"max_nodes": 100_000, "max_hourly_cost": 100_000, "rules": [{"path": "labels.env", "required": True}]}


def write_folder(folder: Path, kind: str, spec: Json) -> Path:
    """Each document extends one base, and sets its variable."""
    folder.mkdir()
    base = minimal(kind, kind + "-${var.shard}") | {"variables": {"shard": None}, "labels": {"env": "prod"}}
    base["spec"] |= spec
    (folder / "_base.yaml").write_text(yaml.safe_dump(base))
    for shard in range(DOCUMENTS):
        (folder / f"{shard}.yaml").write_text(yaml.safe_dump({"extends": "_base.yaml", "variables": {"shard": shard}}))
    return folder


def files(rig: Installation) -> Iterator[Figure]:
    fleet = Fleet(rig)
    connect(fleet.api, fleet.sandbox, "gcp-dataproc", rate_factor=UNLIMITED)
    fleet.set_account("next_sync_at = now() + interval '1 day'")
    fleet.api.call("PUT", "/teams/default/secrets/hive", {"value": "for the benchmark"})
    emr = write_folder(rig.folder / "emr", "aws-emr", {"configurations_json": HIVE})
    dataproc = write_folder(rig.folder / "dataproc", "gcp-dataproc", {})
    settings = {"HOME": str(rig.folder), "MUSTER_URL": f"http://127.0.0.1:{fleet.api.port}", "MUSTER_TOKEN": rig.token}

    def seconds_of(*arguments: str | Path) -> float:
        began = time.perf_counter()
        subprocess.run([rig.binary, *arguments], env=settings, capture_output=True, check=True)
        return time.perf_counter() - began

    def plan(name: str, folder: Path) -> Iterator[Figure]:
        fleet.take_calls()
        worst = max(seconds_of("plan", "-f", folder) for _ in range(RUNS))
        yield Figure(f"plan of {DOCUMENTS} {name}, worst of {RUNS}", worst, "s", at_most=2)
        yield Figure("  their provider calls", len(fleet.take_calls()), at_most=0)

    # The prices of the new accounts are still on their way, and would count as calls of the plan.
    time.sleep(10)
    yield from plan("new EMR clusters", emr)
    yield from plan("new Dataproc clusters", dataproc)
    yield Figure(f"apply of {DOCUMENTS} EMR clusters, until all run", seconds_of("apply", "-f", emr, "--yes"), "s")
    yield from plan("live EMR clusters", emr)
    yield Figure("a second apply", seconds_of("apply", "-f", emr, "--yes"), "s")
    yield Figure("export", seconds_of("export", "--out", rig.folder / "export"), "s")
    for name, method, path, body in [
        ("preview of a policy", "POST", "/teams/default/policy/preview", POLICY),
        ("list of secrets", "GET", "/teams/default/secrets", None),
    ]:
        times = []
        for _ in range(20):
            began = time.perf_counter()
            fleet.api.call(method, path, body)
            times.append((time.perf_counter() - began) * 1000)
        yield Figure(f"{name} with {DOCUMENTS} clusters, median", percentile(times, 0.5), "ms", at_most=100)
    fleet.api.call("PUT", "/teams/default/policy", POLICY)
    yield from plan("live EMR clusters under a policy", emr)
    yield from plan("new Dataproc clusters beside those", dataproc)
