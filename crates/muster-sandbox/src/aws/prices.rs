//! Invented prices, the same in every region: the Price List API's `GetProducts`, and EC2's `DescribeSpotPriceHistory`.

use axum::response::Response;
use chrono::{DateTime, SecondsFormat};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    error::{Error, Result},
    partition,
    protocol::{Form, ec2_reply, elements, json_reply},
};
use crate::cloud::Caller;

pub const EC2_VERSION: &str = "2016-11-15";
pub const OPERATIONS: [&str; 2] = ["GetProducts", "DescribeSpotPriceHistory"];

/// Smaller than a caller may request, to force pagination.
const PRODUCTS_IN_A_PAGE: usize = 40;
const SPOT_PRICES_IN_A_PAGE: usize = 100;

/// The GiB and the US dollars an hour of each family's `xlarge`.
const FAMILIES: &[(&str, u32, f64)] = &[
    ("c5", 8, 0.16),
    ("c5a", 8, 0.16),
    ("c6g", 8, 0.12),
    ("c6i", 8, 0.16),
    ("m5", 16, 0.192),
    ("m5a", 16, 0.18),
    ("m6g", 16, 0.16),
    ("m6i", 16, 0.2),
    ("m7g", 16, 0.16),
    ("m7i", 16, 0.2),
    ("r5", 32, 0.24),
    ("r6g", 32, 0.2),
    ("r6i", 32, 0.24),
    ("r7i", 32, 0.28),
];
const SIZES: [(&str, u32); 5] = [("xlarge", 1), ("2xlarge", 2), ("4xlarge", 4), ("8xlarge", 8), ("16xlarge", 16)];
/// An instance type that EC2 sells, but that EMR lists no fee for.
const WITHOUT_FEE: &str = "t3.xlarge";
/// Each product's family, volume type, unit and US dollars a month.
const VOLUMES: &[(&str, &str, &str, f64)] = &[
    ("Storage", "gp2", "GB-Mo", 0.10),
    ("Storage", "gp3", "GB-Mo", 0.08),
    ("Storage", "io1", "GB-Mo", 0.125),
    ("Storage", "io2", "GB-month", 0.125),
    ("Storage", "sc1", "GB-Mo", 0.015),
    ("Storage", "st1", "GB-Mo", 0.045),
    ("Storage", "standard", "GB-Mo", 0.05),
    ("System Operation", "gp3", "IOPS-Mo", 0.005),
    ("System Operation", "io1", "IOPS-Mo", 0.065),
    ("System Operation", "io2", "IOPS-Mo", 0.065),
    ("System Operation", "standard", "IOs", 0.000_000_05),
    ("Provisioned Throughput", "gp3", "GiBps-mo", 40.96),
];
const FEE_SHARE: f64 = 0.25;
const SPOT_SHARES: [(&str, f64); 2] = [("a", 0.25), ("b", 0.5)];

struct Machine {
    name: String,
    vcpus: u32,
    memory_gib: u32,
    price: f64,
}

pub fn instance_types() -> impl Iterator<Item = String> {
    machines().into_iter().map(|machine| machine.name)
}

fn machines() -> Vec<Machine> {
    let sized = FAMILIES.iter().flat_map(|&(family, memory_gib, price)| {
        SIZES.map(|(size, times)| Machine {
            name: format!("{family}.{size}"),
            vcpus: 4 * times,
            memory_gib: memory_gib * times,
            price: price * f64::from(times),
        })
    });
    sized.chain([Machine { name: WITHOUT_FEE.into(), vcpus: 4, memory_gib: 16, price: 0.16 }]).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GetProducts {
    service_code: String,
    #[serde(default)]
    filters: Vec<Filter>,
    max_results: Option<usize>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Filter {
    r#type: String,
    field: String,
    value: String,
}

/// A product's attributes, its unit and its price.
type Product = (Vec<(&'static str, String)>, &'static str, f64);

pub fn serve_price_list(operation: &str, body: &[u8], caller: &Caller) -> Result<Response> {
    let invalid = |message: String| Error::new("InvalidParameterException", message);
    if operation != "GetProducts" {
        return Err(Error::new("UnknownOperationException", format!("The sandbox does not simulate {operation}.")));
    }
    let request: GetProducts = serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
    if request.filters.iter().any(|filter| filter.r#type != "TERM_MATCH") {
        return Err(invalid("The sandbox simulates only TERM_MATCH filters.".into()));
    }
    let region = request.filters.iter().find(|filter| filter.field == "regionCode");
    let region = region.map_or(&caller.region, |filter| &filter.value);
    let (_, currency) = partition::of(&caller.region);
    let mut products = products(&request.service_code, region);
    // GovCloud has no list of its own, and is in the commercial one.
    products.retain(|_| partition::of(region).1 == currency);
    products.retain(|(attributes, ..)| {
        request.filters.iter().all(|Filter { field, value, .. }| {
            attributes.iter().any(|(name, has)| name.eq_ignore_ascii_case(field) && has.eq_ignore_ascii_case(value))
        })
    });
    let size = request.max_results.unwrap_or(usize::MAX).min(PRODUCTS_IN_A_PAGE);
    let (shown, next) = page(&products, request.next_token.as_deref(), size)?;
    let list: Vec<String> = shown.iter().map(|product| offer(&request.service_code, product, currency)).collect();
    Ok(json_reply(json!({"FormatVersion": "aws_v1", "PriceList": list, "NextToken": next})))
}

/// Each machine is also listed at higher prices with other software, to catch a caller whose filters are too loose.
fn products(service: &str, region: &str) -> Vec<Product> {
    let mut products = Vec::new();
    for machine in machines() {
        let mut add = |more: &[(&'static str, &str)], share: f64| {
            let own = [("instanceType", machine.name.as_str()), ("regionCode", region), ("servicecode", service)];
            let attributes = own.iter().chain(more).map(|(name, value)| (*name, value.to_string())).collect();
            products.push((attributes, "Hrs", machine.price * share));
        };
        match service {
            "AmazonEC2" => {
                let (vcpus, memory) = (machine.vcpus.to_string(), format!("{} GiB", machine.memory_gib));
                for (system, share) in [("Linux", 1.0), ("Windows", 2.0)] {
                    let attributes = [
                        ("vcpu", vcpus.as_str()),
                        ("memory", memory.as_str()),
                        ("operatingSystem", system),
                        ("tenancy", "Shared"),
                        ("preInstalledSw", "NA"),
                        ("capacitystatus", "Used"),
                        ("marketoption", "OnDemand"),
                    ];
                    add(&attributes, share);
                }
            }
            "ElasticMapReduce" if machine.name != WITHOUT_FEE => {
                add(&[("softwareType", "EMR")], FEE_SHARE);
                add(&[("softwareType", "MapR M7")], 2.0 * FEE_SHARE);
            }
            _ => {}
        }
    }
    for &(family, name, unit, price) in VOLUMES.iter().filter(|_| service == "AmazonEC2") {
        for (place, share) in [("AWS Region", 1.0), ("AWS Local Zone", 1.5)] {
            let all =
                [("volumeApiName", name), ("productFamily", family), ("regionCode", region), ("locationType", place)];
            products.push((all.map(|(name, value)| (name, value.to_owned())).into(), unit, price * share));
        }
    }
    products
}

/// A product with its terms. The API sends each as JSON within a string.
fn offer(service: &str, (attributes, unit, price): &Product, currency: &str) -> String {
    let sku = attributes[0].1.replace('.', "").to_uppercase();
    let (term, rate) = (format!("{sku}.ONDEMAND"), format!("{sku}.ONDEMAND.HOURLY"));
    let dimension = json!({"unit": unit, "pricePerUnit": {currency: format!("{price:.10}")}});
    let product = json!({"sku": sku, "attributes": Value::from_iter(attributes.iter().cloned())});
    let terms = json!({"OnDemand": {term: {"priceDimensions": {rate: dimension}}}});
    format!(r#"{{"serviceCode":"{service}","product":{product},"terms":{terms}}}"#)
}

pub fn serve_ec2(form: &Form, caller: &Caller, wall: f64) -> Result<Response> {
    let parameter = |name: &str| form.get(name).map(String::as_str);
    let action = parameter("Action").unwrap_or_default();
    if action != "DescribeSpotPriceHistory" {
        return Err(Error::new("InvalidAction", format!("The sandbox does not simulate {action}.")));
    }
    let types: Vec<&String> =
        form.iter().filter(|(name, _)| name.starts_with("InstanceType.")).map(|it| it.1).collect();
    let machines = machines();
    let asked = machines.iter().filter(|machine| types.is_empty() || types.contains(&&machine.name));
    let offers: Vec<_> = asked.flat_map(|machine| SPOT_SHARES.map(|(zone, share)| (machine, zone, share))).collect();
    let size = parameter("MaxResults").and_then(|size| size.parse().ok()).unwrap_or(usize::MAX);
    let (shown, next) = page(&offers, parameter("NextToken"), size.min(SPOT_PRICES_IN_A_PAGE))?;

    let now = DateTime::from_timestamp(wall as i64, 0).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true);
    let item = |(machine, zone, share): &(&Machine, &str, f64)| {
        let fields = elements(&[
            ("instanceType", &machine.name),
            ("productDescription", "Linux/UNIX"),
            ("spotPrice", &format!("{:.6}", machine.price * share)),
            ("timestamp", &now),
            ("availabilityZone", &format!("{}{zone}", caller.region)),
        ]);
        format!("<item>{fields}</item>")
    };
    let items: Vec<String> = shown.iter().map(item).collect();
    let next = elements(&[("nextToken", &next.unwrap_or_default())]);
    Ok(ec2_reply(action, &format!("<spotPriceHistorySet>{}</spotPriceHistorySet>{next}", items.concat())))
}

fn page<'a, T>(all: &'a [T], token: Option<&str>, size: usize) -> Result<(&'a [T], Option<String>)> {
    crate::paging::page(all, token, size)
        .ok_or_else(|| Error::new("InvalidNextTokenException", "The pagination token is invalid."))
}
