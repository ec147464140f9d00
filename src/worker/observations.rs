//! Records what a provider said about a resource, for jobs and for the sync alike.

use crate::{
    app::{Result, Transaction, cloud::Cloud},
    model::{Demise, Fault, FaultClass, Observed, Phase},
    providers::Sight,
    store::resources::{self, ResourceRow},
};

/// Returns what is now known. That is nothing after a first "no such cluster", which is too little to go by.
/// The cluster must be locked.
pub async fn record(
    tx: &mut Transaction<'_>,
    cloud: &Cloud<'_>,
    resource: &ResourceRow,
    sight: Result<Sight, Fault>,
) -> Result<Option<Observed>> {
    let Sight { handle, observed } = match sight {
        Ok(sight) => sight,
        Err(fault) if fault.class != FaultClass::Gone => return Err(fault.into()),
        Err(_) if resources::note_missing(tx, resource.id, cloud.account.settle_seconds).await? => {
            Sight { handle: resource.handle(), observed: Observed::gone() }
        }
        Err(_) => return Ok(None),
    };
    let observed = observed.scrubbed(&cloud.scrubber);
    resources::set_observed(tx, resource.id, &handle, &observed).await?;
    if let Phase::Spent(ending) = observed.phase {
        resources::set_demise(tx, resource.id, &Demise { ending, cause: observed.end_as_error() }).await?;
    }
    Ok(Some(observed))
}
