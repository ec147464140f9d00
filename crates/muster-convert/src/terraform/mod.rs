//! Terraform configurations.
//!
//! `hcl-rs` parses them. Its evaluator stops at the first value that it does not know, and here most files have some,
//! so the evaluation is Muster's own: lazy, with unknowns, and within `limits`.

mod clusters;
mod expressions;
mod functions;
mod graph;
mod modules;
mod templates;
mod types;

use std::collections::BTreeSet;

use muster_core::model::{ConversionRequest, Issue};

pub use self::functions::from_base64;
use self::{graph::Graph, modules::Modules};
use super::{assemble::Found, inputs::Inputs, state::State, value::Val};

pub fn read(inputs: &Inputs, states: &[State]) -> Result<Vec<Found>, Issue> {
    let (modules, mut found) = (Modules::parse(inputs)?, Vec::new());
    let roots: BTreeSet<&str> = modules.roots();
    for root in &roots {
        let beside: Vec<_> =
            states.iter().filter(|state| state.folder == *root && !state.attributes.is_empty()).collect();
        // With several states, it is unclear which one belongs to these variable values, so none is used.
        let state = beside.first().copied().filter(|_| beside.len() == 1);
        let values = modules::values_for(root, roots.len() == 1, inputs)?;
        found.extend(Graph::new(inputs, &modules, root, values, state).clusters()?);
    }
    Ok(found)
}

/// The value of an expression that refers to nothing.
pub fn constant(text: &str) -> Option<Val> {
    constant_of(&hcl::edit::parser::parse_expr(text.trim()).ok()?).ok().filter(Val::is_known)
}

fn constant_of(expression: &hcl::edit::expr::Expression) -> super::limits::Evaluated {
    let (request, modules) = (ConversionRequest::default(), Modules::default());
    let inputs = Inputs::new(&request, &|_| None).map_err(|issue| super::limits::wrong(issue.message))?;
    Graph::new(&inputs, &modules, "", Default::default(), None).evaluate(expression, &Default::default())
}
