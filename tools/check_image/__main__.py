"""Runs the server and a worker of docker-compose.yml in the image `muster`, and takes a cluster through its life.

The arguments are the command line of the buildah that has the image.
"""

import base64
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml
from rig.installation import connect, minimal
from rig.postgres import Postgres
from rig.web import Client, Json, free_port, wait_for

BUILDAH = sys.argv[sys.argv.index("--") + 1 :]
SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]


class Stack:
    """The containers share the host's network, so each listens on a free port of loopback."""

    def __init__(self, postgres: Postgres, cleanup: ExitStack) -> None:
        self.postgres, self.cleanup, self.port = postgres, cleanup, free_port()
        self.key = base64.b64encode(os.urandom(32)).decode()
        self.container = subprocess.check_output([*BUILDAH, "from", "--pull-never", "muster"], text=True).strip()
        image = json.loads(subprocess.check_output([*BUILDAH, "inspect", "--type", "image", "muster"]))
        self.entrypoint: list[str] = image["OCIv1"]["config"]["Entrypoint"]

    def here(self, text: str) -> str:
        return re.sub(r"(0\.0\.0\.0|127\.0\.0\.1):8080", f"127.0.0.1:{self.port}", text)

    def command(self, service: Json, words: list[str]) -> list[str]:
        given = {name: value for name, value in service["environment"].items() if value}
        settings = {name: self.here(re.sub(r"\$\{\w+:-(.*)\}", r"\1", value)) for name, value in given.items()}
        settings |= {"DATABASE_URL": self.postgres.url, "MUSTER_SECRET_KEY": self.key}
        settings |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
        flags = [f"--env={name}={value}" for name, value in settings.items()]
        flags += [f"--volume={self.postgres.folder}:{self.postgres.folder}", "--cap-drop=ALL"]
        return [*BUILDAH, "run", *flags, self.container, "--", *map(self.here, words)]

    def start(self, service: Json, words: list[str]) -> None:
        command = self.command(service, [*self.entrypoint, *words])
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.send_signal, signal.SIGTERM)

    def up(self, service: Json) -> None:
        self.start(service, service["command"])
        check = self.command(service, service["healthcheck"]["test"][1:])
        wait_for(
            "a healthy service",
            lambda: subprocess.call(check, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT) == 0,
            every=1,
        )

    def output(self, *words: str) -> str:
        return subprocess.check_output(self.command(SERVICES["server"], list(words)), text=True).strip()


def main() -> None:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o711)
        postgres = Postgres(folder / "postgres")
        cleanup.callback(postgres.stop)
        # The image's user has to reach the socket.
        postgres.folder.chmod(0o711)
        stack, sandbox = Stack(postgres, cleanup), Client(free_port(), "/_sandbox")
        stack.up(SERVICES["server"])
        stack.up(SERVICES["worker"])
        stack.start(SERVICES["worker"], ["sandbox", "--listen", f"127.0.0.1:{sandbox.port}", "--speed", "20"])
        wait_for("the sandbox", lambda: sandbox.get("/accounts"))

        api = Client(stack.port, "/api/v1", stack.output("muster", "admin", "token"))
        connect(api, sandbox, "aws-emr")
        api.finish(api.call("POST", "/clusters", minimal("aws-emr", "etl")))
        api.finish(api.call("POST", "/clusters/etl/scale", {"group": "core", "count": 5}))
        api.finish(api.call("DELETE", "/clusters/etl"))
        if (user := stack.output("id", "-un")) != "muster":
            raise RuntimeError(f"the image runs as {user}")
        print("image: a healthy server and worker, as the user muster, created, scaled and terminated a cluster")


main()
