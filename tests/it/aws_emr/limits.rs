//! What AWS documents as invalid, and what a cluster needs from the rest of the account.

use serde_json::json;

use super::{console::Console, *};

#[tokio::test]
async fn what_aws_documents_as_invalid_is_refused_and_what_may_fail_gets_a_warning() {
    let muster = Muster::start().await;
    let io2 = json!({"ebs_configs": [{"size": 50, "type": "io2", "iops": 500}]});
    let own_bucket =
        json!({"s3_logging_configuration": {"log_type_upload_policy": {"system_logs": "on-customer-s3only"}}});
    let refused = [
        (json!({"tags": {"owner": "R&D"}}), r#"tags["owner"]"#, "has a `&`"),
        (json!({"name": "a|b"}), "name", "allows no"),
        (
            json!({"master_instance_group": {"instance_count": 3, "bid_price": "0.3"}}),
            "master_instance_group",
            "only on demand",
        ),
        (json!({"applications": ["Trino"], "auto_termination_policy": {}}), "auto_termination_policy", "work of Trino"),
        (json!({"ebs_root_volume_size": 101}), "ebs_root_volume_size", "at most 100"),
        (json!({"ebs_root_volume_size": 10, "ebs_root_volume_iops": 5001}), "ebs_root_volume_iops", "500 for each"),
        (
            json!({"ebs_root_volume_iops": 3000, "ebs_root_volume_throughput": 751}),
            "ebs_root_volume_throughput",
            "quarter",
        ),
        (json!({"release_label": "emr-6.14.0", "ebs_root_volume_iops": 4000}), "ebs_root_volume_iops", "emr-6.15.0"),
        (json!({"core_instance_group": io2}), "core_instance_group.ebs_configs", "io2"),
        (json!({"placement": {"availability_zone": "us-east-1a"}}), "placement", "not both"),
        (
            json!({"custom_ami_id": "ami-1", "core_instance_group": {"custom_ami_id": "ami-2"}}),
            "core_instance_group.custom_ami_id",
            "remove one",
        ),
        (json!({"monitoring_configuration": own_bucket}), "log_uri", "is required"),
    ];
    for (patch, path, words) in refused {
        let problem = muster.api.post("/plans", with_spec(&emr(), patch)).await.refused(422, "invalid_document");
        assert_eq!(paths(&problem["errors"]), [format!("spec.{path}")]);
        assert_says(&problem["errors"], words);
    }
    let labelled = muster.api.post("/plans", with(&emr(), json!({"labels": {"unit": "a,b"}}))).await;
    assert_eq!(paths(&labelled.refused(422, "invalid_document")["errors"]), [r#"labels["unit"]"#]);

    let warned = [
        (json!({"core_instance_group": {"instance_count": 2001}}), "raised your quota"),
        (json!({"service_role": "EMR_DefaultRole_V2"}), "for-use-with-amazon-emr-managed-policies"),
        (json!({"placement_group_configs": [{"instance_role": "MASTER"}]}), "PlacementGroupPolicy"),
        (json!({"master_instance_group": {"instance_count": 3}, "applications": ["Hue"]}), "Hue needs a database"),
        (
            json!({"monitoring_configuration": {"cloud_watch_log_configuration": {"enabled": true}}}),
            "AmazonCloudWatchAgent",
        ),
    ];
    for (patch, words) in warned {
        assert_says(&muster.api.post("/plans", with_spec(&emr(), patch)).await.expect(200)["warnings"], words);
    }
    let tags = json!({"for-use-with-amazon-emr-managed-policies": "true", "équipe": "डेटा a_b.c:/=+-@"});
    let sound = with_spec(&emr(), json!({"service_role": "EMR_DefaultRole_V2", "tags": tags}));
    for document in [sound, document_in(&file("examples/aws-emr/high-availability.yaml"))] {
        assert_eq!(muster.api.post("/plans", document).await.expect(200)["warnings"], json!([]));
    }
}

#[tokio::test]
async fn a_running_cluster_beyond_a_limit_is_adopted_edited_scaled_and_ended() {
    let muster = Muster::start().await;
    let extra = json!({"Applications": [{"Name": "Trino"}], "AutoTerminationPolicy": {"IdleTimeout": 604800}});
    let id = Console::of(&muster.cloud).launch(&[], extra).await;
    let adoption = json!({"account": "aws-emr", "provider_id": id, "name": "etl"});
    let document = muster.succeeds(muster.api.post("/adoptions", adoption).await).await["document"].take();

    let edited = with(&with_spec(&document, json!({"tags": {"a": "b"}})), json!({"provisioning": {"fallbacks": [{}]}}));
    assert_says(&muster.api.post("/plans", &edited).await.expect(200)["warnings"], "work of Trino");
    muster.succeeds(muster.put(&edited).await).await;
    for (patch, path) in [(json!({"tags": {"a": "#1"}}), r#"spec.tags["a"]"#), (json!({"name": "$x"}), "spec.name")] {
        let problem = muster.api.post("/plans", with_spec(&edited, patch)).await.refused(422, "invalid_document");
        assert_eq!(paths(&problem["errors"]), [path]);
    }
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn a_role_that_may_not_be_passed_fails_the_create_at_once_and_leaves_the_account_in_order() {
    let muster = Muster::start().await;
    let error =
        muster.fails(muster.api.post("/clusters", with_spec(&emr(), json!({"service_role": "denied"}))).await).await;
    assert_says(&error["hint"], "add this role's ARN");
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow"]);
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["state"], "ok");
    assert_says(muster.api.get("/kinds/aws-emr/permissions").await.text, ":role/*/AmazonEMR-*");
}

#[tokio::test]
async fn a_label_that_emr_refuses_cannot_be_added_to_a_running_cluster() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let labelled = with(&emr(), json!({"labels": {"env": "Прод", "note": "50%_off 東京"}}));
    let problem = muster.put(&labelled).await.refused(422, "invalid_document");
    assert_eq!(paths(&problem["errors"]), [r#"labels["note"]"#]);
}
