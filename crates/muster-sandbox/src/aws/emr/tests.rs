//! EMR's state over time, on a clock that the test holds. The wire is tested with boto3 as the client.

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::{Options, Sandbox, cloud::InventoryItem};

fn at(seconds: u64) -> Moment {
    Moment { simulated: Duration::from_secs(seconds), wall: 1000.0 + seconds as f64 }
}

fn caller() -> Caller {
    Caller { account: "123456789012".into(), region: "us-east-1".into(), principal: "tester".into() }
}

fn launch_request(core_nodes: u32) -> Value {
    json!({
        "Name": "etl",
        "ReleaseLabel": "emr-7.5.0",
        "ServiceRole": "EMR_DefaultRole",
        "KerberosAttributes": {"Realm": "EC2.INTERNAL", "KdcAdminPassword": "kdc-secret"},
        "Instances": {
            "KeepJobFlowAliveWhenNoSteps": true,
            "MasterInstanceType": "m5.xlarge",
            "SlaveInstanceType": "m5.xlarge",
            "InstanceCount": core_nodes + 1,
        },
    })
}

/// One cluster, launched at second 0.
struct Fixture {
    emr: Emr,
    id: Value,
}

impl Fixture {
    fn launch(request: Value) -> Self {
        let mut fixture = Self { emr: Emr::default(), id: Value::Null };
        fixture.id = fixture.call(0, "RunJobFlow", request)["JobFlowId"].take();
        fixture
    }

    fn call(&mut self, second: u64, operation: &str, input: Value) -> Value {
        let conditions = Conditions { now: at(second), list_lag_seconds: 0.0 };
        self.emr.serve(operation, input.to_string().as_bytes(), &caller(), conditions).unwrap()
    }

    fn cluster(&mut self, second: u64) -> InventoryItem {
        self.emr.inventory(at(second)).remove(0)
    }

    fn core(&mut self, second: u64) -> String {
        let core = self.cluster(second).groups.remove(1);
        format!("{} {}/{}", core.state, core.running, core.requested)
    }

    fn resize_core(&mut self, second: u64, count: u32) {
        let change = json!({"InstanceGroupId": self.cluster(second).groups[1].id, "InstanceCount": count});
        self.call(second, "ModifyInstanceGroups", json!({"InstanceGroups": [change]}));
    }
}

#[test]
fn a_cluster_comes_up_in_ten_seconds_and_goes_in_three() {
    let mut fixture = Fixture::launch(launch_request(4));
    let seen = [3, 4, 9, 10].map(|second| format!("{}, {}", fixture.cluster(second).state, fixture.core(second)));
    assert_eq!(
        seen,
        [
            "STARTING, PROVISIONING 0/4",
            "BOOTSTRAPPING, BOOTSTRAPPING 0/4",
            "BOOTSTRAPPING, BOOTSTRAPPING 2/4",
            "WAITING, RUNNING 4/4"
        ]
    );
    fixture.call(20, "TerminateJobFlows", json!({"JobFlowIds": [fixture.id]}));
    assert_eq!([22, 23].map(|second| fixture.core(second)), ["TERMINATING 4/4", "TERMINATED 0/4"]);
}

#[test]
fn one_jump_ends_where_polling_does() {
    let step = json!({"Name": "job", "HadoopJarStep": {"Jar": "job.jar"}});
    let mut request = launch_request(2);
    request["Steps"] = json!([step, step]);
    request["AutoTerminationPolicy"] = json!({"IdleTimeout": 60});

    for interval in [1, 500] {
        let mut fixture = Fixture::launch(request.clone());
        (0..500).step_by(interval).for_each(|second| drop(fixture.cluster(second)));
        let described = fixture.call(500, "DescribeCluster", json!({"ClusterId": fixture.id}));
        // Up at 10, two steps until 16, idle until 76, gone at 79.
        let timeline = json!({"CreationDateTime": 1000.0, "ReadyDateTime": 1010.0, "EndDateTime": 1079.0});
        assert_eq!(described["Cluster"]["Status"]["Timeline"], timeline, "polled every {interval} s");
    }
}

#[test]
fn a_newer_resize_overrides_the_one_under_way() {
    let mut fixture = Fixture::launch(launch_request(5));
    fixture.resize_core(10, 8);
    fixture.resize_core(11, 3);
    assert_eq!([15, 16].map(|second| fixture.core(second)), ["RESIZING 5/3", "RUNNING 3/3"]);
}

#[test]
fn the_core_group_keeps_as_many_nodes_as_hdfs_keeps_copies() {
    for (launched, floor) in [(3, 1), (4, 2), (9, 2), (10, 3)] {
        let mut fixture = Fixture::launch(launch_request(launched));
        fixture.resize_core(10, 0);
        assert_eq!(fixture.core(15), format!("RUNNING {floor}/0"), "launched with {launched}");
    }
}

#[test]
fn an_ended_cluster_is_forgotten_after_sixty_days() {
    const DAY: u64 = 24 * 3600;
    let mut fixture = Fixture::launch(launch_request(1));
    fixture.call(0, "TerminateJobFlows", json!({"JobFlowIds": [fixture.id]}));
    assert_eq!([59, 61].map(|days| fixture.emr.inventory(at(days * DAY)).len()), [1, 0]);
}

#[test]
fn clusters_and_the_clock_survive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state");
    let open = || Sandbox::open(Options { speed: 0.0, state_file: Some(path.clone()), ..Options::default() }).unwrap();
    let state_after = |seconds| {
        open().with_world(|world| {
            world.clock.advance(Duration::from_secs(seconds));
            let now = world.now();
            world.clouds[0].inventory(now).remove(0).state
        })
    };

    let request = crate::cloud::Request {
        large_body: None,
        method: axum::http::Method::POST,
        uri: "/".parse().unwrap(),
        headers: [("x-amz-target".parse().unwrap(), "ElasticMapReduce.RunJobFlow".parse().unwrap())]
            .into_iter()
            .collect(),
        body: launch_request(2).to_string().into(),
    };
    open().with_world(|world| {
        let conditions = world.conditions();
        assert_eq!(world.clouds[0].serve(&request, &caller(), conditions).status(), 200);
    });

    assert_eq!([0, 5, 5].map(state_after), ["STARTING", "BOOTSTRAPPING", "WAITING"]);
    assert!(!std::fs::read_to_string(&path).unwrap().contains("kdc-secret"));
}
