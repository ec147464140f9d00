//! What machines cost. No network, database or clock.

mod footprint;
mod rates;

pub use footprint::{Footprint, Running};
pub use rates::{Rate, Rates};
