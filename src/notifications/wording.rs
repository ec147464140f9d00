//! What a notification says. An event's message may quote a provider or a user, and must stay text.

use muster_core::model::{EventType, Notice, WebhookType};
use serde_json::{Value, json};

const LONGEST_MESSAGE: usize = 2000;
pub const INVITATION_SUMMARY: &str = "Your link to sign in";

/// Such as "data/etl: cluster failed". It is a mail's subject too, so it holds nothing that a provider wrote.
pub fn summary(notice: &Notice) -> String {
    let what = notice.event_type.replace(['.', '_'], " ");
    match (&notice.team, &notice.cluster) {
        (Some(team), Some(cluster)) => format!("{team}/{}: {what}", cluster.name),
        (Some(team), None) => format!("{team}: {what}"),
        (None, _) => what,
    }
}

/// `site` is Muster's public address.
pub fn body(form: WebhookType, notice: &Notice, site: &str) -> String {
    let link = link(notice, site);
    match form {
        WebhookType::Webhook => {
            let Notice { event_id, message, actor, job_id, team, cluster, .. } = notice;
            let event = json!({"id": event_id, "message": message, "actor": actor, "job_id": job_id});
            let data = json!({"event": event, "team": team, "cluster": cluster, "link": link});
            json!({"type": notice.event_type, "timestamp": notice.created_at, "data": data}).to_string()
        }
        WebhookType::Slack => {
            let (summary, message) = (for_slack(&summary(notice)), for_slack(&notice.message));
            json!({"text": format!("*{summary}*\n{message}\n<{link}|Open in Muster>")}).to_string()
        }
        WebhookType::Teams => teams_card(notice, &link).to_string(),
        WebhookType::Email => {
            let (summary, at) = (one_line(&summary(notice)), notice.created_at.format("%F %R UTC"));
            format!("{summary}, {at}\n\n    {}\n\nOpen in Muster: {link}\n", one_line(&notice.message))
        }
    }
}

pub fn invitation(user: &str, link: &str) -> String {
    format!(
        "You have an account on Muster, as {user}. This link signs you in, so that you can set a password.\n\
         It works once, within 7 days.\n\n{link}\n"
    )
}

/// The page on which the reader can act on the notice.
fn link(notice: &Notice, site: &str) -> String {
    use EventType::{ApprovalApproved, ApprovalRejected, ApprovalRequested, BudgetExceeded, BudgetWarning};
    let run = match notice.known_type() {
        Some(EventType::RunSucceeded | EventType::RunFailed | EventType::RunCancelled) => notice.job_id,
        Some(EventType::JobFailed | EventType::StepFailed) => notice.run_id,
        _ => None,
    };
    if let Some(run) = run {
        return format!("{site}/runs/{run}");
    }
    match (notice.known_type(), &notice.cluster) {
        (Some(ApprovalRequested), _) | (Some(ApprovalApproved | ApprovalRejected), None) => format!("{site}/approvals"),
        (Some(BudgetExceeded | BudgetWarning), _) => format!("{site}/costs"),
        (_, Some(cluster)) => format!("{site}/clusters/{}", cluster.id),
        (_, None) => format!("{site}/webhooks"),
    }
}

/// With no line of its own, quoted text cannot pass for a header or for Muster's words.
pub(super) fn one_line(text: &str) -> String {
    let line = muster_core::model::on_one_line(text);
    match line.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Slack's mentions and links start with `<`.
fn for_slack(text: &str) -> String {
    replaced(inert(text), &[("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")])
}

/// The message that a workflow of Microsoft Teams can post. A workflow accepts any other JSON too, and fails later.
fn teams_card(notice: &Notice, link: &str) -> Value {
    // A `TextBlock` would read its text as Markdown, and a `TextRun` does not. Both fill in `{{DATE(…)}}`.
    let paragraph = |text: &str, weight: &str| {
        let text = replaced(inert(text), &[("{", "{\u{200b}"), ("<", "<\u{200b}")]);
        json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight}]})
    };
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
        "body": [paragraph(&summary(notice), "bolder"), paragraph(&notice.message, "default")],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in Muster", "url": link}],
    });
    let attachment =
        json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
    json!({"type": "message", "attachments": [attachment]})
}

/// Chat programs act on a bare `@channel`, a bare URL or Markdown's `[text](url)`. A space of no width breaks those.
fn inert(text: &str) -> String {
    replaced(one_line(text), &[("@", "@\u{200b}"), ("://", ":\u{200b}//"), ("](", "]\u{200b}(")])
}

fn replaced(text: String, pairs: &[(&str, &str)]) -> String {
    pairs.iter().fold(text, |text, (from, to)| text.replace(from, to))
}
