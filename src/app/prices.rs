//! The prices that estimates go by.

use uuid::Uuid;

use super::Result;
use crate::{
    cost::Rates,
    model::GroupSpec,
    store::{Db, prices},
};

/// For the instance types of `groups`. It calls no provider.
pub async fn rates(db: &mut Db, account: Uuid, region: &str, groups: &[GroupSpec]) -> Result<Rates> {
    let types: Vec<&str> = groups.iter().flat_map(|group| &group.instance_types).map(String::as_str).collect();
    Ok(prices::rates(db, account, region, &types).await?)
}
