//! What a plan says when the change needs a replacement cluster.

use muster_core::{
    model::{Document, Issues, Replacement},
    schema::{Difference, Update, restore},
};
use muster_providers::Defaults;

use crate::app::{Result, documents::history::History};

pub fn describe(
    history: &History,
    has_been_ready: bool,
    new: &Document,
    differences: &[Difference],
    issues: &mut Issues,
) -> Result<Replacement> {
    let unknown = restore(history.kind.document_shape(), &mut new.to_value(), &serde_json::Value::Null);
    for secret in unknown {
        issues.error(secret.path, "could not be read when the cluster was adopted; a new cluster needs its value");
    }
    let loss = history.outline(&history.current)?.loss;
    issues.warn("", format!("The old cluster ends. {loss}"));

    if let Some(default) = history.kind.differing_default(&new.spec)
        && history.defaults == Defaults::Terraform
        && default.matters(&new.spec)
    {
        let message =
            "stays `false`, as Muster 0.1.0 set it for this cluster. Set it to `true` for the provider's safer default";
        issues.warn(format!("spec.{}", default.path), message);
    }

    let coexistence_conflict = history.coexistence_conflict(new, has_been_ready)?;
    let [create, finish, end] = [
        "Create the new cluster, and wait until it runs.",
        "Wait until the old one has finished its steps and jobs, where the provider shows them.",
        "Terminate the old one.",
    ];
    let order = if coexistence_conflict.is_some() { [finish, end, create] } else { [create, finish, end] };
    if let Some(why) = &coexistence_conflict {
        issues.warn("", format!("{why} So the old one ends first, and if the new one fails there is none. It cannot be cancelled halfway."));
    }
    let forcing = differences.iter().filter(|difference| difference.update == Update::Replace);
    Ok(Replacement {
        forced_by: forcing.map(|difference| difference.path.clone()).collect(),
        new_before_old: coexistence_conflict.is_none(),
        order: order.map(Into::into).into(),
    })
}
