//! The small objects and enums of a spec.

use muster_core::model::annotations::unordered;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::choices;

choices! { pub enum Strategy { New = "new", Clone = "clone", Wrap = "wrap" } }
choices! { pub enum Lifecycle { OnDemand = "ON_DEMAND", Spot = "SPOT" } }
choices! { pub enum Unit { Instance = "instance", Weight = "weight" } }
choices! { pub enum RepoUpgrade { Security = "SECURITY", None = "NONE" } }
choices! { pub enum TimeoutAction { Terminate = "terminate", Retry = "terminateAndRetry" } }
choices! {
    pub enum VolumeType { Gp2 = "gp2", Gp3 = "gp3", Io1 = "io1", Io2 = "io2", St1 = "st1", Sc1 = "sc1", Standard = "standard" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    /// What EMR calls the application.
    #[schemars(extend("examples" = ["Spark"]))]
    pub name: String,
    /// Its version, where the release leaves a choice.
    pub version: Option<String>,
    /// Arguments for its installation.
    #[serde(default)]
    pub args: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Volume {
    /// The EBS volume type.
    pub volume_type: VolumeType,
    /// The size of each disk, in GiB.
    #[schemars(range(min = 1), extend("examples" = [64]))]
    pub size_in_gb: u32,
    /// Operations a second. Required for `io1` and `io2`.
    pub iops: Option<u32>,
    /// How many such disks each node gets.
    #[schemars(range(min = 1), extend("default" = 1))]
    pub volumes_per_instance: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Weight {
    /// The EC2 instance type.
    #[schemars(transform = instance_type)]
    pub instance_type: String,
    /// How many units one such machine is.
    #[schemars(range(min = 1))]
    pub weighted_capacity: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProvisioningTimeout {
    /// How many minutes to wait.
    #[schemars(range(min = 15))]
    pub timeout: u32,
    /// Whether Spot only ends the cluster then, or also starts another.
    pub timeout_action: TimeoutAction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct S3File {
    /// The name of the bucket.
    pub bucket: String,
    /// The file's path in it.
    pub key: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tag {
    /// The tag's name.
    #[schemars(length(max = 128))]
    pub key: String,
    /// Its value.
    #[schemars(length(max = 256))]
    pub value: String,
}

const INSTANCE_TYPE: &str = r"^[a-z][a-z0-9-]{0,30}\.[a-z0-9-]{1,30}$";
const AN_INSTANCE_TYPE: &str = "an EC2 instance type such as m5.xlarge";

fn instance_type(schema: &mut Schema) {
    muster_core::model::annotations::machine(schema);
    schema.insert("pattern".into(), INSTANCE_TYPE.into());
    schema.insert("x-expected".into(), AN_INSTANCE_TYPE.into());
}

pub fn instance_types(schema: &mut Schema) {
    muster_core::model::annotations::machine(schema);
    set_of_words(schema, INSTANCE_TYPE, AN_INSTANCE_TYPE, "m5.xlarge");
}

pub fn zones(schema: &mut Schema) {
    let expected = "a zone such as us-west-2a, or us-west-2a:subnet-0a1b2c3d";
    set_of_words(schema, "^[a-z][a-z0-9-]{1,40}(:[A-Za-z0-9-]{1,40})?$", expected, "us-west-2a:subnet-0a1b2c3d");
}

fn set_of_words(schema: &mut Schema, pattern: &str, expected: &str, example: &str) {
    unordered(schema);
    schema.insert("items".into(), json!({"type": "string", "pattern": pattern, "x-expected": expected}));
    schema.insert("examples".into(), json!([[example]]));
}
