-- What lets a form be sent twice, late, or after Back.

CREATE TABLE form_submissions (
    id         uuid PRIMARY KEY,
    -- A digest of the form's id and its content. NULL once it has ended without a change, so that it can run again.
    key        text UNIQUE,
    -- Set in the transaction of the change.
    has_acted  boolean NOT NULL DEFAULT false,
    -- Sealed. NULL while the handler runs.
    answer     bytea,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Unlogged, and without a reference to `users`, which keeps it out of backups.
CREATE UNLOGGED TABLE form_drafts (
    id         uuid PRIMARY KEY,
    -- The nil id for the forms that need no sign-in.
    user_id    uuid NOT NULL,
    -- Sealed.
    content    bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX form_drafts_of_a_user ON form_drafts (user_id, created_at);

ALTER TABLE webhooks ADD COLUMN version integer NOT NULL DEFAULT 1;

ALTER TABLE audit_log DROP CONSTRAINT audit_log_outcome_check,
    ADD CONSTRAINT audit_log_outcome_check CHECK (outcome IN ('done', 'refused', 'requested', 'rejected')) NOT VALID;
