//! Why the database cannot be used, as opposed to a statement that is wrong.

use super::{Db, Result};

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Outage {
    #[error("The database is out of reach.")]
    Unreachable,
    #[error("The database is read-only, as it is during a failover.")]
    ReadOnly,
    #[error("The database's disk is full.")]
    DiskFull,
    #[error("The database has run out of memory or connections.")]
    Overloaded,
    #[error("The database cancelled a statement, for example at its `statement_timeout`.")]
    Cancelled,
}

impl Outage {
    pub fn of(error: &sqlx::Error) -> Option<Self> {
        match error {
            sqlx::Error::Io(error) => {
                Some(error.get_ref().and_then(|cause| cause.downcast_ref().copied()).unwrap_or(Self::Unreachable))
            }
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => Some(Self::Unreachable),
            sqlx::Error::Database(error) => match &*error.code()? {
                "25006" => Some(Self::ReadOnly),
                "53100" => Some(Self::DiskFull),
                "57014" => Some(Self::Cancelled),
                code if code.starts_with("53") => Some(Self::Overloaded),
                code => (code.starts_with("08") || code.starts_with("57")).then_some(Self::Unreachable),
            },
            _ => None,
        }
    }
}

impl From<Outage> for sqlx::Error {
    fn from(outage: Outage) -> Self {
        Self::Io(std::io::Error::other(outage))
    }
}

pub async fn check_writable(db: &mut Db) -> Result<()> {
    let is_read_only = sqlx::query_scalar("SELECT current_setting('transaction_read_only')::boolean").fetch_one(db);
    if is_read_only.await? { Err(Outage::ReadOnly.into()) } else { Ok(()) }
}
