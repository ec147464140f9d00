//! The pages for scaling, in Chromium.

use super::{backtests::TRACE, *};
use crate::harness::process::{python, run};

#[tokio::test]
async fn chromium_reads_the_outlook_extends_holds_sees_charts_and_backtests() {
    let (muster, home) = (Muster::with_policy(json!({})).await, tempfile::tempdir().unwrap());
    let document = with(&document_in(&file("examples/aws-emr/autoscaled.yaml")), json!({"name": "etl"}));
    muster.running(&document).await;
    muster.push_bursts().await;
    let mut browser = python("browser_scaling.py", home.path());
    browser
        .env("TRACE", file(TRACE))
        .arg(muster.sign_in_link().await)
        .args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"));
    run(&mut browser, "").await.exits(0);
    assert_eq!(muster.messages("cluster.extended").await.len(), 2);
    assert_says(&muster.messages("scaling.held").await[0], "`burst` is held at 6");
}
