//! Spot's replies, as far as Muster's decisions depend on them. A field is optional only where Spot leaves it out.

use muster_core::model::{Fault, Tags, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::spec::{Capacity, Lifecycle, Role, TimeoutAction, Unit};
use crate::decode::{Unreadable, decode, or_default, readable_items};

/// Every reply has this wrapper. A page from a gateway does not, and so cannot pass for an empty list.
#[derive(Deserialize)]
pub struct Envelope {
    pub response: Response,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Response {
    /// Spot leaves out an empty list. The type of the items depends on the route.
    pub items: Vec<Value>,
    #[serde(deserialize_with = "readable_items")]
    pub errors: Vec<ApiError>,
}

#[derive(Deserialize)]
pub struct ApiError {
    pub code: Option<String>,
    pub field: Option<String>,
    pub message: Option<String>,
}

/// What identifies a scaler. The account's list includes other people's scalers, so nothing in here can make it fail.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    #[serde(deserialize_with = "or_default")]
    pub id: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub name: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub region: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub description: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    strategy: WrappingOnly,
    #[serde(deserialize_with = "or_default")]
    compute: TagsOnly,
}

#[derive(Default, Deserialize)]
struct WrappingOnly {
    wrapping: Option<Wrapping>,
}

#[derive(Default, Deserialize)]
struct TagsOnly {
    #[serde(default, deserialize_with = "readable_items")]
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tag {
    tag_key: String,
    /// AWS allows an empty value.
    #[serde(default)]
    tag_value: String,
}

impl Summary {
    pub fn of(scaler: &Value) -> Self {
        decode(scaler).unwrap_or_default()
    }

    /// For a scaler that Muster has to act on. Skipping one that has no id could lead to a second create.
    pub fn required_id(&self) -> Result<&str, Fault> {
        self.id.as_deref().ok_or_else(|| Unreadable::missing("id").of_read("A scaler in Spot's list"))
    }

    pub fn tags(&self) -> Tags {
        self.compute.tags.iter().map(|tag| (tag.tag_key.clone(), tag.tag_value.clone())).collect()
    }

    pub fn wraps(&self, cluster: &str) -> bool {
        self.strategy.wrapping.as_ref().is_some_and(|wrapping| wrapping.source_cluster_id == cluster)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scaler {
    pub id: String,
    pub region: String,
    #[serde(default, deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    strategy: Strategy,
    compute: Compute,
    /// Only the strategy `new` has these settings.
    #[serde(default)]
    cluster: ClusterSettings,
    /// The whole reply, for [`super::settings`].
    #[serde(skip)]
    pub settings: Value,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Strategy {
    new: Option<Launch>,
    cloning: Option<Launch>,
    wrapping: Option<Wrapping>,
    provisioning_timeout: Option<ProvisioningTimeout>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    number_of_retries: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wrapping {
    source_cluster_id: String,
}

/// An update can clear either field.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProvisioningTimeout {
    /// In minutes.
    pub timeout: Option<u32>,
    timeout_action: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterSettings {
    termination_protected: Option<bool>,
    keep_job_flow_alive_when_no_steps: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compute {
    /// A clone may leave all groups to its origin.
    #[serde(default)]
    instance_groups: Groups,
    #[serde(default, deserialize_with = "readable_items")]
    instance_weights: Vec<Weight>,
    steps: Option<StepSource>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Groups {
    master_group: Option<Group>,
    core_group: Option<Group>,
    task_group: Option<Group>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Weight {
    instance_type: String,
    weighted_capacity: u32,
}

#[derive(Debug, Deserialize)]
struct StepSource {
    file: Option<Value>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    #[serde(default, deserialize_with = "readable_items")]
    pub instance_types: Vec<String>,
    life_cycle: Option<String>,
    /// Masters and old core groups have only this, and no `capacity`.
    target: Option<u32>,
    #[serde(default)]
    capacity: Sizes,
}

#[derive(Debug, Default, Deserialize)]
struct Sizes {
    minimum: Option<u32>,
    target: Option<u32>,
    maximum: Option<u32>,
    unit: Option<String>,
}

impl Group {
    pub fn capacity(&self) -> Option<Capacity> {
        let Sizes { minimum, target, maximum, .. } = self.capacity;
        let target = target.or(self.target)?;
        Some(Capacity { minimum: minimum.unwrap_or(target), target, maximum: maximum.unwrap_or(target) })
    }

    pub fn is_spot(&self) -> bool {
        is_word(self.life_cycle.as_deref(), Lifecycle::Spot.word())
    }
}

impl Scaler {
    pub fn read(settings: Value) -> Result<Self, Unreadable> {
        let scaler: Self = decode(&settings)?;
        // Masters are never resized, so Muster can do without their count.
        for (role, key) in [(Role::Core, "coreGroup"), (Role::Task, "taskGroup")] {
            if scaler.group(role).is_some_and(|group| group.capacity().is_none()) {
                return Err(Unreadable::missing("capacity.target").within(key).within("compute.instanceGroups"));
            }
        }
        Ok(Self { settings, ..scaler })
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.settings)
    }

    /// `None` too for the master and core groups of a wrapped cluster, which the scaler does not manage.
    pub fn group(&self, role: Role) -> Option<&Group> {
        let groups = &self.compute.instance_groups;
        match role {
            Role::Task => groups.task_group.as_ref(),
            _ if self.is_wrap() => None,
            Role::Core => groups.core_group.as_ref(),
            Role::Master => groups.master_group.as_ref(),
        }
    }

    /// What one machine counts for in its group's unit. `None` if the scaler has no weight for the machine's type.
    pub fn weight(&self, group: &Group, instance_type: Option<&str>) -> Option<u32> {
        if !is_word(group.capacity.unit.as_deref(), Unit::Weight.word()) {
            return Some(1);
        }
        let mut weights = self.compute.instance_weights.iter();
        Some(weights.find(|weight| instance_type == Some(&weight.instance_type))?.weighted_capacity)
    }

    pub fn is_wrap(&self) -> bool {
        self.strategy.wrapping.is_some()
    }

    pub fn is_protected(&self) -> bool {
        self.cluster.termination_protected == Some(true)
    }

    pub fn ends_after_steps(&self) -> bool {
        self.cluster.keep_job_flow_alive_when_no_steps == Some(false)
    }

    pub fn has_steps(&self) -> bool {
        self.compute.steps.as_ref().is_some_and(|steps| steps.file.is_some())
    }

    pub fn provisioning_timeout(&self) -> Option<&ProvisioningTimeout> {
        self.strategy.provisioning_timeout.as_ref()
    }

    /// How often Spot starts another cluster after a provisioning timeout. `None` if a timeout only terminates.
    pub fn retries(&self) -> Option<u32> {
        let action = self.provisioning_timeout()?.timeout_action.as_deref();
        let launch = self.strategy.new.as_ref().or(self.strategy.cloning.as_ref());
        is_word(action, TimeoutAction::Retry.word()).then(|| launch.and_then(|it| it.number_of_retries).unwrap_or(0))
    }
}

/// One attempt at an EMR cluster.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub id: String,
    pub state: String,
    pub availability_zone: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub created_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub updated_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// A machine has no id or type until EC2 has launched it.
    pub instance_id: Option<String>,
    pub instance_type: Option<String>,
    instance_group_role: String,
    pub status: String,
}

impl Instance {
    /// Spot also lists the master and core nodes of a wrapped cluster. Those are not Muster's, so an odd one is
    /// skipped.
    pub fn read_all(items: &[Value], scaler: &Scaler) -> Result<Vec<Self>, Unreadable> {
        let is_foreign = |item: &Value| {
            let role = item["instanceGroupRole"].as_str();
            scaler.is_wrap() && (is_word(role, "master") || is_word(role, "core"))
        };
        let decoded = items.iter().map(|item| (item, decode(item)));
        decoded.filter(|(item, result)| result.is_ok() || !is_foreign(item)).map(|(_, result)| result).collect()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.instance_group_role.eq_ignore_ascii_case(&role.to_string())
    }

    pub fn has_status(&self, status: &str) -> bool {
        self.status.eq_ignore_ascii_case(status)
    }
}

/// Spot is not consistent about letter case.
fn is_word(text: Option<&str>, word: &str) -> bool {
    text.is_some_and(|text| text.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scaler(strategy: Value, groups: Value) -> Result<Scaler, Unreadable> {
        let compute = json!({"instanceGroups": groups, "tags": null, "instanceWeights": null});
        Scaler::read(json!({"id": "simrs-1", "region": "us-west-2", "strategy": strategy, "compute": compute}))
    }

    #[test]
    fn an_old_core_group_with_only_a_target_has_that_size() {
        let scaler = scaler(json!({"new": {}}), json!({"coreGroup": {"target": "2"}})).unwrap();
        assert_eq!(scaler.group(Role::Core).unwrap().capacity(), Some(Capacity::fixed(2)));
    }

    #[test]
    fn a_missing_size_or_state_is_an_error_and_not_a_guess() {
        let no_size = scaler(json!({"new": {}}), json!({"taskGroup": {"capacity": {"minimum": 0}}})).unwrap_err();
        assert_eq!(no_size.to_string(), "the field `compute.instanceGroups.taskGroup.capacity.target` is missing");
        assert_eq!(decode::<Cluster>(&json!({"id": "j-1"})).unwrap_err(), Unreadable::missing("state"));
    }

    #[test]
    fn an_odd_field_does_not_hide_a_scaler_in_the_list() {
        let tags = json!([{"tagValue": "no key"}, {"tagKey": "team", "tagValue": "etl"}]);
        let item = json!({"id": "simrs-1", "name": [], "createdAt": "soon", "strategy": 1, "compute": {"tags": tags}});
        let summary = Summary::of(&item);
        assert_eq!((summary.required_id(), summary.tags().len()), (Ok("simrs-1"), 1));
        assert!(Summary::of(&json!("odd")).required_id().is_err());
    }

    #[test]
    fn only_a_foreign_machine_may_be_unreadable() {
        let wrap = scaler(json!({"wrapping": {"sourceClusterId": "j-1"}}), json!({})).unwrap();
        let count = |role: &str| Instance::read_all(&[json!({"instanceGroupRole": role})], &wrap).map(|all| all.len());
        assert_eq!([count("CORE"), count("TASK")], [Ok(0), Err(Unreadable::missing("status"))]);
    }
}
