"""The list of runs, with a long history."""

from collections.abc import Iterator

from rig.installation import Installation, minimal

from .fleet import Fleet
from .report import Figure, percentile
from .small import milliseconds_of

RUNS = 100_000
REQUESTS = 40
# Each table of a run, and what differs in a copy. `n` counts the copies.
COPIES = {
    "clusters": "'id', ids.cluster, 'name', 'copy-' || n",
    "jobs": "'id', job, 'cluster_id', ids.cluster, 'state', CASE WHEN mod(n, 5000) = 0 THEN 'failed' ELSE o.state END",
    "runs": "'id', job, 'cluster_id', ids.cluster, 'name', 'nightly-' || mod(n, 200)",
    "resources": "'id', ids.cluster, 'cluster_id', ids.cluster, 'provider_id', 'j-' || n",
    "steps": "'id', md5(o.id::text || n), 'cluster_id', ids.cluster, 'resource_id', ids.cluster, 'job_id', NULL,"
    " 'source', 'provider', 'spec', NULL",
    "usage_spans": "'cluster_id', ids.cluster, 'resource_id', ids.cluster",
}


def runs(rig: Installation) -> Iterator[Figure]:
    """The newest 50 are real. The others are copies of one run's rows, since that many would take hours."""
    fleet, sql = Fleet(rig), rig.postgres.sql
    steps = [{"name": name, "type": "jar", "file": "s3://etl/job.jar"} for name in ("extract", "clean", "load")]
    document = minimal("aws-emr", "nightly") | {"steps": steps}
    for _ in range(50):
        model = fleet.api.call("POST", "/runs", document)["run"]["cluster_id"]
    fleet.await_jobs()
    sql(
        "CREATE TABLE ids AS SELECT n, gen_random_uuid() AS cluster, lpad(to_hex(n), 32, '0')::uuid AS job"
        f" FROM generate_series(1, {RUNS - 50}) AS n"
    )
    for table, differences in COPIES.items():
        [columns] = sql(
            "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = %s::regclass"
            " AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attidentity = ''",
            table,
        )
        which = {"clusters": "id = %s", "jobs": "cluster_id = %s AND o.type = 'run'"}.get(table, "cluster_id = %s")
        sql(
            f"INSERT INTO {table} ({columns}) SELECT {columns} FROM (SELECT copy.* FROM {table} o, ids,"
            f" jsonb_populate_record(o, jsonb_build_object({differences})) AS copy WHERE o.{which}) AS copies",
            model,
        )
    sql("ANALYZE")
    for name, query in [("all", ""), ("by name", "?name=nightly-7"), ("failed", "?state=failed")]:
        for way, client in [("API", fleet.api), ("page", fleet.pages())]:
            times = [milliseconds_of(client, f"/runs{query}") for _ in range(REQUESTS)]
            yield Figure(f"list of {RUNS} runs, {name}, {way}, p95", percentile(times, 0.95), "ms", at_most=100)
