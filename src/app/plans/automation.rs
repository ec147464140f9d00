//! Checks a document's `autoscaling`, `schedules` and `lifetime` against its kind of cluster.

use std::time::Duration;

use muster_core::{
    automation::{self, AutomationSpec, check},
    model::{
        APPS_RUNNING, Account, Autoscaling, COMMON_METRICS, Condition, Document, GroupSpec, HumanDuration, Issue,
        Issues, MetricSource, NODES_BUSY, NODES_PENDING, ScheduledAction, path,
    },
};
use muster_providers::{Kind, Outline};

use crate::{
    app::{
        Result,
        documents::{outline, sizes::with_size, validation::new_faults},
    },
    store::{self, Db, clusters::ClusterRow},
};

pub struct Subject<'a> {
    pub kind: &'static dyn Kind,
    pub document: &'a Document,
    pub outline: &'a Outline,
    pub account: Option<&'a Account>,
    /// The live cluster, with its stored document.
    pub live: Option<(&'a ClusterRow, &'a Document)>,
}

impl Subject<'_> {
    /// Adds errors and warnings to `issues`. Also returns the errors about features that the kind does not support.
    pub async fn check(&self, db: &mut Db, issues: &mut Issues) -> Result<Vec<Issue>> {
        // After an error elsewhere in the document, the provider's rules would run on placeholder values.
        let (plan, is_sound) = (AutomationSpec::of(self.document), issues.errors.is_empty());
        let (mut own, mut unsupported) = (Issues::default(), Vec::new());
        for (index, entry) in plan.autoscaling.iter().enumerate() {
            let (at, most) = (path::item("autoscaling", index), plan.most(&entry.group).unwrap_or(entry.max));
            check::entry(entry, most, &at, &mut own);
            if plan.autoscaling[..index].iter().any(|other| other.group == entry.group) {
                own.error(path::field(&at, "group"), "has an entry already; give it one, with all of its rules");
            }
            if let Some(group) = self.group(&entry.group, &at, &mut own, &mut unsupported).filter(|_| is_sound) {
                self.check_bounds(group, entry, most, &at, &mut own)?;
            }
            self.check_sources(entry, &at, &mut own);
        }
        for (index, schedule) in plan.schedules.iter().enumerate() {
            let at = path::item("schedules", index);
            check::schedule(schedule, &plan, &at, &mut own);
            unsupported
                .extend(self.against_action(schedule.action).map(|why| Issue::new(path::field(&at, "action"), why)));
            let name = schedule.group.as_ref().filter(|_| schedule.action == ScheduledAction::Scale);
            let group = name.and_then(|name| self.group(name, &at, &mut own, &mut unsupported));
            if let Some((group, count)) = group.zip(schedule.count).filter(|(it, _)| is_sound && !it.is_autoscaled) {
                own.errors
                    .extend(self.against_size(group, count)?.map(|why| Issue::new(path::field(&at, "count"), why)));
            }
        }
        self.check_lifetime(&plan, &mut own);
        self.check_age(db, &mut own).await?;
        own.errors.extend(unsupported.clone());
        issues.follow_with(own);
        Ok(unsupported)
    }

    fn group(&self, name: &str, at: &str, issues: &mut Issues, unsupported: &mut Vec<Issue>) -> Option<&GroupSpec> {
        let (at, groups) = (path::field(at, "group"), &self.outline.groups);
        match groups.iter().find(|group| group.name == name) {
            None if groups.is_empty() => {
                unsupported.push(Issue::new(at, "this cluster has no group that Muster can scale"))
            }
            None => {
                let names = groups.iter().map(|group| &*group.name).collect::<Vec<_>>().join(", ");
                issues.error(at, format!("there is no group `{name}`; the groups are {names}"));
            }
            Some(GroupSpec { fixed_because: Some(why), .. }) => issues.error(at, format!("cannot be scaled: {why}")),
            Some(GroupSpec { scaled_by: Some(other), .. }) => {
                issues.error(at, format!("{other} sizes `{name}` already, and the two would fight; remove one"));
            }
            Some(group) => return Some(group),
        }
        None
    }

    fn against_size(&self, group: &GroupSpec, size: u32) -> Result<Option<String>> {
        let resized = with_size(self.document, &self.outline.groups, &group.name, size)?;
        let faults = new_faults(self.kind, self.document, &resized, &self.outline.region)?;
        Ok(faults.first().map(|fault| format!("{size} is a size that the provider refuses ({fault})")))
    }

    fn check_bounds(
        &self,
        group: &GroupSpec,
        entry: &Autoscaling,
        most: u32,
        at: &str,
        issues: &mut Issues,
    ) -> Result<()> {
        issues.errors.extend(self.against_size(group, most)?.map(|why| Issue::new(path::field(at, "max"), why)));
        if let Some(why) = self.against_size(group, entry.min)? {
            issues.warn(path::field(at, "min"), format!("{why}, so the group stops above it"));
        }
        if self.live.is_none() && !(entry.min..=entry.max).contains(&group.total()) {
            issues.warn(
                &group.count.path,
                format!("is outside the bounds in `{at}`, so the group is resized as soon as it runs"),
            );
        }
        Ok(())
    }

    /// The live cluster has these schedules, and could not stop before either. It must still be possible to edit it.
    fn was_stuck(&self) -> bool {
        let Some((cluster, stored)) = self.live else { return false };
        stored.schedules == self.document.schedules
            && outline(self.kind, stored, &cluster.region).is_ok_and(|it| it.stop_obstacle.is_some())
    }

    fn against_action(&self, action: ScheduledAction) -> Option<String> {
        let (about, is_power) = (self.kind.about(), matches!(action, ScheduledAction::Stop | ScheduledAction::Start));
        let of_spec = self.outline.stop_obstacle.as_ref().filter(|_| !self.was_stuck()).map(Issue::to_string);
        (!about.can_stop)
            .then(|| format!("{} cannot stop or start a cluster", about.title))
            .or(of_spec)
            .filter(|_| is_power)
    }

    fn check_sources(&self, entry: &Autoscaling, at: &str, issues: &mut Issues) {
        if entry.rules.is_empty() {
            issues.warnings.extend(
                self.without_samples(&format!("`{NODES_BUSY}` and `{NODES_PENDING}`")).map(|it| Issue::new(at, it)),
            );
        }
        for (index, rule) in entry.rules.iter().enumerate() {
            self.check_periods(&rule.condition, &format!("{at}.rules[{index}]"), issues);
        }
    }

    /// Why Muster will not collect fresh samples of these common metrics by itself. `None` if it will.
    fn without_samples(&self, names: &str) -> Option<String> {
        let about = self.kind.about();
        match (about.cadence.source, self.account) {
            (MetricSource::None, _) => {
                Some(format!("{} reports no metrics, so this waits for you to push {names}", about.title))
            }
            (_, Some(account)) if self.refresh() > about.cadence.fresh_for / 2 => Some(format!(
                "the account's `refresh_seconds` is {}, and samples of {names} are stale after {}",
                account.refresh_seconds,
                HumanDuration(about.cadence.fresh_for)
            )),
            _ => None,
        }
    }

    fn refresh(&self) -> Duration {
        Duration::from_secs(self.account.map_or(0, |account| account.refresh_seconds.unsigned_abs().into()))
    }

    fn check_periods(&self, condition: &Condition, at: &str, issues: &mut Issues) {
        let every = match self.kind.about().cadence.source {
            _ if !COMMON_METRICS.contains(&&*condition.metric) => return,
            MetricSource::None => {
                let why = self.without_samples(&format!("`{}`", condition.metric));
                return issues.warnings.extend(why.map(|why| Issue::new(path::field(at, "metric"), why)));
            }
            MetricSource::WithCluster => self.refresh(),
            MetricSource::Apart(every) => every,
        };
        if condition.periods() > 1 && condition.period().0 < every {
            let message = format!(
                "is shorter than the {} between two samples, so some periods will have none",
                HumanDuration(every)
            );
            issues.warn(path::field(at, "period"), message);
        }
    }

    fn check_lifetime(&self, plan: &AutomationSpec, issues: &mut Issues) {
        for (index, condition) in plan.when.iter().enumerate() {
            let at = path::item("lifetime.when", index);
            check::condition(condition, &at, issues);
            self.check_periods(condition, &at, issues);
        }
        let unseen = plan.idle.and(self.without_samples(&format!("`{APPS_RUNNING}`")));
        issues.warnings.extend(unseen.map(|why| Issue::new("lifetime.idle", why)));

        if plan.idle.is_some() && !self.outline.unseen_services.is_empty() {
            let services = self.outline.unseen_services.join(" and ");
            let why = format!("never ends this cluster, since YARN does not see the work of {services}");
            issues
                .warn("lifetime.idle", format!("{why}. Use `lifetime.when` with a metric that you push, or `max_age`"));
        }

        let is_scheduled = plan.schedules.iter().any(|schedule| schedule.action == ScheduledAction::Terminate);
        let protection = self.document.is_protected().then_some("protected");
        let locks = protection.into_iter().chain(self.outline.termination_lock.as_ref().map(|lock| &*lock.path));
        for lock in locks.filter(|_| plan.may_end() || is_scheduled || self.document.max_age().is_some()) {
            issues.warn(lock, "keeps `lifetime` and `schedules` from terminating the cluster, until it is turned off");
        }
    }

    async fn check_age(&self, db: &mut Db, issues: &mut Issues) -> Result<()> {
        let Some(((cluster, stored), age)) = self.live.zip(self.document.max_age()) else { return Ok(()) };
        let (notice, is_new) =
            (Duration::from_secs_f64(automation::notice(age.seconds()).ceil()), stored.max_age() != Some(age));
        let now = store::now(db).await?;
        if is_new && cluster.created_at + age.0 <= now + notice {
            let message = format!(
                "counts from the cluster's creation, so it is terminated {} after this is applied",
                HumanDuration(notice)
            );
            issues.warn("lifetime.max_age", message);
        } else if stored.max_age().is_some_and(|old| {
            age.0 < old.0 && cluster.expires_at > Some(cluster.created_at + old.0 + Duration::from_secs(60))
        }) {
            issues.warn("lifetime.max_age", "is lower than before, which also takes back the cluster's extensions");
        } else if stored.is_protected()
            && !self.document.is_protected()
            && cluster.expires_at.is_some_and(|at| at <= now)
        {
            issues.warn("protected", "is turned off, and the cluster is past its maximum age, so this terminates it");
        }
        Ok(())
    }
}
