-- What a search of clusters looks in, kept by triggers so that no writer can forget it.
ALTER TABLE clusters ADD searched text;

CREATE FUNCTION searched_text(c clusters) RETURNS text AS $$
BEGIN
    RETURN lower(concat_ws(' ', c.name, c.description, (SELECT name FROM users WHERE id = c.owner_id),
                           (SELECT name FROM teams WHERE id = c.team_id), c.id,
                           (SELECT string_agg(provider_id, ' ' ORDER BY id) FROM resources WHERE cluster_id = c.id),
                           c.provider_name, replace(c.labels::text, '": "', '=')));
END
$$ LANGUAGE plpgsql STABLE;

UPDATE clusters c SET searched = searched_text(c);

CREATE FUNCTION set_searched() RETURNS trigger AS $$
BEGIN
    NEW.searched := searched_text(NEW);
    RETURN NEW;
END
$$ LANGUAGE plpgsql;
CREATE TRIGGER cluster_is_searched BEFORE INSERT OR UPDATE OF name, description, owner_id, team_id, provider_name, labels
    ON clusters FOR EACH ROW EXECUTE FUNCTION set_searched();

CREATE FUNCTION set_searched_of_cluster() RETURNS trigger AS $$
BEGIN
    UPDATE clusters c SET searched = searched_text(c) WHERE id = NEW.cluster_id AND searched <> searched_text(c);
    RETURN NULL;
END
$$ LANGUAGE plpgsql;
CREATE TRIGGER new_resource_is_searched AFTER INSERT ON resources
    FOR EACH ROW WHEN (NEW.provider_id IS NOT NULL) EXECUTE FUNCTION set_searched_of_cluster();
CREATE TRIGGER changed_resource_is_searched AFTER UPDATE OF provider_id ON resources
    FOR EACH ROW WHEN (NEW.provider_id IS DISTINCT FROM OLD.provider_id) EXECUTE FUNCTION set_searched_of_cluster();

-- They are safe to repeat, so they also run in a session that loads rows with triggers off.
ALTER TABLE clusters ENABLE ALWAYS TRIGGER cluster_is_searched;
ALTER TABLE resources ENABLE ALWAYS TRIGGER new_resource_is_searched, ENABLE ALWAYS TRIGGER changed_resource_is_searched;

-- The expression is the one in `store::audit`. A short pending list keeps both inserts and searches quick.
CREATE FUNCTION index_searches() RETURNS void AS $$
DECLARE
    trigrams text := (SELECT extnamespace::regnamespace || '.gin_trgm_ops' FROM pg_extension WHERE extname = 'pg_trgm');
BEGIN
    IF trigrams IS NULL THEN
        RAISE undefined_object USING MESSAGE = 'run CREATE EXTENSION pg_trgm first';
    END IF;
    EXECUTE format('CREATE INDEX IF NOT EXISTS clusters_by_text ON clusters USING gin (searched %s)
                    WITH (gin_pending_list_limit = 256)', trigrams);
    EXECUTE format($index$CREATE INDEX IF NOT EXISTS audit_by_text ON audit_log USING gin (
                       lower(actor || ' ' || action || ' ' || coalesce(team, '') || ' ' || target || ' ' || detail::text) %s)
                   WITH (gin_pending_list_limit = 256)$index$, trigrams);
END
$$ LANGUAGE plpgsql;

-- Muster's role needs no right to add extensions. Without `pg_trgm`, a search finds the same and reads every row.
DO $$
BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    PERFORM index_searches();
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file THEN
    NULL;
END
$$;
