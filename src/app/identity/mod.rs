//! Users, teams and invitations.

pub mod invitations;
pub mod teams;
pub mod users;
