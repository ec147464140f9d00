//! What separates a new document from a live cluster.

use crate::{
    model::{Document, Findings, GroupSpec},
    schema::{Difference, Shape, Update, diff},
};

#[derive(Debug, Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// The document differs from the stored one.
    pub is_new_revision: bool,
    /// It does so in something that the provider has to be told.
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
pub fn compare(
    shape: &Shape,
    earlier: &[Document],
    current: &Document,
    new: &Document,
    groups: &[GroupSpec],
    findings: &mut Findings,
) -> Comparison {
    let against = |old: &Document| {
        // An account may have been renamed since. That a cluster stays in its own is checked elsewhere.
        let old = Document { account: new.account.clone(), ..old.clone() };
        diff(shape, &old.to_value(), &new.to_value())
    };
    let owner = |difference: &Difference| {
        let owns = |group: &&GroupSpec| group.counts().any(|count| count.path == difference.path);
        groups.iter().find(owns).and_then(|group| group.scaled_by.as_deref())
    };

    let mut from_current = against(current);
    from_current.retain(|difference| {
        let warn = |by| findings.warn(&difference.path, format!("{by} owns this count, so changing it does nothing"));
        owner(difference).map(warn).is_none()
    });
    let mut comparison = Comparison {
        differences: Vec::new(),
        is_new_revision: !from_current.is_empty(),
        is_news_to_provider: from_current.iter().any(|difference| difference.update != Update::Local),
    };
    let unapplied = earlier.iter().flat_map(against).filter(|it| it.update != Update::Local && owner(it).is_none());
    for difference in unapplied.chain(from_current) {
        // A removed list item has its old index, which another item may have now.
        let place = |it: &Difference| (it.path.clone(), it.to.is_null());
        if !comparison.differences.iter().any(|known| place(known) == place(&difference)) {
            comparison.differences.push(difference);
        }
    }
    comparison
}

/// `scaled` has the groups whose size was last set by `scale`, each with who did it.
pub fn warn_of_undone_scaling(
    scaled: &[(String, String)],
    old: &[GroupSpec],
    new: &[GroupSpec],
    findings: &mut Findings,
) {
    for (old, new) in resized(old, new) {
        if let Some((name, author)) = scaled.iter().find(|(name, _)| *name == new.name) {
            let size = old.counts().map(|count| count.value.to_string()).collect::<Vec<_>>().join(" on-demand and ");
            let spot = if old.spot_count.is_some() { " spot" } else { "" };
            findings.warn(&new.count.path, format!("{author} scaled `{name}` to {size}{spot}, and this undoes that"));
        }
    }
}

pub fn resized<'a>(old: &'a [GroupSpec], new: &'a [GroupSpec]) -> impl Iterator<Item = (&'a GroupSpec, &'a GroupSpec)> {
    let sizes = |group: &'a GroupSpec| group.counts().map(|count| count.value);
    let pairs = new.iter().filter_map(|new| Some((old.iter().find(|old| old.name == new.name)?, new)));
    pairs.filter(move |(old, new)| new.scaled_by.is_none() && sizes(old).ne(sizes(new)))
}
