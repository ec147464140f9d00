//! Finds the clusters that carry this installation's tag but have no resource row, such as a copy made in a console.

use std::time::Duration;

use muster_core::model::FaultClass;
use tokio::time::Instant;

use crate::{
    app::{App, Priority, Result, context::cloud::Cloud},
    store::sightings,
};

/// The account may lack permission to read clusters that belong to others.
const RETRY_AFTER: Duration = Duration::from_secs(600);

/// Reads the tags of the listed clusters that Muster does not know. Stops at `end`, and the next round checks the rest.
pub async fn look(app: &App, cloud: &Cloud<'_>, end: Instant) -> Result<()> {
    let (site, unread) = (cloud.site(), sightings::with_unread_tags(&mut *app.db().await?, cloud.site()).await?);
    for sighting in unread.iter().take_while(|_| Instant::now() < end) {
        match cloud.installation_of(Priority::Background(end), &sighting.listed()).await {
            Ok(id) => {
                let has_our_tag = id == Some(app.installation.to_string());
                sightings::set_tagged(&mut *app.db().await?, site, &sighting.provider_id, has_our_tag).await?;
            }
            Err(fault) if matches!(fault.class, FaultClass::Throttled { .. }) => break,
            Err(fault) if matches!(fault.class, FaultClass::Credentials | FaultClass::Permanent) => {
                sightings::postpone(&mut *app.db().await?, site, &sighting.provider_id, None, RETRY_AFTER).await?;
            }
            Err(_) => {}
        }
    }
    Ok(())
}
