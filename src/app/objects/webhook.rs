//! `object: webhook`.

use muster_core::{
    model::{Issue, Paging, REDACTED, Secret, Webhook, WebhookRequest, WebhookSettings, WebhookType},
    schema::{Tree, diff, read_as, shape_of},
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Comparison, NOTHING_TO_KEEP, change, changes_below, secret_change};
use crate::{
    app::{Actor, App, Result, context::idempotency::Revisioned, notifications::webhooks},
    store::{self, Db},
};

pub struct Edit {
    /// `None` for a new webhook.
    id: Option<Uuid>,
    request: WebhookRequest,
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    let request: WebhookRequest = read_as(body)?;
    let mut new = webhooks::blank(db, actor, &request).await?;
    let (old, mut endpoint) = match store::webhooks::named(db, new.team_id, &new.name).await? {
        Some(row) if row.webhook.webhook_type != new.webhook_type => {
            let message = format!("is `{}` for this webhook, and cannot change", row.webhook.webhook_type);
            return Err(Issue::new("type", message).into());
        }
        Some(row) => {
            let endpoint = webhooks::open_endpoint(app, row.webhook.id, row.endpoint.as_deref())?;
            (Some(row.webhook), endpoint)
        }
        None if request.settings.url == Some(Secret::new(REDACTED)) => {
            return Err(Issue::new("url", NOTHING_TO_KEEP).into());
        }
        None => Default::default(),
    };
    let old_url = endpoint.url.clone();
    new.host = old.as_ref().and_then(|old| old.host.clone());
    webhooks::apply(app, &request.settings, &mut new, &mut endpoint)?;

    let [before, after] = [old.as_ref(), Some(&new)].map(|it| json!(it.map(file_of)));
    let mut changes = changes_below("", diff(shape_of::<WebhookRequest>(), &before, &after));
    changes.retain(|change| !["name", "team", "url"].contains(&&*change.path));
    let old_host = old.as_ref().and_then(|old| old.host.clone());
    changes.extend((old_host != new.host).then(|| change("host", old_host, new.host.clone())));
    changes.extend((old_url != endpoint.url).then(|| secret_change("url", old.is_some())));
    let advice = format!("An apply shows no signing key. To get one, run `muster webhook rotate {}`.", new.name);
    let is_signed = old.is_none() && new.webhook_type == WebhookType::Webhook;
    let settings = WebhookSettings { url: request.settings.url, ..file_of(&new).settings };
    let edit = Edit { id: old.as_ref().map(|old| old.id), request: WebhookRequest { settings, ..file_of(&new) } };
    let comparison = Comparison {
        name: new.name,
        team: new.team,
        account: None,
        revision: old.map(|old| old.revision()),
        changes,
        warnings: Vec::from_iter(is_signed.then(|| Issue::new("", advice))),
        refusals: Vec::new(),
    };
    Ok((comparison, super::Edit::Webhook(edit)))
}

fn file_of(webhook: &Webhook) -> WebhookRequest {
    let Webhook { name, team, webhook_type, host, to, events, enabled, .. } = webhook.clone();
    let (url, to) = (host.map(|_| Secret::new(REDACTED)), Some(to).filter(|to| !to.is_empty()));
    WebhookRequest {
        name,
        team,
        webhook_type,
        settings: WebhookSettings { url, to, events: Some(events), enabled: Some(enabled) },
    }
}

impl Edit {
    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        let Some(id) = self.id else { return webhooks::create(app, actor, &self.request).await.map(drop) };
        webhooks::update(app, actor, &id.to_string(), &Tree::from(&json!(self.request.settings))).await.map(drop)
    }
}

pub async fn export(db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let all = store::webhooks::list(db, actor.maintained_teams().as_deref(), &Paging::all().window()?).await?;
    Ok(all.iter().map(|webhook| json!(file_of(webhook))).collect())
}
