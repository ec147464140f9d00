//! An estate that Airflow, Terraform and people have started: live clusters with planted waste, and a nightly job's past.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Emr, model::ending::Ending};
use crate::{
    clock::Moment,
    cloud::{Caller, Conditions},
};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const NIGHTS: u32 = 45;
const HOME: &str = "us-east-1";
const ABROAD: &str = "eu-west-1";

/// A cluster that wastes nothing, unless one thing about it is changed.
struct Plan {
    region: &'static str,
    request: Value,
    /// The busy nodes, in equal parts of each day.
    routine: Vec<u32>,
    age: f64,
}

fn group(role: &str, instance_type: &str, count: u32, market: &str, disk: &str) -> Value {
    let volume = json!({"VolumeSpecification": {"VolumeType": disk, "SizeInGB": 128}});
    json!({
        "Name": role.to_lowercase(), "InstanceRole": role, "InstanceType": instance_type, "InstanceCount": count,
        "Market": market, "EbsConfiguration": {"EbsBlockDeviceConfigs": [volume]},
    })
}

fn plan(name: &str, [team, owner]: [&str; 2], (instance_type, disk): (&str, &str), cores: u32) -> Plan {
    let groups =
        [("MASTER", 1), ("CORE", cores)].map(|(role, count)| group(role, instance_type, count, "ON_DEMAND", disk));
    let tags = [("Team", team), ("Owner", owner)].into_iter().filter(|(_, value)| !value.is_empty());
    let request = json!({
        "Name": name, "ReleaseLabel": "emr-7.14.0", "Applications": [{"Name": "Spark"}],
        "ServiceRole": "EMR_DefaultRole", "JobFlowRole": "EMR_EC2_DefaultRole", "AutoTerminationPolicy": {"IdleTimeout": 7200},
        "Instances": {"InstanceGroups": groups, "KeepJobFlowAliveWhenNoSteps": true, "Ec2SubnetId": "subnet-0a1b2c3d"},
        "Tags": tags.map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Vec<_>>(),
    });
    Plan { region: HOME, request, routine: vec![cores], age: 9.0 * DAY }
}

impl Plan {
    fn with_tasks(mut self, count: u32, market: &str, routine: &[u32]) -> Self {
        let groups = &mut self.request["Instances"]["InstanceGroups"];
        let tasks = group("TASK", groups[0]["InstanceType"].as_str().unwrap_or_default(), count, market, "gp3");
        groups.as_array_mut().into_iter().for_each(|groups| groups.push(tasks.clone()));
        Self { routine: routine.into(), ..self }
    }

    fn with(mut self, field: &str, value: Value) -> Self {
        self.request[field] = value;
        self
    }
}

fn live() -> Vec<Plan> {
    let (lean, platform, analytics) = (("m7g.xlarge", "gp3"), ["data-platform", "engineer"], ["Analytics", "analyst"]);
    let limits = json!({"UnitType": "Instances", "MinimumCapacityUnits": 2, "MaximumCapacityUnits": 20});
    vec![
        plan("streaming-ingest", platform, lean, 6).with("ManagedScalingPolicy", json!({"ComputeLimits": limits})),
        Plan { region: ABROAD, ..plan("streaming-ingest", platform, lean, 3) },
        Plan { routine: vec![0], age: 4.0 * DAY, ..plan("Ad hoc (do not delete!)", analytics, lean, 4) }
            .with("AutoTerminationPolicy", Value::Null),
        plan("reporting", analytics, lean, 2).with_tasks(14, "SPOT", &[3, 5, 4, 2]),
        plan("shared notebooks", ["", ""], lean, 2).with("AutoTerminationPolicy", Value::Null),
        plan("feature-store", platform, ("m7g.2xlarge", "gp3"), 2).with_tasks(8, "ON_DEMAND", &[10]),
        Plan { region: ABROAD, ..plan("données-clients", analytics, ("m6i.2xlarge", "gp3"), 5) },
        plan("log-archive", ["data-platform", ""], ("m7g.xlarge", "gp2"), 10),
        Plan { age: 40.0 * DAY, ..plan("legacy-hive", ["warehouse", ""], lean, 3) }
            .with("ReleaseLabel", json!("emr-6.15.0")),
    ]
}

impl Emr {
    pub fn start_others(&mut self, account: &str, now: Moment) {
        if self.clusters.rows().any(|cluster| cluster.account == account) {
            return;
        }
        for plan in live() {
            self.start(account, &plan, None, now);
        }
        for night in 0..NIGHTS {
            let plan = plan("nightly-etl", ["data-platform", "airflow"], ("m7g.2xlarge", "gp3"), 4).with_tasks(
                10 + night % 7,
                "SPOT",
                &[],
            );
            let plan = Plan { age: (2.0 + f64::from(night % 3) / 2.0) * HOUR, ..plan };
            self.start(account, &plan, Some(f64::from(night) * DAY + 3.0 * HOUR), now);
        }
    }

    fn start(&mut self, account: &str, plan: &Plan, ended_ago: Option<f64>, now: Moment) {
        let caller = Caller { account: account.into(), region: plan.region.into(), principal: String::new() };
        let reply = self.serve(
            "RunJobFlow",
            plan.request.to_string().as_bytes(),
            &caller,
            Conditions { now, list_lag_seconds: 0.0 },
        );
        let id = reply.ok().and_then(|reply| reply["JobFlowId"].as_str().map(str::to_owned)).expect("a valid request");
        let after = |minutes: u64| Moment { simulated: now.simulated + Duration::from_secs(60 * minutes), ..now };
        self.clusters.update(&id, |cluster| {
            cluster.routine.clone_from(&plan.routine);
            cluster.catch_up(after(1));
            cluster.age(plan.age);
            if let Some(ago) = ended_ago {
                cluster.terminate(Ending::StepsCompleted);
                cluster.catch_up(after(2));
                cluster.age(ago);
            }
            true
        });
    }
}
