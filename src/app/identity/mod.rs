//! Users, teams and invitations.

pub(crate) mod invitations;
pub(crate) mod teams;
pub mod users;
