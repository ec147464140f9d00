-- The installation, its people and how they sign in.

CREATE TABLE installation (
    -- Goes on every resource as a tag, so that two installations in one cloud account can tell theirs apart.
    id         uuid PRIMARY KEY,
    -- A digest made with the secret key. A process whose key gives another one must not start.
    key_check  bytea NOT NULL,
    -- As the last server to start was told it, for the links that workers send.
    public_url text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX installation_is_single ON installation ((true));

-- A team's row is also the lock on its quotas.
CREATE TABLE teams (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name       text NOT NULL UNIQUE,
    policy     jsonb NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now()
);

-- What a team has been told about its budget, so that it hears each thing once.
CREATE TABLE budget_notices (
    team_id uuid NOT NULL REFERENCES teams,
    month   date NOT NULL,
    budget  double precision NOT NULL,
    state   text NOT NULL,
    PRIMARY KEY (team_id, month, budget, state)
);

CREATE TABLE users (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name          text NOT NULL UNIQUE,
    email         text,
    admin         boolean NOT NULL,
    -- A program, which has tokens and cannot sign in.
    service       boolean NOT NULL DEFAULT false,
    disabled      boolean NOT NULL DEFAULT false,
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE memberships (
    user_id uuid NOT NULL REFERENCES users,
    team_id uuid NOT NULL REFERENCES teams,
    role    text NOT NULL CHECK (role IN ('viewer', 'member', 'maintainer')),
    PRIMARY KEY (user_id, team_id)
);
CREATE INDEX memberships_by_team ON memberships (team_id);

INSERT INTO teams (name) VALUES ('default');
INSERT INTO users (name, admin) VALUES ('admin', true);
INSERT INTO memberships SELECT users.id, teams.id, 'maintainer' FROM users, teams;

-- Browser cookies and one-time links. Only digests are kept, so a dump signs nobody in.
CREATE TABLE sign_ins (
    digest     bytea PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users,
    -- A 'link' is spent to get a 'link_cookie', which may set a password without knowing the old one.
    purpose    text NOT NULL CHECK (purpose IN ('link', 'link_cookie', 'password_cookie')),
    expires_at timestamptz NOT NULL
);

-- Wrong passwords in a row. The name is kept as a digest, since people type their password into that box too.
CREATE TABLE sign_in_failures (
    name    bytea PRIMARY KEY,
    count   integer NOT NULL,
    last_at timestamptz NOT NULL
);

-- A JWT is good only while its row is here.
CREATE TABLE tokens (
    id           uuid PRIMARY KEY,
    user_id      uuid NOT NULL REFERENCES users,
    name         text NOT NULL,
    read_only    boolean NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz
);
CREATE INDEX tokens_by_user ON tokens (user_id, id);

CREATE TABLE audit_log (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    actor      text NOT NULL,
    action     text NOT NULL,
    outcome    text NOT NULL CHECK (outcome IN ('done', 'refused')),
    team       text,
    target     text NOT NULL,
    detail     jsonb NOT NULL
);

CREATE FUNCTION refuse_rewrite() RETURNS trigger AS $$
BEGIN
    RAISE EXCEPTION 'the audit log is append-only';
END
$$ LANGUAGE plpgsql;
CREATE TRIGGER audit_log_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    EXECUTE FUNCTION refuse_rewrite();

CREATE TABLE idempotency_records (
    -- A digest of the user, the route and the key.
    key        bytea PRIMARY KEY,
    request    bytea NOT NULL,
    -- Encrypted: it may hold a new token.
    reply      bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
