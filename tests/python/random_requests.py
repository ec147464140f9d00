"""Has schemathesis call every operation of the OpenAPI document, with valid and with invalid input.

Takes the API's address, a token, the sandbox's address, the number of examples for each operation, and a seed.
"""

import json
import sys
import uuid
from collections import Counter

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

API, TOKEN, SANDBOX, EXAMPLES, SEED = sys.argv[1:]
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
session = requests.Session()
session.headers["Authorization"] = f"Bearer {TOKEN}"
statuses = Counter()


def existing(hole, path):
    """Random names find nothing, and would get no further than 404."""
    if hole == "id":
        noun = path.split("/")[3].replace("tokens", "jobs")
        return next((item["id"] for item in session.get(f"{API}/{noun}").json()["items"]), "none")
    named = {"cluster": "etl", "account": "aws-emr", "kind": "aws-emr", "revision": "1", "version": "1"}
    return named.get(hole, "spare")


def tame(case, finds_something):
    if finds_something:
        case.path_parameters = {hole: existing(hole, case.path) for hole in case.path_parameters or {}}
        case.headers.pop("If-Match", None)
        case.query.pop("team", None)
    case.headers["Authorization"] = session.headers["Authorization"]
    if "wait" in case.query:
        case.query["wait"] = 0
    # These fields decide whom the server calls, and that must never be anyone but the sandbox.
    address = {"accounts": "endpoint", "webhooks": "url", "sso": "issuer"}.get(case.path.split("/")[3])
    if address and case.operation.body and "/prices/" not in case.path:
        body = case.body if isinstance(case.body, dict) else {}
        case.body = json.loads(json.dumps(body, default=str).replace("ambient", "keys")) | {address: SANDBOX}
        if address != "issuer":
            is_edit = finds_something and case.path_parameters
            case.body["name"] = next(iter(case.path_parameters.values())) if is_edit else f"a{uuid.uuid4().hex}"


def exercise(operation, mode):
    @seed(int(SEED))
    @settings(
        max_examples=int(EXAMPLES),
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.booleans())
    def call(case, finds_something):
        tame(case, finds_something)
        response = case.call(base_url=API.removesuffix("/api/v1"), session=session)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CHECKS)

    call()


schema = schemathesis.openapi.from_dict(session.get(f"{API}/openapi.json").json())
operations = [result.ok() for result in schema.get_all_operations()]
# What ends things goes last, so that the rest has something to act on.
for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
    exercise(operation, schemathesis.GenerationMode.POSITIVE)
    if operation.body or operation.query:
        exercise(operation, schemathesis.GenerationMode.NEGATIVE)
assert statuses[200] and statuses[202] and statuses[422], f"the requests got nowhere: {statuses}"
print(f"{len(operations)} operations, {statuses.total()} requests: {dict(sorted(statuses.items()))}")
