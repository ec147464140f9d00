-- Read-only accounts, and the clusters that an account's `watch` brings in.
ALTER TABLE accounts
    ADD read_only   boolean NOT NULL DEFAULT false,
    -- Besides `region`.
    ADD regions     text[] NOT NULL DEFAULT '{}',
    ADD watch       jsonb,
    -- When `watch` was turned on. Its `history` counts back from here.
    ADD watch_since timestamptz,
    -- A digest of the tags, teams and people by which the past of watched clusters was last placed.
    ADD past_placed_by bytea,
    ADD CHECK ((watch IS NULL) = (watch_since IS NULL));

ALTER TABLE clusters
    -- NULL if no tag names the owner of a cluster that `watch` brought in.
    ALTER owner_id DROP NOT NULL,
    -- Until somebody adopts the cluster.
    ADD found_by_watch boolean NOT NULL DEFAULT false,
    ADD CHECK (found_by_watch OR owner_id IS NOT NULL),
    ADD CHECK (observe_only OR NOT found_by_watch);

-- For each cluster with `found_by_watch`.
CREATE TABLE watches (
    cluster_id   uuid PRIMARY KEY REFERENCES clusters,
    -- Its team and owner come from its tags, until a person chooses them.
    follows_tags boolean NOT NULL DEFAULT true,
    -- What Muster could not read, in sentences.
    gaps         text[] NOT NULL DEFAULT '{}',
    -- What it cost before Muster found it is not in the ledger yet.
    lacks_past   boolean NOT NULL DEFAULT true,
    -- When to read all of its settings again. The reads in between cost fewer calls.
    read_due_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX watches_with_gaps ON watches (cluster_id) WHERE gaps <> '{}';

ALTER TABLE resources
    -- The id of another provider's cluster that has the same machines, such as the EMR cluster of a Spot scaler.
    ADD inner_id      text,
    -- The resource has only some of that cluster's machines.
    ADD is_inner_part boolean NOT NULL DEFAULT false;
CREATE INDEX resources_by_provider_id ON resources (provider_id);
CREATE INDEX resources_with_metrics_error ON resources (cluster_id) WHERE metrics_error IS NOT NULL;
CREATE INDEX resources_by_inner_id ON resources (inner_id) WHERE inner_id IS NOT NULL;
CREATE INDEX watched_usage_without_prices ON usage_spans (kind) WHERE is_watched AND (unpriced_nodes > 0 OR lacks_disks);

-- How far Muster has come through a provider's list of one region's live or ended clusters.
CREATE TABLE listings (
    account_id   uuid NOT NULL REFERENCES accounts,
    region       text NOT NULL,
    of_ended     boolean NOT NULL,
    -- Of the pass that is under way: when it began, the provider's mark for its next page, and its pages so far.
    began_at     timestamptz,
    cursor       text,
    pages        integer NOT NULL DEFAULT 0,
    -- One process at a time reads the list.
    holder       uuid,
    held_until   timestamptz NOT NULL DEFAULT '-infinity',
    -- Of the last whole pass.
    listed_at    timestamptz,
    finished_at  timestamptz,
    listed_pages integer NOT NULL DEFAULT 0,
    error        text,
    -- The listed clusters that `watch` has yet to bring in.
    waiting      integer NOT NULL DEFAULT 0,
    PRIMARY KEY (account_id, region, of_ended)
);
INSERT INTO listings (account_id, region, of_ended) SELECT DISTINCT account_id, region, false FROM sightings;

-- From here on, a sighting is any cluster in a provider's list.
ALTER TABLE sightings
    -- NULL until its tags have been read.
    ALTER has_our_tag DROP NOT NULL,
    ADD provider_state text,
    ADD created_at     timestamptz,
    ADD ended_at       timestamptz,
    -- Higher for a cluster that probably costs more.
    ADD weight         double precision NOT NULL DEFAULT 0,
    ADD listed_at      timestamptz NOT NULL DEFAULT now(),
    -- Why `watch` could not bring it in, and when to try again.
    ADD error          text,
    ADD retry_at       timestamptz NOT NULL DEFAULT '-infinity';
CREATE INDEX sightings_with_errors ON sightings (account_id, region) WHERE error IS NOT NULL;
CREATE INDEX watched_clusters_by_provider_name ON clusters (provider_name) WHERE found_by_watch AND ended_at IS NULL;
