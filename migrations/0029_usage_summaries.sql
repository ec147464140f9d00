-- The ledger's past days, added up ahead of the reports that need them. Workers can make these tables again from the
-- ledger, so they are unlogged: no backup has them, and a crash empties all three together.

CREATE UNLOGGED TABLE summed_months (
    month     date PRIMARY KEY,
    -- The days before this one are summed.
    until     date NOT NULL,
    -- The summaries that this month has. One with too many rows is left out.
    summaries text[] NOT NULL DEFAULT '{}'
);

CREATE UNLOGGED TABLE usage_summaries (
    -- The names of its dimensions, as in `group_by`.
    summary text NOT NULL,
    month   date NOT NULL,
    -- A value for each dimension. Teams, owners and accounts are ids.
    key     text[] NOT NULL,
    days    date[] NOT NULL,
    -- The figures of the first day, then those of the second, and so on.
    sums    double precision[] NOT NULL
);
CREATE INDEX usage_summaries_by_month ON usage_summaries (summary, month);

-- A transaction has changed the ledger from `since` on. Reports trust no sum from that day until a worker has summed again.
-- Each transaction has its own row, so that writers never wait for each other here.
CREATE UNLOGGED TABLE usage_corrections (
    transaction xid8 PRIMARY KEY DEFAULT pg_current_xact_id(),
    since       date NOT NULL
);

CREATE FUNCTION note_usage_correction() RETURNS trigger AS $$
DECLARE
    -- No summary has the provider's name.
    only_the_end boolean := to_jsonb(OLD) - '{ended_at,provider_name}'::text[] = to_jsonb(NEW) - '{ended_at,provider_name}'::text[];
    changed_from timestamptz := CASE WHEN only_the_end IS NOT TRUE THEN least(OLD.started_at, NEW.started_at)
                                     WHEN OLD.ended_at <> NEW.ended_at THEN least(OLD.ended_at, NEW.ended_at) END;
BEGIN
    IF changed_from < date_trunc('day', clock_timestamp(), 'UTC') THEN
        INSERT INTO usage_corrections AS known (since) VALUES ((changed_from AT TIME ZONE 'UTC')::date)
        ON CONFLICT (transaction) DO UPDATE SET since = excluded.since WHERE excluded.since < known.since;
    END IF;
    RETURN NULL;
END
$$ LANGUAGE plpgsql;
CREATE TRIGGER past_span_is_a_correction AFTER INSERT ON usage_spans FOR EACH ROW
    WHEN (NEW.started_at < date_trunc('day', clock_timestamp(), 'UTC')) EXECUTE FUNCTION note_usage_correction();
CREATE TRIGGER changed_span_is_a_correction AFTER UPDATE OR DELETE ON usage_spans FOR EACH ROW
    EXECUTE FUNCTION note_usage_correction();

-- Also in a session that loads rows with triggers off, which would otherwise leave wrong sums.
ALTER TABLE usage_spans ENABLE ALWAYS TRIGGER past_span_is_a_correction, ENABLE ALWAYS TRIGGER changed_span_is_a_correction;
