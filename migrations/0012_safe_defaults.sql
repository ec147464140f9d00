-- Background work that keeps failing, what holds a timer back, and what a job is for.

-- One item of a background task that has failed, and when to try the item again.
CREATE TABLE backoffs (
    task       text NOT NULL,
    -- The cluster, resource or call that the task works on.
    item       uuid NOT NULL,
    cluster_id uuid NOT NULL REFERENCES clusters,
    failures   integer NOT NULL,
    message    text NOT NULL,
    -- Users have been told, and are not told again.
    reported   boolean NOT NULL,
    since      timestamptz NOT NULL DEFAULT now(),
    retry_at   timestamptz NOT NULL,
    PRIMARY KEY (task, item)
);

ALTER TABLE expiries
    -- The sum of all extensions, which a higher `max_age` keeps.
    ADD extended_by interval NOT NULL DEFAULT '0',
    -- A setting of the document forbids terminating.
    ADD is_held     boolean NOT NULL DEFAULT false;
-- The next look fills in `is_held`.
UPDATE expiries SET look_at = now() WHERE look_at > now() AND expires_at > now();
UPDATE expiries SET is_held = true WHERE look_at > now() AND expires_at < now() AND EXISTS (
    SELECT FROM clusters WHERE id = cluster_id AND state NOT IN ('terminating', 'terminated', 'failed', 'forgotten'));

-- These two repeat parts of `observed`, so that lists need not parse it.
ALTER TABLE resources
    ADD provider_ends_at     timestamptz,
    ADD protected_at_provider boolean NOT NULL DEFAULT false;

CREATE INDEX resources_with_timers ON resources (cluster_id) WHERE provider_ends_at IS NOT NULL AND ended_at IS NULL;

ALTER TABLE jobs ADD summary text;
CREATE INDEX failed_jobs_by_cluster ON jobs (cluster_id, id) WHERE state = 'failed' AND NOT aside;

-- The maximum sizes in an autoscaling policy that the provider keeps apart from its clusters.
CREATE TABLE policy_ceilings (
    account_id uuid NOT NULL REFERENCES accounts,
    policy     text NOT NULL,
    -- By the name of the group.
    ceilings   jsonb NOT NULL,
    read_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, policy)
);

-- Wrong passwords are also counted for each client, so that one client cannot lock a user out.
ALTER TABLE sign_in_failures
    ADD client bytea NOT NULL DEFAULT '',
    DROP CONSTRAINT sign_in_failures_pkey,
    ADD PRIMARY KEY (name, client);
