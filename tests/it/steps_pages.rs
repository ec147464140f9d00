//! The pages of steps: in Chromium, and as plain forms.

use serde_json::json;

use crate::{
    harness::{
        process::{Running, python},
        *,
    },
    pages::{Browser, hidden_field},
    steps_command_line::{logged, transient},
};

#[tokio::test]
async fn chromium_submits_a_step_follows_its_log_through_a_restart_and_cancels_it() {
    let (mut muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    muster.running(&logged()).await;
    muster.cloud.freeze().await;
    let mut journey = python("browser_steps.py", home.path());
    journey.arg(muster.sign_in_link().await).args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"));
    let mut journey = Running::start(journey.env("SANDBOX", muster.cloud.url()));
    journey.says("restart").await;
    muster.restart_in_place().await;
    assert!(journey.child.wait().await.unwrap().success());
}

#[tokio::test]
async fn the_page_that_terminates_names_the_steps_that_it_would_cut_off() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let submit = async |name| {
        muster.api.post("/clusters/etl/steps", json!({"name": name, "type": "pyspark", "file": "s3://a/b.py"})).await
    };
    muster.ended(&submit("done").await.expect(202)["job"]).await;
    assert!(!browser.get("/clusters/etl/terminate").await.text.contains("have not finished"));

    muster.cloud.freeze().await;
    submit("nightly").await.expect(202);
    let page = browser.get("/clusters/etl/terminate").await.text;
    assert_says(&page, "<code>nightly</code>");
    assert!(!page.contains("<code>done</code>"));
}

#[tokio::test]
async fn a_form_makes_one_step_however_often_it_is_sent_and_pages_say_what_is_missing() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let once = hidden_field(&browser.get("/clusters/etl/new-step").await, "_form_id");
    let send = async |timeout: &str| {
        let step = [("name", "<script>"), ("type", "pyspark"), ("file", "a.py"), ("timeout", timeout)];
        let lists =
            [("args", " a, \"b\" \r\n- c: d\r\n\r\n"), ("py_files", " b.zip\r\n\r\nc.zip"), ("_form_id", &once)];
        browser.post("/clusters/etl/new-step", &[&step[..], &lists].concat()).await
    };
    let refused = send("soon").await;
    assert_eq!(refused.status, 422);
    assert_says(&refused.text, r#"aria-describedby="timeout-notes" aria-invalid="true""#);
    assert_says(&refused.text, "\r\n- c: d\r\n");

    let (first, second) = tokio::join!(send("1h"), send("1h"));
    let page = first.header("location");
    assert_eq!((first.status, second.header("location")), (303, page));
    let [step] = &muster.api.items("/clusters/etl/steps").await[..] else { panic!("not just one step") };
    assert_eq!(step["spec"]["args"], json!([" a, \"b\" ", "- c: d"]));
    assert_eq!(step["spec"]["py_files"], json!(["b.zip", "c.zip"]));
    muster.ended(&json!({"id": step["job_id"]})).await;

    let of_job = format!("/jobs/{}/step", text(&step["job_id"]));
    assert_eq!(browser.get(&of_job).await.header("location"), page);
    let pages = browser.crawl().await;
    assert_says(&pages["/jobs"], &of_job);
    assert_says(&pages[page], "spec.log_uri");
    assert!(pages.values().all(|page| !page.contains("<script>")));

    let cce = muster.running(&document_in(&file("examples/flexibleengine-cce/minimal.yaml"))).await;
    let why = muster_providers::kind_named("flexibleengine-cce").unwrap().about().steps.unwrap_err();
    let page = browser.get(&format!("/clusters/{}", text(&cce["id"]))).await.text;
    assert_says(&page, why.split(['`', '\'']).next().unwrap());
    assert!(!page.contains("Submit a step"));
}

#[tokio::test]
async fn an_edit_keeps_the_steps_and_a_run_says_that_it_ends_its_cluster() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let browser = Browser::signed_in(&muster).await;
    let args =
        json!(["", " ", "two\nlines", "ends\n\n", "\n starts", "cr\r\nlf", "007", "null", "a: b #c", "x ".repeat(99)]);
    let steps = json!([{"name": "load", "type": "pyspark", "file": "gs://etl/load.py", "args": args}]);
    // As a browser sends a box of text.
    let typed = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let spec = json!({"cluster_config": {"software_config": {"image_version": "2.2-debian12"}}});
    let document =
        json!({"kind": "gcp-dataproc", "name": "odd", "spec": spec, "steps": steps, "lifetime": {"after_steps": true}});
    let plan = browser.post("/plan", &[("_yaml", &typed(&serde_saphyr::to_string(&document).unwrap()))]).await;
    assert_says(&plan.text, "runs 1 step. It is then terminated");
    browser.post("/plan/apply", &[("sealed", &hidden_field(&plan, "sealed"))]).await.expect(303);

    let editor = browser.get("/clusters/odd/edit?as=yaml").await.text;
    let shown = editor.split("<textarea").nth(1).unwrap().split(['>', '<']).nth(1).unwrap();
    let shown = quick_xml::escape::unescape(shown).unwrap();
    let plan = browser.plan_edit("odd", &typed(&format!("description: edited{shown}"))).await;
    browser.post("/plan/apply", &[("sealed", &hidden_field(&plan, "sealed"))]).await.expect(303);
    let document = muster.cluster("odd").await["document"].take();
    assert_eq!((&document["description"], &document["steps"]), (&json!("edited"), &steps));

    let run = muster.api.post("/clusters", transient(&[])).await.expect(202)["job"].take();
    assert_says(browser.get("/clusters/etl").await.text, r#"/terminate">Cancel and terminate"#);
    browser.post("/clusters/etl/terminate", &[("name", "etl")]).await.expect(303);
    muster.cloud.thaw().await;
    assert_ne!(muster.ended(&run).await["state"], "succeeded");
    muster.reaches("etl", "terminated").await;
}
