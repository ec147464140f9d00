//! The list of clusters: its filters and its sort orders.

use muster_core::model::{Cluster, ClusterFilter, ClusterSort, SortOrder, UNKNOWN_USER, Window};
use sqlx::{Postgres, QueryBuilder};
use uuid::Uuid;

use super::{
    Db, Result,
    clusters::{from_earliest_end, id_in, select_clusters, select_with_timers, shown},
    has_no_values, search,
};

const MAX_SEARCH_WORDS: usize = 10;
/// All that the sort keys need. PostgreSQL drops each join that nothing uses.
pub(super) const FROM: &str = concat!(
    " FROM clusters c LEFT JOIN users u ON u.id = c.owner_id
      LEFT JOIN expiries x ON x.cluster_id = c.id
      LEFT JOIN (SELECT c.id, min(earliest.at) AS at FROM clusters c, LATERAL (SELECT at",
    from_earliest_end!(),
    ") AS earliest WHERE c.ended_at IS NULL AND c.id IN (",
    select_with_timers!("'infinity'"),
    ") GROUP BY 1) AS ends ON ends.id = c.id"
);

/// Finds the page's ids first, since the other columns are too costly to work out for rows that a sort then drops.
pub async fn list(
    db: &mut Db,
    teams: Option<&[Uuid]>,
    filter: &ClusterFilter,
    window: &Window<Uuid>,
) -> Result<Vec<Cluster>> {
    let mut query = QueryBuilder::new(select_clusters!("JOIN unnest(ARRAY(SELECT c.id"));
    narrow(query.push(FROM).push(" WHERE true"), teams, filter);
    let is_plain = has_no_values(&query);
    let beyond = if filter.sorting().1 == SortOrder::Asc { ">" } else { "<" };
    match (window.after, sort_key(filter)) {
        (None, _) => {}
        (Some(after), None) => _ = query.push(format!(" AND c.id {beyond} ")).push_bind(after),
        (Some(after), Some(key)) => {
            query.push(format!(" AND ({key}, c.id) {beyond} (SELECT {key}, c.id {FROM} WHERE c.id = "));
            query.push_bind(after).push(")");
        }
    }
    super::close(&mut query, &order_of(filter), window);
    query.push(")) WITH ORDINALITY AS page (id, place) ON page.id = c.id ORDER BY page.place");
    query.build().persistent(is_plain).fetch_all(db).await?.iter().map(shown).collect()
}

/// Uses no table but `clusters c`.
pub(super) fn narrow(query: &mut QueryBuilder<Postgres>, teams: Option<&[Uuid]>, filter: &ClusterFilter) {
    if let Some(teams) = teams {
        query.push(" AND c.team_id = ANY(").push_bind(teams).push(")");
    }
    let [team, kind, owner, account, region, release] =
        [&filter.team, &filter.kind, &filter.owner, &filter.account, &filter.region, &filter.release]
            .map(|wanted| wanted.as_ref().map(|text| text.trim().to_lowercase()));
    if owner.as_deref() == Some(UNKNOWN_USER) {
        query.push(" AND c.owner_id IS NULL");
    }
    for (before, wanted, after) in [
        ("c.team_id = (SELECT id FROM teams WHERE name = ", team, ")"),
        ("c.owner_id = (SELECT id FROM users WHERE name = ", owner.filter(|name| name != UNKNOWN_USER), ")"),
        ("c.account_id = ANY(ARRAY(SELECT id FROM accounts WHERE name = ", account, "))"),
        ("c.kind = ", kind, ""),
        ("c.state = ", filter.state.map(|state| state.to_string()), ""),
        ("c.region = ", region, ""),
        ("starts_with(lower(c.release), ", release, ")"),
    ] {
        if let Some(wanted) = wanted {
            query.push(" AND ").push(before).push_bind(wanted).push(after);
        }
    }
    for (condition, wanted) in [
        ("c.ended_at IS NOT NULL", filter.ended),
        ("EXISTS (SELECT FROM drifts WHERE cluster_id = c.id)", filter.drifted),
        ("c.observe_only", filter.observe_only),
    ] {
        if let Some(wanted) = wanted {
            query.push(if wanted { " AND " } else { " AND NOT " }).push(condition);
        }
    }
    search::narrow_by_label(query, "c.labels", filter.label.as_deref());
    let text = filter.q.as_deref().unwrap_or_default().split('=').map(str::trim).collect::<Vec<_>>().join("=");
    for word in text.split_whitespace().take(MAX_SEARCH_WORDS) {
        let id = id_in(word).map(|id| id.to_string());
        // The index finds most rows for a word such as `c-0`, and is then slower than reading them all.
        let has_trigram = word.split(|sign: char| !sign.is_alphanumeric()).any(|part| part.len() >= 3);
        let searched = if has_trigram { "c.searched" } else { "(c.searched || '')" };
        search::narrow_by_word(query, searched, id.as_deref().unwrap_or(word));
    }
}

pub(super) fn order_of(filter: &ClusterFilter) -> String {
    let (_, order) = filter.sorting();
    let first = sort_key(filter).map(|key| format!("{key} {order}, ")).unwrap_or_default();
    format!("{first}c.id {order}")
}

/// The SQL expression to sort by, which is never null. `CreatedAt` needs none, since ids rise with time.
fn sort_key(filter: &ClusterFilter) -> Option<&'static str> {
    // Sorting the live clusters is quicker than walking an index past all the ended ones, so these two miss the index.
    let is_live = filter.ended == Some(false);
    Some(match filter.sorting().0 {
        ClusterSort::State if is_live => "c.state || ''",
        ClusterSort::HourlyCost if is_live => "coalesce(c.hourly_cost, -1) + 0",
        ClusterSort::Name => "c.name",
        ClusterSort::State => "c.state",
        ClusterSort::HourlyCost => "coalesce(c.hourly_cost, -1)",
        ClusterSort::Owner => "coalesce(u.name, 'unknown')",
        ClusterSort::ExpiresAt => "coalesce(CASE WHEN c.ended_at IS NULL THEN x.expires_at END, 'infinity')",
        ClusterSort::Ends => "coalesce(ends.at, 'infinity')",
        ClusterSort::CreatedAt => return None,
    })
}
