"""Holds Muster against Terraform itself: its exports must validate, and its table of expressions must be right."""

import argparse
import base64
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import yaml
from rig.installation import EXAMPLES, Installation, connect, installation
from rig.web import wait_for

CHECKOUT = EXAMPLES.parent
KINDS = ["aws-emr", "gcp-dataproc"]
# So fast that the simulated provider takes no time.
SPEED = 10_000


class Terraform:
    """Works from the providers in its own folder, and calls nobody."""

    def __init__(self, prefix: Path, home: Path) -> None:
        self.prefix, self.home = prefix, home

    def run(self, folder: Path, *arguments: str, text: str = "") -> subprocess.CompletedProcess[str]:
        settings = {"HOME": str(self.home), "CHECKPOINT_DISABLE": "1", "TF_CLI_ARGS": "-no-color"}
        settings |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
        command = [str(self.prefix / "bin/terraform"), *arguments]
        return subprocess.run(
            command, cwd=folder, env=settings, input=text, text=True, capture_output=True, check=False
        )

    def fault_in(self, name: str, configuration: str) -> str:
        folder = self.home / name
        folder.mkdir()
        (folder / "main.tf").write_text(configuration)
        for arguments in (["init", f"-plugin-dir={self.prefix / 'plugins'}"], ["validate"]):
            if (ran := self.run(folder, *arguments)).returncode:
                return ran.stderr
        return ""


def expressions(terraform: Terraform) -> Iterator[tuple[str, str]]:
    for line in (CHECKOUT / "crates/muster-convert/src/tests/expressions.txt").read_text().splitlines()[1:]:
        expression, expected = line.rsplit(" => ", 1)
        ran = terraform.run(terraform.home, "console", text=f"base64encode(jsonencode({expression}))")
        found = ran.stderr if ran.returncode else json.loads(base64.b64decode(json.loads(ran.stdout)))
        yield expression, "" if found == json.loads(expected) else f"Terraform gives {found}"


def exports(terraform: Terraform, rig: Installation) -> Iterator[tuple[str, str]]:
    (_, sandbox), (_, api) = rig.sandbox(SPEED, SPEED), rig.serve()
    connect(api, sandbox, rate_factor=SPEED)
    files = [file for kind in KINDS for file in sorted((EXAMPLES / kind).iterdir())]
    clusters = [api.call("POST", "/clusters", yaml.safe_load(file.read_text()))["cluster"]["id"] for file in files]
    wait_for("the clusters", lambda: rig.unfinished_jobs() == 0)
    for file, cluster in zip(files, clusters, strict=True):
        exported = api.get(f"/clusters/{cluster}/export?format=terraform")
        yield str(file.relative_to(CHECKOUT)), terraform.fault_in(cluster, exported)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-terraform", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the `muster` to run")
    parser.add_argument("--terraform", type=Path, required=True, help="the folder with `bin` and `plugins`")
    options = parser.parse_args()
    with installation(options.binary) as rig:
        terraform = Terraform(options.terraform, rig.folder)
        results = [*expressions(terraform), *exports(terraform, rig)]
    faults = [f"{subject}: {fault}" for subject, fault in results if fault]
    print(*faults, f"{len(results) - len(faults)} of {len(results)} hold", sep="\n")
    return int(bool(faults))


sys.exit(main())
