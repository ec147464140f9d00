"""Times every route of the API and the pages."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .bodies import request_to
from .fleet import Fleet
from .props import Props, shared_props
from .report import Figure
from .stage import Person, Stage, stage_of
from .timing import READ_MS, SLOW_WRITE_MS, Sample, median_of, samples_of, write_samples_of

# A test keeps this table the same as the server's routes.
TABLE = Path(__file__).parents[2] / "tests/it/every_route/table.txt"
EXCEPTIONS = {
    "GET /sign-in/sso/callback": "needs an identity provider that signs tokens",
    "GET /live": "never ends; the open tabs use it",
}


@dataclass
class Route:
    method: str
    path: str
    allowed: str
    audited_as: str = ""

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    def least_allowed(self) -> str:
        """Only an admin may look into an account that several teams share."""
        return "admins" if self.path.endswith(("/discover", "/regions")) else self.allowed


def routes() -> list[Route]:
    listed = [Route(*line.split()) for line in TABLE.read_text().splitlines() if line and not line.startswith("#")]
    return [route for route in listed if str(route) not in EXCEPTIONS]


def askers(stage: Stage, allowed: str) -> dict[str, Person]:
    """The admin, and the least of the team's people who may use the route."""
    if allowed == "admins":
        return {"admin": stage.admin}
    return {"admin": stage.admin} | (
        {"maintainer": stage.maintainer} if "maintainer" in allowed else {"member": stage.member}
    )


def read(props: Props, route: Route, person: Person) -> Sample:
    return props.time(request_to(route.method, route.path, props, person).send)


def reads(fleet: Fleet) -> Iterator[Figure]:
    """Also the plans, which change nothing."""
    props = shared_props(fleet)
    for route in (route for route in routes() if not route.audited_as):
        for role, person in askers(props.stage, route.least_allowed()).items():
            yield median_of(f"{route}, {role}", samples_of(partial(read, props, route, person)), READ_MS)


def write(stage: Stage, route: Route) -> Sample:
    """A form that only asks for a confirmation answers with success too, so the audit log has to show the change."""
    props = Props(stage)
    request = request_to(route.method, route.path, props, stage.admin)
    [newest] = stage.sql("SELECT max(id) FROM audit_log")
    sample = props.time(request.send)
    if route.audited_as not in ["unaudited", *stage.sql("SELECT action FROM audit_log WHERE id > %s", newest)]:
        raise RuntimeError(f"{route} left no {route.audited_as} in the audit log")
    return sample


def writes(fleet: Fleet) -> Iterator[Figure]:
    """They leave a few hundred objects behind, so they come after the reads."""
    for route in (route for route in routes() if route.audited_as):
        yield median_of(str(route), write_samples_of(partial(write, stage_of(fleet), route)), quick=SLOW_WRITE_MS)
