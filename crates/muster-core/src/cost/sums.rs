//! Adds up the ledger by day.
//!
//! The database does not split spans at midnight, which would take a row for each day of each span. It sends one
//! [`Bundle`] for all spans that have the same first and last day.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use crate::model::{CostLine, Dimension, Sums};

type Key = Vec<Option<String>>;

/// Each array holds US dollars, priced nodes and unpriced nodes.
#[derive(Debug, Clone, Default, sqlx::FromRow)]
pub struct Bundle {
    /// A value for each dimension that is not a time.
    pub key: Key,
    /// Counted from 1970, in UTC.
    pub first_day: i32,
    pub last_day: i32,
    pub simulated: bool,
    pub lacks_disks: bool,
    pub is_assumed: bool,
    pub is_watched: bool,
    pub each_hour: [f64; 3],
    /// What the hours of the first day would add before the spans begin.
    pub before: [f64; 3],
    /// What the hours of the last day would add after the spans end.
    pub after: [f64; 3],
}

impl Bundle {
    fn days(&self) -> impl Iterator<Item = (NaiveDate, Sums)> {
        (self.first_day..=self.last_day).filter_map(|day| Some((NaiveDate::from_epoch_days(day)?, self.sums(day, day))))
    }

    fn sums(&self, first: i32, last: i32) -> Sums {
        let only_if = |applies: bool, amount: f64| if applies { amount } else { 0.0 };
        let [cost, priced_node_hours, unpriced_node_hours] = std::array::from_fn(|index| {
            let outside = only_if(first == self.first_day, self.before[index])
                + only_if(last == self.last_day, self.after[index]);
            (self.each_hour[index] * 24.0 * f64::from(last - first + 1) - outside).max(0.0)
        });
        Sums {
            cost,
            priced_node_hours,
            unpriced_node_hours,
            simulated_cost: only_if(self.simulated, cost),
            watched_cost: only_if(self.is_watched, cost),
            assumed_cost: only_if(self.is_assumed, cost),
            node_hours_without_disks: only_if(self.lacks_disks, priced_node_hours),
        }
    }
}

/// What a report adds up.
pub enum Summand {
    Spans(Bundle),
    /// From a stored summary.
    Days {
        key: Key,
        days: Vec<(NaiveDate, Sums)>,
    },
}

impl Summand {
    /// A value for each dimension that is not a time.
    pub fn key(&self) -> &Key {
        match self {
            Self::Spans(Bundle { key, .. }) | Self::Days { key, .. } => key,
        }
    }

    pub fn days(&self) -> Box<dyn Iterator<Item = (NaiveDate, Sums)> + '_> {
        match self {
            Self::Spans(bundle) => Box::new(bundle.days()),
            Self::Days { days, .. } => Box::new(days.iter().copied()),
        }
    }

    fn total(&self) -> Sums {
        match self {
            Self::Spans(bundle) => bundle.sums(bundle.first_day, bundle.last_day),
            Self::Days { days, .. } => days.iter().map(|(_, sums)| *sums).sum(),
        }
    }
}

/// The lines of a report, while they are added up.
pub struct Tally<'a> {
    dimensions: &'a [Dimension],
    /// By the values of the dimensions that are not a time, and then sorted by day or month.
    sums: BTreeMap<Key, Vec<(Option<NaiveDate>, Sums)>>,
    /// The number of lines.
    pub count: usize,
}

impl<'a> Tally<'a> {
    pub fn new(dimensions: &'a [Dimension]) -> Self {
        Self { dimensions, sums: BTreeMap::new(), count: 0 }
    }

    pub fn add(&mut self, summand: &Summand) {
        // A summary's month may have no day in the report's period.
        if summand.days().next().is_none() {
            return;
        }
        let lines = self.sums.entry(summand.key().clone()).or_insert_with(|| Vec::with_capacity(1));
        let known = lines.len();
        let mut add = |time, sums| match lines.binary_search_by_key(&time, |(time, _)| *time) {
            Ok(index) => lines[index].1 += sums,
            Err(index) => lines.insert(index, (time, sums)),
        };
        if self.dimensions.contains(&Dimension::Day) {
            summand.days().for_each(|(day, sums)| add(Some(day), sums));
        } else if self.dimensions.contains(&Dimension::Month) {
            summand.days().for_each(|(day, sums)| add(Some(crate::model::first_of_month(day)), sums));
        } else {
            add(None, summand.total());
        }
        self.count += lines.len() - known;
    }

    pub fn keys(&self) -> usize {
        self.sums.len()
    }

    pub fn has(&self, key: &Key) -> bool {
        self.sums.contains_key(key)
    }

    /// For a tally by day.
    pub fn into_days(self) -> impl Iterator<Item = Summand> + use<> {
        let dated = |(day, sums): (Option<NaiveDate>, Sums)| Some((day?, sums));
        self.sums
            .into_iter()
            .map(move |(key, days)| Summand::Days { key, days: days.into_iter().filter_map(dated).collect() })
    }

    /// Sorted by key.
    pub fn lines(self) -> Vec<CostLine> {
        let line = |values: &Key, time: Option<NaiveDate>, sums| {
            let mut values = values.iter().cloned();
            let value = |dimension: &Dimension| match dimension {
                Dimension::Day => time.map(|day| day.to_string()),
                Dimension::Month => time.map(|day| day.format("%Y-%m").to_string()),
                _ => values.next().flatten(),
            };
            CostLine { key: self.dimensions.iter().map(value).collect(), sums }
        };
        let line = &line;
        let all = self.sums.iter().flat_map(|(key, times)| times.iter().map(move |(at, sums)| line(key, *at, *sums)));
        let mut lines: Vec<_> = all.collect();
        lines.sort_by(|a, b| a.key.cmp(&b.key));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_is_split_at_midnight_and_at_the_end_of_the_month() {
        // $2 an hour, from 18:00 on January 30 to 03:00 on February 1.
        let bundle = Bundle {
            key: vec![Some("data".into())],
            first_day: 29,
            last_day: 31,
            each_hour: [2.0, 1.0, 0.0],
            before: [36.0, 18.0, 0.0],
            after: [42.0, 21.0, 0.0],
            ..Bundle::default()
        };
        let by = |dimensions: &[Dimension]| {
            let mut tally = Tally::new(dimensions);
            tally.add(&Summand::Spans(bundle.clone()));
            let shown =
                |line: CostLine| format!("{} {}", line.key.into_iter().flatten().collect::<String>(), line.sums.cost);
            tally.lines().into_iter().map(shown).collect::<Vec<_>>()
        };
        assert_eq!(by(&[Dimension::Team]), ["data 66"]);
        assert_eq!(by(&[Dimension::Month, Dimension::Team]), ["1970-01data 60", "1970-02data 6"]);
        assert_eq!(
            by(&[Dimension::Team, Dimension::Day]),
            ["data1970-01-30 12", "data1970-01-31 48", "data1970-02-01 6"]
        );
    }
}
