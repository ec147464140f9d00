//! A cluster: what it is made from, and how it reads at a given time.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    group::{Group, Shape, milliseconds},
    protocol::{Error, new_id, read, required},
    task::Failure,
};
use crate::{
    clock::Moment,
    cloud::{Caller, InventoryGroup, InventoryItem},
};

pub const CREATE_TIME: Duration = Duration::from_secs(10);
pub const RELEASE_TIME: Duration = Duration::from_secs(3);
const SECONDS_A_MONTH: i64 = 30 * 86_400;

const REQUIRED: &[&str] = &["ClusterName", "ClusterType", "ReleaseVersion", "ChargeType", "VpcId", "SecurityGroupId"];
const OPTIONAL: &[&str] = &["NodeAttribute", "DeployMode", "SecurityMode", "HistoryServerMode", "ProjectName", "Tags"];
const WRITE_ONLY: &[&str] =
    &["ApplicationNames", "ApplicationExtras", "BootstrapScripts", "NodeGroupAttributes", "ChargePreConfig"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Cluster {
    pub id: String,
    pub account: String,
    pub region: String,
    pub created: Moment,
    /// The properties that reads return unchanged.
    pub settings: Value,
    applications: Vec<String>,
    prepaid_months: Option<u32>,
    pub tags: BTreeMap<String, String>,
    pub groups: Vec<Group>,
    /// Why the cluster will fail to start.
    pub failure: Option<Failure>,
    pub release: Option<Release>,
    /// A locked cluster cannot be released.
    pub locked: bool,
    /// How many of the coming tasks fail as if another were under way.
    pub conflicts: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Release {
    pub done_at: Duration,
    /// Whether the released cluster reads as `TERMINATED`, or is not found. A client has to handle both.
    pub stays_visible: bool,
}

impl Cluster {
    pub fn new(target: &Value, caller: &Caller, now: Moment) -> Result<Self, Error> {
        let mut settings = target.as_object().cloned().ok_or_else(|| Error::missing("TargetState"))?;
        let known = [REQUIRED, OPTIONAL, WRITE_ONLY].concat();
        if let Some(name) = settings.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(Error::invalid(format!("The type has no property {name}.")));
        }
        REQUIRED.iter().try_for_each(|name| required(target, name).map(drop))?;
        target.get("NodeAttribute").ok_or_else(|| Error::missing("NodeAttribute"))?;
        if target["ReleaseVersion"] == "0.0.0" {
            return Err(Error::invalid("There is no release 0.0.0."));
        }
        settings.retain(|name, _| !WRITE_ONLY.contains(&name.as_str()));
        settings.entry("ProjectName").or_insert("default".into());
        settings.insert("ChargePreConfig".into(), renewal(target));

        let mut cluster = Self {
            id: new_id("emr"),
            account: caller.account.clone(),
            region: caller.region.clone(),
            created: now,
            settings: settings.into(),
            applications: read::<Option<_>>(&target["ApplicationNames"])?.unwrap_or_default(),
            prepaid_months: prepaid_months(target)?,
            tags: BTreeMap::new(),
            groups: Vec::new(),
            failure: failing_script(target),
            release: None,
            locked: false,
            conflicts: 0,
        };
        cluster.retag(&target["Tags"])?;
        cluster.tags.insert("sys:emr:cluster".into(), cluster.id.clone());
        for properties in target["NodeGroupAttributes"].as_array().into_iter().flatten() {
            let shape =
                cluster.admit(Shape::read(properties, &["EcsKeyPairName", "EcsPassword", "Bandwidth"])?, now)?;
            cluster.failure = cluster.failure.or(shape.shortage());
            cluster.groups.push(Group::new(shape, now, CREATE_TIME));
        }
        let has_master = cluster.groups.iter().any(|group| group.shape.node_group_type == "MASTER");
        has_master.then_some(cluster).ok_or_else(|| Error::invalid("A cluster needs a MASTER group."))
    }

    /// Checks a new group against the others, and fills in its zone and how it is billed.
    pub fn admit(&self, mut shape: Shape, now: Moment) -> Result<Shape, Error> {
        for (_, other) in self.groups_at(now) {
            if other.shape.node_group_name == shape.node_group_name {
                return Err(Error::invalid(format!("There already is a group called {}.", shape.node_group_name)));
            }
            if other.shape.subnet_ids != shape.subnet_ids {
                return Err(Error::invalid("All groups must be in one subnet."));
            }
        }
        if shape.charge_type.is_none() || shape.node_group_type != "TASK" || self.prepaid_months.is_none() {
            shape.charge_type = self.settings["ChargeType"].as_str().map(Into::into);
        }
        shape.zone_id = shape.zone_id.or(self.settings["NodeAttribute"]["ZoneId"].as_str().map(Into::into));
        Ok(shape)
    }

    pub fn retag(&mut self, list: &Value) -> Result<(), Error> {
        let pair = |tag: &Value| Ok((required(tag, "Key")?.into(), tag["Value"].as_str().unwrap_or_default().into()));
        let tags = list.as_array().into_iter().flatten().map(pair).collect::<Result<BTreeMap<_, _>, Error>>()?;
        let of_system = |tags: &BTreeMap<String, String>| {
            let is_system = |(key, _): &(String, String)| key.starts_with("sys:") || key.starts_with("volc:");
            tags.clone().into_iter().filter(is_system).collect::<Vec<_>>()
        };
        if of_system(&tags) != of_system(&self.tags) {
            return Err(Error::invalid("System tags cannot be added, changed or removed."));
        }
        self.tags = tags;
        Ok(())
    }

    pub fn ends_by_itself(&self) -> bool {
        self.failure.is_some() && self.groups.iter().any(|group| group.shape.is_scarce())
    }

    pub fn state(&self, now: Moment) -> &'static str {
        match self.release {
            Some(release) if now.simulated < release.done_at => "TERMINATING",
            Some(_) => "TERMINATED",
            None if now.simulated < self.created.simulated + CREATE_TIME => "CREATING",
            None if self.ends_by_itself() => "TERMINATED_WITH_ERROR",
            None if self.failure.is_some() => "FAILED",
            None => "RUNNING",
        }
    }

    pub fn is_visible_to(&self, caller: &Caller, now: Moment) -> bool {
        let has_vanished = self.release.is_some_and(|it| !it.stays_visible && it.done_at <= now.simulated);
        self.account == caller.account && self.region == caller.region && !has_vanished
    }

    /// The groups that have not been deleted, each with its position.
    pub fn groups_at(&self, now: Moment) -> impl Iterator<Item = (usize, &Group)> {
        self.groups.iter().enumerate().filter(move |(_, group)| group.exists(now))
    }

    /// The cluster as it appears in a list.
    pub fn summary(&self, now: Moment) -> Value {
        json!({
            "ClusterId": self.id,
            "ClusterName": self.settings["ClusterName"],
            "ClusterState": self.state(now),
            "CreatedTime": milliseconds(self.created),
        })
    }

    pub fn properties(&self, now: Moment) -> Value {
        let application = |name: &String| {
            let home = format!("/usr/lib/emr/current/{}", name.to_lowercase());
            json!({"ApplicationName": name, "ApplicationState": "NORMAL", "ApplicationHome": home})
        };
        let (state, created) = (self.state(now), milliseconds(self.created));
        let mut all = self.settings.clone();
        all["ClusterId"] = self.id.as_str().into();
        all["ClusterState"] = state.into();
        all["AccountId"] = self.account.parse::<u32>().ok().into();
        all["CreatorName"] = "sandbox".into();
        all["CreatedTime"] = created.into();
        all["EcsImageId"] = "image-sandbox".into();
        all["ClusterDomainNames"] = json!([format!("{}.{}.emr.internal", self.id, self.region)]);
        all["Applications"] = self.applications.iter().map(application).collect();
        all["Tags"] = self.tags.iter().rev().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
        if let Some(months) = self.prepaid_months {
            all["ExpireTime"] = (created + i64::from(months.min(1200)) * SECONDS_A_MONTH * 1000).into();
        }
        match &self.failure {
            Some(Failure { code, message }) if matches!(state, "FAILED" | "TERMINATED_WITH_ERROR") => {
                all["StateChangeReason"] = json!({"Code": code, "Reason": message});
            }
            _ if self.release.is_some() => {
                all["StateChangeReason"] = json!({"Code": "UserRequest", "Reason": "Released by a user."});
            }
            _ => {}
        }
        all
    }

    pub fn inventory(&self, now: Moment) -> InventoryItem {
        let state = self.state(now);
        let ended = state.starts_with("TERMINATED");
        let group = |(_, group): (usize, &Group)| InventoryGroup {
            id: group.id.clone(),
            name: group.shape.node_group_name.clone(),
            role: group.shape.node_group_type.clone(),
            requested: group.shape.node_count,
            running: if ended { 0 } else { group.running(now) },
            state: group.state(now).into(),
        };
        InventoryItem {
            nodes: Vec::new(),
            cloud: super::NAME,
            account: self.account.clone(),
            region: self.region.clone(),
            id: self.id.clone(),
            name: self.settings["ClusterName"].as_str().unwrap_or_default().into(),
            state: state.into(),
            ended,
            tags: self.tags.clone(),
            groups: self.groups_at(now).map(group).collect(),
            steps: Vec::new(),
        }
    }
}

fn prepaid_months(target: &Value) -> Result<Option<u32>, Error> {
    if target["ChargeType"] != "PRE" {
        return Ok(None);
    }
    let terms = target.get("ChargePreConfig").ok_or_else(|| Error::missing("ChargePreConfig"))?;
    let period = read::<Option<u32>>(&terms["ChargePeriod"])?.unwrap_or(1);
    Ok(Some(period.saturating_mul(if terms["ChargePeriodUnit"] == "Year" { 12 } else { 1 })))
}

/// `ChargePreConfig` as reads return it: without the period, and present even if there is no subscription.
fn renewal(target: &Value) -> Value {
    let terms = &target["ChargePreConfig"];
    json!({
        "ChargeType": target["ChargeType"],
        "AutoRenew": terms["AutoRenew"] == true,
        "AutoRenewPeriod": terms["AutoRenewPeriod"].as_u64().unwrap_or(1),
        "AutoRenewPeriodUnit": terms["AutoRenewPeriodUnit"].as_str().unwrap_or("Month"),
    })
}

fn failing_script(target: &Value) -> Option<Failure> {
    let fails = |script: &&Value| {
        script["ScriptPath"].as_str().is_some_and(|path| path.ends_with("/fail.sh"))
            && script["ExecutionFailStrategy"] != "FAILED_CONTINUE"
    };
    let script = target["BootstrapScripts"].as_array()?.iter().find(fails)?;
    Some(Failure::of_emr(format!("The bootstrap script {} exited with 1", script["ScriptName"])))
}
