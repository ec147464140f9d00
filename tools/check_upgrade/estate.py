"""Data of every sort, made through the old release's own API and from its own examples."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import yaml
from rig.installation import Installation, connect
from rig.web import Client, Json, wait_for

PASSWORD = "a long pass phrase"
STEP = {"name": "load", "type": "jar", "file": "s3://etl/load.jar"}
# These need a cluster that runs elsewhere, or real Spark.
LEFT_OUT = {"clone", "wrap"}


@dataclass
class Estate:
    source: Path
    rig: Installation
    api: Client
    sandbox: Client
    member_token: str = ""
    # The id of a request that awaits approval.
    approval: str = ""
    # Of the admin's sign-in.
    cookie: str = ""

    def example(self, path: str, name: str) -> Json:
        return yaml.safe_load((self.source / "examples" / path).read_text()) | {"name": name, "team": "default"}

    def create(self, name: str, **more: Json) -> Json:
        return self.api.call("POST", "/clusters", self.example("aws-emr/minimal.yaml", name) | more)

    def fill(self) -> None:
        api = self.api
        # The sandbox has learnt rules since, and refuses some of the examples. That gives failed clusters too.
        for kind in [kind["name"] for kind in api.items("/kinds") if kind["name"] != "local-spark"]:
            connect(api, self.sandbox, kind, rate_factor=1000)
            for file in sorted((self.source / "examples" / kind).glob("*.yaml")):
                if file.stem not in LEFT_OUT:
                    document = self.example(f"{kind}/{file.name}", f"{kind[:3]}-{file.stem}"[:30])
                    api.call("POST", "/clusters", document)
        names = ["drifted", "watched", "forgotten", "ended", "to-scale", "to-replace", "to-end", "to-work"]
        started = [self.create(name) for name in names]
        started.append(self.create("expiring", lifetime={"max_age": "7d"}, description="naïve ✓", protected=True))
        started.append(api.call("POST", "/clusters", self.example("gcp-dataproc/minimal.yaml", "stopped")))
        started.append(api.call("POST", "/clusters", self.example("aws-emr/one-job.json", "ran")))
        for accepted in started:
            api.finish(accepted)
        wait_for("the examples", lambda: self.rig.unfinished_jobs() == 0, every=0.5)

        wait_for("the end of ran", lambda: self.has_ended("ran"), every=1)
        api.finish(api.call("POST", "/clusters/stopped/stop"))
        api.finish(api.call("DELETE", "/clusters/ended"))
        api.finish(api.call("DELETE", "/clusters/forgotten?forget=true"))
        api.call("PATCH", "/clusters/watched", {"observe_only": True})
        api.call("POST", "/clusters/expiring/metrics", {"samples": [{"name": "queue_depth", "value": 12.5}]})
        api.finish(api.call("POST", "/clusters/expiring/steps", STEP))
        resize = {"action": "resize", "group": "core", "count": 6}
        self.sandbox.call("POST", f"/aws/clusters/{api.get('/clusters/drifted')['provider_id']}", resize)
        wait_for("the drift", lambda: self.refreshed("drifted")["drifted"], every=1)
        self.fill_a_team()

    def refreshed(self, name: str) -> Json:
        self.api.finish(self.api.call("POST", f"/clusters/{name}/refresh"))
        return self.api.get(f"/clusters/{name}")

    def has_ended(self, name: str) -> bool:
        # Refused once the cluster has ended.
        self.api.send("POST", f"/clusters/{name}/refresh")
        return bool(self.api.get(f"/clusters/{name}")["ended_at"])

    def fill_a_team(self) -> None:
        api = self.api
        api.call("POST", "/teams", {"name": "analytics"})
        api.call("PATCH", "/accounts/aws-emr", {"teams": ["default", "analytics"]})
        policy = {"max_nodes": 50, "approval_above_hourly_cost": 2, "monthly_budget": 900}
        api.call("PUT", "/teams/analytics/policy", policy)
        api.call("POST", "/users", {"name": "ci", "service": True})
        api.call("PUT", "/teams/analytics/members/ci", {"role": "member"})
        self.member_token = api.call("POST", "/tokens", {"name": "ci", "user": "ci"})["token"]
        member = Client(api.port, "/api/v1", self.member_token)
        large = self.example("aws-emr/minimal.yaml", "large") | {"team": "analytics"}
        large["spec"]["core_instance_group"]["instance_count"] = 20
        self.approval = member.call("POST", "/clusters", large)["job"]["id"]

        api.call("POST", "/templates", yaml.safe_load((self.source / "starters/emr-spark.yaml").read_text()))
        api.finish(api.call("POST", "/templates/emr-spark/launch", {"name": "launched", "team": "default"}))
        hook = {"name": "alerts", "type": "webhook", "url": "https://hooks.example.com/a", "enabled": False}
        api.call("POST", "/webhooks", hook)
        sheet = b"instance_type,on_demand,spot,fee\nm5.xlarge,0.25,0.1,0.05\n"
        if (reply := api.begin("PUT", "/prices/uploads/aws-emr", sheet, {})).status != 200 or not reply.read():
            raise RuntimeError(f"the upload of prices got {reply.status}")
        self.cookie = self.sign_in_and_set_password()

    def sign_in_and_set_password(self) -> str:
        browser = self.rig.browser(self.api.port)
        csrf = browser.get("/profile").split('name="csrf" value="')[1].split('"')[0]
        reply = post_form(browser, "/profile/password", csrf=csrf, password=PASSWORD)
        return reply or browser.headers["Cookie"]

    def begin_jobs(self) -> list[Json]:
        """The sandbox's clock stands still, so each job gets as far as its first call."""
        api = self.api
        self.sandbox.call("POST", "/clock", {"speed": 0})
        replacement = self.example("aws-emr/minimal.yaml", "to-replace")
        replacement["spec"]["release_label"] = "emr-7.3.0"
        begun = [
            self.create("to-create"),
            api.call("POST", "/clusters", self.example("gcp-dataproc/minimal.yaml", "to-create-too")),
            api.call("POST", "/clusters", self.example("aws-emr/one-job.json", "to-run")),
            api.call("POST", "/clusters/to-scale/scale", {"group": "core", "count": 5}),
            api.call("PUT", "/clusters/to-replace?replace=true", replacement),
            api.call("DELETE", "/clusters/to-end"),
            api.call("POST", "/clusters/to-work/steps", STEP),
        ]
        waiting = "SELECT count(*) = 0 FROM jobs WHERE state IN ('queued', 'running')"
        wait_for("the first calls", lambda: self.rig.postgres.sql(waiting)[0])
        # The provider makes this cluster, and the old release never hears of it.
        self.sandbox.call("POST", "/faults", {"operation": "RunJobFlow", "effect": {"delay": {"ms": 25_000}}})
        begun.append(self.create("in-doubt"))
        wait_for("the create", lambda: self.sandbox.get("/faults")["struck"])
        return begun

    def command(self, binary: str, *words: str) -> str:
        login = {"MUSTER_URL": f"http://127.0.0.1:{self.api.port}", "MUSTER_TOKEN": self.rig.token}
        return subprocess.check_output(
            [binary, *words], env=self.rig.settings | login, text=True, stderr=subprocess.STDOUT
        )


def post_form(browser: Client, path: str, **fields: str) -> str | None:
    """The cookie that the reply sets, if it sets one."""
    reply = browser.begin(
        "POST", path, urlencode(fields).encode(), {"Content-Type": "application/x-www-form-urlencoded"}
    )
    if (text := reply.read()) and reply.status >= 400:
        raise RuntimeError(f"{path} answered {reply.status}: {text.decode()[-2000:]}")
    return (reply.getheader("Set-Cookie") or "").split(";")[0] or None
