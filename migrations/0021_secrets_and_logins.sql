-- One row for each value that a team's secret has, or had while a cluster used it. Documents are pinned to an id.
CREATE TABLE secrets (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    team_id    uuid NOT NULL REFERENCES teams,
    name       text NOT NULL,
    -- Encrypted.
    value      bytea NOT NULL,
    is_current boolean NOT NULL DEFAULT true,
    updated_by text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX secrets_by_name ON secrets (team_id, name);
CREATE UNIQUE INDEX secret_has_one_value ON secrets (team_id, name) WHERE is_current;

-- It outlasts the use, because the cluster's logs can still contain the value.
CREATE TABLE secret_uses (
    secret_id  bigint NOT NULL REFERENCES secrets,
    cluster_id uuid NOT NULL REFERENCES clusters,
    -- The newest revision that has the value.
    revision   integer,
    -- Or a step that has the value, or a change that awaits approval. Old jobs are deleted, so this is no foreign key.
    job_id     uuid,
    UNIQUE NULLS NOT DISTINCT (secret_id, cluster_id, job_id)
);
CREATE INDEX secret_uses_by_cluster ON secret_uses (cluster_id);

-- A `muster login` that waits for its user. It lasts minutes, so a backup leaves it out.
CREATE UNLOGGED TABLE logins (
    -- Of the device code.
    digest     bytea PRIMARY KEY,
    user_code  text NOT NULL UNIQUE,
    name       text NOT NULL,
    address    text NOT NULL,
    state      text NOT NULL DEFAULT 'pending',
    user_id    uuid REFERENCES users,
    expires_at timestamptz NOT NULL
);
