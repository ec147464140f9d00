//! The forms of AWS's region names and EMR's release labels.

use muster_core::model::Issues;

use crate::ends_in_number;

pub fn check_region(at: &str, region: Option<&str>, issues: &mut Issues) {
    if region.is_some_and(|region| !ends_in_number(region)) {
        issues.error(at, "expected an AWS region such as us-east-1");
    }
}

/// Major and minor version, for the labels that have them.
pub fn release_of(label: &str) -> Option<(u32, u32)> {
    let mut numbers = label.strip_prefix("emr-")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
