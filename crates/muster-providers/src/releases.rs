//! When the vendors' support for each release ends. No API gives these dates.

use chrono::NaiveDate;
use muster_core::model::{CatalogItem, CatalogList, CatalogType};

pub struct Releases {
    /// The field of a spec that names the release.
    pub(crate) field: &'static str,
    /// That field's path in a document.
    pub path: &'static str,
    /// Newest first, each with the last day of its support. Support for every older release has ended.
    ends: &'static [(&'static str, (i32, u32, u32))],
    /// The vendor's name for that support.
    support: &'static str,
}

/// From the "supported lifecycle" tables of the EMR Release Guide, as of November 2026.
pub(crate) static EMR: Releases = Releases {
    field: "release_label",
    path: "spec.release_label",
    support: "standard support",
    ends: &[
        ("emr-7.14.0", (2028, 9, 8)),
        ("emr-7.13.0", (2028, 4, 21)),
        ("emr-7.12.0", (2027, 11, 21)),
        ("emr-7.11.0", (2027, 11, 3)),
        ("emr-7.10.0", (2027, 8, 15)),
        ("emr-7.9.0", (2027, 5, 19)),
        ("emr-7.8.0", (2027, 3, 7)),
        ("emr-7.7.0", (2027, 2, 6)),
        ("emr-7.6.0", (2027, 1, 10)),
        ("emr-7.5.0", (2026, 11, 20)),
        ("emr-7.4.0", (2026, 11, 13)),
        ("emr-7.3.0", (2026, 10, 15)),
    ],
};

/// From Dataproc's "cluster image version lists", as of November 2026.
pub(crate) static DATAPROC: Releases = Releases {
    field: "image_version",
    path: "spec.cluster_config.software_config.image_version",
    support: "support",
    ends: &[
        ("4.0-debian13", (2028, 11, 30)),
        ("3.0-debian13", (2028, 7, 15)),
        ("2.3-debian12", (2027, 6, 9)),
        ("2.2-debian12", (2027, 3, 31)),
        ("2.1-debian11", (2026, 3, 31)),
    ],
};

impl Releases {
    /// A sentence on the release's support, if the support has ended. Of a release newer than the table, nothing is
    /// known.
    pub fn past_support(&self, release: &str, today: NaiveDate) -> Option<String> {
        let support = self.support;
        match self.end_of(release) {
            Some(end) => (end < today).then(|| format!("its {support} ended in {}", end.format("%B %Y"))),
            None => (version(release)? < version(self.ends.last()?.0)?).then(|| format!("its {support} has ended")),
        }
    }

    pub(crate) fn item(&self, release: &str, today: NaiveDate) -> CatalogItem {
        let until = || Some(format!("{} until {}", self.support, self.end_of(release)?.format("%B %Y")));
        CatalogItem::new(release, &[&self.past_support(release, today).or_else(until).unwrap_or_default()])
    }

    /// The releases that are still supported, for a provider that lists none.
    pub fn supported(&self, today: NaiveDate) -> CatalogList {
        let names = self.ends.iter().map(|(name, _)| *name).filter(|name| self.past_support(name, today).is_none());
        let items = names.map(|name| self.item(name, today)).collect();
        CatalogList { item_type: CatalogType::Release, items, complete: false, error: None }
    }

    /// The newest release with the same major number if that is supported for longer than `day`, or else the newest.
    pub fn successor(&self, release: &str, day: NaiveDate) -> Option<&'static str> {
        let lasting = || self.ends.iter().map(|(name, _)| *name).filter(|name| self.end_of(name) > Some(day));
        let major = |name: &str| version(name).map(|(major, _)| major);
        lasting().find(|name| major(name) == major(release)).or_else(|| lasting().next())
    }

    /// The last day of the release's support, if the table has it.
    pub fn end_of(&self, release: &str) -> Option<NaiveDate> {
        let (_, (year, month, day)) = self.ends.iter().find(|(name, _)| version(name) == version(release))?;
        NaiveDate::from_ymd_opt(*year, *month, *day)
    }
}

/// The major and minor number.
pub(crate) fn version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.trim_start_matches("emr-").split(['.', '-']).map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn support_ends_after_its_last_day_and_nothing_is_said_of_a_newer_release() {
        let on = |releases: &Releases, release, day: &str| releases.past_support(release, day.parse().unwrap());
        assert_eq!(on(&EMR, "emr-7.5.0", "2026-11-20"), None);
        assert_eq!(on(&EMR, "emr-7.5.0", "2026-11-21").unwrap(), "its standard support ended in November 2026");
        assert_eq!(on(&EMR, "emr-6.15.0", "2027-01-01").unwrap(), "its standard support has ended");
        assert_eq!(on(&EMR, "emr-7.10.0", "2027-01-01"), None);
        assert_eq!(on(&EMR, "emr-8.0.0", "2040-01-01"), None);
        assert_eq!(on(&DATAPROC, "2.1.84-ubuntu20", "2027-01-01").unwrap(), "its support ended in March 2026");
        assert_eq!(on(&DATAPROC, "preview", "2040-01-01"), None);
    }
}
