//! List prices: machines, disks and EMR's fee from the Price List API, and spot prices from EC2.

use std::collections::{BTreeMap, HashMap};

use muster_core::model::{Fault, ListPrice};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Limit, RateLimiter,
    aws::{
        partition::Partition,
        signing::{Service, Signer},
    },
    rate_limiter::{OnThrottle, within_limits},
};

const REQUESTS: Limit = Limit { name: "prices", burst: 10, per_second: 5.0 };
const PLAIN_LINUX: &[(&str, &str)] = &[
    ("operatingSystem", "Linux"),
    ("tenancy", "Shared"),
    ("preInstalledSw", "NA"),
    ("capacitystatus", "Used"),
    ("marketoption", "OnDemand"),
];

pub async fn read(signer: &Signer, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault> {
    let Some(list_region) = Partition::of(signer.region()).price_list_region else {
        return Err(Fault::permanent(format!(
            "AWS has no Price List API for {}. Upload a price sheet.",
            signer.region()
        )));
    };
    let reader = Reader { signer, limiter, list_region };
    let mut machines = reader.products("AmazonEC2", PLAIN_LINUX, hourly_price).await?;
    let fees = reader.products("ElasticMapReduce", &[("softwareType", "EMR")], hourly_price).await?;
    let spot = reader.spot_prices().await?;
    for (name, machine) in &mut machines {
        machine.fee = fees.get(name).map(|fee| fee.on_demand);
        machine.spot_by_zone = spot.get(name).cloned().unwrap_or_default();
        machine.spot = machine.spot_by_zone.values().copied().reduce(f64::max);
    }
    for family in ["Storage", "System Operation", "Provisioned Throughput"] {
        machines.extend(reader.products("AmazonEC2", &[("productFamily", family)], disk_price).await?);
    }
    Ok(machines.into_values().collect())
}

struct Reader<'a> {
    signer: &'a Signer,
    limiter: &'a dyn RateLimiter,
    /// The Price List API there has the prices of its whole partition.
    list_region: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Products {
    /// Each item is a JSON document in a string.
    price_list: Vec<String>,
    next_token: Option<String>,
}

impl Reader<'_> {
    /// By name. Of several products with one name, the most expensive counts.
    async fn products(
        &self,
        code: &str,
        terms: &[(&str, &str)],
        price_of: fn(&Value) -> Option<ListPrice>,
    ) -> Result<BTreeMap<String, ListPrice>, Fault> {
        let headers =
            &[("content-type", "application/x-amz-json-1.1"), ("x-amz-target", "AWSPriceListService.GetProducts")];
        let service = Service { name: "pricing", host: "api.pricing", region: self.list_region, headers };
        let filter = |(field, value): (&str, &str)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value});
        let filters: Vec<Value> =
            terms.iter().copied().chain([("regionCode", self.signer.region())]).map(filter).collect();
        let mut request =
            json!({"ServiceCode": code, "Filters": filters, "FormatVersion": "aws_v1", "MaxResults": 100});

        let (mut found, mut currency) = (BTreeMap::<String, ListPrice>::new(), None);
        loop {
            let reply = self.post(&service, request.to_string()).await?;
            let page: Products = serde_json::from_str(&reply).map_err(|_| unreadable())?;
            for product in &page.price_list {
                let product = serde_json::from_str(product).map_err(|_| unreadable())?;
                currency = currency.or_else(|| other_currency(&product));
                if let Some(price) = price_of(&product)
                    && found.get(&price.instance_type).is_none_or(|other| other.on_demand < price.on_demand)
                {
                    found.insert(price.instance_type.clone(), price);
                }
            }
            match page.next_token.filter(|token| !token.is_empty()) {
                Some(token) => request["NextToken"] = token.into(),
                None => break,
            }
        }
        // Spot prices name no currency, so they must not be read either.
        match currency.filter(|_| found.is_empty()) {
            Some(currency) => Err(Fault::permanent(format!(
                "AWS lists these prices in {currency}, and Muster counts in US dollars. Upload a price sheet."
            ))),
            None => Ok(found),
        }
    }

    /// By instance type: the current price in each zone.
    async fn spot_prices(&self) -> Result<HashMap<String, BTreeMap<String, f64>>, Fault> {
        let headers = &[("content-type", "application/x-www-form-urlencoded; charset=utf-8")];
        let service = Service { name: "ec2", host: "ec2", region: self.signer.region(), headers };
        let now = chrono::Utc::now().format("%FT%TZ").to_string();
        let parameters = [
            ("Action", "DescribeSpotPriceHistory"),
            ("Version", "2016-11-15"),
            ("ProductDescription.1", "Linux/UNIX"),
            ("StartTime", now.as_str()),
            ("MaxResults", "1000"),
        ];
        let (mut found, mut token) = (HashMap::<_, BTreeMap<_, f64>>::new(), None::<String>);
        loop {
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(parameters)
                .extend_pairs(token.as_deref().map(|token| ("NextToken", token)))
                .finish();
            let reply = self.post(&service, form).await?;
            if !reply.contains("</DescribeSpotPriceHistoryResponse>") {
                return Err(unreadable());
            }
            for item in reply.split("<item>").skip(1) {
                if let (Some(name), Some(price)) =
                    (element(item, "instanceType"), element(item, "spotPrice").and_then(amount))
                {
                    let zone = element(item, "availabilityZone").unwrap_or_default();
                    let highest = found.entry(name.to_owned()).or_default().entry(zone.to_owned()).or_insert(price);
                    *highest = price.max(*highest);
                }
            }
            token = element(&reply, "nextToken").map(Into::into);
            if token.is_none() {
                return Ok(found);
            }
        }
    }

    async fn post(&self, service: &Service<'_>, body: String) -> Result<String, Fault> {
        within_limits(self.limiter, &[REQUESTS], OnThrottle::Drain, self.signer.post(service, body)).await
    }
}

/// `None` for a product that is no instance type, or has no price by the hour in US dollars.
fn hourly_price(product: &Value) -> Option<ListPrice> {
    let attribute = |name: &str| product["product"]["attributes"][name].as_str();
    let by_the_hour =
        dimensions(product).filter(|it| it["unit"].as_str().is_some_and(|unit| ["Hrs", "Hours"].contains(&unit)));
    Some(ListPrice {
        instance_type: attribute("instanceType")?.into(),
        on_demand: by_the_hour.filter_map(|it| amount(it["pricePerUnit"]["USD"].as_str()?)).reduce(f64::max)?,
        vcpus: attribute("vcpu").and_then(amount),
        memory_gib: attribute("memory").and_then(|memory| amount(&memory.strip_suffix(" GiB")?.replace(',', ""))),
        ..ListPrice::default()
    })
}

/// `None` for a product that is no EBS volume, or is not sold by the month.
fn disk_price(product: &Value) -> Option<ListPrice> {
    let attribute = |name: &str| product["product"]["attributes"][name].as_str();
    // Local Zones and Outposts have their own prices.
    if attribute("locationType").is_some_and(|place| place != "AWS Region") {
        return None;
    }
    let price = |dimension: &Value| {
        let (ending, units) = match dimension["unit"].as_str()?.to_lowercase().as_str() {
            "gb-mo" | "gb-month" => ("", 1.0),
            "iops-mo" => (".iops", 1.0),
            "gibps-mo" => (".throughput", 1024.0),
            _ => return None,
        };
        let monthly = amount(dimension["pricePerUnit"]["USD"].as_str()?)? / units;
        Some(ListPrice::of_disk(&format!("{}{ending}", attribute("volumeApiName")?), monthly))
    };
    dimensions(product).find_map(price)
}

fn other_currency(product: &Value) -> Option<String> {
    let currencies = dimensions(product).filter_map(|it| it["pricePerUnit"].as_object()).flat_map(|all| all.keys());
    currencies.filter(|code| *code != "USD").map(|code| code.chars().take(3).collect()).next()
}

fn dimensions(product: &Value) -> impl Iterator<Item = &Value> {
    let terms = product["terms"]["OnDemand"].as_object().into_iter().flat_map(|all| all.values());
    terms.filter_map(|term| term["priceDimensions"].as_object()).flat_map(|all| all.values())
}

/// AWS lists a product that it does not sell at a price of 0.
fn amount(text: &str) -> Option<f64> {
    text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
}

/// The text of the first such element that has any.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0.trim()).filter(|text| !text.is_empty())
}

fn unreadable() -> Fault {
    Fault::permanent("AWS's list of prices could not be read.")
}
