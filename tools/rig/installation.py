"""Servers, workers and the sandbox as real processes around one database."""

import base64
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from .postgres import Postgres
from .web import Client, Json, free_port, wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"


def minimal(kind: str, name: str) -> Json:
    return yaml.safe_load((EXAMPLES / kind / "minimal.yaml").read_text()) | {"name": name}


class Process:
    """A command that can be started again after it was killed."""

    def __init__(self, command: list[str], settings: dict[str, str], log: Path) -> None:
        self.command, self.settings, self.log = command, settings, log
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.child = subprocess.Popen(self.command, env=self.settings, stdout=log, stderr=log)

    def end(self, how: signal.Signals = signal.SIGKILL) -> int:
        self.child.send_signal(how)
        return self.child.wait()

    def peak_mebibytes(self) -> float:
        return self.mebibytes("VmHWM")

    def mebibytes(self, field: str) -> float:
        status = dict(line.split(":", 1) for line in Path(f"/proc/{self.child.pid}/status").read_text().splitlines())
        return int(status[field].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Installation:
    def __init__(
        self, binary: Path, folder: Path, postgres: Postgres, settings: dict[str, str] | None, backup: Path | None
    ) -> None:
        self.binary, self.folder, self.postgres = str(binary), folder, postgres
        self.processes: list[Process] = []
        self.settings = {
            "HOME": str(folder),
            "DATABASE_URL": postgres.url,
            "MUSTER_DATA_DIR": str(folder / "data"),
            "MUSTER_SECRET_KEY": base64.b64encode(os.urandom(32)).decode(),
            "MUSTER_RATE_LIMIT": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
        } | (settings or {})
        if backup:
            self.admin("restore", str(backup))
        self.token = self.admin("token")

    def admin(self, *arguments: str) -> str:
        return subprocess.check_output([self.binary, "admin", *arguments], env=self.settings, text=True).strip()

    def start(self, *arguments: str) -> Process:
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        self.processes.append(Process([self.binary, *arguments], self.settings, log))
        return self.processes[-1]

    def serve(self, *flags: str) -> tuple[Process, Client]:
        port = free_port()
        server = self.start("serve", "--listen", f"127.0.0.1:{port}", *flags)
        wait_for("the server", lambda: Client(port).send("GET", "/readyz").status == 200)
        return server, Client(port, "/api/v1", self.token)

    def sandbox(self, speed: float, rate_factor: float) -> tuple[Process, Client]:
        port = free_port()
        flags = ["--listen", f"127.0.0.1:{port}", "--speed", str(speed), "--rate-factor", str(rate_factor)]
        process, control = self.start("sandbox", *flags), Client(port, "/_sandbox")
        wait_for("the sandbox", lambda: control.get("/accounts"))
        return process, control

    def browser(self, port: int) -> Client:
        """Signed in as the admin."""
        browser = Client(port)
        link = "/sign-in" + self.admin("link").split("/sign-in")[1].split()[0]
        browser.headers = {"Cookie": browser.send("GET", link).headers["Set-Cookie"].split(";")[0]}
        return browser

    def unfinished_jobs(self) -> int:
        return int(self.postgres.sql("SELECT count(*) FROM jobs WHERE ended_at IS NULL")[0])


def connect(api: Client, sandbox: Client, kind: str | None = None, **settings: float) -> list[str]:
    """Adds the sandbox's accounts, or the one of `kind`, each named after its kind."""
    accounts = [account for account in sandbox.get("/accounts")["items"] if kind in (None, account["kind"])]
    for account in accounts:
        own = {"name": account["kind"], "endpoint": f"http://127.0.0.1:{sandbox.port}"}
        api.call("POST", "/accounts?verify=true", account | own | settings)
    return [account["kind"] for account in accounts]


@contextmanager
def installation(
    binary: Path, logs: Path | None = None, settings: dict[str, str] | None = None, backup: Path | None = None
) -> Iterator[Installation]:
    """Leaves nothing behind, but for the processes' logs in `logs`."""
    # Not in TMPDIR: a socket's path has to be short.
    folder = Path(tempfile.mkdtemp(prefix="muster-rig-", dir="/tmp"))
    folder.chmod(0o711)
    postgres, made = Postgres(folder / "postgres"), None
    try:
        made = Installation(binary.resolve(), folder, postgres, settings, backup)
        yield made
    finally:
        for process in made.processes if made else []:
            process.end()
        if postgres.is_running():
            postgres.stop()
        if logs:
            logs.mkdir(parents=True, exist_ok=True)
            for log in [*folder.glob("*.log"), folder / "postgres/log"]:
                shutil.copy(log, logs)
        shutil.rmtree(folder)
