//! How large a cluster is before a change, and how large it can be after it.

use super::Subject;
use crate::{
    app::{Result, documents, history::with_fallback},
    cost::Rates,
    model::*,
    policy::{Footprint, Growth},
    providers::Kind,
};

/// The node groups on both sides of a change. Each side has one list, and one more for each fallback that may yet win.
pub struct Layouts<'a> {
    /// Of the stored document. Empty for a new cluster.
    stored: Vec<Vec<GroupSpec>>,
    proposed: Vec<Vec<GroupSpec>>,
    /// What the provider has, or is about to have.
    running: Vec<GroupSpec>,
    observed: &'a [ObservedGroup],
    course: Course<'a>,
}

#[derive(Clone, Copy)]
enum Course<'a> {
    /// Machines are yet to be made, or to be started, from the whole document. `has_begun`: from the stored one.
    Whole { has_begun: bool },
    /// A new cluster takes the place of one that runs.
    Replace { overlaps: bool },
    /// The machines stay, and groups are resized. `is_busy`: a job is already seeing to the stored sizes.
    InPlace { sends: Sends<'a>, is_busy: bool },
}

/// Which sizes the provider is told.
#[derive(Clone, Copy)]
enum Sends<'a> {
    None,
    Changed,
    Group(&'a str),
    All,
}

impl<'a> Layouts<'a> {
    /// `under_way` is the job that has the cluster's goal now.
    pub fn of(subject: &Subject<'a>, under_way: Option<JobType>) -> Result<Self> {
        let &Subject { kind, region, document, job_type, .. } = subject;
        let Some((cluster, history)) = subject.live else {
            let (proposed, course) = (variants(kind, document, region)?, Course::Whole { has_begun: false });
            return Ok(Self { stored: Vec::new(), proposed, running: Vec::new(), observed: &[], course });
        };
        let is_busy = under_way.is_some_and(JobType::applies_document);
        let in_place = |sends| Course::InPlace { sends, is_busy };
        let course = match (job_type, subject.resize) {
            (Some(JobType::Start), _) if cluster.state == ClusterState::Stopped => Course::Whole { has_begun: false },
            (Some(JobType::Replace), _) => {
                let overlaps = history.rivalry(document, cluster.ready_at.is_some())?.is_none();
                Course::Replace { overlaps }
            }
            (None, _) if under_way == Some(JobType::Replace) => Course::Whole { has_begun: true },
            _ if is_busy && cluster.ready_at.is_none() => Course::Whole { has_begun: true },
            (None | Some(JobType::Start), _) => in_place(Sends::None),
            (_, Some(group)) => in_place(Sends::Group(group)),
            (Some(JobType::Update), _) if cluster.lineage.applied_revision == Some(cluster.revision) => {
                in_place(Sends::Changed)
            }
            _ => in_place(Sends::All),
        };
        let side = |document: &Document| match course {
            Course::InPlace { .. } => Ok(vec![history.outline(document)?.groups]),
            _ if job_type == Some(JobType::Start) => Ok(vec![history.outline(document)?.groups]),
            _ => variants(kind, document, region),
        };
        Ok(Self {
            stored: side(history.newest())?,
            proposed: side(document)?,
            running: history.outline(&history.current)?.groups,
            observed: cluster.observed.as_ref().map_or(&[], |observed| &observed.groups),
            course,
        })
    }

    pub fn all_groups(&self) -> Vec<GroupSpec> {
        self.stored.iter().chain(&self.proposed).flatten().chain(&self.running).cloned().collect()
    }

    pub fn proposed(&self) -> &[GroupSpec] {
        &self.proposed[0]
    }

    /// The sizes of the new document, each with what the stored one has in its place.
    pub fn counts(&self) -> impl Iterator<Item = (&Count, u32)> {
        let stored = self.stored.first().map_or(&[][..], Vec::as_slice);
        self.proposed().iter().flat_map(move |group| {
            let old = stored.iter().filter(|old| old.name == group.name).flat_map(GroupSpec::counts);
            group.counts().zip(old.map(|count| count.value).chain(std::iter::repeat(0)))
        })
    }

    pub fn growth(&self, rates: &Rates) -> Growth {
        let documents = self.between_documents(rates);
        let has = |is_busy: bool| {
            move |group: &GroupSpec| match self.requested(group) {
                Some(size) if !is_busy && group.billing.ceiling.is_none() => size,
                size => group.largest().max(size.unwrap_or(0)),
            }
        };
        match self.course {
            Course::Whole { has_begun: true } => documents,
            Course::Whole { has_begun: false } => Growth { before: Footprint::default(), ..documents },
            Course::Replace { overlaps } => {
                let before = Footprint::of(&self.running, rates, has(false));
                Growth { after: if overlaps { documents.after + before.clone() } else { documents.after }, before }
            }
            Course::InPlace { sends, is_busy } => {
                let will_have = |group: &GroupSpec| {
                    let old = self.running.iter().find(|old| old.name == group.name);
                    let is_sent = match sends {
                        Sends::None => false,
                        Sends::Changed => old.is_none_or(|old| old.largest() != group.largest()),
                        Sends::Group(name) => name == group.name,
                        Sends::All => true,
                    };
                    match old {
                        Some(old) if !is_sent => has(is_busy)(old),
                        _ if group.scaled_by.is_some() => has(true)(group),
                        _ => group.largest(),
                    }
                };
                let before = Footprint::of(&self.running, rates, has(is_busy));
                let after = match sends {
                    Sends::None => before.clone(),
                    _ => Footprint::of(self.proposed(), rates, will_have),
                };
                Growth { before, after }
            }
        }
    }

    /// The most that each document allows, whatever the provider has.
    pub fn between_documents(&self, rates: &Rates) -> Growth {
        let most = |variants: &[Vec<GroupSpec>]| {
            let each = variants.iter().map(|groups| Footprint::of(groups, rates, GroupSpec::largest));
            each.fold(Footprint::default(), Footprint::or)
        };
        Growth { before: most(&self.stored), after: most(&self.proposed) }
    }

    pub fn cost(&self, rates: &Rates) -> CostChange {
        let meant =
            |group: &GroupSpec| self.requested(group).filter(|_| group.scaled_by.is_some()).unwrap_or(group.total());
        let to = match self.course {
            Course::InPlace { .. } => Footprint::of(self.proposed(), rates, meant).cost(),
            _ => Footprint::of(self.proposed(), rates, GroupSpec::total).cost(),
        };
        let at_most = self.between_documents(rates).after.cost().filter(|most| Some(*most) > to);
        CostChange { from: Footprint::of(&self.running, rates, meant).cost(), to, at_most }
    }

    fn requested(&self, group: &GroupSpec) -> Option<u32> {
        self.observed.iter().find(|seen| seen.name == group.name).map(|seen| seen.requested)
    }
}

fn variants(kind: &dyn Kind, document: &Document, region: &str) -> Result<Vec<Vec<GroupSpec>>> {
    let others = with_each_fallback(kind, document, region)?;
    [document].into_iter().chain(&others).map(|it| Ok(documents::outline(kind, it, region)?.groups)).collect()
}

pub fn with_each_fallback(kind: &dyn Kind, document: &Document, region: &str) -> Result<Vec<Document>> {
    let specs = (0..).map_while(|index| with_fallback(kind, document, index, region).transpose());
    specs.map(|spec| Ok(Document { spec: spec?, ..document.clone() })).collect()
}
