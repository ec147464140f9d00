//! A scaler and its EMR cluster. Only what was asked, and when, is stored: the state follows from the time.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    protocol::Error,
    settings::{self, ROLES, items, number},
};
use crate::clock::{Moment, timestamp};

const APPEAR: Duration = Duration::from_secs(2);
const BOOTSTRAP: Duration = Duration::from_secs(6);
const START: Duration = Duration::from_secs(10);
const STEPS: Duration = Duration::from_secs(20);
const RESIZE: Duration = Duration::from_secs(5);
const END: Duration = Duration::from_secs(3);
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Scaler {
    pub id: String,
    pub account: String,
    pub settings: Value,
    pub created: Moment,
    updated: Moment,
    /// For each role that was resized: its machine count before the resize, and the time of the resize.
    resized: BTreeMap<String, (u32, Duration)>,
    deleted_at: Option<Duration>,
    /// When the EMR cluster was terminated from outside Spot.
    pub terminated_at: Option<Duration>,
    /// When the step that was submitted directly to the EMR cluster ends.
    pub busy_until: Option<Duration>,
    /// How many nodes that step would keep busy.
    #[serde(default)]
    pub busy_nodes: u32,
}

impl Scaler {
    pub fn new(account: &str, settings: Value, now: Moment) -> Self {
        Self {
            id: format!("simrs-{:08x}", rand::random::<u32>()),
            account: account.into(),
            settings,
            created: now,
            updated: now,
            resized: BTreeMap::new(),
            deleted_at: None,
            terminated_at: None,
            busy_until: None,
            busy_nodes: 0,
        }
    }

    pub fn updated(self, patch: &Value, now: Moment) -> Result<Self, Error> {
        let mut changed = Self { settings: settings::patched(&self.settings, patch)?, updated: now, ..self.clone() };
        for role in ROLES {
            if changed.machines_wanted(role) != self.machines_wanted(role) {
                changed.resized.insert(role.into(), (self.machines(role, now), now.simulated));
            }
        }
        Ok(changed)
    }

    pub fn deleted(self, now: Moment) -> Result<Self, Error> {
        if self.settings["cluster"]["terminationProtected"] == true {
            return Err(Error::bad_request("CANT_DELETE_MRSCALER", "Disable termination protection first"));
        }
        Ok(Self { deleted_at: self.deleted_at.or(Some(now.simulated)), ..self })
    }

    pub fn is_gone(&self, now: Moment) -> bool {
        self.deleted_at.is_some_and(|at| now.simulated >= at + END)
    }

    fn wrapped(&self) -> Option<&str> {
        self.settings["strategy"]["wrapping"]["sourceClusterId"].as_str()
    }

    fn instance_type(&self, role: &str) -> &Value {
        &settings::group(&self.settings, role)["instanceTypes"][0]
    }

    /// How many provisioning attempts get no machines.
    fn starved_attempts(&self) -> u32 {
        let attempts = |role: &&str| match self.instance_type(role).as_str() {
            Some("x9.unavailable") => u32::MAX,
            Some("x9.scarce") => 1,
            _ => 0,
        };
        ROLES.iter().map(attempts).max().unwrap_or(0)
    }

    fn timeout(&self) -> Option<Duration> {
        let minutes = number(&self.settings["strategy"]["provisioningTimeout"]["timeout"])?;
        Some(Duration::from_secs(u64::from(minutes) * 60))
    }

    /// The current attempt, counting from 0, and how long it has been running.
    fn attempt(&self, now: Moment) -> (u32, Duration) {
        let age = now.simulated.saturating_sub(self.created.simulated);
        let Some(period) = self.timeout().map(|timeout| timeout + BETWEEN_ATTEMPTS) else { return (0, age) };
        let last = settings::retries(&self.settings).min(self.starved_attempts());
        let attempt = (age.div_duration_f64(period) as u32).min(last);
        (attempt, age.saturating_sub(period * attempt))
    }

    fn has_timed_out(&self, now: Moment) -> bool {
        let (attempt, age) = self.attempt(now);
        let was_left_alone = self.terminated_at.or(self.deleted_at).is_none();
        was_left_alone && attempt < self.starved_attempts() && self.timeout().is_some_and(|timeout| age >= timeout)
    }

    pub fn state(&self, now: Moment) -> &'static str {
        let (attempt, age) = self.attempt(now);
        let is_starved = attempt < self.starved_attempts();
        let has_bad_bootstrap = self.settings["compute"]["bootstrapActions"]["file"]["key"] == "fail.json";
        let is_transient = self.settings["cluster"]["keepJobFlowAliveWhenNoSteps"] == false;
        match self.terminated_at.or(self.deleted_at.filter(|_| self.wrapped().is_none())) {
            Some(at) if now.simulated >= at + END => "terminated",
            Some(_) => "terminating",
            None if self.wrapped().is_some() => "waiting",
            None if self.has_timed_out(now) => "terminated",
            None if is_starved || age < BOOTSTRAP => "starting",
            None if age < START => "bootstrapping",
            None if has_bad_bootstrap => "terminated_with_errors",
            None if is_transient && age >= START + STEPS => "terminated",
            None if is_transient || self.busy_until.is_some_and(|end| now.simulated < end) => "running",
            None => "waiting",
        }
    }

    pub fn target(&self, role: &str) -> Option<u32> {
        let group = settings::group(&self.settings, role);
        number(&group["capacity"]["target"]).or(number(&group["target"]))
    }

    /// Every machine of a group is of its first type.
    pub fn weight(&self, role: &str) -> u32 {
        let by_weight = settings::group(&self.settings, role)["capacity"]["unit"] == "weight";
        let weights = items(&self.settings["compute"]["instanceWeights"]);
        let weight = weights.iter().find(|weight| by_weight && weight["instanceType"] == *self.instance_type(role));
        weight.and_then(|weight| number(&weight["weightedCapacity"])).unwrap_or(1).max(1)
    }

    pub fn machines_wanted(&self, role: &str) -> u32 {
        self.target(role).unwrap_or(0).div_ceil(self.weight(role))
    }

    /// How many of the role's machines are running.
    pub fn machines(&self, role: &str, now: Moment) -> u32 {
        let (attempt, age) = self.attempt(now);
        let is_up = matches!(self.state(now), "waiting" | "running") && !self.is_gone(now);
        match self.resized.get(role) {
            _ if !is_up || age < START || attempt < self.starved_attempts() => 0,
            Some((before, at)) if now.simulated < *at + RESIZE => *before,
            _ => self.machines_wanted(role),
        }
    }

    fn serial(&self) -> &str {
        self.id.trim_start_matches("simrs-")
    }

    pub fn group_id(&self, role: &str) -> String {
        format!("ig-{}{}", self.serial().to_uppercase(), role.to_uppercase())
    }

    pub fn describe(&self) -> Value {
        let mut scaler = self.settings.clone();
        scaler["id"] = self.id.as_str().into();
        scaler["createdAt"] = timestamp(self.created.wall).into();
        scaler["updatedAt"] = timestamp(self.updated.wall).into();
        scaler
    }

    pub fn cluster(&self, now: Moment) -> Option<Value> {
        let own_id = format!("j-{}{:05}", self.serial().to_uppercase(), self.attempt(now).0);
        let first_zone = format!("{}a", self.settings["region"].as_str().unwrap_or_default());
        // Date a timeout by simulated time, so that it appears at least the timeout's length after the create.
        let timeout = self.timeout().filter(|_| self.has_timed_out(now));
        let updated = timeout.map_or(self.updated.wall, |timeout| self.created.wall + (timeout + END).as_secs_f64());
        let cluster = json!({
            "id": self.wrapped().unwrap_or(&own_id),
            "state": self.state(now),
            "availabilityZone": self.settings["compute"]["availabilityZones"][0]["name"].as_str().unwrap_or(&first_zone),
            "createdAt": timestamp(self.created.wall),
            "updatedAt": timestamp(updated),
        });
        (now.simulated >= self.created.simulated + APPEAR).then_some(cluster)
    }

    /// The instances of the whole cluster. A wrapped cluster has a master and a core node that the scaler does not own.
    pub fn instances(&self, now: Moment) -> Vec<Value> {
        if self.state(now).starts_with("terminated") {
            return Vec::new();
        }
        let of_role = |(place, role): (usize, &'static str)| {
            let is_foreign = self.wrapped().is_some() && role != "task";
            let running = if is_foreign { 1 } else { self.machines(role, now) };
            (0..running.max(self.machines_wanted(role))).map(move |index| {
                json!({
                    "instanceId": format!("i-{}{place}{index:08x}", self.serial()),
                    "instanceGroupId": self.group_id(role),
                    "instanceGroupRole": role.to_uppercase(),
                    "instanceType": self.instance_type(role).as_str().unwrap_or("m5.xlarge"),
                    "status": if index < running { "Running" } else { "Provisioning" },
                })
            })
        };
        ROLES.into_iter().enumerate().flat_map(of_role).collect()
    }
}
