"""What the API says of an installation, and what a later release has lost of that."""

from collections.abc import Iterator

from rig.web import Client, Json

LISTS = ["/accounts", "/approvals", "/audit", "/clusters", "/events", "/jobs", "/teams", "/templates", "/tokens"]
LISTS += ["/users", "/webhooks", "/teams/analytics/members", "/templates/emr-spark/versions"]
# They change as time passes, or as the API is used.
BY_THE_CLOCK = {"last_used_at", "duration_seconds", "observed_at"}


def answers(api: Client) -> dict[str, Json]:
    """Lists become maps by id, so that a new item shifts nothing."""
    paths = LISTS + [f"/clusters/{it['id']}/{part}" for it in api.items("/clusters") for part in ("revisions", "steps")]
    found: dict[str, Json] = {path: {key_of(item): item for item in api.items(path)} for path in paths}
    for path in ["/teams/analytics/policy", "/clusters/expiring/metrics", "/prices?account=aws-emr&q=m5.xlarge"]:
        found[path] = api.get(path)
    return found


def key_of(item: Json) -> str:
    return str(next(item[field] for field in ("id", "revision", "version", "user", "name") if field in item))


def standing(api: Client, names: list[str]) -> dict[str, Json]:
    """The drift of each cluster, and the plan for its own document."""
    found = {}
    for name in names:
        plan = api.call("POST", "/plans", api.get(f"/clusters/{name}")["document"])
        found[name] = {
            "drift": api.get(f"/clusters/{name}/drift")["items"],
            "plan": [plan["action"], plan["changes"]],
        }
    return found


def lost(old: Json, new: Json, path: str = "") -> Iterator[str]:
    """Each value of `old` that `new` lacks or has changed. `new` may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - BY_THE_CLOCK:
            yield from lost(old[key], new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from lost(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"{path}: {old!r:.200} became {new!r:.200}"


def lost_in_the_upgrade(old: dict[str, Json], new: dict[str, Json], *also_expected: str) -> list[str]:
    """Leaves out what the changelog announces, and every path that has one of `also_expected`."""
    [forgotten] = [id for id, cluster in old["/clusters"].items() if cluster["state"] == "forgotten"]
    # A forgotten cluster shows its last nodes and no cost. A pending request is priced anew, now with disks.
    expected = [f"{forgotten}.hourly_cost", f"{forgotten}.groups", ".plan.warnings", *also_expected]
    return [line for line in lost(old, new) if not any(part in line.split(": ")[0] for part in expected)]
