//! List prices. Cloud Billing prices cores and memory by machine family, and Compute Engine says what each type has.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

use muster_core::model::{Fault, ListPrice, rounded};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{Dataproc, api::parsed};
use crate::{Limit, RateLimiter};

pub const FEE_PER_VCPU: f64 = 0.010;

const BILLING: &str = "https://cloudbilling.googleapis.com";
const COMPUTE: &str = "https://compute.googleapis.com";
/// Compute Engine's id in the catalog.
const SKUS: &str = "v1/services/6F81-5844-456A/skus";
const REQUESTS: Limit = Limit { name: "prices", burst: 10, per_second: 5.0 };

/// What is sold by the hour.
#[derive(PartialEq, Eq, Hash, Debug)]
struct Part {
    family: String,
    is_memory: bool,
    is_spot: bool,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Listing {
    skus: Vec<Sku>,
    /// By `zones/NAME`.
    items: BTreeMap<String, Zone>,
    next_page_token: String,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Sku {
    description: String,
    service_regions: Vec<String>,
    pricing_info: Value,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Zone {
    machine_types: Vec<MachineType>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct MachineType {
    name: String,
    guest_cpus: f64,
    memory_mb: f64,
    is_shared_cpu: bool,
    accelerators: Vec<Value>,
}

impl Dataproc {
    pub(super) async fn list_prices(&self, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault> {
        let (mut rates, mut prices) = (HashMap::new(), BTreeMap::new());
        let query = [("currencyCode", "USD"), ("pageSize", "5000")];
        self.each_page(limiter, BILLING, SKUS, &query, |page| {
            let here = || page.skus.iter().filter(|sku| sku.service_regions.contains(&self.region));
            let disks = here().filter_map(|sku| Some(ListPrice::of_disk(disk_named(&sku.description)?, sku.rate()?)));
            prices.extend(disks.map(|price| (price.instance_type.clone(), price)));
            for (part, rate) in here().filter_map(|sku| Some((part_named(&sku.description)?, sku.rate()?))) {
                let highest = rates.entry(part).or_insert(rate);
                *highest = rate.max(*highest);
            }
        })
        .await?;

        let path = format!("compute/v1/projects/{}/aggregated/machineTypes", self.project);
        let (filter, zones) = (format!("zone eq .*{}-.*", self.region), format!("zones/{}-", self.region));
        self.each_page(limiter, COMPUTE, &path, &[("filter", &filter), ("returnPartialSuccess", "true")], |page| {
            let here = page.items.into_iter().filter(|(zone, _)| zone.starts_with(&zones));
            let priced = here.flat_map(|(_, zone)| zone.machine_types).filter_map(|machine| machine.priced(&rates));
            prices.extend(priced.map(|price| (price.instance_type.clone(), price)));
        })
        .await?;
        Ok(prices.into_values().collect())
    }

    async fn each_page(
        &self,
        limiter: &dyn RateLimiter,
        service: &str,
        path: &str,
        query: &[(&str, &str)],
        mut take: impl FnMut(Listing) + Send,
    ) -> Result<(), Fault> {
        let url = format!("{}/{path}", self.base_of(service));
        let mut token = String::new();
        loop {
            let request = self.http.client.get(&url).query(query).query(&[("pageToken", &token)]);
            let mut page: Listing = parsed(self.exchange(limiter, REQUESTS, request).await?)?;
            token = std::mem::take(&mut page.next_page_token);
            take(page);
            if token.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Sku {
    /// For an hour of a core or of a GiB of memory, or for a month of a disk.
    fn rate(&self) -> Option<f64> {
        let price = &self.pricing_info[0]["pricingExpression"]["tieredRates"].as_array()?.last()?["unitPrice"];
        let units: f64 = price["units"].as_str().map_or(Ok(0.0), str::parse).ok()?;
        let rate = units + price["nanos"].as_f64().unwrap_or(0.0) / 1e9;
        (price["currencyCode"] == "USD" && rate.is_finite() && rate > 0.0).then_some(rate)
    }
}

impl MachineType {
    /// `None` for shared cores and built-in GPUs, whose price is not that of their cores and memory.
    fn priced(self, rates: &HashMap<Part, f64>) -> Option<ListPrice> {
        if self.is_shared_cpu || !self.accelerators.is_empty() || self.guest_cpus <= 0.0 {
            return None;
        }
        let (family, memory_gib) = (self.name.split('-').next()?, self.memory_mb / 1024.0);
        let price = |is_spot| {
            let rate = |is_memory| rates.get(&Part { family: family.into(), is_memory, is_spot });
            Some(rounded(self.guest_cpus * rate(false)? + memory_gib * rate(true)?))
        };
        Some(ListPrice {
            on_demand: price(false)?,
            spot: price(true),
            fee: Some(rounded(self.guest_cpus * FEE_PER_VCPU)),
            vcpus: Some(self.guest_cpus),
            memory_gib: Some(rounded(memory_gib)),
            instance_type: self.name.clone(),
            ..ListPrice::default()
        })
    }
}

/// Regional disks, storage pools and the spot price of local SSDs match nothing.
fn disk_named(description: &str) -> Option<&'static str> {
    Some(match description.split(" in ").next()? {
        "Storage PD Capacity" => "pd-standard",
        "Balanced PD Capacity" => "pd-balanced",
        "SSD backed PD Capacity" => "pd-ssd",
        "SSD backed Local Storage" => "local-ssd",
        "Hyperdisk Balanced Capacity" => "hyperdisk-balanced",
        "Hyperdisk Balanced IOPS" => "hyperdisk-balanced.iops",
        "Hyperdisk Balanced Throughput" => "hyperdisk-balanced.throughput",
        _ => return None,
    })
}

/// Only its description tells which family a SKU is for. Custom shapes, commitments and sole tenancy match nothing.
fn part_named(description: &str) -> Option<Part> {
    static DESCRIPTION: LazyLock<Regex> = LazyLock::new(|| {
        let family =
            r"([A-Z][0-9][A-Z]?)(?: (?:AMD|Arm|Predefined|Memory-optimized))?|Compute optimized|Memory-optimized";
        Regex::new(&format!("^(Spot Preemptible )?({family})(?: Instance)? (Core|Ram) running in "))
            .expect("a valid pattern")
    });
    let found = DESCRIPTION.captures(description)?;
    let family = match &found[2] {
        "Compute optimized" => "c2".into(),
        "Memory-optimized" => "m1".into(),
        _ => found[3].to_lowercase(),
    };
    Some(Part { family, is_memory: &found[4] == "Ram", is_spot: found.get(1).is_some() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sku_is_matched_to_its_family_by_its_description() {
        let cases = [
            ("N1 Predefined Instance Core running in Americas", Some(("n1", false, false))),
            ("Spot Preemptible N2D AMD Instance Ram running in Paris", Some(("n2d", true, true))),
            ("Compute optimized Core running in Americas", Some(("c2", false, false))),
            ("Compute optimized Instance Ram running in Madrid", Some(("c2", true, false))),
            ("M3 Memory-optimized Instance Core running in Americas", Some(("m3", false, false))),
            ("Memory-optimized Instance Ram running in Americas", Some(("m1", true, false))),
            ("N2 Custom Instance Core running in Americas", None),
            ("N2 Sole Tenancy Instance Core running in Americas", None),
            ("Commitment: Compute optimized Core running in Americas for 1 Year", None),
        ];
        for (description, expected) in cases {
            let part = expected.map(|(family, is_memory, is_spot)| Part { family: family.into(), is_memory, is_spot });
            assert_eq!(part_named(description), part, "{description}");
        }
    }
}
