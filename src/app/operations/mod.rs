//! Running an installation: the audit log, backups, keys, monitoring, the overview and pauses.

pub(crate) mod audit;
pub(crate) mod backups;
pub mod keys;
pub(crate) mod monitoring;
pub mod overview;
pub(crate) mod pauses;
