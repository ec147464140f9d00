//! The editor, and the plan page that it leads to.

use quick_xml::escape::unescape;
use serde_json::{Value, json};

use crate::{
    harness::{
        process::{MUSTER, Shell, isolated, python, run},
        *,
    },
    pages::{Browser, hidden_field},
    templates::spark,
};

/// Sends the form of `page` with these controls changed, or these buttons pressed.
async fn send(browser: &Browser, page: &Reply, path: &str, changes: &[(&str, &str)]) -> Reply {
    browser.post(path, &[&[("sealed", &*hidden_field(page, "sealed")), ("_form", "true")], changes].concat()).await
}

async fn confirm(browser: &Browser, plan: &Reply) {
    browser.post("/plan/apply", &[("sealed", &hidden_field(plan, "sealed"))]).await.expect(303);
}

/// The blocks that a plan's page offers to copy.
fn commands(plan: &Reply) -> Vec<String> {
    let blocks = plan.text.split(r#"<div class="copyable"><pre>"#).skip(1);
    blocks.map(|rest| unescape(rest.split("</pre>").next().unwrap()).unwrap().into()).collect()
}

async fn run_line(shell: &Shell, line: &str) {
    let line = line.replacen("muster ", &format!("'{MUSTER}' "), usize::from(line.starts_with("muster")));
    run(shell.signed_in(isolated("sh", shell.home.path())).args(["-c", &line]), "y\n").await.exits(0);
}

#[tokio::test]
async fn chromium_connects_an_account_launches_in_three_clicks_and_edits() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    muster.api.post("/templates", spark()).await.expect(201);
    muster.remove_accounts().await;
    let mut journey = python("browser_newcomer.py", home.path());
    journey.arg(muster.sign_in_link().await).args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"));
    run(&mut journey, muster.cloud.url()).await.exits(0);

    let document = muster.cluster("admin-first").await["document"].take();
    assert_eq!(document["labels"], json!({"tier": "gold", "version": "2.10"}));
    assert_eq!(document["spec"]["task_instance_groups"], json!([{"name": "burst", "instance_type": "r5.xlarge"}]));
}

#[tokio::test]
async fn an_edit_of_one_field_keeps_secrets_and_what_others_changed_meanwhile() {
    let muster = Muster::start().await;
    let kerberos = json!({"security_configuration": "kdc", "kerberos_attributes": {"realm": "A", "kdc_admin_password": "hunter2-hunter2"}});
    muster.running(&with_spec(&emr(), kerberos)).await;
    let browser = Browser::signed_in(&muster).await;
    let editor = browser.get("/clusters/etl/edit").await;
    let scaled = muster.succeeds(muster.scale("etl", "core", 5).await).await;

    let typed = [("description", "mine"), ("spec.kerberos_attributes.kdc_admin_password", "[redacted]")];
    confirm(&browser, &send(&browser, &editor, "/plan", &typed).await).await;
    assert_eq!(muster.cluster("etl").await["document"], with(&scaled["document"], json!({"description": "mine"})));
    assert_eq!(muster.api.items("/clusters/etl/revisions").await[0]["changes"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_typed_secret_outlives_errors_and_never_comes_back_in_the_form() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    let secret = [
        ("spec.security_configuration", "kdc"),
        ("spec.kerberos_attributes.realm", "A"),
        ("spec.kerberos_attributes.kdc_admin_password", "hunter2-hunter2"),
        ("labels", "no sign here"),
    ];
    let refused = send(&browser, &browser.get("/new/aws-emr?name=etl").await, "/plan", &secret).await;
    assert!(
        refused.status == 422 && refused.text.contains("no sign here</textarea>") && !refused.text.contains("hunter2")
    );
    confirm(&browser, &send(&browser, &refused, "/plan", &[("labels", "")]).await).await;
    muster.reaches("etl", "running").await;
    assert_says(&muster.cloud.take_writes().await.1[0], "hunter2-hunter2");
}

#[tokio::test]
async fn a_template_opens_in_the_editor_and_broken_yaml_stays_as_it_was_typed() {
    let muster = Muster::start().await;
    muster.api.post("/templates", spark()).await.expect(201);
    let browser = Browser::signed_in(&muster).await;
    let opened =
        browser.post("/templates/spark/plan", &[("name", "etl"), ("parameters.workers", "7"), ("_view", "form")]).await;
    assert_says(send(&browser, &opened, "/plan/revise", &[("_view", "yaml")]).await.text, "instance_count: 7");

    for (yaml, cause) in [("kind: [aws-emr", "broken YAML at line"), ("name: etl", "must name a kind")] {
        let stayed = browser.post("/plan/revise", &[("_yaml", yaml), ("_view", "form")]).await;
        assert!(stayed.status == 422 && stayed.text.contains(&format!("{yaml}</textarea>")), "{}", stayed.gist());
        assert_says(stayed.text, cause);
    }
}

#[tokio::test]
async fn the_commands_on_a_plan_page_do_what_its_button_does() {
    let shell = Shell::new().await;
    let (muster, browser) = (&shell.muster, Browser::signed_in(&shell.muster).await);
    let by_command = async |document: Value, which: usize| {
        let (name, yaml) = (text(&document["name"]), document.to_string());
        let plan = match muster.api.get(&format!("/clusters/{name}")).await.status {
            404 => browser.post("/plan", &[("_yaml", &yaml)]).await,
            _ => browser.plan_edit(name, &yaml).await,
        };
        let blocks = commands(&plan);
        std::fs::write(shell.home.path().join(format!("{}.yaml", text(&document["name"]))), &blocks[0]).unwrap();
        run_line(&shell, &blocks[which]).await;
        muster.reaches(text(&document["name"]), "running").await["document"]["spec"].take()
    };
    for (name, which) in [("by-muster", 1), ("by-curl", 2)] {
        let replaced = with_spec(&emr_of(name, 3), json!({"release_label": "emr-7.6.0"}));
        for document in [emr_of(name, 2), emr_of(name, 3), replaced] {
            assert_eq!(by_command(document.clone(), which).await, document["spec"]);
        }
    }

    let note = json!({"name": "note", "type": "string", "paths": ["description"]});
    muster.api.post("/templates", with(&spark(), json!({"parameters": [note]}))).await.expect(201);
    let awkward = r#"it's $(touch x) "so""#;
    for (which, name) in ["one", "two"].into_iter().enumerate() {
        let plan = browser.post("/templates/spark/plan", &[("name", name), ("parameters.note", awkward)]).await;
        run_line(&shell, &commands(&plan)[which]).await;
        assert_eq!(muster.cluster(name).await["description"], awkward);
    }
}

#[tokio::test]
async fn a_size_that_is_refused_stays_in_its_box() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let refused = browser.post("/clusters/etl/scale", &[("group", "core"), ("count", "20000")]).await;
    assert_says(&refused.text, r#"value="20000" required aria-label="Size of core""#);
}
