ALTER TABLE accounts ADD staging_uri text;

-- The search of a log for the cause of a failed step, or of a failed create.
CREATE TABLE diagnoses (
    job_id     uuid PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    cluster_id uuid NOT NULL REFERENCES clusters,
    -- NULL for a create.
    step_id    uuid,
    began_at   timestamptz NOT NULL DEFAULT now(),
    give_up_at timestamptz NOT NULL,
    -- NULL once the search has ended.
    look_at    timestamptz DEFAULT now(),
    -- One line, without secrets.
    cause      text
);
CREATE INDEX diagnoses_due ON diagnoses (look_at) WHERE look_at IS NOT NULL;
CREATE INDEX diagnoses_by_cluster ON diagnoses (cluster_id);

-- Such a delivery waits for the diagnosis. Its body is the notice, which is worded when it is sent.
ALTER TABLE deliveries ADD diagnosis_id uuid;
