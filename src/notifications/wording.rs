//! What a notification says. An event's message may quote a provider or a user, and must stay text.

use muster_core::model::{EventType, Notice, WebhookType, dollars_spent};
use serde_json::{Value, json};

const LONGEST_MESSAGE: usize = 2000;
pub const INVITATION_SUMMARY: &str = "Your link to sign in";

/// Such as "data/etl: cluster failed". It is a mail's subject too, so it holds nothing that a provider wrote.
pub fn summary(notice: &Notice) -> String {
    let what = notice.event_type.replace(['.', '_'], " ");
    let of_pipeline = notice.pipeline.as_ref().map(|pipeline| &pipeline.name);
    let of_run = notice.run.as_ref().map(|run| &run.name);
    match (&notice.team, of_pipeline.or(of_run).or(notice.cluster.as_ref().map(|cluster| &cluster.name))) {
        (Some(team), Some(name)) => format!("{team}/{name}: {what}"),
        (Some(team), None) => format!("{team}: {what}"),
        (None, _) => what,
    }
}

/// The notice for a chat or a mail. `None` for the start and the end of a run's cluster, which are no news by themselves.
pub fn as_news(notice: &Notice) -> Option<Notice> {
    let mut news = notice.clone();
    match notice.known_type() {
        Some(EventType::ClusterRunning | EventType::ClusterTerminated) if notice.is_in_run => return None,
        Some(EventType::JobFailed) => {
            if let (Some(name), Some(rest)) = (&notice.step, notice.message.strip_prefix("Step ")) {
                news.message = format!("Step `{name}` {rest}");
            }
            if notice.run_id.is_some() && !notice.is_later_failure {
                news.event_type = EventType::RunFailed.name().into();
            }
        }
        Some(EventType::ClusterFailed) if notice.is_in_run => news.event_type = EventType::RunFailed.name().into(),
        _ => {}
    }
    Some(news)
}

/// `site` is Muster's public address.
pub fn body(form: WebhookType, notice: &Notice, site: &str) -> String {
    let (link, message) = (link(notice, site), for_people(notice));
    match form {
        WebhookType::Webhook => {
            let Notice { event_id, message, actor, job_id, team, cluster, run, pipeline, .. } = notice;
            let event = json!({"id": event_id, "message": message, "actor": actor, "job_id": job_id});
            let mut data = json!({"event": event, "team": team, "cluster": cluster, "link": link});
            run.iter().for_each(|run| data["run"] = json!(run));
            pipeline.iter().for_each(|pipeline| data["pipeline"] = json!(pipeline));
            json!({"type": notice.event_type, "timestamp": notice.created_at, "data": data}).to_string()
        }
        WebhookType::Slack => {
            let (summary, message) = (for_slack(&summary(notice)), for_slack(&message));
            json!({"text": format!("*{summary}*\n{message}\n<{link}|Open in Muster>")}).to_string()
        }
        WebhookType::Teams => teams_card(notice, &message, &link).to_string(),
        WebhookType::Email => {
            let (summary, at) = (one_line(&summary(notice)), notice.created_at.format("%F %R UTC"));
            format!("{summary}, {at}\n\n    {}\n\nOpen in Muster: {link}\n", one_line(&message))
        }
    }
}

/// The message, with the day and the cost of its run.
fn for_people(notice: &Notice) -> String {
    let Some(run) = &notice.run else { return notice.message.clone() };
    let date = run.date.as_ref().map(|date| format!("The run is for {date}. ")).unwrap_or_default();
    let more = if run.lacks_prices { " or more" } else { "" };
    let cost =
        run.cost.map(|cost| format!("Estimated cost so far: {}{more}.", dollars_spent(cost))).unwrap_or_default();
    let message = cut(&notice.message, LONGEST_MESSAGE - 100);
    format!("{}. {date}{cost}", message.trim_end_matches('.'))
}

/// Leaves room for a cause from a log.
pub fn shortened(message: &str) -> String {
    cut(message, LONGEST_MESSAGE / 2)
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
    match (&notice.run, &notice.pipeline) {
        (Some(run), _) => return format!("{site}/runs/{}", run.id),
        (_, Some(pipeline)) => return format!("{site}/pipelines/{}", pipeline.id),
        _ => {}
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
    cut(text, LONGEST_MESSAGE)
}

fn cut(text: &str, characters: usize) -> String {
    let line = muster_core::model::on_one_line(text);
    match line.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Slack's mentions and links start with `<`.
fn for_slack(text: &str) -> String {
    replaced(inert(text), &[("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")])
}

/// The message that a workflow of Microsoft Teams can post. A workflow accepts any other JSON too, and fails later.
fn teams_card(notice: &Notice, message: &str, link: &str) -> Value {
    // A `TextBlock` would read its text as Markdown, and a `TextRun` does not. Both fill in `{{DATE(…)}}`.
    let paragraph = |text: &str, weight: &str| {
        let text = replaced(inert(text), &[("{", "{\u{200b}"), ("<", "<\u{200b}")]);
        json!({"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, "weight": weight}]})
    };
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
        "body": [paragraph(&summary(notice), "bolder"), paragraph(message, "default")],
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
