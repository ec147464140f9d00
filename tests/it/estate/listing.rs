//! Long lists: read once, and carried on after a throttle.

use super::*;

/// Has the sandbox run this many clusters.
pub async fn many(muster: &Muster, count: usize) {
    let home = tempfile::TempDir::new().unwrap();
    let input = json!({"url": muster.cloud.url(), "count": count});
    run(&mut python("start_many.py", home.path()), &input.to_string()).await.exits(0);
    muster.cloud.forget_calls().await;
}

async fn lists(muster: &Muster) -> Vec<Value> {
    muster.cloud.calls().await.into_iter().filter(|call| call["operation"] == "ListClusters").collect()
}

#[tokio::test]
async fn discover_lists_once_for_all_its_pages_and_resumes_after_a_throttle() {
    let shell = crate::harness::process::Shell::new().await;
    let muster = &shell.muster;
    many(muster, 620).await;
    let fault = json!({"operation": "ListClusters", "effect": "throttle", "times": 2, "skip": 5});
    muster.cloud.control(Method::POST, "/faults", fault).await;
    assert_eq!(shell.run("discover aws-emr").await.exits(0).out.lines().count(), 1 + 620);
    // 13 pages of 50, and the two that were throttled.
    assert_eq!(lists(muster).await.len(), 15);
    assert_eq!(muster.api.items("/accounts/aws-emr/discover?limit=500").await.len(), 500);
    assert_eq!(lists(muster).await.len(), 15);
}

#[tokio::test]
async fn a_long_list_reports_its_progress_and_the_next_request_carries_on() {
    let muster = Muster::start().await;
    many(&muster, 620).await;
    let fault = json!({"operation": "ListClusters", "effect": "throttle", "times": 100_000, "skip": 11});
    muster.cloud.control(Method::POST, "/faults", fault).await;
    let problem = muster.api.get("/accounts/aws-emr/discover?wait=3").await.refused(503, "still_listing");
    assert_says(&problem["detail"], "550 clusters so far");
    muster.cloud.clear_faults().await;
    muster.api.get("/accounts/aws-emr/discover").await.expect(200);
    assert_eq!(lists(&muster).await.iter().filter(|call| call["status"] == 200).count(), 13);
}
