//! Queues notifications: for an event when a worker processes it, and for an invitation at once.

pub mod deliveries;
pub mod webhooks;

use muster_core::model::{Notice, User, Webhook, WebhookType, with_cause};
use uuid::Uuid;

use super::{App, Result, Transaction};
use crate::{
    notifications::{audience, topics, wording},
    store::{
        self,
        deliveries::{Claim, NewDelivery},
        installation, notifications, users,
    },
};

pub(super) const NO_MAIL: &str =
    "`email` needs a mail server; an operator sets one with `MUSTER_SMTP_URL` and `MUSTER_MAIL_FROM`";
const EVENTS_AT_ONCE: i64 = 1000;

/// Whether some process of this installation can send mail.
pub async fn has_mail(app: &App) -> Result<bool> {
    Ok(notifications::has_mail(&mut *app.db().await?).await?)
}

/// Tells every process that this process can send mail.
pub async fn offer_mail(app: &App) -> Result<()> {
    Ok(notifications::offer_mail(&mut *app.db().await?).await?)
}

/// Turns the next events into deliveries, and returns whether more events are waiting. The cursor moves in the same
/// transaction, so each event is processed once, with any number of workers.
pub async fn queue_new_events(app: &App) -> Result<bool> {
    let mut tx = app.begin().await?;
    let Some(unseen) = notifications::take_turn(&mut tx).await? else { return Ok(false) };
    let has_mail = notifications::has_mail(&mut tx).await?;
    let mut listeners = store::webhooks::enabled(&mut tx).await?;
    listeners.retain(|webhook| has_mail || webhook.webhook_type != WebhookType::Email);
    let people = if has_mail { users::reachable(&mut tx).await? } else { Vec::new() };

    let mut wanted = if people.is_empty() { Vec::new() } else { audience::types() };
    wanted.extend(listeners.iter().flat_map(|webhook| &webhook.events).map(String::as_str));
    let mut last = *unseen.end();
    if !wanted.is_empty() {
        last = last.min(unseen.start() + EVENTS_AT_ONCE - 1);
        let mut outbox = Outbox::open(&mut tx).await?;
        for notice in notifications::notices(&mut tx, &(*unseen.start()..=last), &wanted).await? {
            for webhook in listeners.iter().filter(|webhook| hears_of(webhook, &notice)) {
                outbox.tell_webhook(webhook, &notice)?;
            }
            for person in audience::of(&notice, &people) {
                outbox.add(&notice, WebhookType::Email, None, person.email.as_deref())?;
            }
        }
        outbox.queue(&mut tx).await?;
    }
    notifications::advance_to(&mut tx, last).await?;
    tx.commit().await.map(|()| last < *unseen.end())
}

/// Returns whether the mail was queued. It replaces the previous invitation, whose link no longer works.
pub(super) async fn mail_invitation(tx: &mut Transaction<'_>, user: &User, link: &str) -> Result<bool> {
    let happening = format!("invitation of {}", user.id);
    store::deliveries::withdraw_mail(tx, &happening).await?;
    if user.email.is_none() || !notifications::has_mail(tx).await? {
        return Ok(false);
    }
    let id = Uuid::now_v7();
    let invitation = NewDelivery {
        id,
        webhook_id: None,
        recipient: user.email.clone(),
        happening: Some(happening),
        event_type: "user.invited".into(),
        summary: wording::INVITATION_SUMMARY.into(),
        body: tx.app().key.seal(&place(id), &wording::invitation(&user.name, link))?,
        diagnosis_id: None,
    };
    store::deliveries::insert(tx, &[invitation]).await?;
    Ok(true)
}

/// The text to send.
pub async fn body_of(app: &App, claim: &Claim) -> Result<String> {
    if claim.diagnosis_id.is_none() {
        return Ok(app.key.open(&place(claim.id), &claim.body)?);
    }
    let notice: Notice = app.key.open(&place(claim.id), &claim.body)?;
    let notice = Notice { message: with_cause(&wording::shortened(&notice.message), claim.cause.as_deref()), ..notice };
    Ok(wording::body(claim.form, &notice, &installation::public_url(&mut *app.db().await?).await?))
}

/// Whether the webhook subscribes to the notice. A webhook gets no events from before it was created.
fn hears_of(webhook: &Webhook, notice: &Notice) -> bool {
    (webhook.team_id.is_none() || webhook.team_id == notice.team_id)
        && webhook.created_at <= notice.created_at
        && webhook.events.iter().any(|pattern| topics::matches(pattern, &notice.event_type))
}

/// Builds and encrypts the text of deliveries, and queues them in one statement.
pub(super) struct Outbox<'a> {
    app: &'a App,
    site: String,
    deliveries: Vec<NewDelivery>,
}

impl<'a> Outbox<'a> {
    pub async fn open(tx: &mut Transaction<'a>) -> Result<Self> {
        Ok(Self { app: tx.app(), site: installation::public_url(tx).await?, deliveries: Vec::new() })
    }

    pub fn tell_webhook(&mut self, webhook: &Webhook, notice: &Notice) -> Result<()> {
        let (form, id) = (webhook.webhook_type, Some(webhook.id));
        match form {
            WebhookType::Email => webhook.to.iter().try_for_each(|to| self.add(notice, form, id, Some(to))),
            WebhookType::Webhook | WebhookType::Slack | WebhookType::Teams => self.add(notice, form, id, None),
        }
    }

    /// Queues the deliveries, and returns their ids.
    pub async fn queue(self, tx: &mut Transaction<'_>) -> Result<Vec<Uuid>> {
        if !self.deliveries.is_empty() {
            store::deliveries::insert(tx, &self.deliveries).await?;
        }
        Ok(self.deliveries.iter().map(|delivery| delivery.id).collect())
    }

    fn add(&mut self, notice: &Notice, form: WebhookType, webhook_id: Option<Uuid>, to: Option<&str>) -> Result<()> {
        let (id, is_chat) = (Uuid::now_v7(), matches!(form, WebhookType::Slack | WebhookType::Teams));
        let (event_type, happening) = (notice.event_type.clone(), audience::happening(notice));
        let told = if form == WebhookType::Webhook { Some(notice.clone()) } else { wording::as_news(notice) };
        let Some(notice) = &told else { return Ok(()) };
        // A program gets each event at once. People get one message for a failure, so that one waits for the cause.
        let diagnosis_id = notice.diagnosis_id.filter(|_| form != WebhookType::Webhook);
        let body = match diagnosis_id {
            Some(_) => self.app.key.seal(&place(id), notice)?,
            None => self.app.key.seal(&place(id), &wording::body(form, notice, &self.site))?,
        };
        self.deliveries.push(NewDelivery {
            id,
            webhook_id,
            recipient: to.map(Into::into),
            // The prefix brings a chat message under its unique index. A signed webhook gets every event.
            happening: happening.map(|it| if is_chat { format!("chat: {it}") } else { it }),
            event_type,
            summary: wording::summary(notice),
            body,
            diagnosis_id,
        });
        Ok(())
    }
}

fn place(delivery: Uuid) -> String {
    format!("delivery {delivery}")
}
