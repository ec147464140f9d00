//! Counts, totals and a CSV file of the clusters that match a filter.

use muster_core::model::{
    ClusterFilter, Inventory, InventoryCount, InventoryLine, InventoryQuery, Issue, MAX_INVENTORY_ROWS, Page,
};

use crate::{
    app::{Actor, App, Result, costs},
    store::inventory,
};

pub async fn count(
    app: &App,
    actor: &Actor,
    InventoryQuery { group_by, filter }: &InventoryQuery,
) -> Result<Inventory> {
    let window = filter.paging.window::<usize>()?;
    if filter.sort.is_some() || filter.order.is_some() {
        return Err(Issue::new("sort", "does not apply to totals, which come with the most expensive first").into());
    }
    let mut rows = inventory::count(&mut *app.db().await?, actor.visible_teams().as_deref(), filter, *group_by).await?;
    let total = InventoryCount::of_all(&rows);
    rows.retain(|_| group_by.is_some());
    let Page { items, next_cursor } =
        window.page_of_all(rows.into_iter().enumerate().collect(), |row| row.0).map(|row| row.1);
    let leaves_out = costs::unread(&mut *app.db().await?, actor.visible_teams().as_deref()).await?;
    Ok(Inventory { total, leaves_out, items, next_cursor })
}

/// The number of matching clusters.
pub async fn size(app: &App, actor: &Actor, filter: &ClusterFilter) -> Result<i64> {
    Ok(inventory::size(&mut *app.db().await?, actor.visible_teams().as_deref(), filter).await?)
}

pub async fn csv(app: &App, actor: &Actor, filter: &ClusterFilter) -> Result<String> {
    let teams = actor.visible_teams();
    if size(app, actor, filter).await? > MAX_INVENTORY_ROWS as i64 {
        let message = format!("would have over {MAX_INVENTORY_ROWS} clusters; add a filter, such as `ended=false`");
        return Err(Issue::new("format", message).into());
    }
    let mut text = InventoryLine::csv_titles();
    inventory::for_each_line(&mut *app.db().await?, teams.as_deref(), filter, |line| text += &line.into_csv()).await?;
    Ok(text)
}
