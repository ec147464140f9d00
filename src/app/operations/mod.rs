//! Running an installation: the audit log, backups, keys, monitoring, the overview and pauses.

pub mod audit;
pub mod backups;
pub mod keys;
pub mod monitoring;
pub mod overview;
pub mod pauses;
