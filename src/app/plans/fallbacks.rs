//! Validates the spec that each fallback would produce, so that errors show before the fallback is needed.

use muster_core::{
    model::{Document, GroupSpec, Issue, Issues},
    schema::{Tree, patched, read},
};
use muster_providers::Kind;

use crate::app::{
    Result,
    documents::{self, history::with_fallback},
};

/// With `is_live`, sizes are not compared: a scale may have changed the spec's sizes, but not those in a fallback.
pub fn check(kind: &dyn Kind, document: &Document, region: &str, is_live: bool, issues: &mut Issues) -> Result<()> {
    let outline = documents::outline(kind, document, region)?;
    let patches = document.provisioning.iter().flat_map(|provisioning| &provisioning.fallbacks);
    for (index, patch) in (0..).zip(patches) {
        let at = format!("provisioning.fallbacks[{index}]");
        let within = |path: &str| format!("{at}{}", path.strip_prefix("spec").unwrap_or_default());
        let other = Document { spec: patched(&document.spec, &patch.0), provisioning: None, ..document.clone() };
        let mut errors = read(kind.document_shape(), &Tree::from(&other.to_value())).1.errors;
        if errors.is_empty() {
            let theirs = documents::outline(kind, &other, region)?;
            let names = |groups: &[GroupSpec]| groups.iter().map(|group| group.name.clone()).collect::<Vec<_>>();
            if theirs.region != outline.region {
                errors.push(Issue::new("spec.region", "a fallback cannot move the cluster to another region"));
            } else if names(&theirs.groups) != names(&outline.groups) {
                let groups = names(&outline.groups).join(", ");
                errors.push(Issue::new("spec", format!("must keep the groups {groups}; a list is replaced whole")));
            } else if !is_live {
                let resized = super::resized(&outline.groups, &theirs.groups);
                errors.extend(resized.map(|(_, it)| Issue::new(&it.count.path, "a fallback cannot change a size")));
            }
        }
        if errors.is_empty() {
            let spec = with_fallback(kind, document, index, region)?.unwrap_or_default();
            errors = crate::app::documents::validation::faults(kind, &Document { spec, ..other }, region)?;
        }
        issues.errors.extend(errors.into_iter().map(|issue| Issue::new(within(&issue.path), issue.message)));
    }
    Ok(())
}
