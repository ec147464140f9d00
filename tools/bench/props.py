"""The objects that requests and commands act on. Each is made when it is first asked for."""

import itertools
import json
import re
from collections.abc import Callable
from functools import cache, cached_property

from rig.installation import minimal
from rig.web import Json, wait_for

from .fleet import AT_ONCE, UNLIMITED, Fleet
from .stage import ACCOUNT, TEAM, Person, Stage, stage_of
from .timing import Request, Sample

NUMBERS = itertools.count()
FINDING = "no_idle_timeout"
# No account is of this kind, so its prices change no cost.
SPARE_KIND = "otc-cce"
PRICES = "instance_type,price\ns3.large.2,1\n"
# Hours, even at the sandbox's speed.
ENDLESS = "seconds=1000000000"


def unique(word: str = "new") -> str:
    return f"{word}-{next(NUMBERS)}"


def document(team: str = TEAM) -> Json:
    cluster = minimal("aws-emr", unique("prop")) | {"team": team, "account": ACCOUNT}
    cluster["spec"]["log_uri"] = "s3://logs/"
    return cluster


def step(*arguments: str) -> Json:
    return {"name": unique("step"), "type": "jar", "file": "s3://etl/job.jar", "args": arguments}


def run(*arguments: str, team: str = TEAM) -> Json:
    return document(team) | {"steps": [step(*arguments)]}


def pipeline(name: str, team: str = TEAM) -> Json:
    """Is due on leap days only."""
    return {"name": name, "team": team, "cron": "0 2 29 2 *", "document": run(team=team) | {"name": name}}


def template(name: str) -> Json:
    cluster = {"kind": "aws-emr", "account": ACCOUNT, "spec": document()["spec"], "lifetime": {"max_age": "1d"}}
    return {"name": name, "team": TEAM, "document": cluster}


class Props:
    """A cluster, a run or a token belongs to the stage's member. Each property is a name or an id."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.admin, self.member = stage, stage.api, stage.member.api
        # The ids of clusters with a job that only the timed request ends.
        self.endless: list[str] = []

    def fill(self, text: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda hole: str(getattr(self, hole[1])), text)

    def time(self, take: Callable[[], Sample]) -> Sample:
        """With no job at work beside it."""
        self.stage.settle(self.endless)
        return take()

    def file(self, content: Json) -> str:
        path = self.stage.fleet.rig.folder / f"{unique('file')}.yaml"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    def named(self, path: str, body: Json) -> str:
        self.admin.call("POST", path, body)
        return str(body["name"])

    def start(self, body: Json, path: str = "/clusters") -> str:
        self.member.finish(self.member.call("POST", path, body))
        return str(body["name"])

    def account_body(self) -> Json:
        """Another account and region of the sandbox, so that it shares no cluster and no price with the main one."""
        keys = {"type": "keys", "access_key_id": f"SANDBOX{next(NUMBERS):012}", "secret_access_key": "sandbox-secret"}
        place = {"region": "eu-west-1", "endpoint": f"http://127.0.0.1:{self.stage.fleet.sandbox.port}"}
        return {"name": unique("account"), "kind": "aws-emr", "credentials": keys, "rate_factor": UNLIMITED} | place

    def webhook_body(self) -> Json:
        """Takes an event that the team never has, so that it adds no work to later requests."""
        target = {"type": "webhook", "url": self.stage.outside_url, "events": ["approval.requested"]}
        return {"name": unique("webhook"), "team": TEAM} | target

    def sso_body(self) -> Json:
        return {"issuer": self.stage.outside_url, "client_id": unique("client")}

    def team_with(self, policy: Json) -> str:
        self.stage.add_team(name := unique("spare"))
        self.admin.call("PUT", f"/teams/{name}/policy", policy)
        return name

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.admin.port}"

    @cached_property
    def new_name(self) -> str:
        return unique()

    @cached_property
    def cluster(self) -> str:
        return self.start(document())

    @cached_property
    def launched(self) -> str:
        return self.start({"name": unique("prop")}, f"/templates/{self.template}/launch")

    @cached_property
    def stoppable(self) -> str:
        return self.start(minimal("gcp-dataproc", unique("prop")) | {"team": TEAM})

    @cached_property
    def stopped(self) -> str:
        self.member.finish(self.member.call("POST", f"/clusters/{self.stoppable}/stop"))
        return self.stoppable

    @cached_property
    def revised(self) -> str:
        self.member.finish(self.member.call("POST", f"/clusters/{self.cluster}/scale", {"group": "core", "count": 3}))
        return self.cluster

    @cached_property
    def watched(self) -> str:
        self.admin.call("PATCH", f"/clusters/{self.cluster}", {"observe_only": True})
        return self.cluster

    @cached_property
    def measured(self) -> str:
        self.member.call("POST", f"/clusters/{self.cluster}/metrics", {"samples": [{"name": "lag", "value": 1}]})
        return self.cluster

    @cached_property
    def provider_id(self) -> str:
        return str(self.admin.get(f"/clusters/{self.cluster}")["provider_id"])

    @cached_property
    def drifted(self) -> str:
        resize = {"action": "resize", "group": "core", "count": 4}
        self.stage.fleet.sandbox.call("POST", f"/aws/clusters/{self.provider_id}", resize)
        self.member.finish(self.member.call("POST", f"/clusters/{self.cluster}/refresh"))
        return self.cluster

    @cached_property
    def forgotten(self) -> str:
        """Its id at the provider."""
        provider_id = self.provider_id
        self.admin.finish(self.admin.call("DELETE", f"/clusters/{self.cluster}?forget=true"))
        return provider_id

    @cached_property
    def wasteful(self) -> str:
        wait_for("a finding", lambda: self.admin.get(f"/findings?cluster={self.cluster}&type={FINDING}")["items"])
        return self.cluster

    @cached_property
    def dismissed(self) -> str:
        self.member.call("PUT", f"/clusters/{self.wasteful}/findings/{FINDING}/dismissal", {"reason": "wanted"})
        return self.cluster

    @cached_property
    def submission(self) -> Json:
        accepted = self.member.call("POST", f"/clusters/{self.cluster}/steps", step())
        self.member.finish(accepted)
        return accepted

    @property
    def step(self) -> str:
        return str(self.submission["step"]["id"])

    @property
    def job(self) -> str:
        return str(self.submission["job"]["id"])

    @cached_property
    def endless_step(self) -> str:
        accepted = self.member.call("POST", f"/clusters/{self.cluster}/steps", step(ENDLESS))
        self.endless.append(accepted["job"]["cluster_id"])
        path = f"/clusters/{self.cluster}/steps/{accepted['step']['id']}"
        wait_for("a running step", lambda: self.member.get(path)["state"] == "running")
        return str(accepted["step"]["id"])

    @cached_property
    def run(self) -> str:
        return str(self.member.call("POST", "/runs", run())["run"]["id"])

    @cached_property
    def failed_run(self) -> str:
        return str(self.member.call("POST", "/runs", run("fail"))["run"]["id"])

    @cached_property
    def endless_run(self) -> str:
        started = self.member.call("POST", "/runs", run(ENDLESS))["run"]
        self.endless.append(started["cluster_id"])
        wait_for(
            "a running step", lambda: self.member.get(f"/clusters/{started['cluster_id']}/steps?state=running")["items"]
        )
        return str(started["id"])

    @cached_property
    def strict_team(self) -> str:
        """Every cluster of it needs an approval. It is one team, since each would widen what the member sees."""
        self.stage.add_team(name := "strict")
        self.admin.call("PUT", f"/teams/{name}/policy", {"approval_above_hourly_cost": 0})
        self.admin.call("PUT", f"/teams/{name}/members/{self.stage.member.name}", {"role": "member"})
        return name

    @cached_property
    def approval(self) -> str:
        """Also the id of the job that waits for it."""
        return str(self.member.call("POST", "/clusters", document(self.strict_team))["job"]["id"])

    @cached_property
    def cancelled_job(self) -> str:
        """The sandbox's clock stands still meanwhile, or the job would end first."""
        path = f"/clusters/{self.cluster}/scale"
        self.stage.settle()
        self.stage.fleet.sandbox.call("POST", "/clock", {"speed": 0})
        job = self.member.call("POST", path, {"group": "core", "count": 3})["job"]["id"]
        self.member.call("POST", f"/jobs/{job}/cancel")
        self.stage.fleet.sandbox.call("POST", "/clock", {"speed": AT_ONCE})
        return str(job)

    @cached_property
    def pipeline(self) -> str:
        name = unique("pipeline")
        self.member.call("PUT", f"/pipelines/{name}", pipeline(name))
        return name

    @cached_property
    def paused_pipeline(self) -> str:
        self.member.call("POST", f"/pipelines/{self.pipeline}/pause")
        return self.pipeline

    @cached_property
    def backfilling(self) -> str:
        """Its first run waits for an approval, and the other due times wait for that run."""
        name = unique("pipeline")
        self.member.call("PUT", f"/pipelines/{name}", pipeline(name, self.strict_team))
        self.member.call("POST", f"/pipelines/{name}/backfills", {"from": "2016-02-01", "to": "2024-03-01"})
        return name

    @cached_property
    def template(self) -> str:
        return self.named("/templates", template(unique("template")))

    @cached_property
    def spare_account(self) -> str:
        return self.named("/accounts", self.account_body())

    @cached_property
    def priced_kind(self) -> str:
        Request(self.admin, "PUT", f"/prices/uploads/{SPARE_KIND}?confirm=true", PRICES.encode()).send()
        return SPARE_KIND

    @cached_property
    def spare_team(self) -> str:
        return self.team_with({})

    @cached_property
    def user(self) -> str:
        name = self.named("/users", {"name": unique("person")})
        self.admin.call("PUT", f"/teams/{TEAM}/members/{name}", {"role": "member"})
        return name

    @cached_property
    def service(self) -> str:
        return self.named("/users", {"name": unique("service"), "service": True})

    @cached_property
    def person(self) -> Person:
        return self.stage.join(unique("person"), "member")

    @cached_property
    def invitation(self) -> str:
        return self.stage.invite(unique("person"))

    @cached_property
    def token(self) -> str:
        return str(self.member.call("POST", "/tokens", {"name": unique("token")})["id"])

    @cached_property
    def access_key(self) -> str:
        body = {"name": unique("key"), "team": TEAM, "account": ACCOUNT}
        return str(self.member.call("POST", "/access-keys", body)["id"])

    @cached_property
    def secret(self) -> str:
        self.admin.call("PUT", f"/teams/{TEAM}/secrets/{(name := unique('secret'))}", {"value": "a secret value"})
        return name

    @cached_property
    def webhook(self) -> str:
        return self.named("/webhooks", self.webhook_body())

    @cached_property
    def delivery(self) -> str:
        """Its first attempt has failed, so it can be retried."""
        webhook = self.named("/webhooks", self.webhook_body() | {"url": f"{self.stage.outside_url}/down"})
        delivery = self.admin.call("POST", f"/webhooks/{webhook}/test")["items"][0]["id"]
        wait_for("the delivery", lambda: self.admin.get(f"/deliveries/{delivery}")["last_error"])
        return str(delivery)

    @cached_property
    def sso(self) -> str:
        """Is empty, so that a path can ask for single sign-on to be set."""
        self.admin.call("PUT", "/sso", self.sso_body())
        return ""


@cache
def shared_props(fleet: Fleet) -> Props:
    """For requests that change nothing."""
    return Props(stage_of(fleet))
