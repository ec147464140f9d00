//! Warns of what a document names but its account does not have, and of a release past its support.
//!
//! These are never errors: the catalog is a copy, and may be up to an hour old.

use std::sync::LazyLock;

use chrono::NaiveDate;
use muster_core::model::{Account, Catalog, CatalogType, Document, Issues, nearest};
use muster_providers::{CatalogRules, Kind, Reference};

use crate::{
    app::Result,
    store::{Db, catalogs},
};

/// Tests fix the day, so that they do not start to fail when the support of an example's release ends.
static TEST_DAY: LazyLock<Option<NaiveDate>> = LazyLock::new(|| std::env::var("MUSTER_TEST_TODAY").ok()?.parse().ok());

/// `running` is the document of a cluster that stays. What that cluster already uses gets no warning.
pub async fn warn(
    db: &mut Db,
    (kind, account, region): (&dyn Kind, &Account, &str),
    (document, running): (&Document, Option<&Document>),
    issues: &mut Issues,
) -> Result<()> {
    let rules = kind.catalog_rules();
    let references = |document: &Document| rules.references(kind.document_shape(), &document.to_value());
    let (mut new, in_use) = (references(document), running.map(references).unwrap_or_default());
    new.retain(|new| in_use.iter().all(|old| old.value != new.value));
    if new.is_empty() {
        return Ok(());
    }
    // The catalog is that of the account's own region and project.
    let is_elsewhere = region != account.region
        || document.spec["project"].as_str().is_some_and(|it| Some(it) != account.status.identity.as_deref());
    let catalog = if is_elsewhere { Catalog::default() } else { catalogs::of(db, account.id).await? };
    let today = today();
    for reference in new {
        let warning =
            past_support(&rules, &reference, today).or_else(|| unusable(&rules, &reference, &catalog, account));
        warning.into_iter().for_each(|message| issues.warn(&reference.path, message));
    }
    Ok(())
}

fn past_support(rules: &CatalogRules, reference: &Reference, today: NaiveDate) -> Option<String> {
    let releases = rules.releases.filter(|_| reference.item_type == CatalogType::Release)?;
    let ended = releases.past_support(&reference.value, today)?;
    Some(format!("is `{}`, and {ended}. Choose a newer release to keep getting fixes", reference.value))
}

fn unusable(rules: &CatalogRules, reference: &Reference, catalog: &Catalog, account: &Account) -> Option<String> {
    let Reference { item_type, value, .. } = reference;
    let (list, read_at) = (catalog.list(*item_type)?, catalog.read_at?.format("%F %R UTC"));
    let name = (rules.listed_as)(*item_type, value, account.status.identity.as_deref()?)?;
    if let Some(item) = list.items.iter().find(|item| item.value.eq_ignore_ascii_case(name)) {
        return item.obstacle.as_ref().map(|obstacle| format!("is `{value}`, but {obstacle}"));
    }
    let meant = nearest(name, list.items.iter().map(|item| item.value.as_str()));
    let hint = match meant {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None => format!("`muster account catalog {}` lists them", account.name),
    };
    let noun = item_type.noun();
    list.complete.then(|| format!("is `{value}`, but `{}` had no such {noun} at {read_at}. {hint}", account.name))
}

/// The day against which the support of a release is judged.
pub fn today() -> NaiveDate {
    TEST_DAY.unwrap_or_else(|| chrono::Utc::now().date_naive())
}
