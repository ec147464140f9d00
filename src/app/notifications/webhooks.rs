//! Webhooks. Maintainers see and manage their team's webhooks. Only admins see and manage the webhooks for all teams.

use muster_core::{
    model::{
        Code, Issue, Issues, Page, Paging, REDACTED, Secret, Team, Webhook, WebhookRequest, WebhookSettings,
        WebhookType, WebhookWithSecret, path,
    },
    schema::{Tree, read_as},
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::NO_MAIL;
use crate::{
    app::{Actor, App, Error, Result, Transaction, context::lookup},
    notifications::{Endpoint, is_address, topics},
    store::{self, Db, audit, notifications, webhooks},
};

pub async fn list(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<Webhook>> {
    let window = paging.window()?;
    let rows = webhooks::list(&mut *app.db().await?, actor.maintained_teams().as_deref(), &window).await?;
    Ok(window.page(rows, |webhook| webhook.id))
}

pub async fn view(app: &App, actor: &Actor, name_or_id: &str) -> Result<Webhook> {
    find(&mut *app.db().await?, actor, name_or_id).await
}

pub async fn create(app: &App, actor: &Actor, request: &WebhookRequest) -> Result<WebhookWithSecret> {
    let mut tx = app.begin().await?;
    let mut webhook = blank(&mut tx, actor, request).await?;
    let mut endpoint = Endpoint::default();
    let secret = (request.webhook_type == WebhookType::Webhook).then(|| endpoint.rotate());
    apply(app, &request.settings, &mut webhook, &mut endpoint)?;
    save(&mut tx, &webhook, &endpoint).await?;
    let reply = WebhookWithSecret { webhook: webhook.clone(), secret };
    tx.commit_for(actor, entry("webhook.create", &webhook, settings_of(&webhook)), reply).await
}

/// A new webhook for the request's team, before its settings are applied.
pub(in crate::app) async fn blank(db: &mut Db, actor: &Actor, request: &WebhookRequest) -> Result<Webhook> {
    let team = team_of_new_webhook(db, actor, request.team.as_deref()).await?;
    if request.webhook_type == WebhookType::Email && !notifications::has_mail(db).await? {
        return Err(Error::of_field(Code::InvalidRequest, "type", NO_MAIL));
    }
    Ok(Webhook {
        id: Uuid::now_v7(),
        name: request.name.clone(),
        team_id: team.as_ref().map(|team| team.id),
        team: team.map(|team| team.name),
        webhook_type: request.webhook_type,
        host: None,
        to: Vec::new(),
        events: usual_events(),
        enabled: true,
        disabled_because: None,
        last_error: None,
        created_at: store::now(db).await?,
        version: 1,
    })
}

pub async fn update(app: &App, actor: &Actor, name_or_id: &str, input: &Tree) -> Result<Webhook> {
    let (mut tx, mut webhook, mut endpoint) = lock(app, actor, name_or_id).await?;
    actor.check_revision(&webhook)?;
    webhook.version += 1;
    if input.get("events") == Some(&Tree::Null) {
        webhook.events = usual_events();
    }
    apply(app, &read_as(input)?, &mut webhook, &mut endpoint)?;
    save(&mut tx, &webhook, &endpoint).await?;
    tx.commit_for(actor, entry("webhook.update", &webhook, settings_of(&webhook)), webhook.clone()).await
}

pub async fn rotate(app: &App, actor: &Actor, name_or_id: &str) -> Result<WebhookWithSecret> {
    let (mut tx, mut webhook, mut endpoint) = lock(app, actor, name_or_id).await?;
    actor.check_revision(&webhook)?;
    webhook.version += 1;
    if webhook.webhook_type != WebhookType::Webhook {
        return Err(Error::refused(Code::Unsupported, "Only the type `webhook` is signed, and has a secret."));
    }
    let reply = WebhookWithSecret { webhook: webhook.clone(), secret: Some(endpoint.rotate()) };
    webhooks::set_rotated(&mut tx, webhook.id, &app.key.seal(&place(webhook.id), &endpoint)?).await?;
    tx.commit_for(actor, entry("webhook.rotate", &webhook, json!({})), reply).await
}

pub async fn delete(app: &App, actor: &Actor, name_or_id: &str) -> Result<()> {
    let (mut tx, webhook, _) = lock(app, actor, name_or_id).await?;
    actor.check_revision(&webhook)?;
    webhooks::delete(&mut tx, webhook.id).await?;
    tx.commit_for(actor, entry("webhook.delete", &webhook, json!({})), ()).await
}

/// Disables a webhook whose receiver has said that it is gone. `endpoint` is the encrypted URL that was called.
pub async fn disable_as_gone(app: &App, id: Uuid, endpoint: Option<&[u8]>, cause: &str) -> Result<()> {
    let mut tx = app.begin().await?;
    // Somebody may have saved another URL during the call.
    let row = webhooks::lock(&mut tx, id).await?.filter(|row| row.endpoint.as_deref() == endpoint);
    let Some(mut webhook) = row.map(|row| row.webhook).filter(|webhook| webhook.enabled) else { return Ok(()) };
    (webhook.enabled, webhook.disabled_because) = (false, Some(cause.into()));
    webhooks::save(&mut tx, &webhook, endpoint).await?;
    tx.commit_for(&Actor::system(), entry("webhook.disable", &webhook, json!({"why": cause})), ()).await?;
    tracing::warn!(webhook = webhook.name, cause, "disabled a webhook whose receiver is gone");
    Ok(())
}

pub fn open_endpoint(app: &App, id: Uuid, sealed: Option<&[u8]>) -> Result<Endpoint> {
    Ok(sealed.map(|sealed| app.key.open(&place(id), sealed)).transpose()?.unwrap_or_default())
}

pub(in crate::app) async fn find(db: &mut Db, actor: &Actor, name_or_id: &str) -> Result<Webhook> {
    let mut found = webhooks::find(db, actor.maintained_teams().as_deref(), name_or_id).await?;
    if found.len() > 1 {
        return Err(Error::refused(
            Code::Conflict,
            format!("Several teams have a webhook `{name_or_id}`. Use its id."),
        ));
    }
    found.pop().ok_or_else(|| Error::not_found("webhook", name_or_id))
}

pub(in crate::app) async fn lock<'a>(
    app: &'a App,
    actor: &Actor,
    name_or_id: &str,
) -> Result<(Transaction<'a>, Webhook, Endpoint)> {
    let mut tx = app.begin().await?;
    let id = find(&mut tx, actor, name_or_id).await?.id;
    actor.may_write()?;
    let row = webhooks::lock(&mut tx, id).await?.ok_or_else(|| Error::not_found("webhook", name_or_id))?;
    Ok((tx, row.webhook, open_endpoint(app, id, row.endpoint.as_deref())?))
}

pub(in crate::app) fn entry<'a>(action: &'static str, webhook: &'a Webhook, detail: Value) -> audit::Entry<'a> {
    audit::Entry { action, team: webhook.team.as_deref(), target: &webhook.name, detail }
}

/// The team that a new webhook is for, or `None` for all.
async fn team_of_new_webhook(db: &mut Db, actor: &Actor, named: Option<&str>) -> Result<Option<Team>> {
    let name_or_id = match (named, actor.maintained_teams().as_deref()) {
        (Some(name), _) => name.to_owned(),
        (None, None) => return actor.may_administer().map(|()| None),
        (None, Some([])) => return Err(Error::refused(Code::Forbidden, "Only a team's maintainers may do this.")),
        (None, Some([only])) => only.to_string(),
        (None, Some(_)) => return Err(Issue::new("team", "is required, since you maintain several").into()),
    };
    let team = lookup::find_team(db, actor, &name_or_id).await?;
    actor.may_maintain(team.id).map(|()| Some(team))
}

/// Applies `settings` to the webhook, or returns all of their errors.
pub(in crate::app) fn apply(
    app: &App,
    settings: &WebhookSettings,
    webhook: &mut Webhook,
    endpoint: &mut Endpoint,
) -> Result<()> {
    let mut faults = Issues::default();
    let is_mail = webhook.webhook_type == WebhookType::Email;
    match settings.url.as_ref().map(Secret::expose).filter(|url| *url != REDACTED) {
        Some(_) if is_mail => faults.error("url", "is not for the type `email`, which takes `to`"),
        Some(url) => match app.channels.http.guard.check_url(url) {
            Ok(url) => (webhook.host, endpoint.url) = (url.host_str().map(Into::into), url.into()),
            Err(refusal) => faults.error("url", refusal.to_string()),
        },
        None if !is_mail && webhook.host.is_none() => faults.error("url", "is required"),
        None => {}
    }
    match &settings.to {
        Some(_) if !is_mail => faults.error("to", "is only for the type `email`"),
        Some(to) => {
            for (index, _) in to.iter().enumerate().filter(|(_, address)| !is_address(address)) {
                faults.error(path::item("to", index), "expected an address such as name@example.com");
            }
            webhook.to = to.clone();
        }
        None if is_mail && webhook.to.is_empty() => faults.error("to", "is required"),
        None => {}
    }
    if let Some(events) = &settings.events {
        webhook.events = events.iter().map(|pattern| pattern.to_lowercase()).collect();
        for (index, pattern) in webhook.events.iter().enumerate() {
            if let Err(message) = topics::check(pattern) {
                faults.error(path::item("events", index), message);
            }
        }
    }
    webhook.enabled = settings.enabled.unwrap_or(webhook.enabled);
    if webhook.enabled {
        webhook.disabled_because = None;
    }
    if faults.errors.is_empty() { Ok(()) } else { Err(faults.errors.into()) }
}

async fn save(tx: &mut Transaction<'_>, webhook: &Webhook, endpoint: &Endpoint) -> Result<()> {
    let sealed = webhook.host.as_ref().map(|_| tx.app().key.seal(&place(webhook.id), endpoint)).transpose()?;
    match webhooks::save(tx, webhook, sealed.as_deref()).await {
        Err(error) if store::violates(&error, webhooks::NAME_INDEX) => {
            Err(Error::of_field(Code::NameTaken, "name", format!("a webhook is already called `{}`", webhook.name)))
        }
        result => Ok(result?),
    }
}

fn usual_events() -> Vec<String> {
    topics::USUAL.iter().map(ToString::to_string).collect()
}

fn settings_of(webhook: &Webhook) -> Value {
    let Webhook { webhook_type, host, to, events, enabled, .. } = webhook;
    json!({"type": webhook_type, "host": host, "to": to, "events": events, "enabled": enabled})
}

fn place(id: Uuid) -> String {
    format!("webhook {id}")
}
