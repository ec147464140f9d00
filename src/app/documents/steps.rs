//! The stored specs of steps: sealing and opening them.

use muster_core::{
    model::StepSpec,
    schema::{secrets_in, shape_of},
};
use uuid::Uuid;

use crate::{
    app::{App, Result},
    store::steps::StepRow,
};

pub fn seal(app: &App, step: Uuid, spec: &StepSpec) -> Result<Vec<u8>> {
    Ok(app.key.seal(&place(step), spec)?)
}

/// The step's spec, with its passwords. `None` for a step that Muster found and did not submit.
pub fn open(app: &App, step: &StepRow) -> Result<Option<StepSpec>> {
    Ok(step.spec.as_ref().map(|sealed| app.key.open(&place(step.id), sealed)).transpose()?)
}

pub fn passwords(spec: Option<&StepSpec>) -> Vec<String> {
    secrets_in(shape_of::<StepSpec>(), &serde_json::json!(spec))
}

fn place(step: Uuid) -> String {
    format!("step {step}")
}
