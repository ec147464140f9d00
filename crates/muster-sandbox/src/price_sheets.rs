//! Invented prices for the clouds that have no price API here.

/// Each size of a machine, with its vCPUs.
pub const SIZES: [(&str, u32); 5] = [("large", 2), ("xlarge", 4), ("2xlarge", 8), ("4xlarge", 16), ("8xlarge", 32)];

/// A CSV file for the demo account of `kind`, if it needs one.
pub fn demo_prices(kind: &str) -> Option<String> {
    // Each family's name around the size, with the GiB and the US cents an hour of a vCPU.
    let families: &[(&str, &str, u32, u32)] = match kind {
        "byteplus-emr" => &[("ecs.c3i", "", 2, 4), ("ecs.g3i", "", 4, 5), ("ecs.r3i", "", 8, 7)],
        "flexibleengine-cce" | "huawei-cce" | "otc-cce" => crate::cce::FLAVOR_FAMILIES,
        _ => return None,
    };
    let mut lines = vec!["instance_type,vcpus,memory_gib,on_demand".to_owned()];
    for (family, ending, gib, cents) in families {
        for (size, vcpus) in SIZES {
            lines.push(format!("{family}.{size}{ending},{vcpus},{},{}", vcpus * gib, f64::from(vcpus * cents) / 100.0));
        }
    }
    let disks: &[&str] = match kind {
        "byteplus-emr" => &["default", "essd_flexpl", "essd_pl0", "essd_pl1"],
        _ => &["gpssd", "sas", "sata", "ssd"],
    };
    lines.extend(disks.iter().map(|name| format!("disk.{name},,,0.073")));
    Some(lines.join("\n"))
}
