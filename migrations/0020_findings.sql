-- What would save money on each live cluster. A worker works the findings out, so that a list need not.
CREATE TABLE assessments (
    cluster_id  uuid PRIMARY KEY REFERENCES clusters,
    due_at      timestamptz NOT NULL DEFAULT now(),
    -- The cluster, its load or its prices have changed since its findings were worked out.
    is_outdated boolean NOT NULL DEFAULT true,
    -- Counts those changes, so that findings which were worked out before the last one are not stored.
    version     bigint NOT NULL DEFAULT 0
);
CREATE INDEX assessments_by_due_time ON assessments (due_at);
CREATE INDEX outdated_assessments ON assessments (cluster_id) WHERE is_outdated;
INSERT INTO assessments (cluster_id) SELECT id FROM clusters WHERE ended_at IS NULL;

CREATE TABLE findings (
    cluster_id     uuid NOT NULL REFERENCES clusters,
    type           text NOT NULL,
    -- The finding holds only for this revision of the cluster's document.
    revision       integer NOT NULL,
    summary        text NOT NULL,
    evidence       json NOT NULL,
    at_provider    text,
    -- The paths and new values of the fields to change. NULL if no document would help.
    edits          json,
    monthly_saving double precision,
    -- What the finding adds once the cluster's larger findings have been followed.
    added_saving   double precision NOT NULL,
    -- A total then reads only the index.
    PRIMARY KEY (cluster_id, type) INCLUDE (revision, monthly_saving, added_saving)
);
CREATE INDEX findings_by_saving ON findings (coalesce(monthly_saving, -1), cluster_id, type);

-- It outlasts its finding, so that a finding which comes back stays dismissed.
CREATE TABLE dismissals (
    cluster_id   uuid NOT NULL REFERENCES clusters,
    type         text NOT NULL,
    reason       text NOT NULL,
    dismissed_by text NOT NULL,
    dismissed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (cluster_id, type)
);
