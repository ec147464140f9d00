//! Which task group is which, on a cluster that Muster did not make. At EMR a name may be missing or shared.

use super::{
    adapter_state::{AdapterState, KnownGroup, unmarked},
    live::Live,
    pool::LivePool,
    reading::hardware,
    spec::*,
};

/// Leaves room for a number within the limit on a task group's name.
const LONGEST_STEM: usize = 236;

pub fn memo_of(spec: &Spec, live: &Live) -> AdapterState {
    let pairs = pair(spec, live);
    let known = |name: &str, group: &LivePool, hardware: Option<Hardware>| {
        Some(KnownGroup {
            name: name.into(),
            label: group.label.clone(),
            id: Some(group.id.clone()),
            hardware: hardware?,
            configured: !group.group()?.configurations().is_empty(),
        })
    };
    let declared = pairs.iter().filter_map(|(pool, group)| known(pool.name, group, hardware_as(spec, pool, group)));
    // A group with Muster's mark that the memo lacks would be taken for a stray, and drained.
    let mut marked = named_groups(live);
    marked.retain(|(_, group)| unmarked(&group.label).is_some() && pairs.iter().all(|(_, it)| it.id != group.id));
    let marked = marked.iter().filter_map(|(name, group)| known(name, group, Some(hardware(group.group()?, None))));

    let new = AdapterState::of_new(spec);
    let has_task_fleet = live.pools.iter().any(|pool| pool.role == NodeRole::Task && pool.is_fleet);
    AdapterState {
        task_groups: declared.chain(marked).collect(),
        task_fleet: new.task_fleet.filter(|_| has_task_fleet),
        ..new
    }
}

/// Every task group, with a name that no other has. Of namesakes, one that has nodes keeps the name.
pub fn named_groups(live: &Live) -> Vec<(String, &LivePool)> {
    let mut groups: Vec<_> = live.pools.iter().filter(|pool| pool.role == NodeRole::Task && !pool.is_fleet).collect();
    let has_nodes = |name: &str| live.pools.iter().any(|pool| pool.name() == name && pool.requested.total() > 0);
    groups.sort_by_key(|group| group.requested.total() == 0 && has_nodes(group.name()));
    let stem = |group: &LivePool| match group.name().trim() {
        "" => "task".to_owned(),
        name => name.chars().take(LONGEST_STEM).collect(),
    };
    let mut named: Vec<(String, &LivePool)> = Vec::new();
    for &group in &groups {
        let is_free = |name: &String| {
            let is_anothers = *name != group.name() && groups.iter().any(|other| other.name() == name);
            ![MASTER, CORE].contains(&name.as_str()) && !is_anothers && named.iter().all(|(taken, _)| taken != name)
        };
        let numbered = (2..).map(|number| format!("{}-{number}", stem(group)));
        let name = std::iter::once(stem(group)).chain(numbered).find(is_free);
        named.extend(name.map(|name| (name, group)));
    }
    named
}

/// The spec's task groups that the cluster has, each with the group that it stands for. Surer matches go first.
pub fn pair<'s, 'l>(spec: &'s Spec, live: &'l Live) -> Vec<(Pool<'s>, &'l LivePool)> {
    let fits = |pool: &Pool, group: &LivePool| hardware_as(spec, pool, group).as_ref() == pool.hardware();
    let is_anonymous = |group: &LivePool| {
        group.name().trim().is_empty() || live.pools.iter().filter(|other| other.name() == group.name()).count() > 1
    };
    type Test<'a> = &'a dyn Fn(&Pool, &str, &LivePool) -> bool;
    let tests: [Test; 4] = [
        &|pool, name, group| pool.name == name && fits(pool, group),
        &|pool, _, group| pool.name == group.name() && fits(pool, group),
        &|pool, _, group| is_anonymous(group) && fits(pool, group),
        &|pool, name, _| pool.name == name,
    ];
    let (mut pools, mut free, mut pairs) = (spec.pools(), named_groups(live), Vec::new());
    pools.retain(|pool| pool.role == NodeRole::Task && pool.hardware().is_some());
    for matches in tests {
        pools.retain(|pool| {
            let found = free.iter().position(|(name, group)| matches(pool, name, group));
            pairs.extend(found.map(|index| (pool.clone(), free.remove(index).1)));
            found.is_none()
        });
    }
    pairs
}

/// The group's hardware, as far as `pool` speaks of it.
fn hardware_as(spec: &Spec, pool: &Pool, group: &LivePool) -> Option<Hardware> {
    let (declared, found) = (pool.hardware()?, hardware(group.group()?, pool.hardware()));
    let names_market = spec.task_instance_groups.iter().any(|said| said.name == pool.name && said.market.is_some());
    Some(if names_market { found } else { Hardware { market: declared.market, ..found } })
}
