//! From the lives of a cluster's nodes to periods in which the same nodes ran.

use std::collections::BTreeMap;

use crate::model::{NodeLife, NodeSet, Timestamp};

#[derive(Debug, PartialEq)]
pub struct Spell {
    pub from: Timestamp,
    pub to: Timestamp,
    pub nodes: Vec<NodeSet>,
}

/// The periods from `from` to `to` in which any node ran, oldest first.
pub fn spells(lives: &[NodeLife], from: Timestamp, to: Timestamp) -> Vec<Spell> {
    let mut changes = BTreeMap::<Timestamp, Vec<(NodeSet, i64)>>::new();
    for life in lives {
        let (start, end) = (life.from.max(from), life.to.map_or(to, |end| end.min(to)));
        let (sort, count) = (NodeSet { count: 0, ..life.nodes.clone() }, i64::from(life.nodes.count));
        if start < end {
            changes.entry(start).or_default().push((sort.clone(), count));
            changes.entry(end).or_default().push((sort, -count));
        }
    }
    let (mut running, mut spells) = (BTreeMap::<&NodeSet, i64>::new(), Vec::new());
    for ((from, changes), to) in changes.iter().zip(changes.keys().skip(1)) {
        changes.iter().for_each(|(sort, change)| *running.entry(sort).or_default() += change);
        running.retain(|_, count| *count > 0);
        let counted = |(sort, count): (&&NodeSet, &i64)| NodeSet { count: *count as u32, ..(*sort).clone() };
        let nodes: Vec<_> = running.iter().map(counted).collect();
        spells.extend((!nodes.is_empty()).then_some(Spell { from: *from, to: *to, nodes }));
    }
    spells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spell_ends_whenever_a_node_comes_or_goes() {
        let at = |hour: i64| Timestamp::from_timestamp_secs(hour * 3600).unwrap();
        let life = |name: &str, from, to: Option<i64>| NodeLife {
            nodes: NodeSet { instance_type: name.into(), count: 1, ..NodeSet::default() },
            from: at(from),
            to: to.map(at),
        };
        let lives = [life("a", 0, Some(4)), life("a", 2, Some(4)), life("b", 6, None), life("c", 20, None)];
        let gist = |spell: &Spell| {
            let nodes: Vec<_> = spell.nodes.iter().map(|it| format!("{}{}", it.count, it.instance_type)).collect();
            (spell.from.timestamp() / 3600, spell.to.timestamp() / 3600, nodes.join(" "))
        };
        let found: Vec<_> = spells(&lives, at(1), at(9)).iter().map(gist).collect();
        assert_eq!(found, [(1, 2, "1a".into()), (2, 4, "2a".into()), (6, 9, "1b".into())]);
    }
}
