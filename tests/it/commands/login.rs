//! Logging the command line in through a browser.

use serde_json::json;

use crate::{
    harness::{process::*, *},
    pages::Browser,
};

#[tokio::test]
async fn a_login_gives_the_token_of_whoever_approves_and_a_logout_revokes_it() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    muster.person("ada", "default", "viewer").await;
    let (browser, url) = (Browser::signed_in_as(&muster, "ada").await, &muster.server().url);
    let command = |line: &str| {
        let mut command = isolated(MUSTER, home.path());
        command.args(line.split(' '));
        command
    };
    for (button, exit) in [("deny", 1), ("approve", 0)] {
        let mut login = Running::start(&mut command(&format!("login {url} --web")));
        let code = login.says(&format!("Open {url}/device in a browser on any machine, and type the code")).await;
        browser.post("/device", &[("code", &code), (button, "true")]).await.expect(303);
        assert_says(
            browser.post("/device", &[("code", &code), ("approve", "true")]).await.text,
            "is wrong, already used",
        );
        assert_eq!(login.child.wait().await.unwrap().code(), Some(exit));
    }
    assert_says(run(&mut command("whoami"), "").await.exits(0).out, "ada");
    let tokens = async || {
        muster.api.items("/tokens").await.iter().filter(|it| text(&it["name"]).starts_with("muster login")).count()
    };
    assert_eq!(tokens().await, 1);
    assert_says(run(&mut command("logout"), "").await.exits(0).out, "Its token is revoked.");
    assert_eq!(tokens().await, 0);
    assert_says(run(&mut command("whoami"), "").await.exits(1).err, "muster login");
    assert_says(run(&mut command(&format!("login {url}")), "\n").await.exits(1).err, "not a token");
}

#[tokio::test]
async fn a_device_code_gives_one_token_and_none_after_its_time() {
    let muster = Muster::start().await;
    let (anyone, browser) = (muster.api.as_bearer_of(None), Browser::signed_in(&muster).await);
    let approved = async || {
        let started = anyone.post("/logins", json!({"name": "laptop"})).await.expect(201);
        let poll = json!({"device_code": started["device_code"]});
        assert_eq!(anyone.post("/logins/token", &poll).await.expect(200), json!({"state": "pending", "token": null}));
        browser.post("/device", &[("code", text(&started["user_code"])), ("approve", "true")]).await.expect(303);
        anyone.post("/logins/token", json!({"device_code": started["user_code"]})).await.expect(404);
        poll
    };
    let poll = approved().await;
    let replies = futures::future::join_all((0..4).map(|_| anyone.post("/logins/token", &poll))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);

    let poll = approved().await;
    muster.database.run("UPDATE logins SET expires_at = now()").await;
    anyone.post("/logins/token", &poll).await.expect(404);
    anyone.post("/logins", "x".repeat(2 << 20)).await.refused(413, "too_large");
}
