//! The same calls through Muster and straight to the sandbox, with the replies compared field by field.

use std::collections::{BTreeMap, HashMap};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::*;

/// The values that differ between any two clusters. Each must be there, or be missing, on both sides. Ids are compared
/// too, by the order in which they first appear.
const OWN_TO_EACH_CLUSTER: [&str; 7] = [
    "CreationDateTime",
    "ReadyDateTime",
    "StartDateTime",
    "EndDateTime",
    "MasterPublicDnsName",
    "PrivateDnsName",
    "PrivateIpAddress",
];
/// What is left out of the comparison, as `docs/keep-your-airflow.md` lists it.
const DIFFERENCES: [&str; 5] = [
    // These two read back only if they were sent.
    "EbsRootVolumeSize",
    "OSReleaseLabel",
    // The wording of an error is Muster's.
    "message",
    // A path in S3 has EMR's ids, and not Muster's.
    "LogFile",
    // So has the CloudWatch dimension that EMR adds to a rule.
    "Dimensions",
];

struct Transcript {
    emr: Emr,
    replies: Vec<(String, Value)>,
}

impl Transcript {
    async fn call(&mut self, operation: &str, input: Value) -> Value {
        let reply = self.emr.call(operation, input).await;
        let body: Value = serde_json::from_str(&reply.text).unwrap_or(json!({}));
        self.replies.push((format!("{} {operation} {}", self.replies.len(), reply.status), body.clone()));
        body
    }

    async fn read_all(&mut self, id: &str) {
        for operation in [
            "DescribeCluster",
            "ListInstanceGroups",
            "ListInstanceFleets",
            "ListInstances",
            "ListBootstrapActions",
            "ListSteps",
            "GetAutoTerminationPolicy",
        ] {
            self.call(operation, json!({"ClusterId": id})).await;
        }
        self.call("ListClusters", json!({})).await;
    }

    /// Every value under its path.
    fn fields(&self) -> BTreeMap<String, String> {
        let (mut fields, mut ids) = (BTreeMap::new(), HashMap::new());
        let id = Regex::new(r"\b(j|s|ig|if|ci|i)-[0-9A-Za-z]{12,}").unwrap();
        let mut open: Vec<(String, &Value)> =
            self.replies.iter().rev().map(|(name, reply)| (name.clone(), reply)).collect();
        while let Some((path, value)) = open.pop() {
            let field = path.rsplit('.').next().unwrap();
            let shown = match value {
                _ if DIFFERENCES.contains(&field) || field == "Message" && path.contains(" 400") => continue,
                _ if OWN_TO_EACH_CLUSTER.contains(&field) => "set".into(),
                Value::Object(all) if !all.is_empty() => {
                    let sorted: BTreeMap<_, _> = all.iter().collect();
                    open.extend(sorted.into_iter().rev().map(|(key, it)| (format!("{path}.{key}"), it)));
                    continue;
                }
                Value::Array(all) if !all.is_empty() => {
                    open.extend(all.iter().enumerate().rev().map(|(index, it)| (format!("{path}[{index}]"), it)));
                    continue;
                }
                Value::Number(number) => number.as_f64().unwrap().to_string(),
                other => other.to_string(),
            };
            let numbered = id.replace_all(&shown, |found: &Captures| {
                // What EMR says about a cluster's end has EMR's id of the step.
                if field == "Message" {
                    return found[1].to_owned();
                }
                let next = ids.len();
                format!("{}#{}", &found[1], ids.entry(found[0].to_owned()).or_insert(next))
            });
            fields.insert(path, numbered.into_owned());
        }
        fields
    }
}

/// Runs `life` on each side. `at_least` guards against a comparison of next to nothing.
async fn compare(at_least: usize, life: impl AsyncFn(&mut Transcript, &Option<Muster>)) {
    let ((muster, emr), cloud) = (start().await, Cloud::start().await);
    let mut sides = [emr, Emr::straight_to(&cloud)].map(|emr| Transcript { emr, replies: Vec::new() });
    life(&mut sides[0], &Some(muster)).await;
    life(&mut sides[1], &None).await;
    let [through, straight] = sides.map(|side| side.fields());
    let differing = through.keys().chain(straight.keys().filter(|it| !through.contains_key(*it)));
    let differing = differing.filter(|path| through.get(*path) != straight.get(*path));
    let differing: Vec<_> =
        differing.map(|it| format!("{it}: {:?}, and EMR has {:?}", through.get(it), straight.get(it))).collect();
    assert!(differing.is_empty(), "{}", differing.join("\n"));
    assert!(straight.len() >= at_least, "only {} fields were compared", straight.len());
}

async fn at_rest(side: &mut Transcript, muster: &Option<Muster>, id: &str) -> Vec<Value> {
    if let Some(muster) = muster {
        settled(muster, id).await;
    }
    side.emr.reaches(id, "WAITING").await;
    let pools = side.emr.pools_at_rest(id).await;
    side.read_all(id).await;
    pools
}

async fn end(side: &mut Transcript, muster: &Option<Muster>, id: &str) {
    side.call("TerminateJobFlows", json!({"JobFlowIds": [id]})).await;
    side.emr.reaches(id, "TERMINATED").await;
    let while_it_ran = side.replies.len();
    side.read_all(id).await;
    // Muster shows a password only to a user who could print it with a step.
    for (_, reply) in &mut side.replies[while_it_ran..] {
        let shown = reply.to_string();
        assert!(muster.is_none() || !shown.contains("hunter2"), "{shown}");
        *reply = serde_json::from_str(&shown.replace("hunter2", "[redacted]")).unwrap();
    }
    side.call("AddTags", json!({"ResourceId": id, "Tags": [{"Key": "late"}]})).await;
    side.call("AddJobFlowSteps", json!({"JobFlowId": id, "Steps": [step("late", "CONTINUE", &[])]})).await;
    side.call("TerminateJobFlows", json!({"JobFlowIds": [id]})).await;
}

#[tokio::test]
async fn a_cluster_of_groups_reads_the_same_through_its_whole_life() {
    compare(1000, async |side, muster| {
        let disks = json!({"EbsBlockDeviceConfigs": [{"VolumeSpecification": {"VolumeType": "gp3", "SizeInGB": 64}, "VolumesPerInstance": 2}]});
        let groups = [
            with(&group_of("MASTER", 1), json!({"Name": "Primary"})),
            with(&group_of("CORE", 2), json!({"EbsConfiguration": disks})),
            with(&group_of("TASK", 1), json!({"Market": "SPOT", "BidPrice": "0.30"})),
        ];
        let run = request(json!({
            "Instances": {"InstanceGroups": groups, "Ec2KeyName": "ops", "AdditionalMasterSecurityGroups": ["sg-1", "sg-2"]},
            "Tags": [{"Key": "env", "Value": "test"}, {"Key": "old", "Value": ""}],
            "Configurations": [{"Classification": "hive-site", "Properties": {"a.password": "hunter2", "b": "{{ ds }}"}}],
            "BootstrapActions": [{"Name": "libs", "ScriptBootstrapAction": {"Path": "s3://etl/libs.sh", "Args": ["-v"]}}],
            "Steps": [step("first", "CONTINUE", &["a", "b"])],
            "AutoScalingRole": "EMR_AutoScaling_DefaultRole",
            "AutoTerminationPolicy": {"IdleTimeout": 604_800},
        }));
        let id = text(&side.call("RunJobFlow", run).await["JobFlowId"]).to_owned();
        eventually("the first step", async || (side.emr.steps(&id).await == ["first COMPLETED"]).then_some(())).await;
        let groups = at_rest(side, muster, &id).await;

        let resize = json!({"InstanceGroupId": groups[1]["Id"], "InstanceCount": 4});
        side.call("ModifyInstanceGroups", json!({"InstanceGroups": [resize]})).await;
        let added = [with(&group_of("TASK", 1), json!({"Name": "Burst"})), with(&group_of("TASK", 2), json!({"Name": "Burst"}))];
        side.call("AddInstanceGroups", json!({"JobFlowId": id, "InstanceGroups": added})).await;
        side.call("AddTags", json!({"ResourceId": id, "Tags": [{"Key": "env", "Value": "prod"}, {"Key": "team", "Value": "x"}]})).await;
        side.call("RemoveTags", json!({"ResourceId": id, "TagKeys": ["old"]})).await;
        side.call("ModifyCluster", json!({"ClusterId": id, "StepConcurrencyLevel": 2})).await;
        side.call("SetTerminationProtection", json!({"JobFlowIds": [id], "TerminationProtected": true})).await;
        side.call("SetUnhealthyNodeReplacement", json!({"JobFlowIds": [id], "UnhealthyNodeReplacement": false})).await;
        side.call("RemoveAutoTerminationPolicy", json!({"ClusterId": id})).await;
        let of_group = json!({"ClusterId": id, "InstanceGroupId": groups[2]["Id"]});
        let policy = json!({"AutoScalingPolicy": crate::aws_emr::policy(1, 4)});
        side.call("PutAutoScalingPolicy", with(&of_group, policy)).await;
        at_rest(side, muster, &id).await;

        let steps = json!({"JobFlowId": id, "Steps": [step("good", "CONTINUE", &[]), step("bad", "CONTINUE", &["fail"])]});
        let steps = side.call("AddJobFlowSteps", steps).await["StepIds"].take();
        for (step, state) in [(&steps[0], "COMPLETED"), (&steps[1], "FAILED")] {
            side.emr.step_reaches(&id, text(step), state).await;
            side.call("DescribeStep", json!({"ClusterId": id, "StepId": step})).await;
        }
        side.call("CancelSteps", json!({"ClusterId": id, "StepIds": [steps[0]]})).await;
        side.call("ListSteps", json!({"ClusterId": id, "StepStates": ["FAILED"]})).await;
        side.call("ListSteps", json!({"ClusterId": id, "StepIds": steps})).await;
        side.call("ListInstances", json!({"ClusterId": id, "InstanceGroupTypes": ["CORE"], "InstanceStates": ["RUNNING"]})).await;
        side.call("ListInstances", json!({"ClusterId": id, "InstanceGroupId": groups[2]["Id"]})).await;
        side.call("ListClusters", json!({"ClusterStates": ["TERMINATED"]})).await;
        side.call("ListClusters", json!({"CreatedBefore": 1e9})).await;
        side.call("DescribeCluster", json!({"ClusterId": "j-1234567890ABC"})).await;
        side.call("DescribeStep", json!({"ClusterId": id, "StepId": "s-1234567890ABC"})).await;
        side.call("ListSteps", json!({"ClusterId": id, "Marker": "nonsense"})).await;
        side.call("TerminateJobFlows", json!({"JobFlowIds": [id]})).await;
        side.call("RemoveAutoScalingPolicy", of_group).await;
        side.call("SetTerminationProtection", json!({"JobFlowIds": [id], "TerminationProtected": false})).await;
        at_rest(side, muster, &id).await;
        end(side, muster, &id).await;
    })
    .await;
}

#[tokio::test]
async fn a_cluster_of_fleets_reads_the_same_through_its_whole_life() {
    compare(600, async |side, muster| {
        let fleet = |role, on_demand, spot| {
            let types = [json!({"InstanceType": "m5.xlarge"}), json!({"InstanceType": "m5.2xlarge", "WeightedCapacity": 2})];
            let types = &types[..if role == "MASTER" { 1 } else { 2 }];
            json!({"InstanceFleetType": role, "TargetOnDemandCapacity": on_demand, "TargetSpotCapacity": spot, "InstanceTypeConfigs": types})
        };
        let spot = json!({"SpotSpecification": {"TimeoutDurationMinutes": 10, "TimeoutAction": "SWITCH_TO_ON_DEMAND"}});
        let fleets = [fleet("MASTER", 1, 0), with(&fleet("CORE", 2, 2), json!({"LaunchSpecifications": spot}))];
        let run = request(json!({"Instances": {"InstanceGroups": null, "InstanceFleets": fleets}}));
        let id = text(&side.call("RunJobFlow", run).await["JobFlowId"]).to_owned();
        let fleets = at_rest(side, muster, &id).await;

        let resize = json!({"InstanceFleetId": fleets[1]["Id"], "TargetOnDemandCapacity": 4, "TargetSpotCapacity": 2});
        side.call("ModifyInstanceFleet", json!({"ClusterId": id, "InstanceFleet": resize})).await;
        side.call("AddInstanceFleet", json!({"ClusterId": id, "InstanceFleet": fleet("TASK", 0, 2)})).await;
        side.call("PutAutoTerminationPolicy", json!({"ClusterId": id, "AutoTerminationPolicy": {"IdleTimeout": 604_800}})).await;
        at_rest(side, muster, &id).await;

        let limits = json!({"UnitType": "InstanceFleetUnits", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 20});
        side.call("PutManagedScalingPolicy", json!({"ClusterId": id, "ManagedScalingPolicy": {"ComputeLimits": limits}})).await;
        side.call("GetManagedScalingPolicy", json!({"ClusterId": id})).await;
        side.call("RemoveManagedScalingPolicy", json!({"ClusterId": id})).await;
        side.call("GetManagedScalingPolicy", json!({"ClusterId": id})).await;
        side.call("ListInstances", json!({"ClusterId": id, "InstanceFleetType": "TASK"})).await;
        at_rest(side, muster, &id).await;
        end(side, muster, &id).await;
    })
    .await;
}

#[tokio::test]
async fn a_cluster_that_a_failed_step_ends_reads_the_same() {
    compare(150, async |side, muster| {
        let steps = [step("bad", "TERMINATE_CLUSTER", &["fail"]), step("next", "CONTINUE", &[])];
        // Or the sandbox is so quick that the cluster can end before Muster has read its groups.
        if let Some(muster) = muster {
            muster.cloud.freeze().await;
        }
        let id = text(&side.call("RunJobFlow", transient(&steps)).await["JobFlowId"]).to_owned();
        if let Some(muster) = muster {
            muster.cloud.has_been_asked("ListInstanceGroups").await;
            muster.cloud.thaw().await;
        }
        side.emr.reaches(&id, "TERMINATED_WITH_ERRORS").await;
        side.read_all(&id).await;
    })
    .await;
}
