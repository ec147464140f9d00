//! What the kinds that run on AWS share: Amazon EMR, and Spot MrScaler, whose clusters are EMR clusters.

pub mod cloudwatch;
pub mod credentials;
pub mod disks;
pub mod errors;
pub mod names;
pub mod partition;
mod reply_limit;
pub mod signing;
