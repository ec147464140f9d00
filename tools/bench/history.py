"""A year of use. The live clusters are real. The history is copied by SQL, since making it would take days."""

from .fleet import Fleet
from .runs import add_runs

TEAMS = 50
USERS = 300
# For each live cluster.
ENDED, AUDIT_ENTRIES, EVENTS, EARLIER_SPANS = 20, 100, 100, 10


def after_a_year(fleet: Fleet, live: int) -> None:
    add_people(fleet)
    fleet.grow_to(live)
    add_runs(fleet, ENDED * live)
    sql = fleet.rig.postgres.sql
    # Half of the ended clusters were not runs.
    sql("DELETE FROM runs USING ids WHERE id = job AND mod(n, 2) = 1")
    sql("UPDATE jobs SET type = 'create' FROM ids WHERE id = job AND mod(n, 2) = 1")
    spread_over_the_year(fleet)
    sql(
        "UPDATE usage_spans s SET run = (SELECT name FROM runs WHERE cluster_id = s.cluster_id), provider_name = cluster"
    )
    add_logs(fleet, live)
    add_sightings(fleet)
    sql("DROP TABLE ids")
    # Updates leave each table at several times the size that a real year would.
    sql("VACUUM FULL")
    sql("VACUUM ANALYZE")
    sql("CHECKPOINT")


def add_people(fleet: Fleet) -> None:
    teams = [f"team-{number}" for number in range(TEAMS)]
    policy = {"monthly_budget": 1e9, "rules": [{"path": "name", "pattern": r"[a-z0-9-]+"}]}
    for team in teams:
        fleet.api.call("POST", "/teams", {"name": team})
        fleet.api.call("PUT", f"/teams/{team}/policy", policy)
    for number in range(USERS):
        fleet.api.call("POST", "/users", {"name": f"user-{number}"})
        fleet.api.call("PUT", f"/teams/{teams[number % TEAMS]}/members/user-{number}", {"role": "member"})
    fleet.rig.postgres.sql(
        "INSERT INTO account_teams SELECT a.id, t.id FROM accounts a, teams t ON CONFLICT DO NOTHING"
    )


def spread_over_the_year(fleet: Fleet) -> None:
    """Most ended clusters ran for hours, and some for days. Each has two spans. A live one is up to a year old."""
    sql = fleet.rig.postgres.sql
    [columns] = sql(
        "SELECT string_agg(attname, ', ') FROM pg_attribute WHERE attrelid = 'usage_spans'::regclass"
        " AND attnum > 0 AND attgenerated = '' AND attname NOT IN ('id', 'started_at', 'ended_at')"
    )
    sql(
        f"""SELECT setseed(0.25);
        CREATE TEMPORARY TABLE spread AS
            SELECT cluster AS id, at AS since, least(now(), at + interval '1 hour' * (0.5 + 100 * random() ^ 20)) AS until
            FROM (SELECT *, now() - interval '365 days' * (1 - n / (1.0 + count(*) OVER ())) AS at FROM ids) AS dated
            UNION ALL SELECT id, now() - interval '365 days' * random(), NULL FROM clusters WHERE ended_at IS NULL;
        UPDATE clusters c SET created_at = since, ended_at = until, team_id = m.team_id, owner_id = m.user_id,
                              labels = jsonb_build_object('shard', right(c.name, 1))
        FROM spread s, users u JOIN memberships m ON m.user_id = u.id
        WHERE c.id = s.id AND u.name = 'user-' || CASE WHEN c.name = 'c-0' THEN 0 ELSE mod(abs(hashtext(c.name)), {USERS}) END;
        UPDATE jobs SET created_at = since, ended_at = until FROM spread s WHERE cluster_id = s.id AND until IS NOT NULL;
        DELETE FROM usage_spans s USING usage_spans newer WHERE newer.cluster_id = s.cluster_id AND newer.id > s.id;
        UPDATE usage_spans s SET cluster = c.name, team_id = c.team_id, owner_id = c.owner_id, labels = c.labels
        FROM clusters c WHERE c.id = s.cluster_id;
        INSERT INTO usage_spans ({columns}, started_at, ended_at)
        SELECT {columns}, since + length * part, since + length * (part + 1) FROM usage_spans s
        JOIN spread ON spread.id = cluster_id,
        LATERAL (SELECT CASE WHEN until IS NULL THEN {EARLIER_SPANS} ELSE 2 END AS pieces) AS p,
        LATERAL (SELECT (coalesce(until, started_at) - since) / pieces AS length) AS l, generate_series(0, pieces - 1) AS part
        WHERE since < coalesce(until, started_at) ORDER BY since + length * part;
        DELETE FROM usage_spans s USING spread WHERE spread.id = cluster_id AND started_at > until"""
    )


def add_logs(fleet: Fleet, live: int) -> None:
    fleet.rig.postgres.sql(
        f"""INSERT INTO audit_log (created_at, actor, action, outcome, team, target, detail)
        SELECT now() - interval '365 days' * (1 - n / {AUDIT_ENTRIES * live}.0), 'user-' || mod(n, {USERS}), 'cluster.scale',
               'done', 'team-' || mod(n, {TEAMS}), 'copy-' || n, jsonb_build_object('group', 'core', 'count', mod(n, 40))
        FROM generate_series(1, {AUDIT_ENTRIES * live}) AS n;
        INSERT INTO events (cluster_id, type, message, actor)
        SELECT ids[1 + mod(n, cardinality(ids))], CASE WHEN mod(n, 7) = 0 THEN 'cluster.revised' ELSE 'job.progress' END,
               'core: 2 of 3 nodes running', 'muster'
        FROM (SELECT array_agg(id) AS ids FROM clusters WHERE ended_at IS NULL) AS every,
             generate_series(1, {EVENTS * live}) AS n"""
    )


def add_sightings(fleet: Fleet) -> None:
    """What the sync leaves where the provider's list has tags, as Dataproc's does. Ten of the clusters are strays."""
    fleet.rig.postgres.sql(
        """INSERT INTO sightings (account_id, identity, region, provider_id, name, has_our_tag)
        SELECT c.account_id, r.identity, r.region, r.provider_id, c.name, true
        FROM resources r JOIN clusters c ON c.id = r.cluster_id WHERE r.ended_at IS NULL
        UNION ALL SELECT id, identity, region, 'j-STRAY' || n, 'stray-' || n, true FROM accounts, generate_series(1, 10) AS n
        ON CONFLICT DO NOTHING"""
    )
