//! Pushing, reading and pruning metrics.

use super::*;

#[tokio::test]
async fn samples_come_back_in_order_with_repeats_replaced_in_twelve_bytes_each_until_they_are_too_old() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let (earlier, later) = (ago(7200), ago(60));
    let samples = json!([
        {"name": "lag", "value": "2.5", "at": later}, {"name": "lag", "value": 1, "at": earlier}, {"name": "depth", "value": -3},
    ]);
    muster.api.post(METRICS, json!({"samples": samples})).await.expect(204);
    muster.api.post(METRICS, json!({"samples": [{"name": "lag", "value": 4, "at": later}]})).await.expect(204);
    let values = async |query: &str| -> Value {
        let series = muster.api.items(&format!("{METRICS}?{query}")).await.into_iter();
        series
            .map(|it| {
                (
                    text(&it["name"]).to_owned(),
                    Value::from_iter(it["samples"].as_array().unwrap().iter().map(|it| it["value"].clone())),
                )
            })
            .collect()
    };
    assert_eq!(values("").await, json!({"depth": [-3.0], "lag": [1.0, 4.0]}));
    assert_eq!(values("name=lag&since=1h").await, json!({"lag": [4.0]}));
    assert_eq!(muster.database.texts("SELECT sum(length(samples))::text FROM metric_hours").await, ["36"]);

    let many: Vec<Value> = (0..4000).map(|second| json!({"name": "many", "value": 7, "at": ago(second)})).collect();
    muster.api.post(METRICS, json!({"samples": many})).await.expect(204);
    let thinned = &muster.api.items(&format!("{METRICS}?name=many")).await[0];
    assert!(
        thinned["step_seconds"] == 3
            && thinned["samples"].as_array().unwrap().len() <= 1500
            && thinned["samples"][9]["value"] == 7.0
    );

    muster::store::metrics::prune(&mut muster.database.connect().await, std::time::Duration::from_secs(1800))
        .await
        .unwrap();
    assert_eq!(values("name=lag").await, json!({"lag": [4.0]}));
    assert_eq!(muster.api.items("/audit?action=metric.push").await, [Value::Null; 0]);
}

#[tokio::test]
async fn a_bad_sample_is_refused_with_its_place_and_takes_the_rest_with_it() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let refused = async |samples: Value| {
        let problem = muster.api.post(METRICS, json!({"samples": samples})).await.refused(422, "invalid_request");
        paths(&problem["errors"]).join(" ")
    };
    let at = |at: String| json!({"name": "lag", "value": 1, "at": at});
    let malformed = json!([{"name": "no spaces", "value": 1}, {"name": "lag", "value": "NaN"}, {"name": "lag", "value": 1e300}, {"value": 1}]);
    assert_eq!(refused(malformed).await, "samples[0].name samples[1].value samples[2].value samples[3].name");
    let untimely = json!([at(ago(0)), at(ago(-3600)), at(ago(15 * 86_400)), at("2026-01-31 08:00".into())]);
    assert_eq!(refused(untimely).await, "samples[1].at samples[2].at samples[3].at");
    assert_eq!(
        refused((0..51).map(|number| json!({"name": format!("m{number}"), "value": 1})).collect()).await,
        "samples[50].name"
    );
    let hour = &ago(7200)[..14];
    let dense = (0..7201).map(|number| at(format!("{hour}00:{:02}.{:03}Z", number / 1000, number % 1000)));
    assert_eq!(refused(dense.collect()).await, "samples");
    assert_eq!(muster.api.items(METRICS).await, [Value::Null; 0]);
}
