"""Times every command of the command line, as a whole process."""

import re
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from rig.installation import EXAMPLES
from rig.postgres import programs
from rig.web import Json

from .fleet import Fleet
from .props import FINDING, PRICES, SPARE_KIND, Props, document, run, template, unique
from .report import Figure
from .stage import ACCOUNT, TEAM, Stage, stage_of
from .timing import Sample, median_of, ms_since, samples_of, write_samples_of

EXCEPTIONS = {
    "serve": "never ends",
    "worker": "never ends",
    "sandbox": "never ends",
    "sandbox seed": "fills an installation with examples",
    "admin restore": "needs an empty database",
    "admin rotate-key": "needs the servers to be restarted with another key",
}
# In this table and the next, a name in braces is a property of `Props`, and one after `@` is a file of FILES.
# A key is a placeholder of the usage, alone or after the command's first word.
PLACEHOLDERS = {
    "NAME": "{cluster}",
    "pipeline NAME": "{pipeline}",
    "account NAME": ACCOUNT,
    "team NAME": TEAM,
    "user NAME": "{user}",
    "secret NAME": "{secret}",
    "webhook NAME": "{webhook}",
    "findings NAME": "{wasteful}",
    "metric NAME": "{measured}",
    "run ID": "{run}",
    "job ID": "{job}",
    "approval ID": "{approval}",
    "token ID": "{token}",
    "access-key ID": "{access_key}",
    "webhook ID": "{delivery}",
    "ACCOUNT": ACCOUNT,
    "TEMPLATE": "{template}",
    "USER": "{user}",
    "STEP": "{step}",
    "TYPE": FINDING,
    "REASON": "wanted",
    "KIND": "aws-emr",
    "ROLE": "maintainer",
    "GROUP": "core",
    "COUNT": "3",
    "METRIC=VALUE": "lag=2",
    "SHELL": "bash",
    "template PATH": "@template",
    "account PATH": "@account",
    "webhook PATH": "@webhook",
}
# All the arguments, where the placeholders do not do.
ARGUMENTS = {
    "admin backup": "{new_name}.backup",
    "login": "{url}",
    "plan": "--file @cluster",
    "apply": "--file @cluster",
    "launch": "{template} {new_name}",
    "findings restore": f"{{dismissed}} {FINDING}",
    "open": "{cluster} --no-browser",
    "run": "--file @run",
    "run cancel": "{endless_run}",
    "run retry": "{failed_run}",
    "pipeline backfill": "{pipeline} --from 2020-02-29 --to 2020-03-01",
    "pipeline resume": "{paused_pipeline}",
    "upload": f"--account {ACCOUNT} --team {TEAM} @cluster",
    "step submit": "{cluster} s3://etl/job.jar --type jar",
    "step cancel": "{cluster} {endless_step}",
    "extend": "{launched} 1h",
    "backtest": f"--policy {EXAMPLES}/backtest/policy.yaml --trace {EXAMPLES}/backtest/trace.csv",
    "stop": "{stoppable}",
    "start": "{stopped}",
    "rollback": "{revised} 1",
    "adopt": f"{ACCOUNT} {{forgotten}} --name {{new_name}} --team {TEAM}",
    "convert": f"{EXAMPLES}/convert/create-cluster.sh",
    "export": "{cluster}",
    "hand-over": "{cluster} --to-owner {user}",
    "manage": "{watched}",
    "account update": "{spare_account} --file @no_change",
    "account check": "{spare_account}",
    "account verify": f"{ACCOUNT} --team {TEAM} --wait 0s",
    "account remove": "{spare_account}",
    "job cancel": "{approval}",
    "job retry": "{cancelled_job}",
    "team create": "{new_name}",
    "policy preview": f"--team {TEAM} --file @policy",
    "policy set": "--team {spare_team} --file @policy",
    "secret set": f"{{new_name}} --team {TEAM} --file @secret",
    "user create": "{new_name}",
    "user update": "{user} --reads-costs true",
    "token create": "{new_name}",
    "access-key create": f"{{new_name}} --team {TEAM} --account {ACCOUNT}",
    "webhook update": "{webhook} --file @no_change",
    "price list": f"--account {ACCOUNT}",
    "price refresh": "{spare_account}",
    "price upload": f"{SPARE_KIND} --file @prices --confirm",
    "price remove": "{priced_kind}",
    "api": "/me",
    "schema": "team",
}
FILES: dict[str, Callable[[Props], Json]] = {
    "cluster": lambda _: document(),
    "run": lambda _: run(),
    "template": lambda _: template(unique()),
    "account": Props.account_body,
    "webhook": Props.webhook_body,
    "policy": lambda _: {"max_nodes": 1},
    "secret": lambda _: "a secret value",
    "prices": lambda _: PRICES,
    "no_change": lambda _: {},
}
# Commands that run untimed around another.
BEFORE = {"admin resume": "admin pause", "logout": "login {url}"}
AFTER = {"admin pause": "admin resume --yes"}
# These are about a team that no other argument names.
OF_A_TEAM = ("member", "policy", "secret")


def execute(props: Props, line: str) -> Sample:
    rig = props.stage.fleet.rig
    words = [props.file(FILES[word[1:]](props)) if word[0] == "@" else props.fill(word) for word in line.split()]
    # `admin backup` looks for PostgreSQL's programs.
    settings = rig.settings | {
        "MUSTER_URL": props.url,
        "MUSTER_TOKEN": rig.token,
        "MUSTER_POSTGRES_BIN": str(programs()),
    }

    def take() -> Sample:
        began = time.perf_counter()
        done = subprocess.run(
            [rig.binary, *words], env=settings, cwd=rig.folder, input=b"", capture_output=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(
                f"`muster {line}` exited with {done.returncode}: {(done.stdout + done.stderr).decode()[-2000:]}"
            )
        return Sample(ms_since(began), done.stdout)

    return props.time(take)


@dataclass
class Command:
    name: str
    # What follows the name in the usage.
    usage: str
    help: str

    def arguments(self) -> str:
        if self.name in ARGUMENTS:
            return ARGUMENTS[self.name]
        noun = self.name.split()[0]
        required = re.sub(r"\[.*\]|\.\.\.", "", self.usage.replace("[OPTIONS]", ""))
        filled = re.sub(r"<(.+?)>", lambda it: PLACEHOLDERS.get(f"{noun} {it[1]}") or PLACEHOLDERS[it[1]], required)
        return filled + (f" --team {TEAM}" if noun in OF_A_TEAM else "")

    def time(self, stage: Stage) -> Sample:
        props = Props(stage)
        flags = [flag for flag in ["--yes", "--no-wait"] if re.search(rf"^ +(-\w, )?{flag}\b", self.help, re.MULTILINE)]
        if self.name in BEFORE:
            execute(props, BEFORE[self.name])
        sample = execute(props, " ".join([self.name, self.arguments(), *flags]))
        if self.name in AFTER:
            execute(props, AFTER[self.name])
        return sample


def walk(binary: str, *words: str) -> Iterator[Command]:
    """Every command that does something itself, as the help lists them."""
    name, text = " ".join(words), subprocess.check_output([binary, *words, "--help"], text=True)
    [usage] = re.findall(rf"^Usage: \S+ {name}(.*)", text, re.MULTILINE)
    if "<COMMAND>" not in usage and name not in EXCEPTIONS:
        yield Command(name, usage, text)
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for word in re.findall(r"^  (?!help\b)(\S+)", listed, re.MULTILINE):
        yield from walk(binary, *words, word)


def commands(fleet: Fleet) -> Iterator[Figure]:
    """The two lists come first, since the other commands add clusters."""
    stage = stage_of(fleet)
    for line, at_most in [("list", 1000), ("list --all nothing-has-this", None)]:
        yield median_of(f"muster {line}", samples_of(partial(execute, Props(stage), line)), at_most, quick=0)
    for command in walk(fleet.rig.binary):
        if command.name != "list":
            yield median_of(f"muster {command.name}", write_samples_of(partial(command.time, stage)))
