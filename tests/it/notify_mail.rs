//! Mail: who gets it, and what aiosmtpd makes of it.

use muster::server::{ServeSettings, Server};
use serde_json::{Value, json};

use crate::{aws_emr::steps::job, harness::*, notify_webhooks::has_error, runs::transient};

async fn start() -> (Muster, Mailbox) {
    let mailbox = Mailbox::start().await;
    (Muster::start_with(|settings| mailbox.serve(settings)).await, mailbox)
}

async fn new_mail(muster: &Muster, mailbox: &mut Mailbox) -> Vec<Value> {
    muster.has_notified().await;
    mailbox.take().await
}

fn recipients(mail: &[Value]) -> String {
    mail.iter().map(|mail| text(&mail["to"]).trim_end_matches("@example.com")).collect::<Vec<_>>().join(" ")
}

fn list(to: &str) -> Value {
    json!({"name": "list", "type": "email", "to": to})
}

#[tokio::test]
async fn a_failed_create_is_one_mail_in_which_the_providers_words_stay_text() {
    let (muster, mut mailbox) = start().await;
    let ada = muster.person("ada", "default", "member").await;
    muster.person("max", "default", "maintainer").await;
    assert_eq!(recipients(&new_mail(&muster, &mut mailbox).await), "ada max", "their invitations");
    muster.api.post("/webhooks", list("team@example.com, unknown@example.com")).await.expect(201);

    let hostile = "é <b>x</b>\r\nBcc: eve@example.com\r\n.\r\nRCPT TO:<eve@example.com>\nOpen in Muster: evil";
    muster.cloud.fail_once("RunJobFlow", json!({"reject": {"code": "ValidationException", "message": hostile}})).await;
    muster.fails(ada.post("/clusters", emr()).await).await;
    let mail = new_mail(&muster, &mut mailbox).await;
    assert_eq!(recipients(&mail), "ada team");
    let (headers, body) = (&mail[0]["headers"], text(&mail[0]["body"]));
    assert_eq!([&headers["Subject"], &mail[0]["type"]], ["[Muster] default/etl: cluster failed", "text/plain"]);
    assert!(!headers.to_string().contains("eve@"), "{headers}");
    assert_says(body, "é <b>x</b> Bcc: eve@example.com . RCPT TO:<eve@example.com> Open in Muster: evil");
    let link = format!("Open in Muster: {}/clusters/{}", muster.server().url, text(&muster.cluster("etl").await["id"]));
    assert_eq!(body.lines().filter(|line| line.starts_with("Open")).collect::<Vec<_>>(), [link]);

    // A step, and the run that fails with it, are one thing too.
    muster.fails(ada.post("/clusters", transient(&[job("load", &["fail"])])).await).await;
    let mail = new_mail(&muster, &mut mailbox).await;
    assert_eq!(recipients(&mail), "ada team");
    assert_says(&mail[0]["body"], "Step `load` failed: RuntimeError");

    let refused = &muster.api.items("/deliveries?state=failed").await[0];
    assert_eq!(refused["last_error"], "The mail server answered with status 550");
    assert!(!muster.database.dump().await.contains(Mailbox::PASSWORD));
}

#[tokio::test]
async fn people_are_mailed_what_is_theirs_to_act_on() {
    let (muster, mut mailbox) = start().await;
    muster.team("data").await;
    muster.api.patch("/users/admin", json!({"email": "admin@example.com"})).await.expect(200);
    let ada = muster.person("ada", "data", "member").await;
    let max = muster.person("max", "data", "maintainer").await;
    muster.person("mia", "data", "maintainer").await;
    muster.person("eve", "default", "maintainer").await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    muster.succeeds(max.post("/clusters/etl/refresh", "").await).await;
    assert_eq!(recipients(&new_mail(&muster, &mut mailbox).await), "ada eve max mia", "only their invitations");

    // Each event is about ada's cluster, and the job that max asked for.
    let mut told_of = async |event_type: &str, actor: &str| {
        let event = format!(
            "INSERT INTO events (cluster_id, job_id, type, message, actor)
             SELECT cluster_id, id, '{event_type}', 'It happened.', '{actor}' FROM jobs WHERE requested_by = 'max'"
        );
        muster.database.run(&event).await;
        recipients(&new_mail(&muster, &mut mailbox).await)
    };
    assert_eq!(told_of("drift.found", "muster").await, "ada");
    assert_eq!(told_of("budget.warning", "muster").await, "max mia");
    assert_eq!(told_of("approval.requested", "max").await, "mia");
    assert_eq!(told_of("approval.approved", "mia").await, "ada max");
    muster.api.patch("/users/mia", json!({"disabled": true})).await.expect(200);
    assert_eq!(told_of("approval.requested", "max").await, "admin");
    muster.api.delete("/teams/data/members/ada").await.expect(204);
    assert_eq!(told_of("approval.rejected", "admin").await, "max");
}

#[tokio::test]
async fn an_invitation_waits_sealed_for_a_worker_that_has_a_mail_server() {
    let (muster, mut mailbox) = (Muster::start().await, Mailbox::start().await);
    let invited = muster.api.post("/users", json!({"name": "ada", "email": "ada@example.com"})).await.expect(201);
    assert_eq!(invited["mailed"], false);
    let problem = muster.api.post("/webhooks", list("team@example.com")).await.refused(422, "invalid_request");
    assert_says(&problem["detail"], "MUSTER_SMTP_URL");
    assert!(muster.api.items("/deliveries").await.is_empty());

    let mut with_mail = muster.settings.clone();
    mailbox.serve(&mut with_mail);
    Server::start(&ServeSettings { no_worker: true, ..with_mail.clone() }).await.unwrap().stop().await;
    muster.api.post("/users/ada/invite", "").await.expect(200);
    let invited = muster.api.post("/users/ada/invite", "").await.expect(200);
    assert_eq!(invited["mailed"], true);
    // The worker that has no mail server makes a round, and another.
    for name in ["one", "two"] {
        muster.running(&with(&emr(), json!({"name": name}))).await;
        muster.has_queued_notifications().await;
    }
    let [waiting] = &muster.api.items("/deliveries").await[..] else { panic!("the new link replaces the old") };
    assert_eq!((&waiting["state"], &waiting["attempts"]), (&json!("pending"), &json!(0)));
    let (dump, token) = (muster.database.dump().await, text(&invited["invite_url"]).split_once('=').unwrap().1);
    assert!(!dump.contains(token) && !dump.contains(&hex::encode(token)));

    // This server offers no STARTTLS, so where that is required it gets neither the password nor the mail.
    let mut strict = with_mail.clone();
    strict.work.notify.smtp_url = Some(format!("{}?tls=required", mailbox.url));
    let strict = Server::start(&strict).await.unwrap();
    let error = async || muster.database.texts("SELECT last_error FROM deliveries WHERE last_error <> ''").await.pop();
    assert_says(eventually("a refusal", error).await, "STARTTLS");
    strict.stop().await;

    let _worker = Server::start(&with_mail).await.unwrap();
    muster.database.run("UPDATE deliveries SET run_at = now()").await;
    let mail = new_mail(&muster, &mut mailbox).await;
    assert_eq!(recipients(&mail), "ada");
    assert_says(text(&mail[0]["body"]), text(&invited["invite_url"]));
    assert!(muster.database.texts("SELECT summary FROM deliveries WHERE body IS NOT NULL").await.is_empty());
}

#[tokio::test]
async fn a_refused_login_is_explained_without_the_servers_words() {
    let (mut muster, mailbox) = start().await;
    for (login, words, state) in [
        ("microsoft", "550 5.7.30. From Microsoft 365, this means that it no longer takes a password", "failed"),
        ("mistyped", "535 5.7.8. The server refused the login", "pending"),
    ] {
        muster.settings.work.notify.smtp_url = Some(mailbox.url.replace("//muster:", &format!("//{login}:")));
        muster.restart().await;
        muster.api.post("/users", json!({"name": login, "email": "ada@example.com"})).await.expect(201);
        let delivery = format!("/deliveries/{}", text(&muster.api.items("/deliveries").await[0]["id"]));
        assert_eq!(has_error(&muster.api, &delivery, words).await["state"], state);
    }
    assert!(!muster.database.dump().await.contains(Mailbox::PASSWORD));
}
