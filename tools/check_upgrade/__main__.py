"""Upgrades a busy installation of an old release to this build: in place, and from its backup."""

import argparse
import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from rig.installation import installation
from rig.web import Client, Json, wait_for

from .answers import answers, lost, lost_in_the_upgrade, standing
from .estate import PASSWORD, Estate, post_form

SPEED = 50
GENERATED_CLIENT = Path(__file__).parents[2] / "tests/python/generated_client.py"

# What was checked, and what is wrong with it.
Verdict = tuple[str, list[str]]


def unless(holds: object, fault: str) -> list[str]:
    return [] if holds else [fault]


def against_the_sandbox(estate: Estate) -> list[str]:
    live = {item["id"] for item in estate.sandbox.get("/inventory")["items"] if not item["ended"]}
    known = {
        it["provider_id"] for it in estate.api.items("/clusters") if not it["ended_at"] or it["state"] == "forgotten"
    }
    return [f"{it} is only at the provider" for it in live - known] + [f"{it} is gone" for it in known - live - {None}]


def old_clients(estate: Estate, old: str) -> Iterator[Verdict]:
    api, rig = estate.api, estate.rig
    member, browser = Client(api.port, "/api/v1", estate.member_token), Client(api.port)
    yield "old tokens work", unless(member.get("/me")["name"] == "ci", "it is another user's")
    browser.headers = {"Cookie": estate.cookie}
    yield "an old sign-in works", unless(browser.send("GET", "/clusters").status == 200, "it is refused")
    cookie = post_form(Client(api.port), "/sign-in", name="admin", password=PASSWORD)
    yield "an old password works", unless(cookie, "it is refused")

    file = str(estate.source / "examples/aws-emr/minimal.yaml")
    estate.command(old, "apply", "--yes", "-f", file)
    scaled = estate.command(old, "scale", "nightly-etl", "core", "5", "--yes")
    listed = estate.command(old, "list") + estate.command(old, "events", "nightly-etl")
    estate.command(old, "terminate", "nightly-etl", "--yes")
    yield "the old command line runs a cluster", unless("core 5" in scaled and "in-doubt" in listed, scaled + listed)

    running = [it["name"] for it in api.items("/clusters") if it["state"] == "running"]
    ran = subprocess.run(
        [sys.executable, GENERATED_CLIENT, estate.source / "openapi/openapi.json", *running],
        env={"MUSTER_URL": f"http://127.0.0.1:{api.port}", "MUSTER_TOKEN": rig.token},
        cwd=rig.folder,
        input=json.dumps(estate.example("aws-emr/minimal.yaml", "etl")),
        capture_output=True,
        text=True,
        check=False,
    )
    yield "a client from the old OpenAPI document runs a cluster", unless(ran.returncode == 0, ran.stderr[-2000:])


def from_the_backup(new: Path, estate: Estate, backup: Path, before: Json) -> Iterator[Verdict]:
    settings = {"MUSTER_SECRET_KEY": estate.rig.settings["MUSTER_SECRET_KEY"]}
    with installation(new, settings=settings, backup=backup) as restored:
        api = Client(restored.serve("--no-worker")[1].port, "/api/v1", estate.rig.token)
        # A restore cancels what was under way, which here is the request for approval.
        request = api.get(f"/jobs/{estate.approval}")
        yield (
            "the backup restores whole",
            lost_in_the_upgrade(before, answers(api), request["id"], request["cluster_id"]),
        )


def check(old: Path, source: Path, new: Path) -> Iterator[Verdict]:
    with installation(old) as rig:
        # The clouds are the same before and after, so they are this build's.
        rig.binary = str(new)
        sandbox = rig.sandbox(SPEED, 1000)[1]
        rig.binary = str(old)
        server, api = rig.serve("--no-worker")
        worker, estate = rig.start("worker"), Estate(source, rig, api, sandbox)
        estate.fill()
        at_rest = [it["name"] for it in api.items("/clusters") if it["state"] == "running" and it["name"][:3] != "to-"]
        stood = standing(api, at_rest)

        worker.end(signal.SIGTERM)
        before, backup = answers(api), rig.folder / "backup.gz"
        rig.admin("backup", str(backup))
        yield from from_the_backup(new, estate, backup, before)

        worker.start()
        begun = estate.begin_jobs()
        worker.end(signal.SIGKILL)
        before = answers(api)
        server.end(signal.SIGTERM)

        rig.binary = str(new)
        api = estate.api = rig.serve("--no-worker")[1]
        count = sum(len(items) for path, items in before.items())
        yield f"all {count} records are there after the upgrade", lost_in_the_upgrade(before, answers(api))
        rig.start("worker")
        sandbox.call("POST", "/clock", {"speed": SPEED})
        api.call("POST", f"/approvals/{estate.approval}/approve", {})
        for accepted in [*begun, {"job": api.get(f"/jobs/{estate.approval}")}]:
            api.finish(accepted)
        # Its job from the old release only creates it. The provider ends it later, after its steps.
        wait_for("the end of to-run", lambda: estate.has_ended("to-run"), every=1)
        yield (
            f"{len(begun)} jobs in flight and an approval finish, and no cluster is lost or doubled",
            against_the_sandbox(estate),
        )

        changed = [
            it["name"] for it in api.items("/clusters") if it["state"] == "running" and it["name"] not in at_rest
        ]
        for name in at_rest + changed:
            estate.refreshed(name)
        stood |= {name: {"drift": [], "plan": ["none", []]} for name in changed}
        yield f"{len(stood)} clusters have no new drift and no new plan", list(lost(stood, standing(api, list(stood))))
        yield "disks have prices", unless(api.get("/prices?account=aws-emr&disks=true")["items"], "none was read")
        yield from old_clients(estate, str(old))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-upgrade", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the `muster` to upgrade to")
    parser.add_argument("--old-binary", type=Path, required=True)
    parser.add_argument(
        "--old-source", type=Path, required=True, help="the old release's examples and OpenAPI document"
    )
    options, failed = parser.parse_args(), False
    for subject, faults in check(options.old_binary.resolve(), options.old_source, options.binary.resolve()):
        print(f"{subject}: {'no' if faults else 'yes'}", *faults, sep="\n  ", flush=True)
        failed |= bool(faults)
    return int(failed)


sys.exit(main())
