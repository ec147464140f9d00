CREATE TABLE pipelines (
    id             uuid PRIMARY KEY,
    team_id        uuid NOT NULL REFERENCES teams,
    name           text NOT NULL,
    owner_id       uuid NOT NULL REFERENCES users,
    -- Where it ran when it was saved. A second account of the team must not make the choice unclear.
    account_id     uuid NOT NULL REFERENCES accounts,
    -- JSON as users see it, without secrets. It is text, since jsonb would sort the document's keys.
    definition     text NOT NULL,
    -- Encrypted, as it was written. NULL for a pipeline of a template.
    document       bytea,
    -- The names of the team's secrets that the document refers to.
    secrets        text[] NOT NULL,
    max_concurrent integer NOT NULL,
    paused         boolean NOT NULL,
    version        integer NOT NULL DEFAULT 1,
    saved_at       timestamptz NOT NULL DEFAULT now(),
    -- The first due time that has no row yet. NULL without a schedule, and while paused.
    next_due_at    timestamptz,
    -- When next_due_at was set. A time in the future shows that the clock has been set back.
    advanced_at    timestamptz NOT NULL DEFAULT now(),
    -- Why the last due time could not start.
    refusal        text,
    -- Set while a start is refused for a reason that may pass.
    held_since     timestamptz,
    tried_at       timestamptz,
    CONSTRAINT pipeline_name_is_unique UNIQUE (team_id, name)
);
CREATE INDEX pipelines_by_due_time ON pipelines (next_due_at);

ALTER TABLE runs ADD pipeline_id uuid REFERENCES pipelines ON DELETE SET NULL, ADD due_at timestamptz;
CREATE INDEX runs_by_pipeline ON runs (pipeline_id, id) WHERE pipeline_id IS NOT NULL;

-- The key makes each due time run once. A row outlives its run, so that a backfill knows what has succeeded.
CREATE TABLE due_times (
    pipeline_id uuid NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    due_at      timestamptz NOT NULL,
    date        date NOT NULL,
    -- `running` stands for the state of the run's job. The result is copied here before old jobs are deleted.
    state       text NOT NULL,
    reason      text,
    backfill    boolean NOT NULL DEFAULT false,
    run_id      uuid UNIQUE REFERENCES runs ON DELETE SET NULL,
    PRIMARY KEY (pipeline_id, due_at)
);
CREATE INDEX due_times_waiting ON due_times (pipeline_id, backfill, due_at) WHERE state = 'waiting';

ALTER TABLE events ADD pipeline_id uuid;
