//! The pages: the journey in Chromium, and their defences over plain HTTP.

use std::collections::{BTreeMap, btree_map::Entry};

use reqwest::Method;
use serde_json::json;

use crate::{
    forms::Form,
    harness::{
        process::{python, run},
        *,
    },
};

#[derive(Clone)]
pub struct Browser {
    http: Http,
    pub cookie: String,
    pub csrf: String,
}

impl Browser {
    pub async fn signed_in(muster: &Muster) -> Self {
        Self::signed_in_as(muster, "admin").await
    }

    pub async fn signed_in_as(muster: &Muster, name: &str) -> Self {
        let entered = Http::new(&muster.sign_in_link_of(name).await, None).get("").await;
        let cookie = entered.header("set-cookie").split(';').next().unwrap().to_owned();
        Self::with_cookie(muster, cookie).await
    }

    pub async fn with_cookie(muster: &Muster, cookie: String) -> Self {
        let mut browser = Self { http: Http::new(&muster.server().url, None), cookie, csrf: String::new() };
        browser.csrf = hidden_field(&browser.get("/clusters").await, "csrf");
        browser
    }

    /// The same sign-in at another server of the installation.
    pub fn at(self, url: &str) -> Self {
        Self { http: Http::new(url, None), ..self }
    }

    /// Every page that links lead to from the first, by its address. Queries are left off, and a download counts as empty.
    pub async fn crawl(&self) -> BTreeMap<String, String> {
        let (mut pages, mut queue) = (BTreeMap::new(), vec!["/".to_owned()]);
        while let Some(path) = queue.pop() {
            if let Entry::Vacant(entry) = pages.entry(path) {
                let page = self.get(entry.key()).await;
                assert!(page.status < 400, "{}: {}", entry.key(), page.gist());
                let links = page.text.split(r#"<a "#).filter_map(|tag| tag.split('>').next()?.split_once(r#"href="/"#));
                queue.extend(links.map(|(_, rest)| format!("/{}", rest.split(['"', '?', '#']).next().unwrap())));
                entry.insert(if page.header("content-disposition").is_empty() { page.text } else { String::new() });
            }
        }
        pages
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.http.request(Method::GET, path).header("cookie", &self.cookie)).await
    }

    /// Sends a new form. A redirect to its stored result is followed, and any other is returned.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let id = uuid::Uuid::new_v4().to_string();
        let page = if ["/sign-in", "/invitation"].contains(&path) { path } else { "/" };
        let fields = [fields, &[("csrf", self.csrf.as_str()), ("_form_id", &id), ("_page", page)]].concat();
        let answer = self.post_exactly(path, &fields).await;
        if answer.header("location").contains("result=") { self.get(answer.header("location")).await } else { answer }
    }

    pub async fn post_exactly(&self, path: &str, fields: &impl serde::Serialize) -> Reply {
        Reply::to(self.http.request(Method::POST, path).header("cookie", &self.cookie).form(fields)).await
    }

    /// Sends the form as multipart, with `content` in its input `file`.
    pub async fn upload(&self, form: &Form, boundary: &str, content: &str) -> Reply {
        let part = |name: &str, value: &str| {
            format!("--{boundary}\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
        };
        let fields: String = form.fields.iter().map(|(name, value)| part(&format!("\"{name}\""), value)).collect();
        let body = format!("{fields}{}--{boundary}--\r\n", part(r#""file"; filename="a.csv""#, content));
        let request = self.http.request(Method::POST, &form.action).header("cookie", &self.cookie);
        Reply::to(request.header("content-type", format!("multipart/form-data; boundary={boundary}")).body(body)).await
    }

    /// The plan of an edit that types `yaml` into the cluster's editor.
    pub async fn plan_edit(&self, cluster: &str, yaml: &str) -> Reply {
        let editor = self.get(&format!("/clusters/{cluster}/edit?as=yaml")).await;
        self.post("/plan", &[("sealed", &hidden_field(&editor, "sealed")), ("_yaml", yaml)]).await
    }
}

pub fn hidden_field(page: &Reply, name: &str) -> String {
    page.text.split(&format!(r#"name="{name}" value=""#)).nth(1).unwrap().split('"').next().unwrap().into()
}

#[tokio::test]
async fn chromium_signs_in_creates_scales_and_terminates() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    // Slow enough that the page is open before the cluster runs.
    muster.cloud.control(Method::POST, "/clock", json!({"speed": 8})).await;
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    run(python("browser.py", home.path()).arg(muster.sign_in_link().await).args(screenshots), "").await.exits(0);

    muster.reaches("no-script", "terminated").await;
    assert_eq!(muster.cluster("from-browser").await["document"]["spec"]["core_instance_group"]["instance_count"], 5);
    assert!(muster.cloud.live().await.is_empty());
}

#[tokio::test]
async fn chromium_adopts_settles_drift_replaces_and_goes_back() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    let named = |name: &str| with(&emr(), json!({"name": name, "spec": {"name": format!("&lt;i&gt;{name}")}}));
    for name in ["one", "two"] {
        muster.running(&named(name)).await;
        muster.forget(name).await;
    }
    let drifting = muster.running(&emr()).await;
    muster.cloud.meddle(&drifting, json!({"action": "resize", "group": "core", "count": 4})).await;
    eventually("drift", async || muster.drift("etl").await.pop()).await;
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    run(python("browser_ownership.py", home.path()).arg(muster.sign_in_link().await).args(screenshots), "")
        .await
        .exits(0);

    assert_eq!(muster.cluster("second").await["state"], "forgotten");
    assert_ne!(muster.cluster("etl").await["provider_id"], drifting["provider_id"]);
    assert_eq!(muster.cloud.live().await.len(), 3);
}

#[tokio::test]
async fn chromium_sets_a_team_up_and_takes_a_cluster_through_approval() {
    let (muster, home) = (Muster::with_policy(json!({})).await, tempfile::TempDir::new().unwrap());
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    run(python("browser_team.py", home.path()).arg(muster.sign_in_link().await).args(screenshots), "").await.exits(0);

    let cluster = muster.cluster("large").await;
    assert_eq!((&cluster["owner"], &cluster["labels"]), (&json!("bo"), &json!({"tier": "bronze"})));
    assert_eq!(cluster["document"]["spec"]["service_role"], "PlatformRole");
}

#[tokio::test]
async fn a_link_signs_in_once_and_pages_need_a_cookie() {
    let muster = Muster::start().await;
    let link = Http::new(&muster.sign_in_link().await, None);
    Reply::to(link.request(Method::HEAD, "")).await.expect(200);
    let entered = link.get("").await;
    assert_says(entered.header("set-cookie"), "HttpOnly; SameSite=Lax");
    link.get("").await.expect(401);

    let stranger = Http::new(&muster.server().url, muster.api.token.as_deref());
    for path in ["/clusters", "/clusters/etl", "/new", "/jobs", "/accounts", "/profile", "/live"] {
        let reply = stranger.get(path).await;
        assert_eq!((reply.status, reply.header("location").split('?').next()), (303, Some("/sign-in")), "{path}");
        assert_says(reply.header("content-security-policy"), "default-src 'none'");
    }
}

#[tokio::test]
async fn a_form_from_elsewhere_changes_nothing() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let mut browser = Browser::signed_in(&muster).await;
    let fields = [("csrf", browser.csrf.as_str()), ("name", "etl")];
    let request = browser.http.request(Method::POST, "/clusters/etl/terminate").header("cookie", &browser.cookie);
    Reply::to(request.header("sec-fetch-site", "cross-site").form(&fields)).await.expect(403);
    browser.csrf = Browser::signed_in(&muster).await.csrf;
    browser.post("/clusters/etl/terminate", &[("name", "etl")]).await.expect(403);
    assert_eq!(muster.cluster("etl").await["state"], "running");
}

#[tokio::test]
async fn setting_a_password_ends_other_sign_ins() {
    let muster = Muster::start().await;
    let (one, other) = (Browser::signed_in(&muster).await, Browser::signed_in(&muster).await);
    assert_says(one.post("/profile/password", &[("password", "short")]).await.text, "10 to 1000 characters");
    one.post("/profile/password", &[("password", "long enough now")]).await.expect(303);
    other.get("/clusters").await.expect(303);
}

#[tokio::test]
async fn a_plan_that_has_gone_stale_is_not_applied() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let plan = browser.plan_edit("etl", &with(&emr(), json!({"description": "mine"})).to_string()).await;
    muster.succeeds(muster.scale("etl", "core", 5).await).await;

    let refused = browser.post("/plan/apply", &[("sealed", &hidden_field(&plan, "sealed"))]).await;
    assert_eq!(refused.status, 412);
    assert_says(&refused.text, "mine");
    assert_eq!(group(&muster.cluster("etl").await, "core")["desired"], 5);
}

#[tokio::test]
async fn users_and_providers_text_stays_text() {
    let muster = Muster::start().await;
    let hostile = "<script>alert(1)</script>";
    muster.cloud.fail_once("RunJobFlow", json!({"reject": {"code": "ValidationException", "message": hostile}})).await;
    let group = json!({"name": hostile, "instance_type": "m5.xlarge"});
    let document = with(&emr(), json!({"description": hostile, "spec": {"task_instance_groups": [group]}}));
    muster.fails(muster.api.post("/clusters", &document).await).await;

    // EMR refuses such a label.
    let labels = json!({"name": "labelled", "labels": {hostile: hostile}});
    muster.running(&with(&document_in(&file("examples/byteplus-emr/minimal.yaml")), labels)).await;

    let rule = json!({"path": format!("labels[{}]", json!(hostile)), "none_of": ["<script>"], "message": hostile});
    muster.set_policy(json!({"approval_above_hourly_cost": 0, "rules": [rule]})).await;
    let ada = muster.person("ada", "default", "member").await;
    let job = ada.post("/clusters", with(&document, json!({"name": "large"}))).await.expect(202)["job"].take();
    muster.api.post(&format!("/approvals/{}/reject", text(&job["id"])), json!({"comment": hostile})).await.expect(200);
    muster.api.post("/tokens", json!({"name": hostile})).await.expect(201);

    let browser = Browser::signed_in(&muster).await;
    let mut pages = browser.crawl().await;
    pages.insert("/plan".into(), browser.post("/plan", &[("_yaml", &document.to_string())]).await.text);
    for (path, page) in &pages {
        assert!(!page.contains("<script>"), "{path}");
    }
    let of_job = format!("/approvals/{}", text(&job["id"]));
    for path in ["/plan", "/jobs", "/audit", "/profile", "/teams/default", "/new/aws-emr", &of_job] {
        assert_says(&pages[path], "alert(1)");
    }
    for path in ["/clusters/etl", "/clusters/labelled"] {
        assert_says(browser.get(path).await.text, "alert(1)");
    }
}

#[tokio::test]
async fn an_account_is_connected_and_edited_from_its_form() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    let settings =
        [("name", "second"), ("region", "eu-west-1"), ("endpoint", muster.cloud.url()), ("teams", "default")];
    let keys = |secret| {
        [
            ("credentials.type", "keys"),
            ("credentials.access_key_id", "SANDBOX000000000002"),
            ("credentials.secret_access_key", secret),
        ]
    };

    let refused = browser.post("/accounts/new/aws-emr", &[&settings[..], &keys("a-wrong-secret")].concat()).await;
    assert!(
        refused.status == 422
            && refused.text.contains("SignatureDoesNotMatch")
            && !refused.text.contains("a-wrong-secret")
    );
    muster.api.get("/accounts/second").await.expect(404);

    browser.post("/accounts/new/aws-emr", &[&settings[..], &keys("sandbox-secret")].concat()).await.expect(303);
    assert_says(browser.get("/accounts/second").await.text, "eu-west-1");
    browser.post("/accounts/second", &[&settings[..], &[("settle_seconds", "7")]].concat()).await.expect(303);
    let account = muster.api.get("/accounts/second").await.expect(200);
    assert_eq!((&account["settle_seconds"], &account["status"]["identity"]), (&json!(7), &json!("000000000002")));
}
