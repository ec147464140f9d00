//! What machines cost. No network, database or clock.

mod rates;

pub use rates::{Rate, Rates};
