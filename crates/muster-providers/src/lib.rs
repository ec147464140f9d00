//! The clouds. Each kind of cluster has a folder that implements [`Provider`], and a line in [`KINDS`].
//! Outside this module, only `convert` and the sandbox's seed know one kind from another.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod aws;
mod aws_emr;
mod byteplus_emr;
mod desired;
mod erased;
mod flexibleengine_cce;
mod gcp_dataproc;
pub mod http;
mod keys;
mod kind;
mod load;
mod local_spark;
mod pricing;
mod provider;
mod rate_limiter;
mod reading;
mod spark_submit;
mod spot_mrscaler;
mod steps;

pub use desired::{DesiredChange, DesiredSpec, Goal};
pub use kind::{Connection, Inspection, Kind, Observation, PlannedCall};
pub use load::{Gauge, Replication};
pub use local_spark::Host;
use muster_core::model::{Fault, FaultClass};
pub use pricing::Pricing;
pub use provider::*;
pub use rate_limiter::{Limit, RateLimiter};
pub use reading::*;
pub use steps::*;

pub static KINDS: &[&dyn Kind] = &[
    &erased::Erased::<aws_emr::Emr>::KIND,
    &erased::Erased::<gcp_dataproc::Dataproc>::KIND,
    &erased::Erased::<byteplus_emr::BytePlusEmr>::KIND,
    &erased::Erased::<spot_mrscaler::MrScaler>::KIND,
    &erased::Erased::<flexibleengine_cce::Cce>::KIND,
    &erased::Erased::<local_spark::LocalSpark>::KIND,
];

pub fn kind_named(name: &str) -> Option<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.about().name.eq_ignore_ascii_case(name))
}

/// Whether `region` ends as AWS's and FlexibleEngine's do. A zone, or a region with a dash missing, names no host.
fn ends_in_number(region: &str) -> bool {
    region.rsplit_once('-').is_some_and(|(_, last)| last.parse::<u8>().is_ok())
}

/// For reads to which "no such thing" is an answer.
fn unless_gone<T>(result: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match result {
        Err(Fault { class: FaultClass::Gone, .. }) => Ok(None),
        result => result.map(Some),
    }
}

/// Declares an enum of a provider's words, spelled as they go on the wire.
macro_rules! choices {
    ($(#[$meta:meta])* pub enum $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[schemars(inline)]
        pub enum $name { $(#[serde(rename = $word)] $variant),+ }

        impl $name {
            #[allow(dead_code, reason = "some enums reach the wire through serde alone")]
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }
    };
}
use choices;
