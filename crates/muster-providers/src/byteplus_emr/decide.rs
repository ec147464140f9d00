//! What to do next about a cluster. Muster runs one task at a time on it.

use muster_core::model::{Fault, FaultClass, GroupState, Phase};

use super::{
    adapter_state::{Call, GroupChange},
    live::{Live, Progress, Resource},
    spec::{ChargeType, Group, Spec},
    tags,
};
use crate::{DesiredChange, Next, Sent, stale_reads::ReadLag};

/// How often a job starts a task that keeps failing for a reason that may pass.
const TRIES: usize = 3;
const PAUSE_BETWEEN_TRIES: ReadLag = ReadLag::seconds(3);

pub fn converge(change: &DesiredChange<Spec>, live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
    after_last_task(live, sent, |cluster| match cluster.is_unpaid() {
        true => Next::Wait("Waiting for the order to be paid in the BytePlus console".into()),
        false => apply(change, live, cluster),
    })
}

pub fn end(live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
    after_last_task(live, sent, |_| Next::Send(Call::Release))
}

/// Waits for the task of the last call, and handles its failure, before `decide` may choose another call.
fn after_last_task(live: &Live, sent: &[Sent<Call>], decide: impl FnOnce(&Resource) -> Next<Call>) -> Next<Call> {
    let Some(cluster) = &live.cluster else { return Next::Wait("BytePlus is accepting the cluster".into()) };
    let latest = sent.iter().min_by_key(|sent| sent.age).map(|sent| &sent.call);
    match &live.task {
        // This task lasts until somebody pays, and so must not hold up a release.
        Some((Call::Create { .. }, Progress::Running)) if cluster.is_unpaid() => {}
        Some((call, Progress::Running)) => return Next::Wait(format!("Waiting for BytePlus to {call}")),
        Some((Call::Create { .. }, _)) => {}
        // What failed in an earlier job is no obstacle to this one.
        Some((call, Progress::Failed(fault))) if latest == Some(call) => return after_failure(call, fault, sent),
        _ => {}
    }
    match decide(cluster) {
        Next::Send(call) if latest == Some(&call) => Next::Wait(format!("Waiting to see the effect of \"{call}\"")),
        next => next,
    }
}

/// A call that is sent again is a new intent, and so has a new token. The old one would only replay the failure.
fn after_failure(call: &Call, fault: &Fault, sent: &[Sent<Call>]) -> Next<Call> {
    if fault.class == FaultClass::NotYet && sent.iter().filter(|sent| sent.call == *call).count() < TRIES {
        return PAUSE_BETWEEN_TRIES.send_repeatedly(
            call.clone(),
            sent,
            format!("About to try again. {}", fault.message),
        );
    }
    Next::Failed(Fault { message: format!("BytePlus could not {call}. {}", fault.message), ..fault.clone() })
}

fn apply(change: &DesiredChange<Spec>, live: &Live, cluster: &Resource) -> Next<Call> {
    if let Some(fault) = live.create_failure() {
        return Next::Abandon(fault);
    }
    match live.phase() {
        Phase::Starting => return Next::Wait("Starting the nodes and installing the applications".into()),
        Phase::Stopped => {
            let fault = Fault::permanent("BytePlus has shut the cluster down.");
            return Next::Failed(fault.with_hint("Check its subscription and the account's balance in the console."));
        }
        _ => {}
    }
    let groups = &change.now.spec.node_group_attributes;
    // Groups come before others go, so that the work of a replaced one has somewhere to move.
    let step = cluster_change(change, cluster)
        .map(Next::Send)
        .or_else(|| groups.iter().find_map(|group| group_step(change, group, live)))
        .or_else(|| removal(change, live))
        .or_else(|| groups.iter().find_map(|group| refusal_to_shrink(change, group, live)));
    step.unwrap_or(Next::Done)
}

fn cluster_change(change: &DesiredChange<Spec>, cluster: &Resource) -> Option<Call> {
    if let Some(name) = &change.now.spec.cluster_name
        && change.changed(|spec| &spec.cluster_name)
        && cluster.text("ClusterName") != name
    {
        return Some(Call::Rename { name: name.clone() });
    }
    let tags = change.tags_over(&cluster.tags(), tags::wished);
    (tags != cluster.tags()).then_some(Call::Retag { tags })
}

fn group_step(change: &DesiredChange<Spec>, group: &Group, live: &Live) -> Option<Next<Call>> {
    let name = &group.node_group_name;
    if !change.changed(|spec| spec.group(name)) && !change.resize.contains(name) {
        return None;
    }
    let Some(actual) = live.group(name) else { return Some(missing_group(change, group, live)) };
    while_busy(actual).or_else(|| Some(Next::Send(changing(actual, group_change(change, group, actual, live)?))))
}

fn missing_group(change: &DesiredChange<Spec>, group: &Group, live: &Live) -> Next<Call> {
    let name = group.node_group_name.clone();
    let mut old_selves = change.earlier.iter().filter_map(|earlier| change.now.spec.renamed_from(&earlier.spec, group));
    if let Some(actual) = old_selves.find_map(|old| live.group(&old.node_group_name)) {
        Next::Send(changing(actual, GroupChange::Name(name)))
    } else if change.earlier.iter().any(|earlier| earlier.spec.group(&name).is_none()) {
        Next::Send(Call::AddGroup { name })
    } else {
        let hint = "Revert the drift to add the group again, or take it out of the document.";
        Next::Failed(Fault::permanent(format!("BytePlus lists no group called {name}.")).with_hint(hint))
    }
}

/// The size comes last, so that new nodes are made as they are to stay.
fn group_change(change: &DesiredChange<Spec>, group: &Group, actual: &Resource, live: &Live) -> Option<GroupChange> {
    let (spec, name) = (&change.now.spec, &group.node_group_name);
    if let Some(instance_type) = group.ecs_instance_types.first()
        && was_edited(change, group, |_, group| &group.ecs_instance_types)
        && actual.properties["EcsInstanceTypes"][0].as_str().is_none_or(|it| !it.eq_ignore_ascii_case(instance_type))
    {
        return Some(GroupChange::InstanceType(instance_type.clone()));
    }
    if was_edited(change, group, |_, group| group.data_disk_size())
        && actual.data_disk_size() < Some(group.data_disk_size().into())
    {
        return Some(GroupChange::DiskSize(group.data_disk_size()));
    }
    let charge_type = spec.charge_type_of(group);
    if was_edited(change, group, Spec::charge_type_of) && actual.text("ChargeType") != charge_type.word() {
        let terms = spec.charge_pre_config.clone().filter(|_| charge_type == ChargeType::Prepaid);
        return Some(GroupChange::Billing(charge_type, terms));
    }

    let resize = GroupChange::Count(group.node_count);
    let is_asked = change.resize.contains(name) || was_edited(change, group, |_, group| group.node_count);
    // A resize that failed may have left the number without the nodes.
    let has_failed =
        matches!(&live.task, Some((call, Progress::Failed(_))) if *call == changing(actual, resize.clone()));
    (is_asked && (actual.node_count() != group.node_count || has_failed)).then_some(resize)
}

/// Whether a setting of `group` differs between the revisions. A group that is renamed is still the same group.
fn was_edited<'a, T: PartialEq>(
    change: &'a DesiredChange<Spec>,
    group: &Group,
    setting: impl Fn(&'a Spec, &'a Group) -> T,
) -> bool {
    change.changed(|spec| {
        let same = spec.group(&group.node_group_name).or_else(|| change.now.spec.renamed_from(spec, group));
        same.map(|same| setting(spec, same))
    })
}

fn removal(change: &DesiredChange<Spec>, live: &Live) -> Option<Next<Call>> {
    let was_dropped = |name: &str| change.now.spec.group(name).is_none() && change.changed(|spec| spec.group(name));
    let actual = live.groups.iter().find(|actual| was_dropped(actual.group_name()))?;
    let call = Call::RemoveGroup { name: actual.group_name().into(), id: actual.group_id().into() };
    while_busy(actual).or(Some(Next::Send(call)))
}

/// A revert can ask for smaller disks. This is looked at last, so that all the other drift is undone first.
fn refusal_to_shrink(change: &DesiredChange<Spec>, group: &Group, live: &Live) -> Option<Next<Call>> {
    let (name, wanted) = (&group.node_group_name, group.data_disk_size());
    let size = live.group(name)?.data_disk_size().filter(|size| *size > wanted.into())?;
    let mut old_selves = change.earlier.iter().filter_map(|earlier| earlier.spec.group(name));
    old_selves.any(|old| old.data_disk_size() > wanted).then(|| {
        let fault =
            Fault::permanent(format!("The data disks of {name} have {size} GB, and cannot shrink to {wanted}."));
        Next::Failed(fault.with_hint("Accept the drift, or put their size in the document."))
    })
}

fn while_busy(actual: &Resource) -> Option<Next<Call>> {
    let state = actual.group_state();
    (state != GroupState::Ready).then(|| Next::Wait(format!("{} is {state}", actual.group_name())))
}

fn changing(actual: &Resource, change: GroupChange) -> Call {
    Call::ChangeGroup { name: actual.group_name().into(), id: actual.group_id().into(), change }
}
