-- Costs with disks and discounts, by the machines that really ran.
ALTER TABLE accounts ADD discount_percent double precision NOT NULL DEFAULT 0;
ALTER TABLE users ADD reads_costs boolean NOT NULL DEFAULT false;

-- `spot` is the highest of these.
ALTER TABLE prices ADD spot_by_zone jsonb NOT NULL DEFAULT '{}';
-- The stored lists have no disks and no zones yet.
UPDATE price_sources SET next_read_at = now(), claim = NULL WHERE origin = 'fetched';

-- Both as the provider last reported them.
ALTER TABLE clusters ADD provider_name text, ADD release text;

ALTER TABLE usage_spans
    ADD region        text,
    ADD provider_name text,
    -- The nodes by instance type and market, each with its share of `hourly_cost`. NULL in the spans of 0.1.0.
    ADD parts         jsonb,
    -- `hourly_cost` leaves out some or all disks.
    ADD lacks_disks   boolean NOT NULL DEFAULT true,
    -- The provider did not tell which nodes ran, so the span assumes the size that the cluster had later.
    ADD is_assumed    boolean NOT NULL DEFAULT false,
    -- Of a cluster that an account's `watch` brought in. It counts towards no budget.
    ADD is_watched    boolean NOT NULL DEFAULT false;
UPDATE usage_spans SET region = c.region FROM clusters c WHERE c.id = cluster_id;
