//! `muster template` and `muster launch`, run as the real binary.

use serde_json::json;
use tempfile::TempDir;

use crate::{
    harness::{process::*, *},
    templates::spark,
};

#[tokio::test]
async fn a_template_is_saved_launched_updated_and_deleted() {
    let (muster, home) = (Muster::start().await, TempDir::new().unwrap());
    let answer = async |line: &str, input: &str| {
        let mut command = isolated(MUSTER, home.path());
        command.env("MUSTER_URL", &muster.server().url).env("MUSTER_TOKEN", muster.api.token.as_ref().unwrap());
        run(command.args(line.split(' ')), input).await
    };
    assert_says(answer("template list", "").await.exits(0).out, "No templates");
    assert_says(answer("template save -f -", &spark().to_string()).await.exits(0).out, "1, by admin");
    let yaml = answer("template show spark --yaml", "").await.exits(0).out;
    assert_says(answer("template save -f -", &yaml.replace("max: 8", "max: 6")).await.exits(0).out, "2, by admin");
    assert_says(answer("template show spark", "").await.exits(0).out, "1 to 6");
    assert_says(answer("template list", "").await.exits(0).out, "spark  aws-emr  all teams  2");

    answer("launch spark etl --set workers", "").await.exits(2);
    assert_says(
        answer("launch spark etl --set workers=7", "").await.exits(1).err,
        "parameters.workers: must be at most 6",
    );
    let declined = answer("launch spark etl --set workers=3", "n\n").await.exits(1);
    assert_says(declined.out, "+ spec.core_instance_group.instance_count: 3");
    assert!(muster.api.items("/clusters").await.is_empty());
    assert_says(
        answer("launch spark etl --set workers=3 --set project=a=b", "y\n").await.exits(0).out,
        "etl is running",
    );
    assert_says(answer("launch spark etl --update --set workers=4 --yes", "").await.exits(0).out, "3 → 4");
    let values = json!({"workers": 4, "machine": "m5.xlarge", "project": "a=b"});
    assert_eq!(muster.cluster("etl").await["template"]["parameters"], values);

    assert_says(answer("template delete spark", "y\n").await.exits(0).out, "Deleted spark");
    assert_says(answer("launch spark other", "").await.exits(1).err, "no template `spark`");
}
