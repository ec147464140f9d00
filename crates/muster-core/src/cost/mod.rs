//! What machines cost. No network, database or clock.

mod machines;
mod parts;
mod past;
mod rates;
mod sheet;
mod summaries;
mod sums;

pub use machines::{GroupCost, Machines, Sizing};
pub use parts::{Part, Running, total};
pub use past::{Spell, spells};
pub use rates::{Rate, Rates};
pub use sheet::{PriceSheet, read_sheet};
pub use summaries::{Summary, SummedMonth, summed_part};
pub use sums::{Bundle, Summand, Tally};
