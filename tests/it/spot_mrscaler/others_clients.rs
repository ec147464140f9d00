//! The sandbox and the adapter's bodies, each held to Spot's own SDK.

use super::*;
use crate::harness::process::{python, run};

#[tokio::test]
async fn spots_sdk_drives_the_sandbox_and_has_a_place_for_what_muster_sends() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    for strategy in ["new", "clone", "wrap"] {
        let document = with(&everything(strategy), json!({"name": strategy}));
        muster.succeeds(muster.api.post("/clusters", document).await).await;
    }
    muster.succeeds(muster.scale("wrap", "task", 8).await).await;
    let sent = json!(bodies(&muster).await).to_string();

    let cloud = Cloud::start().await;
    cloud.freeze().await;
    let ran = run(python("sandbox_spot.py", home.path()).env("SANDBOX_URL", cloud.url()), &sent).await.exits(0);
    assert!(ran.err.trim_end().ends_with("OK") && !ran.err.contains("Ran 0 tests"), "{}", ran.err);
}
