//! What is refused or doubted in `autoscaling`, `schedules` and `lifetime`.

use super::*;
use crate::every_kind::minimal;

#[tokio::test]
async fn each_fault_is_reported_at_its_place_and_each_doubt_as_a_warning() {
    let muster = Muster::start().await;
    muster.set_account("aws-emr", json!({"refresh_seconds": 60})).await;
    let plan = async |base: &Value, patch: Value| muster.api.post("/plans", with(base, patch)).await;
    let rule =
        |metric, action| json!({"metric": metric, "operator": "gt", "threshold": 1, "periods": 2, "action": action});
    let add = json!({"type": "adjust", "value": 1});

    let faulty = json!({
        "autoscaling": [
            {"group": "core", "min": 5, "max": 2, "rules": [rule("a b", add.clone()), rule("lag", json!({"type": "set", "value": -1}))]},
            {"group": "core", "min": 1, "max": 2}, {"group": "master", "min": 1, "max": 2}, {"group": "task", "min": 1, "max": 2},
        ],
        "schedules": [
            {"cron": "61 * * * *", "timezone": "Mars/Olympus", "action": "terminate", "count": 1},
            {"cron": "0 0 30 2 *", "action": "scale"},
            {"cron": "@daily", "action": "scale", "group": "core", "min": 9},
            {"cron": "@daily", "action": "scale", "group": "core"},
        ],
        "lifetime": {"idle": "soon", "when": [{"metric": "lag", "operator": "lt", "threshold": 1, "period": "2d"}]},
    });
    let problem = plan(&emr(), faulty).await.refused(422, "invalid_document");
    let expected = "autoscaling[0].rules[0].metric lifetime.idle autoscaling[0].min autoscaling[0].rules[1].action.value \
        autoscaling[1].group autoscaling[2].group autoscaling[3].group schedules[0].cron schedules[0].timezone schedules[0].count \
        schedules[1].cron schedules[1].group schedules[2].min schedules[3].count lifetime.when[0].period";
    assert_eq!(paths(&problem["errors"]).join(" "), expected);

    let stop =
        plan(&emr(), json!({"schedules": [{"cron": "@daily", "action": "stop"}]})).await.refused(422, "unsupported");
    assert_eq!(paths(&stop["errors"]), ["schedules[0].action"]);
    let of = |kind| minimal(muster_providers::kind_named(kind).unwrap());
    let following = |group, max| json!({"autoscaling": [{"group": group, "min": 2, "max": max}]});
    let rivalled = document_in(&file("examples/flexibleengine-cce/autoscaled.yaml"));
    assert_says(plan(&rivalled, following("pool", 5)).await.refused(422, "invalid_document"), "would fight");
    assert_eq!(
        paths(&plan(&of("spot-mrscaler"), following("task", 11)).await.expect(422)["errors"]),
        ["autoscaling[0].max"]
    );

    assert_eq!(
        plan(&emr(), following("core", 5)).await.expect(200)["warnings"],
        plan(&emr(), json!({})).await.expect(200)["warnings"]
    );
    let unmeasured = plan(&of("flexibleengine-cce"), with(&following("pool", 5), json!({"lifetime": {"idle": "1h"}})))
        .await
        .expect(200);
    assert_eq!(paths(&unmeasured["warnings"]), ["autoscaling[0]", "lifetime.idle"]);
    let rules = [rule("node_pending", add.clone()), rule("nodes_pending", add.clone()), rule("queue_depth", add)];
    let doubtful =
        plan(&emr(), json!({"autoscaling": [{"group": "core", "min": 1, "max": 5, "rules": rules}]})).await.expect(200);
    assert_says(&doubtful["warnings"], "did you mean `nodes_pending`?");
    assert_eq!(paths(&doubtful["warnings"]), ["autoscaling[0].rules[0].metric", "autoscaling[0].rules[1].period"]);
}
