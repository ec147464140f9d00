//! Records clusters that carry this installation's tag but have no resource row, such as a copy made in a console.

use muster_core::model::FaultClass;
use muster_providers::Listed;
use tokio::time::Instant;

use crate::{
    app::{App, Priority, Result, context::cloud::Cloud},
    store::unmanaged_resources::{self, Site},
};

/// Stops at `end`. The next round checks the rest.
pub async fn look_among(app: &App, cloud: &Cloud<'_>, region: &str, listed: &[Listed], end: Instant) -> Result<()> {
    let site = Site { account: cloud.account.id, identity: &cloud.identity, region };
    let ids: Vec<&str> = listed.iter().map(|listed| &*listed.provider_id).collect();
    let news = unmanaged_resources::sift(&mut *app.db().await?, site, &ids).await?;
    for listed in listed.iter().filter(|listed| news.contains(&listed.provider_id)) {
        match cloud.installation_of(Priority::Background(end), listed).await {
            Ok(id) => {
                let has_our_tag = id == Some(app.installation.to_string());
                unmanaged_resources::insert(&mut *app.db().await?, site, listed, has_our_tag).await?;
            }
            Err(fault) if matches!(fault.class, FaultClass::Throttled { .. }) => break,
            // The account may lack permission to read clusters that belong to others.
            Err(_) => {}
        }
    }
    Ok(())
}
