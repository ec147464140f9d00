//! Muster's domain types and pure decision logic. Nothing here uses the network, the database or the clock.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod automation;
pub mod backfill;
pub mod cost;
pub mod model;
pub mod policy;
pub mod savings;
pub mod schema;
pub mod templating;
