//! What machines cost. No network, database or clock.

mod machines;
mod rates;

pub use machines::{Machines, Running};
pub use rates::{Rate, Rates};
