//! How large a cluster is before a change, and how large it can be after it.

use std::collections::BTreeSet;

use muster_core::{
    automation::AutomationSpec,
    cost::{Machines, Rates, Sizing},
    model::{ClusterState, CostChange, Count, Document, GroupSpec, JobType, Observed, ObservedGroup, Phase},
    policy::{Footprint, Growth},
};
use muster_providers::Kind;

use super::AdmissionRequest;
use crate::{
    app::{
        Result,
        documents::{self, history::with_fallback},
        policies::ceilings,
    },
    store::Db,
};

/// The node groups on both sides of a change.
pub struct Layouts<'a> {
    /// `None` for a new cluster.
    live: Option<Live<'a>>,
    proposed: Side,
    course: Course<'a>,
}

struct Live<'a> {
    /// The groups of the cluster's newest document.
    stored: Side,
    /// The groups that the provider has, or is about to have.
    running: Vec<GroupSpec>,
    report: Option<&'a Observed>,
    observed: &'a [ObservedGroup],
    /// Groups that only the provider has.
    outside: Vec<GroupSpec>,
}

/// One document's groups.
struct Side {
    /// The groups as the change would apply them.
    groups: Vec<GroupSpec>,
    /// The groups that a new cluster could get: from the spec as written, and from each fallback.
    variants: Vec<Vec<GroupSpec>>,
}

#[derive(Clone, Copy)]
enum Course<'a> {
    Create,
    Start,
    /// A new cluster takes the place of one that runs.
    Replace {
        overlaps: bool,
    },
    /// The cluster stays, and groups are resized. `is_busy`: a job is already applying the stored sizes.
    InPlace {
        sends: Sends<'a>,
        is_busy: bool,
    },
}

/// Which sizes are sent to the provider.
#[derive(Clone, Copy)]
enum Sends<'a> {
    None,
    /// None now, but the autoscaler or a schedule may later send different sizes than before.
    Later,
    Changed,
    Group(&'a str),
    All,
}

impl<'a> Layouts<'a> {
    /// `under_way` is the job that has the cluster's goal now.
    pub fn of(subject: &AdmissionRequest<'a>, under_way: Option<JobType>) -> Result<Self> {
        let &AdmissionRequest { kind, region, document, job_type, .. } = subject;
        let as_written = |document: &Document| -> Result<Side> {
            let all = [vec![document.clone()], with_each_fallback(kind, document, region)?].concat();
            let variants: Vec<_> =
                all.iter().map(|it| Ok(documents::outline(kind, it, region)?.groups)).collect::<Result<_>>()?;
            Ok(Side { groups: variants[0].clone(), variants })
        };
        let Some((cluster, history)) = subject.live else {
            return Ok(Self { live: None, proposed: as_written(document)?, course: Course::Create });
        };
        let is_applied = cluster.lineage.applied_revision == Some(cluster.revision);
        let in_place = |sends| Course::InPlace { sends, is_busy: under_way.is_some_and(JobType::applies_document) };
        let course = match (job_type, subject.resize) {
            (Some(JobType::Start), _) if cluster.state == ClusterState::Stopped => Course::Start,
            (Some(JobType::Replace), _) => Course::Replace {
                overlaps: history.coexistence_conflict(document, cluster.ready_at.is_some())?.is_none(),
            },
            (None, _)
                if history.replacement.is_none()
                    && AutomationSpec::of(document) != AutomationSpec::of(history.newest()) =>
            {
                in_place(Sends::Later)
            }
            (None | Some(JobType::Start), _) => in_place(Sends::None),
            (_, Some(group)) => in_place(Sends::Group(group)),
            (Some(JobType::Update), _) if is_applied => in_place(Sends::Changed),
            _ => in_place(Sends::All),
        };
        let side = |document: &Document| match course {
            Course::Replace { .. } => as_written(document),
            _ => Ok(Side { groups: history.outline(document)?.groups, ..as_written(document)? }),
        };
        let (report, running) = (cluster.observed.as_ref(), history.outline(&history.current)?.groups);
        let observed = report.map_or(&[][..], |observed| &observed.groups);
        let outside = ObservedGroup::outside(observed, &running).collect();
        let live = Live { stored: side(history.newest())?, running, report, observed, outside };
        Ok(Self { live: Some(live), proposed: side(document)?, course })
    }

    /// Adds the maximum of each autoscaling policy that the provider keeps apart from the cluster.
    pub async fn with_ceilings(mut self, db: &mut Db, account: uuid::Uuid) -> Result<Self> {
        let (stored, running) = self.live.as_mut().map(|live| (&mut live.stored, &mut live.running)).unzip();
        let sides = stored.into_iter().chain([&mut self.proposed]);
        let layouts: Vec<_> =
            sides.flat_map(|side| side.variants.iter_mut().chain([&mut side.groups])).chain(running).collect();
        for groups in layouts {
            ceilings::fill(db, account, groups).await?;
        }
        Ok(self)
    }

    /// The groups whose autoscaling policy is new with this change, and could not be read.
    pub fn unbounded(&self) -> impl Iterator<Item = &GroupSpec> {
        let is_new = |group: &GroupSpec| {
            let old = self.live.as_ref().and_then(|live| live.namesake(group));
            old.is_none_or(|old| old.billing.policy != group.billing.policy)
        };
        self.proposed()
            .iter()
            .filter(move |it| it.billing.policy.is_some() && it.billing.ceiling.is_none() && is_new(it))
    }

    pub fn all_groups(&self) -> Vec<GroupSpec> {
        let of_live = self.live.iter().flat_map(|live| live.stored.layouts().chain([&live.running, &live.outside]));
        self.proposed.layouts().chain(of_live).flatten().cloned().collect()
    }

    /// The names that a price list needs for all layouts, and for the nodes that run.
    pub fn priced_names(&self) -> Vec<String> {
        let running =
            self.live.iter().flat_map(|live| Machines { groups: &live.running, observed: live.report }.priced_names());
        self.all_groups().iter().flat_map(GroupSpec::priced_names).chain(running).collect()
    }

    /// The disks that the change brings in and that have no price.
    pub fn new_unpriced_disks(&self, rates: &Rates) -> BTreeSet<String> {
        let known: Vec<_> = self.live.iter().flat_map(|live| &live.running).flat_map(GroupSpec::priced_names).collect();
        let disks = self.proposed().iter().flat_map(|group| &group.billing.disks).flat_map(|disks| disks.priced());
        disks.map(|(name, _)| name).filter(|name| !rates.0.contains_key(name) && !known.contains(name)).collect()
    }

    pub fn proposed(&self) -> &[GroupSpec] {
        &self.proposed.groups
    }

    /// Each count in the new document, with the same count's value in the stored document, or 0 if there is none.
    pub fn counts(&self) -> impl Iterator<Item = (&Count, u32)> {
        self.proposed().iter().flat_map(|group| {
            let old = self.live.iter().flat_map(|live| &live.stored.groups).filter(|old| old.name == group.name);
            group.counts().zip(old.flat_map(GroupSpec::counts).map(|count| count.value).chain(std::iter::repeat(0)))
        })
    }

    /// The groups that automation may grow further than the stored document allowed.
    pub fn raised_ceilings(&self) -> impl Iterator<Item = &GroupSpec> {
        let before = |group: &GroupSpec| {
            let mut stored = self.live.iter().flat_map(|live| &live.stored.groups);
            stored.find(|old| old.name == group.name).map(GroupSpec::largest)
        };
        self.proposed().iter().filter(move |it| it.scaled_by.is_none() && it.billing.ceiling > before(it))
    }

    pub fn lowers_a_ceiling(&self) -> bool {
        let room = |groups: &[GroupSpec]| groups.iter().filter_map(|it| it.billing.ceiling).map(u64::from).sum::<u64>();
        self.live.as_ref().is_some_and(|live| room(self.proposed()) < room(&live.stored.groups))
    }

    /// The growth from what the provider has to the most that this change can give the cluster.
    pub fn growth(&self, rates: &Rates) -> Growth {
        let Some(live) = &self.live else { return Growth { after: self.proposed.most(rates), ..Growth::default() } };
        match self.course {
            Course::Create | Course::Start => Growth { after: live.footprint(rates, true), ..Growth::default() },
            Course::Replace { overlaps } => {
                let (before, new) = (live.footprint(rates, false), self.proposed.most(rates));
                Growth { after: if overlaps { new + before.clone() } else { new }, before }
            }
            Course::InPlace { sends: Sends::None, .. } => Growth::default(),
            Course::InPlace { sends, is_busy } => {
                let after = Footprint::of(self.proposed(), rates, |group| live.size_after(group, sends, is_busy));
                let after = after.with_outside(&[self.proposed(), &live.running].concat(), live.observed, rates);
                Growth { before: live.footprint(rates, is_busy), after }
            }
        }
    }

    /// The growth from the most that the cluster has or was allowed, to the most that the new document could allow.
    /// Without this check, an edit that sends nothing could raise a limit that a later change then takes as approved.
    pub fn allowance(&self, rates: &Rates) -> Growth {
        let observed = self.live.as_ref().map_or(&[][..], |live| live.observed);
        let known: Vec<_> = self.live.iter().flat_map(|live| &live.running).chain(self.proposed()).cloned().collect();
        let most = |side: &Side| match self.course {
            Course::Replace { .. } => side.most(rates),
            _ => side.most(rates).with_outside(&known, observed, rates),
        };
        let before = self.live.as_ref().map(|live| most(&live.stored).or(live.footprint(rates, false)));
        Growth { before: before.unwrap_or_default(), after: most(&self.proposed) }
    }

    pub fn cost(&self, rates: &Rates) -> CostChange {
        let is_busy = matches!(self.course, Course::InPlace { is_busy: true, .. });
        // A cluster that is not ready is priced at what it costs while it runs.
        let is_ready = |live: &Live| live.report.is_some_and(|report| report.phase == Phase::Ready);
        let (to, most) = match (self.course, &self.live) {
            (Course::InPlace { sends, .. }, Some(live)) => {
                // A group that the change removes is drained, so it does not count as a group outside the document.
                let mut report = live.report.cloned();
                let stays =
                    |seen: &ObservedGroup| self.proposed().iter().chain(&live.outside).any(|it| it.name == seen.name);
                report.iter_mut().for_each(|report| report.groups.retain(stays));
                let is_asked = |group: &GroupSpec| is_busy || !is_ready(live) || live.is_sent(group, sends);
                let sizing = |group: &GroupSpec| if is_asked(group) { Sizing::Asked } else { Sizing::Running };
                let most = |group: &GroupSpec| {
                    group.meant_size(live.observed, is_asked(group)).max(group.billing.ceiling.unwrap_or(0))
                };
                let has_ceiling = self.proposed().iter().any(|group| group.billing.ceiling.is_some());
                let seen = report.as_ref().map_or(&[][..], |report| &report.groups);
                let most = Footprint::of(self.proposed(), rates, most).with_outside(self.proposed(), seen, rates);
                let machines = Machines { groups: self.proposed(), observed: report.as_ref() };
                (machines.hourly(rates, sizing), most.cost().filter(|_| has_ceiling))
            }
            _ => {
                let machines = Machines { groups: self.proposed(), observed: None };
                (machines.hourly(rates, |_| Sizing::Asked), self.proposed.most(rates).cost())
            }
        };
        let of_live = |live: &Live| {
            let sizing = if is_busy || !is_ready(live) { Sizing::Growing } else { Sizing::Running };
            Machines { groups: &live.running, observed: live.report }.hourly(rates, |_| sizing)
        };
        let from = self.live.as_ref().map_or(Some(0.0), of_live);
        CostChange { from, to, at_most: most.filter(|most| Some(*most) > to) }
    }
}

impl Side {
    fn layouts(&self) -> impl Iterator<Item = &Vec<GroupSpec>> {
        self.variants.iter().chain([&self.groups])
    }

    fn most(&self, rates: &Rates) -> Footprint {
        self.layouts()
            .map(|groups| Footprint::of(groups, rates, GroupSpec::largest))
            .fold(Footprint::default(), Footprint::or)
    }
}

impl Live<'_> {
    fn footprint(&self, rates: &Rates, is_busy: bool) -> Footprint {
        Footprint::of(&self.running, rates, |group| self.size(group, is_busy)).with_outside(
            &self.running,
            self.observed,
            rates,
        )
    }

    /// The size that the group has, or can reach without another request.
    fn size(&self, group: &GroupSpec, is_busy: bool) -> u32 {
        match self.requested(group) {
            Some(size) if !is_busy && group.billing.ceiling.is_none() => size,
            size => group.largest().max(size.unwrap_or(0)),
        }
    }

    fn size_after(&self, group: &GroupSpec, sends: Sends, is_busy: bool) -> u32 {
        match self.namesake(group) {
            Some(old) if !self.is_sent(group, sends) => self.size(old, is_busy),
            _ if group.scaled_by.is_some() => self.size(group, true),
            _ => group.largest(),
        }
    }

    fn is_sent(&self, group: &GroupSpec, sends: Sends) -> bool {
        match sends {
            Sends::None => false,
            Sends::Later => self.namesake(group).is_none_or(|old| old.billing.ceiling != group.billing.ceiling),
            Sends::Changed => {
                let sizes = |it: &GroupSpec| it.counts().map(|count| count.value).collect::<Vec<_>>();
                self.namesake(group).is_none_or(|old| (sizes(old), &old.billing) != (sizes(group), &group.billing))
            }
            Sends::Group(name) => name == group.name,
            Sends::All => true,
        }
    }

    fn namesake(&self, group: &GroupSpec) -> Option<&GroupSpec> {
        self.running.iter().find(|old| old.name == group.name)
    }

    fn requested(&self, group: &GroupSpec) -> Option<u32> {
        self.observed.iter().find(|seen| seen.name == group.name).map(|seen| seen.requested)
    }
}

pub fn with_each_fallback(kind: &dyn Kind, document: &Document, region: &str) -> Result<Vec<Document>> {
    let specs = (0..).map_while(|index| with_fallback(kind, document, index, region).transpose());
    specs.map(|spec| Ok(Document { spec: spec?, ..document.clone() })).collect()
}
