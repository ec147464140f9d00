//! Which group of the document each of BytePlus's groups is, whatever the console has come to call it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{live::Resource, spec::Spec};

/// The document's names, by group id.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Names(BTreeMap<String, String>);

impl Names {
    /// A name of `spec` that has no group yet goes to the one that BytePlus calls so, unless `spec` has another for it.
    pub fn learn(&mut self, spec: &Spec, groups: &[Resource]) {
        if !groups.is_empty() {
            self.0.retain(|id, _| groups.iter().any(|group| group.group_id() == id));
        }
        for group in groups {
            let (id, name) = (group.group_id(), group.console_name());
            let is_placed = self.0.get(id).is_some_and(|known| spec.group(known).is_some());
            if !is_placed && spec.group(name).is_some() && !self.is_taken(name) {
                self.0.insert(id.into(), name.into());
            }
        }
    }

    /// A stranger that has taken the name of a known group goes by its id, so that nothing mistakes it for that one.
    pub fn apply(&self, groups: &mut [Resource]) {
        for group in groups {
            let stand_in = || self.is_taken(group.console_name()).then(|| group.group_id().into());
            let name = self.0.get(group.group_id()).cloned().or_else(stand_in);
            group.alias = name.filter(|name| name != group.console_name());
        }
    }

    fn is_taken(&self, name: &str) -> bool {
        self.0.values().any(|known| known == name)
    }
}
