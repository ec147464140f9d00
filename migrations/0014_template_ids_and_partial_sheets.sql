-- A cluster remembers its template by id. For those launched before, it is the one of that name which a launch would
-- have found when the cluster was created: the team's own, or else the one for all.
UPDATE clusters c SET origin = origin || jsonb_build_object('template_id', (
    SELECT t.id FROM templates t JOIN template_versions v ON v.template_id = t.id AND v.version = 1
    WHERE t.name = c.origin -> 'template' ->> 'name' AND (t.team_id = c.team_id OR t.team_id IS NULL)
      AND t.newest >= (c.origin -> 'template' ->> 'version')::integer
    ORDER BY v.saved_at > c.created_at, t.team_id IS NULL LIMIT 1))
WHERE jsonb_typeof(origin) = 'object';

-- The columns that an uploaded sheet did not have. Their values come from the other sources.
ALTER TABLE price_sources ADD COLUMN lacks_fee boolean NOT NULL DEFAULT false,
    ADD COLUMN lacks_spot boolean NOT NULL DEFAULT false;
