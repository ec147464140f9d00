//! Writes the instructions that make Terraform or Pulumi forget clusters without destroying them.

use std::{collections::BTreeSet, sync::LazyLock};

use muster_core::model::{Converted, comment};
use regex::Regex;

const PLAN_FIRST: &str =
    "Delete the resources that are named here. The plan must then show nothing to destroy or create.";
const IN_A_MODULE: &str = "If you cannot edit this module, name all of it in `from`, and delete the call. Its other resources \
                           then leave Terraform too. Deleting the call without that destroys them.";

/// The instructions for removing the `adopted` clusters from the tool, which keeps the `others`.
pub fn letting_go(adopted: &[&Converted], others: &[&Converted]) -> String {
    let kept: BTreeSet<String> =
        others.iter().flat_map(|it| &it.addresses).map(|address| declaration(address)).collect();
    let (mut said, mut parts) = (BTreeSet::new(), Vec::new());
    for cluster in adopted {
        // Deleting a block would also destroy its other instances, which were not adopted.
        if let Some(shared) =
            cluster.addresses.iter().find(|it| !it.starts_with("urn:") && kept.contains(&declaration(it)))
        {
            parts.push(comment(&format!(
                "Leave {shared} as it is until every instance of its block is adopted or removed from the state."
            )));
            continue;
        }
        for address in cluster.addresses.iter().rev() {
            let resource = without_keys(address);
            if address.starts_with("urn:") {
                parts.push(comment(&format!("Run: pulumi state delete --force '{}'", address.replace('\'', r"'\''"))));
            } else if said.insert(resource.clone()) {
                let caution = if resource.starts_with("module.") { comment(IN_A_MODULE) } else { String::new() };
                parts.push(format!(
                    "{caution}removed {{\n  from = {resource}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n"
                ));
            }
        }
    }
    if parts.is_empty() { String::new() } else { format!("{}\n{}", comment(PLAN_FIRST), parts.join("\n")) }
}

/// `module.a["x"].b.c[0]` is an instance of `module.a.b.c`.
fn without_keys(address: &str) -> String {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\[(\d+|"([^"\\]|\\.)*")\]|[^\w.-]"#).expect("a valid pattern"));
    KEY.replace_all(address, "").into()
}

/// A key for the block that may declare `address`. A state does not say which modules share a source, so resources with
/// the same type and name in any module get the same key.
fn declaration(address: &str) -> String {
    let resource = without_keys(address);
    let names: Vec<&str> = resource.split('.').collect();
    let place = if names.len() > 2 { "module" } else { "root" };
    format!("{place} {}", names[names.len().saturating_sub(2)..].join("."))
}
