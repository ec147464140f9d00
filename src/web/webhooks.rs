//! Webhooks, and the delivery status of notifications.

use std::time::Duration;

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Code, Delivery, DeliveryFilter, DeliveryState, Paging, Problem, Webhook, WebhookType},
    schema::{Tree, read_as},
};
use strum::VariantArray;

use super::{
    Site,
    page::{Frame, Outcome, go_to, link, show, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::{
    app::{
        Error, Result,
        context::idempotency::Revisioned,
        identity::teams,
        notifications::{self, deliveries, webhooks},
    },
    notifications::topics,
};

/// After a test or a retry the page waits a little, so that it can show the outcome.
const LOOKS: usize = 15;
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub fn routes() -> Vec<Route> {
    vec![
        get("/webhooks", list),
        get("/webhooks/new/{type}", blank),
        post("/webhooks/new/{type}", create),
        get("/webhooks/{webhook}", view),
        post("/webhooks/{webhook}", update),
        post("/webhooks/{webhook}/rotate", rotate),
        post("/webhooks/{webhook}/test", test),
        post("/webhooks/{webhook}/remove", remove),
        post("/deliveries/{id}/retry", retry),
    ]
}

#[derive(Template)]
#[template(path = "webhooks.html")]
struct ListPage {
    frame: Frame,
    webhooks: Vec<Webhook>,
    has_mail: bool,
    log: Log,
}

#[derive(Template)]
#[template(path = "webhook.html")]
struct WebhookPage<'a> {
    frame: Frame,
    webhook_type: WebhookType,
    /// `None` while a new webhook is being added.
    webhook: Option<Webhook>,
    /// The teams that a new webhook can belong to.
    teams: Vec<String>,
    secret: Option<String>,
    log: Log,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

/// A page of deliveries, and the address of the next.
#[derive(Default)]
struct Log {
    deliveries: Vec<Delivery>,
    older: Option<String>,
    /// The address of this page.
    page: String,
}

/// What a webhook's page shows besides what is stored.
#[derive(Default)]
struct Extra {
    cursor: Option<String>,
    secret: Option<String>,
    typed: Option<Fields>,
    problem: Option<Problem>,
}

impl Extra {
    fn refusal(error: Error) -> Self {
        Self { problem: Some(error.into_problem()), ..Self::default() }
    }
}

impl WebhookPage<'_> {
    fn why_no_test(&self) -> Option<String> {
        Some(deliveries::refuse_if_off(self.webhook.as_ref()?).err()?.into_problem().detail)
    }
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    show(ListPage {
        frame: maintainers_frame(&visitor)?,
        webhooks: webhooks::list(&site.app, &visitor.actor, &Paging::first(500)).await?.items,
        has_mail: notifications::has_mail(&site.app).await?,
        log: log(&site, &visitor, None, query.paging().cursor).await?,
    })
}

async fn blank(State(site): State<Site>, visitor: Visitor, Named(webhook_type): Named) -> Outcome {
    let mut fields = Fields::default();
    fields.set("events", topics::USUAL.join(", "));
    new(&site, &visitor, &webhook_type, &fields, None).await
}

async fn create(State(site): State<Site>, Named(webhook_type): Named, Posted(visitor, fields): Posted) -> Outcome {
    let mut request = settings_in(&fields, &["name", "team", "url", "to"]);
    request.set("type", Tree::text(&webhook_type));
    match async { webhooks::create(&site.app, &visitor.actor, &read_as(&request)?).await }.await {
        Ok(made) if made.secret.is_none() => go_to(address_of(made.webhook.id)),
        Ok(made) => {
            existing(&site, &visitor, &made.webhook.id.to_string(), Extra { secret: made.secret, ..Extra::default() })
                .await
        }
        Err(error) => new(&site, &visitor, &webhook_type, &fields, Some(&error.into_problem())).await,
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    existing(&site, &visitor, &name, Extra { cursor: query.paging().cursor, ..Extra::default() }).await
}

async fn update(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let mut patch = settings_in(&fields, &["url", "to"]);
    patch.set("enabled", Tree::bare(fields.get("enabled").is_some()));
    match webhooks::update(&site.app, &visitor.actor, &name, &patch).await {
        Ok(_) => go_to("/webhooks"),
        Err(error) => existing(&site, &visitor, &name, Extra { typed: Some(fields), ..Extra::refusal(error) }).await,
    }
}

async fn rotate(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    let secret = webhooks::rotate(&site.app, &visitor.actor, &name).await?.secret;
    existing(&site, &visitor, &name, Extra { secret, ..Extra::default() }).await
}

async fn test(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    match deliveries::test(&site.app, &visitor.actor, &name).await.map(|mut queued| queued.items.pop()) {
        Ok(Some(delivery)) => show_outcome(&site, &visitor, &delivery).await,
        Ok(None) => go_to("/webhooks"),
        Err(error) => existing(&site, &visitor, &name, Extra::refusal(error)).await,
    }
}

async fn remove(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    webhooks::delete(&site.app, &visitor.actor, &name).await?;
    go_to("/webhooks")
}

async fn retry(State(site): State<Site>, Named(id): Named, Posted(visitor, _): Posted) -> Outcome {
    show_outcome(&site, &visitor, &deliveries::retry(&site.app, &visitor.actor, &id).await?).await
}

async fn show_outcome(site: &Site, visitor: &Visitor, due: &Delivery) -> Outcome {
    for _ in 0..LOOKS {
        tokio::time::sleep(LOOK_EVERY).await;
        if deliveries::view(&site.app, &visitor.actor, &due.id.to_string()).await?.next_try_at != due.next_try_at {
            break;
        }
    }
    go_to(format!("{}#deliveries", due.webhook_id.map_or("/webhooks".into(), address_of)))
}

/// A blank `events` field selects the default events. Other blank fields keep their stored values.
fn settings_in(fields: &Fields, others: &[&str]) -> Tree {
    let mut settings = fields.tree(others);
    let events = fields.raw("events").split_whitespace().collect::<Vec<_>>().join(" ");
    settings.set("events", if events.is_empty() { Tree::Null } else { Tree::text(events) });
    settings
}

async fn new(site: &Site, visitor: &Visitor, named: &str, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    let frame = maintainers_frame(visitor)?;
    let webhook_type = WebhookType::VARIANTS.iter().copied().find(|it| it.to_string() == named);
    let webhook_type = webhook_type.ok_or_else(|| Error::not_found("type of webhook", named))?;
    let visible = teams::list(&site.app, &visitor.actor, &Paging::first(500)).await?.items;
    let teams = visible.into_iter().filter(|team| visitor.actor.maintains(team.id)).map(|team| team.name).collect();
    let log = Log::default();
    show_with(problem, WebhookPage { frame, webhook_type, webhook: None, teams, secret: None, log, fields, problem })
}

async fn existing(site: &Site, visitor: &Visitor, name: &str, extra: Extra) -> Outcome {
    let webhook = webhooks::view(&site.app, &visitor.actor, name).await?;
    let mut stored = Fields::default();
    stored.set("to", webhook.to.join(", "));
    stored.set("events", webhook.events.join(", "));
    stored.set("enabled", if webhook.enabled { "true" } else { "" });
    let page = WebhookPage {
        frame: visitor.frame(),
        webhook_type: webhook.webhook_type,
        log: log(site, visitor, Some(&webhook), extra.cursor).await?,
        webhook: Some(webhook),
        teams: Vec::new(),
        secret: extra.secret,
        fields: extra.typed.as_ref().unwrap_or(&stored),
        problem: extra.problem.as_ref(),
    };
    show_with(extra.problem.as_ref(), page)
}

async fn log(site: &Site, visitor: &Visitor, of: Option<&Webhook>, cursor: Option<String>) -> Result<Log> {
    let paging = Paging { limit: Some(25), cursor: cursor.clone() };
    let filter = DeliveryFilter { webhook: of.map(|webhook| webhook.id.to_string()), state: None, paging };
    let page = deliveries::list(&site.app, &visitor.actor, &filter).await?;
    let here = of.map_or("/webhooks".into(), |webhook| address_of(webhook.id));
    let older = page.next_cursor.map(|cursor| link(&here, &[("cursor", Some(&cursor))]) + "#deliveries");
    Ok(Log { deliveries: page.items, older, page: link(&here, &[("cursor", cursor.as_deref())]) })
}

fn maintainers_frame(visitor: &Visitor) -> Result<Frame> {
    let frame = Some(visitor.frame()).filter(|frame| frame.maintainer);
    frame.ok_or_else(|| Error::refused(Code::Forbidden, "Only a team's maintainers manage its notifications."))
}

fn address_of(webhook: uuid::Uuid) -> String {
    format!("/webhooks/{webhook}")
}
