//! The clusters that an account's `watch` brings in.
//!
//! Such a cluster is an ordinary record with `observe_only`. Its document is what the provider reports, so it has no
//! drift: a change at the provider becomes a revision.

mod intake;
mod placement;
mod reading;

pub use self::{intake::take_in, placement::place_all, reading::read_again};
