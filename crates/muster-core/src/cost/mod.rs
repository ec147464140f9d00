//! What machines cost. No network, database or clock.

mod machines;
mod rates;
mod sheet;

pub use machines::{GroupCost, Machines, Running, Sizing};
pub use rates::{Rate, Rates};
pub use sheet::{PriceSheet, read_sheet};
