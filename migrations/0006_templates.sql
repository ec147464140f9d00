-- Documents with parameters, from which members launch clusters.

CREATE TABLE templates (
    id      uuid PRIMARY KEY,
    name    text NOT NULL,
    -- NULL for a template that every team may use.
    team_id uuid REFERENCES teams,
    newest  integer NOT NULL
);
CREATE UNIQUE INDEX template_name_is_unique ON templates (name, coalesce(team_id, '00000000-0000-0000-0000-000000000000'));

CREATE TABLE template_versions (
    template_id uuid NOT NULL REFERENCES templates ON DELETE CASCADE,
    version     integer NOT NULL,
    -- Encrypted whole, like a cluster's document.
    definition  bytea NOT NULL,
    author      text NOT NULL,
    saved_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (template_id, version)
);

-- What `serve --sandbox` has installed, so that a starter which was deleted stays away.
CREATE TABLE installed_starters (
    name text PRIMARY KEY
);
