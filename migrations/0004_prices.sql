-- What machines cost, and where each price came from.

CREATE TABLE price_sources (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    kind         text NOT NULL,
    origin       text NOT NULL CHECK (origin IN ('uploaded', 'fetched', 'invented')),
    -- An upload is for every account of its kind.
    account_id   uuid REFERENCES accounts,
    -- Empty unless the source is for one region.
    region       text NOT NULL DEFAULT '',
    -- What the account was when the prices were read. They count only for accounts that are the same now.
    simulated    boolean NOT NULL DEFAULT false,
    read_at      timestamptz,
    -- Why the last read failed.
    error        text,
    -- During a read, when another may take over.
    next_read_at timestamptz,
    -- Names the read that is under way. The result of any other is dropped.
    claim        uuid,
    UNIQUE (account_id, region),
    CHECK ((origin = 'uploaded') = (account_id IS NULL)),
    CHECK ((origin = 'fetched') = (next_read_at IS NOT NULL))
);
CREATE UNIQUE INDEX one_upload_for_a_kind ON price_sources (kind) WHERE account_id IS NULL;

-- US dollars for an hour of one node.
CREATE TABLE prices (
    source_id     uuid NOT NULL REFERENCES price_sources ON DELETE CASCADE,
    instance_type text NOT NULL,
    -- Empty for every region that the source is for.
    region        text NOT NULL,
    on_demand     double precision NOT NULL,
    spot          double precision,
    -- The service's own charge, on top of either price. NULL is unknown.
    fee           double precision,
    vcpus         double precision,
    memory_gib    double precision,
    PRIMARY KEY (source_id, instance_type, region)
);
