-- What clusters cost now, and what they have cost.

ALTER TABLE clusters
    -- NULL is an unknown price.
    ADD COLUMN hourly_cost double precision,
    -- A digest of all but the prices that this and the open spans were worked out from.
    ADD COLUMN cost_basis  bytea;

-- A stretch of time in which a resource ran the same nodes, at the same rate, for the same people.
-- There are no foreign keys: checking one would lock a team or an account after the cluster, against the lock order.
CREATE TABLE usage_spans (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    resource_id    uuid NOT NULL,
    cluster_id     uuid NOT NULL,
    cluster        text NOT NULL,
    team_id        uuid NOT NULL,
    owner_id       uuid NOT NULL,
    account_id     uuid NOT NULL,
    kind           text NOT NULL,
    labels         jsonb NOT NULL,
    simulated      boolean NOT NULL,
    -- Of the priced nodes together.
    hourly_cost    double precision NOT NULL,
    priced_nodes   integer NOT NULL,
    unpriced_nodes integer NOT NULL,
    started_at     timestamptz NOT NULL,
    -- Not NULL while the span is open, so that one index range finds all that reach into a period.
    ended_at       timestamptz NOT NULL DEFAULT 'infinity',
    CHECK (ended_at >= started_at)
);
CREATE UNIQUE INDEX resource_has_one_open_span ON usage_spans (resource_id) WHERE ended_at = 'infinity';
CREATE INDEX usage_by_cluster ON usage_spans (cluster_id, ended_at);
CREATE INDEX usage_by_team ON usage_spans (team_id, ended_at);
CREATE INDEX usage_by_end ON usage_spans (ended_at);
