//! Checks for effects that the author of a document probably does not expect.

use muster_core::{
    model::{Account, Document, GroupSpec, Issues, REDACTED, counted, path},
    schema::references,
};
use serde_json::Value;

use crate::{
    app::{Actor, App, Result, documents},
    store::{
        Db,
        clusters::{self, ClusterRow},
        sightings, watches,
    },
};

/// Warns of a likely attempt to rename or move a cluster. The name and team identify a cluster, so changing either
/// creates a second cluster and leaves the first running.
pub async fn warn_of_lookalikes(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    new: &Document,
    issues: &mut Issues,
) -> Result<()> {
    if new.is_transient() {
        return Ok(());
    }
    for other in clusters::lookalikes(db, new, actor.me.id, actor.visible_teams().as_deref()).await? {
        let (field, likeness) = if other.name == new.name {
            ("team", "this name")
        } else if documents::load(app, db, other.id, other.revision).await.is_ok_and(|old| old.spec == new.spec) {
            ("name", "the same spec")
        } else {
            continue;
        };
        let (team, name) = (&other.team, &other.name);
        let message =
            format!("`{name}` of team `{team}` has {likeness}, and keeps running. This plan creates a second cluster");
        issues.warn(field, message);
        break;
    }
    Ok(())
}

/// A replacement is built from the document, so it lacks a group that was added in the provider's console.
pub fn warn_of_lost_groups(cluster: &ClusterRow, issues: &mut Issues) {
    let groups = GroupSpec::shown(cluster.groups.clone(), cluster.observed.as_ref(), false);
    for group in groups.iter().filter(|group| !group.in_document && group.running > 0) {
        let (name, nodes) = (&group.name, counted(group.running_nodes, "node"));
        issues.warn("spec", format!("has no group `{name}`, which runs {nodes} now. The new cluster will not have it"));
    }
}

/// Refuses a document that has the name of a stray. After a restore, the cluster may already be running.
pub async fn refuse_strays(db: &mut Db, resolved: &Document, issues: &mut Issues) -> Result<()> {
    let names = [Some(&*resolved.name), Some(provider_name(resolved))];
    let strays = sightings::strays(db).await?;
    let mut here = strays.iter().filter(|stray| Some(&stray.account) == resolved.account.as_ref());
    if let Some(stray) = here.find(|stray| names.contains(&Some(&*stray.name))) {
        let (id, account) = (&stray.provider_id, &stray.account);
        let message = format!(
            "{id} already runs under this name with Muster's tags, and this would start a second cluster. \
             Take it in with `muster adopt {account} {id}`, or terminate it at the provider"
        );
        issues.error("name", message);
    }
    Ok(())
}

/// The name that a new cluster gets at its provider.
fn provider_name(resolved: &Document) -> &str {
    resolved.spec["name"].as_str().or(resolved.spec["cluster_name"].as_str()).unwrap_or(&resolved.name)
}

/// A watched cluster has another name in Muster, so a document that is meant for it would create a second cluster.
pub async fn warn_of_watched_namesake(
    db: &mut Db,
    account: &Account,
    (team, region): (uuid::Uuid, &str),
    resolved: &Document,
    issues: &mut Issues,
) -> Result<()> {
    let identity = account.status.identity.as_deref().unwrap_or_default();
    if let Some(name) = watches::namesake(db, identity, region, provider_name(resolved), team).await? {
        let message = format!(
            "`{name}` has this name at the provider, and keeps running. This plan creates a second cluster. To take over that one, adopt it"
        );
        issues.warn("name", message);
    }
    Ok(())
}

/// Warns of text such as `${VAR}`, which Muster does not expand. The plan redacts secrets, so a user would not see the
/// mistake.
pub fn warn_of_placeholders(at: &str, value: &Value, redacted: &Value, issues: &mut Issues) {
    match value {
        Value::String(text)
            if redacted == REDACTED
                && references::looks_like_placeholder(text)
                && !text.contains(references::OPENING) =>
        {
            issues.warn(at, "is a secret that looks like a placeholder, and Muster sends it as written. For a team's secret, write `${secret.NAME}`");
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_field = key.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
                let at = if is_field { path::field(at, key) } else { path::key(at, key) };
                warn_of_placeholders(&at, value, &redacted[key], issues);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                warn_of_placeholders(&path::item(at, index), item, &redacted[index], issues);
            }
        }
        _ => {}
    }
}
