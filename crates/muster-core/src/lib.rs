//! Muster's nouns, and the decisions that need only them. Nothing here uses the network, the database or the clock.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod automation;
pub mod cost;
pub mod model;
pub mod policy;
pub mod schema;
pub mod templating;
