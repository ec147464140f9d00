//! Warnings about a price sheet that is valid, but probably not what its author meant.

use std::collections::BTreeSet;

use super::{PriceSheet, quoted};

const MOST_NAMED: usize = 5;

impl PriceSheet {
    /// Warns of an ignored column that seems to hold regions, since one region's prices would then apply everywhere.
    pub fn doubt_about_region_column(&self) -> Option<String> {
        let column = self.ignored_like(&["region", "location", "zone"]).filter(|_| !self.has_regions)?;
        Some(format!(
            "The column {column} is ignored, so each price applies in every region. To use it, call it `region`."
        ))
    }

    /// `regions_in_use` are the regions of this kind's accounts.
    pub fn doubts(&self, regions_in_use: &[&str]) -> Vec<String> {
        let ignored = |lacks: bool, words: &[&str], name: &str| {
            let column = self.ignored_like(words).filter(|_| lacks)?;
            Some(format!("The column {column} is ignored. If it holds the {name} price, call it `{name}`."))
        };
        let letters = |region: &str| region.replace(['-', '_', '.'], "");
        let is_odd = |region: &&str| {
            let is_misspelled = regions_in_use.iter().any(|known| letters(known) == letters(region));
            let is_like_code = region.contains('-') && region.contains(|c: char| c.is_ascii_digit());
            !region.is_empty() && !regions_in_use.contains(region) && (is_misspelled || !is_like_code)
        };
        let regions = some_of(self.prices.iter().map(|price| price.region.as_str()).filter(is_odd));
        let free = self.prices.iter().filter(|price| price.on_demand == 0.0 || price.spot == Some(0.0));
        let doubts = [
            self.doubt_about_region_column(),
            ignored(self.lacks_spot, &["spot", "preempt"], "spot"),
            ignored(self.lacks_fee, &["fee", "surcharge"], "fee"),
            regions.map(|regions| format!("No account is in the region {regions}, so its prices may never be used.")),
            some_of(free.map(|price| price.instance_type.as_str()))
                .map(|types| format!("The price of {types} is $0, so it counts as free in costs and budgets.")),
        ];
        doubts.into_iter().flatten().collect()
    }

    fn ignored_like(&self, words: &[&str]) -> Option<String> {
        let is_like = |heading: &&String| words.iter().any(|word| heading.to_lowercase().contains(word));
        self.ignored_columns.iter().find(is_like).map(|heading| quoted(heading))
    }
}

fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: BTreeSet<&str> = names.collect();
    let first: Vec<String> = names.iter().take(MOST_NAMED).map(|name| quoted(name)).collect();
    (!names.is_empty()).then(|| first.join(", ") + if names.len() > MOST_NAMED { " and more" } else { "" })
}
