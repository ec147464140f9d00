-- What a job of type `run` does not say about its run.
CREATE TABLE runs (
    id         uuid PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    cluster_id uuid NOT NULL UNIQUE REFERENCES clusters,
    name       text NOT NULL,
    -- Without secrets.
    variables  jsonb NOT NULL DEFAULT '{}',
    -- Unique, so that a second click starts no second retry.
    retry_of   uuid UNIQUE REFERENCES runs ON DELETE SET NULL
);
CREATE INDEX runs_by_name ON runs (name, id);
INSERT INTO runs (id, cluster_id, name)
SELECT DISTINCT ON (c.id) j.id, c.id, c.name FROM jobs j JOIN clusters c ON c.id = j.cluster_id WHERE j.type = 'run' ORDER BY c.id, j.id;

-- A copy of the run's name, since costs are kept for longer than jobs.
ALTER TABLE usage_spans ADD run text;
UPDATE usage_spans s SET run = r.name FROM runs r WHERE r.cluster_id = s.cluster_id;

-- Each attempt at a step is a row, since a row's id is the token that it is submitted with.
ALTER TABLE steps
    ADD on_failure    text,
    ADD retries_left  integer NOT NULL DEFAULT 0,
    ADD attempt       integer NOT NULL DEFAULT 1,
    -- A later attempt keeps the first one's place in the order of steps.
    ADD first_attempt uuid,
    ADD retried_as    uuid,
    -- Somebody has asked to cancel it, whatever became of it.
    ADD was_cancelled boolean NOT NULL DEFAULT false;

CREATE UNIQUE INDEX one_chat_message_for_one_happening ON deliveries (happening, webhook_id) WHERE happening LIKE 'chat: %';
