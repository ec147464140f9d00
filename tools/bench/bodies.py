"""For each route, a request that succeeds. It follows tests/it/every_route/requests.rs."""

import json
import re
from collections.abc import Callable

from rig.web import Client, Json

from .props import FINDING, PRICES, SPARE_KIND, Props, document, pipeline, run, step, template, unique
from .stage import ACCOUNT, PASSWORD, TEAM, Person, form_request, hidden_field
from .timing import Request

# Each pattern is replaced in the route, in this order. What is left in braces is a property of `Props`.
PATHS = [
    (r"^(POST .*)\{cluster\}(/stop|/power)$", r"\1{stoppable}\2"),
    (r"\{cluster\}/start$", "{stopped}/start"),
    (r"\{cluster\}(/extend|/template)$", r"{launched}\1"),
    (r"^(POST .*)\{cluster\}/drift", r"\1{drifted}/drift"),
    (r"^(POST .*)\{cluster\}/revisions", r"\1{revised}/revisions"),
    (r"\{cluster\}/(backtest|metrics)", r"{measured}/\1"),
    (r"^(DELETE .*)\{cluster\}/findings", r"\1{dismissed}/findings"),
    (r"\{cluster\}/findings", "{wasteful}/findings"),
    (r"findings/\{type\}", f"findings/{FINDING}"),
    (r"\{step\}/cancel", "{endless_step}/cancel"),
    (r"runs/\{id\}/cancel", "runs/{endless_run}/cancel"),
    (r"runs/\{id\}/retry", "runs/{failed_run}/retry"),
    (r"jobs/\{id\}/cancel", "jobs/{approval}/cancel"),
    (r"jobs/\{id\}/retry", "jobs/{cancelled_job}/retry"),
    (r"access-keys/\{id\}", "access-keys/{access_key}"),
    (r"deliveries/\{id\}", "deliveries/{delivery}"),
    (r"(run|job|approval|token)s/\{id\}", r"\1s/{\1}"),
    (r"\{pipeline\}/resume", "{paused_pipeline}/resume"),
    (r"^(DELETE .*)\{pipeline\}/backfills", r"\1{backfilling}/backfills"),
    (r"\{pipeline\}/cancel-backfill", "{backfilling}/cancel-backfill"),
    (r"^(GET .*)\{account\}", rf"\1{ACCOUNT}"),
    (r"\{account\}/discover", f"{ACCOUNT}/discover"),
    (r"\{account\}", "{spare_account}"),
    (r"^(PUT .*/uploads/)\{kind\}", rf"\1{SPARE_KIND}?confirm=true"),
    (r"uploads/\{kind\}", "uploads/{priced_kind}"),
    (r"\{kind\}", "aws-emr"),
    (r"^((?:PUT|POST) .*)\{team\}/policy$", r"\1{spare_team}/policy"),
    (r"\{team\}", TEAM),
    (r"\{user\}/tokens", "{service}/tokens"),
    (r"secrets/\{name\}", "secrets/{secret}"),
    (r"schemas/\{name\}", "schemas/team"),
    (r"static/\{file\}", "static/muster.css"),
    (r"docs/\{file\}", "docs/swagger-ui.css"),
    (r"\{type\}", "webhook"),
    (r"\{interface\}", "8088"),
    (r"\{revision\}|\{version\}", "1"),
    (r"^GET /(sign-in/link|invitation)$", r"\g<0>?token={invitation}"),
    (r"^((GET|DELETE) .*/sso|POST /sso/remove)$", r"\g<0>{sso}"),
    (r"/api/v1/files$", rf"\g<0>?account={ACCOUNT}&team={TEAM}&name=job.py"),
    (r"\}/files$", r"\g<0>?name=job.py"),
]
RULE = {"metric": "lag", "operator": "gt", "threshold": 10, "action": {"type": "adjust", "value": 1}}
SCALING = {"group": "core", "min": 2, "max": 3, "rules": [RULE]}
LEAP_DAY = {"from": "2020-02-29", "to": "2020-03-01"}
CONFIRMED = {"confirmed": "true"}

Bodies = dict[str, Callable[[Props], Json]]


def new_name(_: Props) -> Json:
    return {"name": unique()}


def edited_pipeline(props: Props) -> Json:
    return pipeline(props.pipeline) | {"max_concurrent": 9}


def edited_template(props: Props) -> Json:
    return template(props.template) | {"title": "Edited"}


def batch(props: Props) -> Json:
    return {
        "items": [{"object": "team", "name": unique()}, template(props.template) | {"object": "template"}, document()]
    }


def account_fields(props: Props) -> Json:
    account = props.account_body()
    return {f"credentials.{name}": value for name, value in account.pop("credentials").items()} | account


def sealed_plan(person: Person) -> str:
    return hidden_field(person.form("/plan", {"_yaml": json.dumps(document())}).send().content, "sealed")


# A key lists the routes that take the body. A route of the API that is not here takes `{}`.
API: Bodies = {
    "POST /clusters, POST /plans": lambda _: document(),
    "POST /plans/check, POST /plans/apply": lambda it: it.member.call("POST", "/plans", document()),
    "POST /plans/batch": batch,
    "POST /objects/apply": lambda it: it.admin.call("POST", "/plans/batch", batch(it))["items"][0]["object_plan"],
    "PUT /clusters/{cluster}": lambda it: it.admin.get(f"/clusters/{it.cluster}")["document"] | {"description": "new"},
    "PATCH /clusters/{cluster}": lambda it: {"owner": it.user},
    "POST /clusters/{cluster}/scale": lambda _: {"group": "core", "count": 3},
    "POST /clusters/{cluster}/steps": lambda _: step(),
    "POST /clusters/{cluster}/metrics": lambda _: {"samples": [{"name": "lag", "value": 2}]},
    "POST /clusters/{cluster}/extend": lambda _: {"by": "1h"},
    "POST /clusters/{cluster}/backtests": lambda _: {"policy": SCALING},
    "PUT /clusters/{cluster}/findings/{type}/dismissal": lambda _: {"reason": "wanted"},
    "POST /backtests": lambda _: {"policy": {"group": "core", "min": 1, "max": 2}, "trace": "0,10,1"},
    "POST /conversions": lambda _: {"files": [{"name": "a.json", "content": '{"ReleaseLabel": "emr-7.14.0"}'}]},
    "POST /runs, POST /runs/plan": lambda _: run(),
    "PUT /pipelines/{pipeline}": edited_pipeline,
    "POST /pipelines/{pipeline}/backfills": lambda _: LEAP_DAY,
    "POST /templates, POST /template-previews": lambda _: template(unique()),
    "PUT /templates/{template}": edited_template,
    "POST /templates/{template}/plan, POST /templates/{template}/launch": new_name,
    "POST /adoptions": lambda it: {"account": ACCOUNT, "provider_id": it.forgotten, "name": unique(), "team": TEAM},
    "POST /accounts": Props.account_body,
    "POST /tokens, POST /logins, POST /users, POST /teams": new_name,
    "POST /logins/token": lambda it: it.stage.member.approved_login(),
    "POST /access-keys": lambda _: {"name": unique(), "team": TEAM, "account": ACCOUNT},
    "PATCH /users/{user}": lambda _: {"disabled": True},
    "PUT /teams/{team}/members/{user}": lambda _: {"role": "maintainer"},
    "PUT /teams/{team}/secrets/{name}": lambda _: {"value": "another value"},
    "PUT /teams/{team}/policy, POST /teams/{team}/policy/preview": lambda _: {"max_nodes": 1},
    "PUT /sso": Props.sso_body,
    "POST /webhooks": Props.webhook_body,
}
# Every form is also confirmed. One that is not here takes only a new name.
FORMS: Bodies = {
    "/sign-in": lambda it: {"name": it.person.name, "password": PASSWORD},
    "/invitation": lambda it: {"token": it.invitation, "password": PASSWORD},
    "/profile/password": lambda _: {"old_password": PASSWORD, "password": PASSWORD * 2},
    "/profile/email": lambda _: {"email": f"{unique()}@example.com"},
    "/device": lambda it: {"code": it.admin.call("POST", "/logins", new_name(it))["user_code"], "approve": "true"},
    "/access-keys": lambda _: {"name": unique(), "place": f"{TEAM}/{ACCOUNT}"},
    "/plan": lambda _: {"_yaml": json.dumps(document())},
    "/convert": lambda _: {"file_pasted": "ReleaseLabel: emr-7.14.0"},
    "/clusters/{cluster}/scale": lambda _: {"group": "core", "count": "3"},
    "/clusters/{cluster}/new-step": lambda _: step() | {"args": ""},
    "/clusters/{cluster}/extend": lambda _: {"by": "1h"},
    "/clusters/{cluster}/autoscaling": lambda _: {"policy": json.dumps(SCALING), "revision": "1"},
    "/clusters/{cluster}/backtest": lambda _: {"policy": json.dumps(SCALING)},
    "/clusters/{cluster}/findings/{type}/dismissal": lambda _: {"reason": "wanted"},
    "/clusters/{cluster}/drift": lambda it: {
        "drift": hidden_field(it.stage.admin.page(f"/clusters/{it.drifted}"), "drift")
    },
    "/clusters/{cluster}/custody": lambda _: {"observe_only": "true"},
    "/clusters/{cluster}/owner": lambda it: {"owner": it.user},
    "/clusters/{cluster}/terminate": lambda it: {"name": it.cluster},
    "/clusters/{cluster}/revisions": lambda _: {"revision": "1"},
    "/approvals/{id}": lambda _: {"approve": "true"},
    "/runs/new": lambda _: {"yaml": json.dumps(run())},
    "/pipelines/new": lambda _: {"yaml": json.dumps(pipeline(unique()))},
    "/pipelines/{pipeline}/edit": lambda it: {"yaml": json.dumps(edited_pipeline(it))},
    "/pipelines/{pipeline}/backfill": lambda _: LEAP_DAY,
    "/templates/new": lambda _: {"yaml": json.dumps(template(unique()))},
    "/templates/{template}/edit": lambda it: {"yaml": json.dumps(edited_template(it))},
    "/accounts/new/{kind}, /accounts/{account}": account_fields,
    "/accounts/{account}/discover": lambda it: {
        f"pick:{it.forgotten}": "on",
        f"name:{it.forgotten}": unique(),
        "team": TEAM,
    },
    "/prices/uploads": lambda _: {"kind": SPARE_KIND, "csv": PRICES},
    "/prices/refresh": lambda it: {"account": it.spare_account},
    "/users/{user}": lambda _: {"disabled": "true"},
    "/teams/{team}/members": lambda it: {"user": it.user, "role": "maintainer"},
    "/teams/{team}/secrets": lambda _: {"name": unique(), "value": "a secret value"},
    "/teams/{team}/policy": lambda _: {"max_nodes": "1"},
    "/sso": Props.sso_body,
    "/webhooks/new/{type}": lambda it: it.webhook_body() | {"events": "approval.requested"},
    "/webhooks/{webhook}": lambda _: {"name": unique()},
}
# These end or replace the browser's sign-in.
BY_SPARE_PERSON = ["/sign-out", "/profile/password", "/profile/email"]


def body_in(bodies: Bodies, route: str, props: Props) -> Json:
    return next((make(props) for routes, make in bodies.items() if route in routes.split(", ")), None)


def request_to(method: str, route: str, props: Props, person: Person) -> Request:
    line = f"{method} {route}"
    for pattern, replacement in PATHS:
        line = re.sub(pattern, replacement, line)
    path = props.fill(line.split()[1])
    is_for_strangers = route.startswith(("/sign-in", "/invitation"))
    client = Client(person.api.port) if is_for_strangers else person.client_for(path)
    if method in ("GET", "DELETE"):
        return Request(client, method, path)
    if route.endswith("/files"):
        return Request(client, method, path, b"print(1)", {"Muster-Csrf": person.csrf})
    if route == "/api/v1/prices/uploads/{kind}":
        return Request(client, method, path, PRICES.encode())
    if route.startswith("/api/"):
        body = body_in(API, f"{method} {route.removeprefix('/api/v1')}", props) or {}
        return Request(client, method, path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    fields = (body_in(FORMS, route, props) or new_name(props)) | CONFIRMED
    if route.startswith("/plan/"):
        fields = {"sealed": sealed_plan(person)}
    if is_for_strangers:
        return form_request(client, path, fields)
    return (props.person if route in BY_SPARE_PERSON else person).form(path, fields)
