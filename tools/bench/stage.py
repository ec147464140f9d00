"""The people, accounts and outside servers that the parts of the benchmark of everything share."""

import json
import re
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from rig.installation import connect
from rig.web import Client, Json, wait_for

from .fleet import UNLIMITED, Fleet
from .timing import Request

# What the server needs to reach `Outside`.
SERVER_FLAGS = ("--webhook-allow", "127.0.0.1/32")
TEAM, ACCOUNT = "team-0", "aws-emr"
PASSWORD = "long enough to pass"


class Outside(BaseHTTPRequestHandler):
    """Takes webhooks except at `/down`, and says enough of OpenID Connect to be set as the issuer."""

    def do_GET(self) -> None:
        issuer = f"http://{self.headers['Host']}"
        discovery: Json = {
            name: f"{issuer}/{name}" for name in ["authorization_endpoint", "token_endpoint", "jwks_uri"]
        }
        discovery |= {"issuer": issuer, "response_types_supported": ["code"], "subject_types_supported": ["public"]}
        discovery |= {"id_token_signing_alg_values_supported": ["ES256"]}
        self.answer({"keys": []} if self.path == "/jwks_uri" else discovery)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({}, 503 if self.path == "/down" else 200)

    def answer(self, body: Json, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_: object) -> None:
        pass


def form_request(browser: Client, path: str, fields: dict[str, str]) -> Request:
    """With a `_form_id` a refusal would be a redirect too, and could not be told from success."""
    content = urlencode(fields).encode()
    return Request(browser, "POST", path, content, {"Content-Type": "application/x-www-form-urlencoded"})


def hidden_field(page: bytes, name: str) -> str:
    return str(re.findall(rf'name="{name}" value="([^"]*)"', page.decode())[0])


class Person:
    """Has a signed-in browser and a token. One without a token gets it as `muster login` does."""

    def __init__(self, name: str, browser: Client, token: str = "") -> None:
        self.name, self.browser = name, browser
        self.csrf = hidden_field(self.page("/profile"), "csrf")
        if not token:
            token = Client(browser.port).call("POST", "/api/v1/logins/token", self.approved_login())["token"]["token"]
        self.api, self.bearer = Client(browser.port, "/api/v1", token), Client(browser.port, token=token)

    def client_for(self, path: str) -> Client:
        return self.bearer if path.startswith("/api/") else self.browser

    def page(self, path: str) -> bytes:
        return Request(self.browser, "GET", path).send().content

    def form(self, path: str, fields: dict[str, str]) -> Request:
        return form_request(self.browser, path, fields | {"csrf": self.csrf})

    def approved_login(self) -> Json:
        login = Client(self.browser.port).call("POST", "/api/v1/logins", {"name": "laptop"})
        self.form("/device", {"code": login["user_code"], "approve": "true"}).send()
        return {"device_code": login["device_code"]}


class Stage:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.api, self.sql = fleet, fleet.api, fleet.rig.postgres.sql
        outside = ThreadingHTTPServer(("127.0.0.1", 0), Outside)
        threading.Thread(target=outside.serve_forever, daemon=True).start()
        self.outside_url = f"http://127.0.0.1:{outside.server_port}"
        # EMR cannot stop a cluster.
        connect(self.api, fleet.sandbox, "gcp-dataproc", rate_factor=UNLIMITED)
        self.sql("UPDATE accounts SET staging_uri = 's3://staging/' WHERE name = %s", ACCOUNT)
        self.add_team(TEAM)
        self.admin = Person("admin", fleet.pages(), fleet.rig.token)
        self.member, self.maintainer = self.join("user-0", "member"), self.join("maintainer-0", "maintainer")
        if self.api.get("/clusters/c-0")["team"] != TEAM:
            self.api.call("PATCH", "/clusters/c-0", {"team": TEAM, "owner": self.member.name})
        self.settle()

    def add_team(self, name: str) -> None:
        """Grants it the accounts by SQL, since the API would start a round of the sync."""
        if self.api.send("GET", f"/teams/{name}").status == 404:
            self.api.call("POST", "/teams", {"name": name})
        self.sql(
            """INSERT INTO account_teams SELECT a.id, t.id FROM accounts a, teams t
               WHERE t.name = %s AND a.name = a.kind ON CONFLICT DO NOTHING""",
            name,
        )

    def invite(self, name: str) -> str:
        """The token of an invitation for this user, who is created if need be."""
        is_new = self.api.send("GET", f"/users/{name}").status == 404
        invited = self.api.call("POST", "/users" if is_new else f"/users/{name}/invite", {"name": name})
        return str(invited["invite_url"].split("token=")[1])

    def join(self, name: str, role: str) -> Person:
        browser = Client(self.api.port)
        accepted = form_request(browser, "/invitation", {"token": self.invite(name), "password": PASSWORD}).send()
        browser.headers = {"Cookie": accepted.headers["Set-Cookie"].split(";")[0]}
        self.api.call("PUT", f"/teams/{TEAM}/members/{name}", {"role": role})
        return Person(name, browser)

    def settle(self, but_for: list[str] | None = None) -> None:
        """Waits for the jobs that will end unaided, except those of the clusters `but_for`, and puts the sync off."""
        self.fleet.set_account("next_sync_at = now() + interval '1 day'")
        busy = """SELECT id FROM jobs WHERE ended_at IS NULL AND state <> 'awaiting_approval'
                  AND cluster_id <> ALL (%s::uuid[])"""
        wait_for("the jobs", lambda: not self.sql(busy, but_for or []))


@cache
def stage_of(fleet: Fleet) -> Stage:
    """The server was started with SERVER_FLAGS, and has the cluster `c-0`."""
    return Stage(fleet)
