//! The pages of templates, over plain HTTP and in Chromium.

use serde_json::json;

use crate::{
    harness::{
        process::{python, run},
        *,
    },
    pages::{Browser, hidden_field},
    templates::{data_team, spark},
};

#[tokio::test]
async fn a_maintainer_keeps_templates_from_the_pages() {
    let (muster, [mia, ..]) = data_team().await;
    let browser = Browser::signed_in_as(&muster, "mia").await;
    assert_says(browser.get("/templates").await.text, "/templates/new?starter=emr-spark");
    assert_says(browser.get("/templates/new?starter=emr-spark").await.text, "# yours");
    let refused = browser.post("/templates/new", &[("yaml", "# my note\nname: spark")]).await;
    assert!(refused.status == 422 && refused.text.contains("# my note") && refused.text.contains("is required"));

    let hostile = "<script>alert(1)</script>";
    let mut template = with(&spark(), json!({"title": hostile, "description": hostile}));
    template["parameters"][2] =
        json!({"name": "it", "type": "choice", "label": hostile, "choices": [hostile], "paths": ["description"]});
    let saved = browser.post("/templates/new", &[("yaml", &template.to_string())]).await;
    let at = saved.header("location");
    let form = [("name", "etl"), ("parameters.it", hostile)];
    let plan = browser.post(&format!("{at}/plan"), &form).await;
    let version = hidden_field(&plan, "version");
    let mut pages = vec![plan, browser.get("/templates").await, browser.post(at, &form).await];
    for page in ["edit", "versions", "delete"] {
        pages.push(browser.get(&format!("{at}/{page}")).await);
    }
    for page in pages {
        assert!(page.status == 200 && page.text.contains("alert(1)") && !page.text.contains(hostile), "{}", page.text);
    }

    browser.post(&format!("{at}/edit"), &[("yaml", &spark().to_string())]).await.expect(303);
    let stale = browser.post(&format!("{at}/launch"), &[("name", "etl"), ("version", &version)]).await;
    assert_eq!((stale.status, &*hidden_field(&stale, "version")), (412, "2"));
    let member = Browser::signed_in_as(&muster, "ada").await;
    for page in ["new", "spark/edit", "spark/versions", "spark/delete"] {
        member.get(&format!("/templates/{page}")).await.expect(403);
    }
    browser.post(&format!("{at}/delete"), &[]).await.expect(303);
    assert!(mia.items("/templates").await.is_empty());
}

#[tokio::test]
async fn chromium_launches_from_a_template_and_changes_the_values() {
    let ((muster, [mia, ..]), home) = (data_team().await, tempfile::TempDir::new().unwrap());
    muster.set_prices("aws-emr", &[("m5.xlarge", 0.25), ("r5.xlarge", 0.5)]).await;
    mia.post("/templates", spark()).await.expect(201);
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    let (link, maintainers_link) = (muster.sign_in_link_of("ada").await, muster.sign_in_link_of("mia").await);
    run(python("browser_templates.py", home.path()).arg(link).args(screenshots), &maintainers_link).await.exits(0);

    let values = json!({"workers": 4, "machine": "r5.xlarge", "project": "none"});
    assert_eq!(muster.cluster("my-spark").await["template"]["parameters"], values);
}
