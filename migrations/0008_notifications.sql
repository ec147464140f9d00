-- Webhooks, and the queue of what is to be sent to them and to people.

CREATE TABLE webhooks (
    id         uuid PRIMARY KEY,
    name       text NOT NULL,
    -- NULL for one that hears of every team.
    team_id    uuid REFERENCES teams,
    type       text NOT NULL CHECK (type IN ('webhook', 'slack', 'email')),
    -- Encrypted: the URL and the signing secrets. Only its host is ever shown.
    endpoint   bytea CHECK ((endpoint IS NULL) = (type = 'email')),
    host       text,
    recipients text[] NOT NULL,
    events     text[] NOT NULL,
    enabled    boolean NOT NULL,
    rotated_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX webhook_name_is_unique ON webhooks (name, team_id) NULLS NOT DISTINCT;

-- One row, which is also the lock of whoever turns events into deliveries.
CREATE TABLE notifier (
    -- Every event up to this one has been seen to.
    event_id     bigint NOT NULL,
    -- When a process with a mail server last said so. It need not be the one that queues the mail.
    mail_seen_at timestamptz
);
CREATE UNIQUE INDEX notifier_is_single ON notifier ((true));
INSERT INTO notifier SELECT coalesce(max(id), 0) FROM events;

CREATE TABLE deliveries (
    id          uuid PRIMARY KEY,
    -- NULL for mail to a person.
    webhook_id  uuid REFERENCES webhooks ON DELETE CASCADE,
    recipient   text,
    -- What may be slow: a webhook's URL, or the mail server, which is the nil id.
    target      uuid NOT NULL GENERATED ALWAYS AS (
        CASE WHEN recipient IS NULL THEN webhook_id ELSE '00000000-0000-0000-0000-000000000000'::uuid END) STORED,
    -- The same for events that tell of one thing, such as a failed create and its failed cluster.
    happening   text,
    event_type  text NOT NULL,
    summary     text NOT NULL,
    -- Encrypted, since an invitation holds a way in, and erased once it is sent.
    body        bytea CHECK ((body IS NULL) = (state = 'succeeded')),
    state       text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'succeeded', 'failed')),
    -- Rises with every claim, and so is the number of the lease as well.
    attempts    integer NOT NULL DEFAULT 0,
    last_error  text,
    run_at      timestamptz NOT NULL DEFAULT now(),
    lease_until timestamptz,
    created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX one_mail_for_one_happening ON deliveries (happening, recipient) WHERE recipient IS NOT NULL;
CREATE INDEX deliveries_by_turn ON deliveries (target, run_at, id) WHERE state = 'pending';
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, id);
