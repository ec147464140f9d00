//! The places where documents and steps name uploaded files.

use std::convert::Infallible;

use muster_core::{
    model::{Account, FileKey, Issue, StepSpec, is_staging_folder, uploads_named_in},
    schema::{Tree, references::each_text, variables},
};
use serde_json::Value;

use super::staging_of;
use crate::{
    app::{App, Result},
    store::{Db, accounts},
};

/// Replaces each `upload:SHA256/NAME` with the file's place for this account and team. `at` is the step's own path.
pub fn resolve(app: &App, (account, team): (&Account, &str), at: &str, step: &mut StepSpec) -> Vec<Issue> {
    let mut faults = Vec::new();
    for (field, file) in step.files_mut() {
        let place = match FileKey::in_reference(file) {
            None => continue,
            Some(Ok((key, folder))) => staging_of(app, account).map(|staging| key.uri(&staging, team) + folder),
            Some(Err(why)) => Err(why.into()),
        };
        match place {
            Ok(uri) => *file = uri,
            Err(why) => faults.push(Issue::new(if at.is_empty() { field } else { format!("{at}.{field}") }, why)),
        }
    }
    faults
}

/// The same for a list of steps that still has its variables. A faulty reference is left to the plan.
pub fn resolve_as_written(steps: &mut Tree, staging: &str, team: &str) {
    let Tree::List(steps) = steps else { return };
    for step in steps {
        let Ok(()) = StepSpec::each_written_file::<Infallible>(step, |_, file| {
            if let Some(Ok((key, folder))) = file.as_text().and_then(FileKey::in_reference) {
                *file = Tree::text(variables::escaped(&key.uri(staging, team)) + folder);
            }
            Ok(())
        });
    }
}

/// An error for each text in `value` that names an upload of another team. A cluster would hand that file to the step.
pub async fn of_other_teams(app: &App, db: &mut Db, team: &str, mut value: Value) -> Result<Vec<Issue>> {
    let mut named = Vec::new();
    each_text(&mut value, "", &mut |text, at| {
        named.extend(
            uploads_named_in(text).into_iter().filter(|(_, owner)| owner != team).map(|it| (at.to_owned(), it.0)),
        );
    });
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let folders: Vec<_> = accounts::all(db).await?.iter().filter_map(|it| staging_of(app, it).ok()).collect();
    named.retain(|(_, path)| folders.iter().any(|folder| is_staging_folder(path, folder)));
    Ok(named
        .into_iter()
        .map(|(at, _)| Issue::new(at, "is a file that another team has uploaded. Upload your own copy"))
        .collect())
}
