-- A filter or a sort order must not read every cluster that there has ever been.
CREATE INDEX clusters_by_team ON clusters (team_id, id);
CREATE INDEX clusters_by_owner ON clusters (owner_id, id);
CREATE INDEX clusters_by_state ON clusters (state, id);
CREATE INDEX clusters_by_cost ON clusters (coalesce(hourly_cost, -1), id);
-- Has all that the inventory and the metrics count by.
CREATE INDEX ended_clusters ON clusters (kind, state, account_id, region, team_id, owner_id, release, observe_only)
    WHERE ended_at IS NOT NULL;
CREATE INDEX live_clusters_by_owner ON clusters (owner_id, id) WHERE ended_at IS NULL;
CREATE INDEX live_clusters_by_name ON clusters (name, id) WHERE ended_at IS NULL;
-- A filter that matches few clusters reads this, which is a tenth of the table.
CREATE INDEX clusters_in_brief ON clusters (id) INCLUDE (ended_at, kind, account_id, region, team_id, owner_id, release, observe_only);
CREATE INDEX audit_by_outcome ON audit_log (outcome, id) WHERE outcome <> 'done';
CREATE INDEX resources_beside_the_current ON resources (id) WHERE role <> 'current' AND ended_at IS NULL;
CREATE INDEX expiries_by_time ON expiries (expires_at) WHERE look_at IS NOT NULL;

ALTER TABLE resources
    -- A digest of all that went into the sync's last record, which holds only while `version` is `synced_version`.
    ADD synced_digest  bytea,
    ADD synced_version integer;

-- Only in the job of an adoption: the tags that the cluster lacked when the adoption read it.
ALTER TABLE jobs ADD missing_tags text[];

-- The accounts whose live clusters do not all have the newest prices yet.
CREATE TABLE repricings (
    account_id uuid PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    -- Changes whenever the prices do, so that a pass with older prices cannot move `done_up_to`.
    pass       uuid NOT NULL DEFAULT gen_random_uuid(),
    done_up_to uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000'
);

CREATE INDEX sightings_with_our_tag ON sightings (provider_id) WHERE has_our_tag AND ended_at IS NULL;
-- Or a scaler's EMR cluster would be a stray until the scaler is read again. That read also corrects `is_inner_part`.
UPDATE resources SET inner_id = observed -> 'outputs' ->> 'output_cluster_id', is_inner_part = true
WHERE inner_id IS NULL AND observed -> 'outputs' ->> 'output_cluster_id' IS NOT NULL;
