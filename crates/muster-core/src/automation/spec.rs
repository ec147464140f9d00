//! The part of a document that configures automation: autoscaling, schedules and lifetime.

use serde::{Deserialize, Serialize};

use super::{Seconds, condition, group};
use crate::model::{
    APPS_PENDING, APPS_RUNNING, Autoscaling, Condition, Document, GroupSpec, HumanDuration, Lifetime, MetricCadence,
    NODES_ACTIVE, ScalingActionType, Schedule,
};

/// Holds no secret, and is stored unencrypted beside the document, so that an evaluation need not decrypt anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AutomationSpec {
    pub autoscaling: Vec<Autoscaling>,
    pub schedules: Vec<Schedule>,
    pub idle: Option<HumanDuration>,
    pub when: Vec<Condition>,
    /// The document's `protected`, which forbids terminating the cluster.
    pub is_protected: bool,
    /// The cluster's services whose work no metric shows. `None` until it has been worked out from the spec.
    pub unseen_services: Option<Vec<String>>,
}

impl AutomationSpec {
    pub fn of(document: &Document) -> Self {
        let Lifetime { idle, when, .. } = document.lifetime.clone().unwrap_or_default();
        let (autoscaling, schedules) = (document.autoscaling.clone(), document.schedules.clone());
        Self { autoscaling, schedules, idle, when, is_protected: document.is_protected(), unseen_services: None }
    }

    pub fn is_empty(&self) -> bool {
        self.autoscaling.is_empty() && self.schedules.is_empty() && !self.may_end()
    }

    /// Whether metrics can terminate the cluster, through `lifetime.idle` or `lifetime.when`.
    pub fn may_end(&self) -> bool {
        self.idle.is_some() || !self.when.is_empty()
    }

    pub fn entry(&self, group: &str) -> Option<&Autoscaling> {
        self.autoscaling.iter().find(|entry| entry.group == group)
    }

    /// The values that rules and schedules can give one of a group's bounds.
    pub(crate) fn bounds_set(&self, group: &str, bound: ScalingActionType) -> impl Iterator<Item = u32> {
        let actions = self.entry(group).into_iter().flat_map(|entry| &entry.rules).map(|rule| rule.action);
        let by_rules = actions.filter(move |it| it.action_type == bound).map(|it| it.value.unsigned_abs());
        let of_schedule = move |it: &Schedule| if bound == ScalingActionType::SetMin { it.min } else { it.max };
        by_rules.chain(self.schedules.iter().filter(move |it| it.is_about(group)).filter_map(of_schedule))
    }

    /// The largest size that automation can give the group. `None` if no autoscaling entry or schedule sizes it.
    pub fn most(&self, group: &str) -> Option<u32> {
        match self.entry(group) {
            Some(entry) => self.bounds_set(group, ScalingActionType::SetMax).chain([entry.max]).max(),
            None => self.schedules.iter().filter(|it| it.is_about(group)).filter_map(|it| it.count).max(),
        }
    }

    /// Sets `is_autoscaled` and the billing ceiling on each group that automation sizes.
    pub fn mark(&self, groups: &mut [GroupSpec]) {
        for group in groups {
            if let Some(most) = self.most(&group.name) {
                group.is_autoscaled = self.entry(&group.name).is_some();
                group.billing.ceiling = Some(most.max(group.largest()));
            }
        }
    }

    /// The metrics that an evaluation reads, each with the length of history that it needs. A name may repeat.
    pub fn reads(&self, cadence: &MetricCadence) -> Vec<(&str, Seconds)> {
        let recently = 2.0 * cadence.fresh_for.as_secs_f64();
        let mut all: Vec<_> = self.autoscaling.iter().flat_map(|entry| group::reads(entry, cadence)).collect();
        all.extend(self.autoscaling.iter().any(|it| it.rules.is_empty()).then_some((NODES_ACTIVE, recently)));
        all.extend(self.idle.iter().flat_map(|_| [(APPS_RUNNING, recently), (APPS_PENDING, recently)]));
        all.extend(self.when.iter().map(|it| (&*it.metric, condition::reach(it, cadence))));
        all
    }
}
