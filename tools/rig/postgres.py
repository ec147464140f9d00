"""A PostgreSQL with its default settings, which can be made to crash."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path
from typing import Any, LiteralString

import psycopg

PLACES = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
]


def programs() -> Path:
    on_path = Path(shutil.which("initdb") or "").resolve().parent
    packaged = [folder for place in PLACES for folder in sorted(Path("/").glob(place), reverse=True)]
    folders = [Path(os.environ.get("MUSTER_POSTGRES_BIN", "/")), on_path, *packaged]
    return next(folder for folder in folders if (folder / "initdb").exists())


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.url = f"postgres://muster@localhost:5432/postgres?host={folder}"
        # PostgreSQL refuses to run as root.
        self.user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        folder.mkdir(mode=0o700)
        if self.user is not None:
            os.chown(folder, self.user, -1)
        self.run("initdb", "--username=muster", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()

    def run(self, program: str, *arguments: str) -> str:
        settings = {"PGDATA": f"{self.folder}/data", "PGHOST": str(self.folder), "PGUSER": "muster"}
        command = [str(programs() / program), *arguments]
        done = subprocess.run(
            command, check=False, env=settings, user=self.user, cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def start(self) -> None:
        self.run("pg_ctl", "start", "--wait", "--log=log", f"--options=-k {self.folder} -c listen_addresses=''")

    def stop(self, mode: str = "immediate") -> None:
        """An immediate stop is a crash: the next start replays the log."""
        self.run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def set_read_only(self, on: bool) -> None:
        """As in a failover: every connection is lost, and each one made meanwhile stays read-only."""
        if on:
            self.sql("ALTER DATABASE postgres SET default_transaction_read_only = on")
            self.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'muster'")
        else:
            self.sql("ALTER DATABASE postgres RESET default_transaction_read_only")

    def is_running(self) -> bool:
        return (self.folder / "data/postmaster.pid").exists()

    def sql(self, statement: LiteralString, *values: object) -> list[Any]:
        """The first column of each row."""
        address = f"host={self.folder} user=muster dbname=postgres options='-c default_transaction_read_only=off'"
        with psycopg.connect(address, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return [row[0] for row in cursor] if cursor.description else []
