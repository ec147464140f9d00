//! The rules behind findings that need no knowledge of a kind. No network, database or clock.

mod load;
mod remedy;

pub use load::{Coverage, coverage, idle_since};
pub use remedy::{Edit, Remedy, hourly_with};
