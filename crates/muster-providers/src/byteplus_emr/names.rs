//! Maps BytePlus's groups to the document's groups by id, so that a rename in the console does not break the link.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{replies::NodeGroup, spec::Spec};

/// The document's names, by group id.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names(BTreeMap<String, String>);

impl Names {
    /// Links each group of `spec` that has no id yet to the BytePlus group of the same name, unless that group is
    /// already linked.
    pub fn learn(&mut self, spec: &Spec, groups: &[NodeGroup]) {
        if !groups.is_empty() {
            self.0.retain(|id, _| groups.iter().any(|group| group.id == *id));
        }
        for group in groups {
            let (id, name) = (group.id.as_str(), group.console_name.as_str());
            let is_placed = self.0.get(id).is_some_and(|known| spec.group(known).is_some());
            if !is_placed && spec.group(name).is_some() && !self.is_taken(name) {
                self.0.insert(id.into(), name.into());
            }
        }
    }

    /// Gives each group its name in the document. Somebody else's group that uses such a name goes by its id, so that
    /// it is not mistaken for Muster's.
    pub fn apply(&self, groups: &mut [NodeGroup]) {
        for group in groups {
            let stand_in = || self.is_taken(group.console_name.as_str()).then(|| group.id.clone());
            let name = self.0.get(group.id.as_str()).cloned().or_else(stand_in);
            group.alias = name.filter(|name| *name != group.console_name);
        }
    }

    /// Whether the group is known not to be the document's. Before any name has been learnt, no group is.
    pub fn is_foreign(&self, id: &str) -> bool {
        !self.0.is_empty() && !self.0.contains_key(id)
    }

    fn is_taken(&self, name: &str) -> bool {
        self.0.values().any(|known| known == name)
    }
}
