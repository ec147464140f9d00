//! Invented prices: Cloud Billing's SKUs for Compute Engine, and Compute Engine's machine types.

use regex::Regex;
use serde_json::{Value, json};

use super::{error::Error, route::Call};
use crate::paging;

pub const COMPUTE_ENGINE: &str = "6F81-5844-456A";

/// Smaller than a caller may request, to force pagination.
const SKUS_IN_A_PAGE: usize = 30;
const TYPES_IN_A_PAGE: usize = 60;

/// Where each set of SKUs applies, and its prices as a percentage of those below.
const PLACES: &[(&str, &[&str], u64)] = &[
    ("Americas", &["us-central1", "us-east1", "us-east4", "us-west1", "us-west2"], 100),
    ("EMEA", &["europe-west1", "europe-west2", "europe-west3", "europe-west4", "europe-north1"], 110),
];

/// How SKUs call each family, and what an hour of a core and of a GiB costs, in billionths of a dollar.
const FAMILIES: &[(&str, &str, u64, u64)] = &[
    ("c2", "Compute optimized", 35_000_000, 5_000_000),
    ("e2", "E2 Instance", 20_000_000, 2_500_000),
    ("n1", "N1 Predefined Instance", 30_000_000, 4_000_000),
    ("n2", "N2 Instance", 30_000_000, 5_000_000),
    ("n2d", "N2D AMD Instance", 25_000_000, 5_000_000),
    ("n4", "N4 Instance", 30_000_000, 5_000_000),
];
/// How SKUs call each disk, and what a month of one unit costs, in billionths of a dollar.
const DISKS: &[(&str, &str, u64)] = &[
    ("Storage PD Capacity", "GiBy.mo", 40_000_000),
    ("Regional Storage PD Capacity", "GiBy.mo", 80_000_000),
    ("Balanced PD Capacity", "GiBy.mo", 100_000_000),
    ("SSD backed PD Capacity", "GiBy.mo", 170_000_000),
    ("SSD backed Local Storage", "GiBy.mo", 80_000_000),
    ("Hyperdisk Balanced Capacity", "GiBy.mo", 80_000_000),
    ("Hyperdisk Balanced IOPS", "mo", 5_000_000),
    ("Hyperdisk Balanced Throughput", "mo", 40_000_000),
];
const SPOT_PERCENT: u64 = 25;
/// Each machine shape, with its GiB per vCPU.
const SHAPES: [(&str, u32); 3] = [("highcpu", 1), ("standard", 4), ("highmem", 8)];
const VCPUS: [u32; 5] = [2, 4, 8, 16, 32];

pub fn skus(call: &Call) -> Result<Value, Error> {
    // A more expensive SKU with nearly the same name, to catch a caller that matches loosely.
    let custom = ("", "N2 Custom Instance", 40_000_000, 6_000_000);
    let mut all = Vec::new();
    for &(place, regions, percent) in PLACES {
        let mut add = |description: String, [family, usage, unit]: [&str; 3], nanos: u64| {
            let price = json!({"currencyCode": "USD", "units": "0", "nanos": nanos * percent / 100});
            all.push(json!({
                "description": description,
                "category": {"resourceFamily": family, "usageType": usage},
                "serviceRegions": regions,
                "pricingInfo": [{"pricingExpression": {"usageUnit": unit, "tieredRates": [{"unitPrice": price}]}}],
            }));
        };
        for &(_, label, core, memory) in FAMILIES.iter().chain([&custom]) {
            for (part, unit, nanos) in [("Core", "h", core), ("Ram", "GiBy.h", memory)] {
                let name = format!("{label} {part} running in {place}");
                add(name.clone(), ["Compute", "OnDemand", unit], nanos);
                add(format!("Spot Preemptible {name}"), ["Compute", "Preemptible", unit], nanos * SPOT_PERCENT / 100);
            }
        }
        for &(label, unit, nanos) in DISKS {
            let name = if place == "Americas" { label.into() } else { format!("{label} in {place}") };
            add(name, ["Storage", "OnDemand", unit], nanos);
        }
    }
    let (skus, next) = page(call, &all, "pageSize", SKUS_IN_A_PAGE)?;
    Ok(json!({"skus": skus, "nextPageToken": next.unwrap_or_default()}))
}

/// Each region has the zones `a` and `b` here.
pub fn machine_types(call: &Call) -> Result<Value, Error> {
    let pattern = call.parameter("filter").map_or(Some(".*"), |filter| filter.strip_prefix("zone eq "));
    let pattern = pattern.and_then(|pattern| Regex::new(&format!("^(?:{pattern})$")).ok());
    let pattern = pattern.ok_or_else(|| Error::invalid("The sandbox simulates only the filter `zone eq PATTERN`."))?;
    let zones =
        PLACES.iter().flat_map(|place| place.1).flat_map(|region| ["a", "b"].map(|it| format!("{region}-{it}")));
    let mut all = Vec::new();
    for zone in zones.filter(|zone| pattern.is_match(zone)) {
        for (family, ..) in FAMILIES {
            for (shape, gib) in SHAPES {
                all.extend(VCPUS.map(|vcpus| (zone.clone(), format!("{family}-{shape}-{vcpus}"), vcpus, vcpus * gib)));
            }
        }
    }
    let (shown, next) = page(call, &all, "maxResults", TYPES_IN_A_PAGE)?;
    let mut reply = json!({"kind": "compute#machineTypeAggregatedList", "items": {}});
    for in_zone in shown.chunk_by(|a, b| a.0 == b.0) {
        let types = in_zone.iter().map(|(zone, name, vcpus, gib)| {
            json!({"name": name, "zone": zone, "guestCpus": vcpus, "memoryMb": gib * 1024, "isSharedCpu": false})
        });
        reply["items"][format!("zones/{}", in_zone[0].0)] = json!({"machineTypes": types.collect::<Value>()});
    }
    if let Some(next) = next {
        reply["nextPageToken"] = next.into();
    }
    Ok(reply)
}

fn page<'a, T>(call: &Call, all: &'a [T], size: &str, most: usize) -> Result<(&'a [T], Option<String>), Error> {
    let size = call.parameter(size).and_then(|size| size.parse().ok()).unwrap_or(most).min(most);
    paging::page(all, call.parameter("pageToken"), size).ok_or_else(|| Error::invalid("Invalid page token."))
}
