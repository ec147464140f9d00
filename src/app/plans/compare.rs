//! Compares a new document with a live cluster.

use muster_core::{
    model::{Change, Document, GroupSpec, Issue, Issues, path},
    schema::{Difference, Update, diff},
};
use muster_providers::Outline;

use crate::app::{Result, documents::history::History};

#[derive(Debug, Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// The document differs from the stored one.
    pub is_new_revision: bool,
    /// The difference includes something that must be sent to the provider.
    pub is_news_to_provider: bool,
}

impl Comparison {
    pub fn needs_replacement(&self) -> bool {
        self.differences.iter().any(|difference| difference.update == Update::Replace)
    }

    pub fn needs_call(&self) -> bool {
        self.differences.iter().any(|difference| difference.update != Update::Local)
    }
}

/// Compares with what was applied and with every revision since, so that a change that failed still shows, and
/// applying the same document again retries it.
pub fn compare(history: &History, new: &Document, outline: &Outline, issues: &mut Issues) -> Result<Comparison> {
    let owner = |difference: &Difference| {
        let owns = |group: &&GroupSpec| group.counts().any(|count| count.path == difference.path);
        outline.groups.iter().find(owns).and_then(GroupSpec::owner)
    };
    let for_provider = |old: &Document| -> Result<Vec<Difference>> {
        let all = history.differences(old, new)?.into_iter();
        Ok(all.filter(|difference| difference.update != Update::Local && owner(difference).is_none()).collect())
    };

    let mut differences: Vec<Difference> = Vec::new();
    for old in history.earlier.iter().chain([&history.current]) {
        for difference in for_provider(old)? {
            // A removed list item has its old index, which another item may have now.
            let place = |it: &Difference| (it.path.clone(), it.to.is_null());
            if !differences.iter().any(|known| place(known) == place(&difference)) {
                differences.push(difference);
            }
        }
    }

    // The remaining edits change only the document, for example by writing out the fallback that is in use.
    let as_written = |document: &Document| {
        let document = Document { account: new.account.clone(), ..document.clone() };
        history.resolve(&document.spec, &document).map(|spec| Document { spec, ..document.clone() })
    };
    let [before, after] = history.comparable([as_written(history.newest())?, as_written(new)?]);
    let mut edits = diff(history.kind.document_shape(), &before, &after);
    edits.retain(|edit| {
        let warn = |by| issues.warn(&edit.path, format!("{by} owns this count, so changing it does nothing"));
        owner(edit).map(warn).is_none()
    });
    let is_new_revision = !edits.is_empty();
    edits.retain(|edit| !differences.iter().any(|known| path::overlaps(&known.path, &edit.path)));
    differences.extend(edits.into_iter().map(|edit| Difference { update: Update::Local, ..edit }));
    Ok(Comparison { differences, is_new_revision, is_news_to_provider: !for_provider(history.newest())?.is_empty() })
}

/// Makes each change to a drifted setting start from the provider's value, so 2 → 3 may become 9 → 3. `warnings` are
/// the kind's warnings about going from the provider's values to the new document.
pub fn start_from_drift(drift: &[Change], warnings: Vec<Issue>, comparison: &mut Comparison, issues: &mut Issues) {
    issues.warn("", "The cluster was changed outside Muster. What this plan does not name stays as it is there.");
    for difference in comparison.differences.iter_mut().filter(|it| it.update != Update::Local) {
        let Some(drifted) = drift.iter().find(|it| it.path == difference.path && it.to != difference.to) else {
            continue;
        };
        issues.warn(
            &drifted.path,
            format!("was changed outside Muster from {} to {}, and this undoes that", drifted.from, drifted.to),
        );
        difference.from = drifted.to.clone();
        let is_news = |it: &&Issue| path::overlaps(&it.path, &drifted.path) && !issues.warnings.contains(it);
        let news: Vec<Issue> = warnings.iter().filter(is_news).cloned().collect();
        issues.warnings.extend(news);
    }
}

/// `scaled` has each group whose size was last set by `scale`, with the user who scaled the group.
pub fn warn_of_undone_scaling(scaled: &[(String, String)], old: &[GroupSpec], new: &[GroupSpec], issues: &mut Issues) {
    for (old, new) in resized(old, new) {
        if let Some((name, author)) = scaled.iter().find(|(name, _)| *name == new.name) {
            let size = old.counts().map(|count| count.value.to_string()).collect::<Vec<_>>().join(" on-demand and ");
            let spot = if old.spot_count.is_some() { " spot" } else { "" };
            issues.warn(&new.count.path, format!("{author} scaled `{name}` to {size}{spot}, and this undoes that"));
        }
    }
}

pub fn resized<'a>(old: &'a [GroupSpec], new: &'a [GroupSpec]) -> impl Iterator<Item = (&'a GroupSpec, &'a GroupSpec)> {
    let sizes = |group: &'a GroupSpec| group.counts().map(|count| count.value);
    let pairs = new.iter().filter_map(|new| Some((old.iter().find(|old| old.name == new.name)?, new)));
    pairs.filter(move |(old, new)| new.owner().is_none() && sizes(old).ne(sizes(new)))
}
