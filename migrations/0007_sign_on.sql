-- Single sign-on.

CREATE TABLE sign_on_settings (
    -- Encrypted whole, since they hold the client secret.
    sealed bytea NOT NULL
);
CREATE UNIQUE INDEX sign_on_settings_are_single ON sign_on_settings ((true));

-- Browsers that are away at the provider, by the digests of their cookies.
CREATE TABLE sign_on_attempts (
    digest     bytea PRIMARY KEY,
    next       text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sign_on_attempts_by_expiry ON sign_on_attempts (expires_at);

CREATE TABLE identities (
    issuer  text NOT NULL,
    subject text NOT NULL,
    user_id uuid NOT NULL REFERENCES users,
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

-- Groups take away only what they gave.
ALTER TABLE memberships ADD by_groups boolean NOT NULL DEFAULT false;
ALTER TABLE users ADD admin_by_groups boolean NOT NULL DEFAULT false;

-- Only such an address links a first sign-on to the user. Anybody may give themselves any other.
ALTER TABLE users ADD email_by_admin boolean NOT NULL DEFAULT false;

ALTER TABLE sign_ins DROP CONSTRAINT sign_ins_purpose_check,
    ADD CHECK (purpose IN ('link', 'link_cookie', 'password_cookie', 'sign_on_cookie'));
