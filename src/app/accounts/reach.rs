//! Checks the settings that say where an account looks, and what it watches.

use muster_core::model::{AccountSettings, DEFAULT_TEAM, Issue, Issues, LONGEST_HISTORY, path};
use muster_providers::Kind;

use crate::app::Result;

/// Also fills in `watch.team`.
pub fn check(kind: &dyn Kind, settings: &mut AccountSettings, issues: &mut Issues) -> Result<()> {
    for (index, region) in settings.regions.iter().enumerate() {
        let fault = region_faults(kind, settings, region)?.pop();
        issues.errors.extend(fault.map(|fault| Issue::new(path::item("regions", index), fault.message)));
    }
    let teams = settings.teams.clone().unwrap_or_else(|| vec![DEFAULT_TEAM.into()]);
    let Some(watch) = &mut settings.watch else { return Ok(()) };
    if kind.is_local() {
        issues.error("watch", "is for clouds: only Muster starts clusters on its own host");
    }
    let team = watch.team.get_or_insert_with(|| if let [only] = teams.as_slice() { only } else { DEFAULT_TEAM }.into());
    if !teams.contains(team) {
        issues.error("watch.team", format!("`{team}` is not among the account's `teams`"));
    }
    if watch.history.is_some_and(|history| history.0 > LONGEST_HISTORY.0) {
        issues.error(
            "watch.history",
            format!("can be at most {LONGEST_HISTORY}, since no provider lists older clusters"),
        );
    }
    Ok(())
}

/// A region becomes part of a host name, and a wrong one would look like an empty region or an outage.
pub fn region_faults(kind: &dyn Kind, settings: &AccountSettings, region: &str) -> Result<Vec<Issue>> {
    let is_name =
        region.len() <= 40 && region.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-');
    if !is_name || !region.starts_with(|it: char| it.is_ascii_lowercase()) {
        return Ok(vec![Issue::new("region", "expected a region such as us-east-1")]);
    }
    let mut errors = kind.check_account(&AccountSettings { region: region.into(), ..settings.clone() })?.errors;
    errors.retain(|error| error.path == "region");
    Ok(errors)
}
