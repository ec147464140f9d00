//! Muster: a control plane and team portal for data clusters. `docs/architecture.md` is the map.
//!
//! The library exists for the binary and its tests. It is not a stable interface.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod api;
pub mod app;
pub mod auth;
pub mod cli;
pub mod crypto;
pub mod logging;
mod notifications;
// On Windows, Muster is only the command line.
#[cfg(unix)]
mod proxy;
#[cfg(unix)]
pub mod server;
pub mod store;
pub mod web;
pub mod worker;
