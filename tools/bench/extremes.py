"""Requests whose work grows with one object: a template, a policy, or the history of a cluster."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from rig.installation import minimal
from rig.web import Json

from .fleet import Fleet
from .props import Props, document, template, unique
from .report import Figure, percentile
from .stage import Stage, stage_of
from .timing import READ_MS, WRITE_SAMPLES, Request, Sample, median_of, ms_since, samples_of

# The limits in docs/templates.md.
PARAMETERS, PATHS, CHOICES, CHOICE_LENGTH, DOCUMENT_BYTES = 20, 20, 30, 200, 64 << 10
FAILED_SCALES, PAGE = 1000, 50


def post(stage: Stage, path: str, body: Json) -> Sample:
    return Props(stage).time(Request(stage.api, "POST", path, json.dumps(body).encode()).send)


def largest_template() -> Json:
    """Only the defaults are short, since the saved document holds each of them at all of its paths."""
    largest = template(unique())
    spec = minimal("gcp-dataproc", "")["spec"]
    largest["document"] = {"kind": "gcp-dataproc", "spec": spec}
    properties: dict[str, str] = {}
    spec["cluster_config"]["software_config"]["override_properties"] = properties
    largest["parameters"] = []
    for number in range(PARAMETERS):
        keys = [f"spark:p{number}_{path}" for path in range(PATHS)]
        properties |= dict.fromkeys(keys, "short")
        choices = ["short", *(str(choice).rjust(CHOICE_LENGTH, "x") for choice in range(CHOICES - 1))]
        paths = [f'spec.cluster_config.software_config.override_properties["{key}"]' for key in keys]
        parameter = {"name": f"p{number}", "type": "choice", "default": "short", "choices": choices, "paths": paths}
        largest["parameters"].append(parameter)
    while len(json.dumps(largest["document"], separators=(",", ":"))) < DOCUMENT_BYTES - 256:
        properties[f"spark:filler{len(properties)}"] = "x" * 200
    return largest


def plan_under_rules(stage: Stage, count: int) -> Figure:
    rules = [{"path": f"labels.l{number}", "pattern": r"\w{1,15}"} for number in range(count)]
    cluster = document(Props(stage).team_with({"rules": rules})) | {"labels": {f"l{n}": "fits" for n in range(20)}}
    samples = samples_of(partial(post, stage, "/plans", cluster))
    return median_of(f"a plan under {count} rules with a pattern", samples, READ_MS, quick=0)


def scale(stage: Stage, cluster: str, count: int) -> Sample:
    return post(stage, f"/clusters/{cluster}/scale", {"group": "core", "count": count})


def with_failed_scales(stage: Stage) -> str:
    """The provider refuses each, so each leaves a revision that was never applied."""
    cluster, sandbox = Props(stage).cluster, stage.fleet.sandbox
    # Or another job could meet the fault.
    stage.settle()
    rejection = {"reject": {"code": "ValidationException", "message": "No."}}
    sandbox.call("POST", "/faults", {"operation": "ModifyInstanceGroups", "effect": rejection, "times": FAILED_SCALES})
    for number in range(FAILED_SCALES):
        job = stage.api.call("POST", f"/clusters/{cluster}/scale", {"group": "core", "count": 4 + number % 90})["job"]
        if stage.api.get(f"/jobs/{job['id']}?wait=60")["state"] != "failed":
            raise RuntimeError(f"a scale did not fail: {job}")
    return cluster


def scales(stage: Stage, name: str, new_cluster: Callable[[], str]) -> Iterator[Figure]:
    requests, jobs = [], []
    for _ in range(WRITE_SAMPLES):
        requests.append(scale(stage, new_cluster(), 3))
        began = time.perf_counter()
        stage.api.finish(json.loads(requests[-1].content))
        jobs.append(ms_since(began))
    yield median_of(f"{name}, the request", requests, quick=0)
    yield Figure(f"{name}, its job", percentile(jobs, 0.5), "ms")


def pending_approvals(stage: Stage) -> Figure:
    """The list prices each pending request again."""
    props = Props(stage)
    for _ in range(PAGE):
        props.member.call("POST", "/clusters", document(props.strict_team))
    samples = samples_of(Request(stage.api, "GET", "/approvals?state=pending").send)
    return median_of(f"a list of {PAGE} pending approvals", samples, READ_MS, quick=0)


def extremes(fleet: Fleet) -> Iterator[Figure]:
    stage = stage_of(fleet)
    saves = samples_of(lambda: post(stage, "/templates", largest_template()), WRITE_SAMPLES)
    yield median_of("saving a template at its limits", saves, quick=0)
    yield plan_under_rules(stage, 20)
    yield plan_under_rules(stage, 200)
    yield pending_approvals(stage)
    # Only the first scale follows the failures, so each sample has its own cluster.
    yield from scales(stage, "a scale of a new cluster", lambda: Props(stage).cluster)
    yield from scales(stage, f"a scale after {FAILED_SCALES:,} failed ones", partial(with_failed_scales, stage))
