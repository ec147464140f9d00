-- The installation, its people and how they sign in.

CREATE TABLE installation (
    -- Goes on every resource as a tag, so that two installations in one cloud account can tell theirs apart.
    id         uuid PRIMARY KEY,
    -- A digest made with the secret key. A process whose key gives another one must not start.
    key_check  bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX installation_is_single ON installation ((true));

CREATE TABLE teams (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name       text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE users (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name          text NOT NULL UNIQUE,
    admin         boolean NOT NULL,
    password_hash text,
    created_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE memberships (
    user_id uuid NOT NULL REFERENCES users,
    team_id uuid NOT NULL REFERENCES teams,
    role    text NOT NULL CHECK (role IN ('viewer', 'member', 'maintainer')),
    PRIMARY KEY (user_id, team_id)
);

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

-- A JWT is good only while its row is here.
CREATE TABLE tokens (
    id         uuid PRIMARY KEY,
    user_id    uuid NOT NULL REFERENCES users,
    name       text NOT NULL,
    read_only  boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (user_id, id);

CREATE TABLE audit_log (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    actor      text NOT NULL,
    action     text NOT NULL,
    team       text,
    target     text NOT NULL,
    detail     jsonb NOT NULL
);

CREATE TABLE idempotency_records (
    -- A digest of the user, the route and the key.
    key        bytea PRIMARY KEY,
    request    bytea NOT NULL,
    -- Encrypted: it may hold a new token.
    reply      bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
