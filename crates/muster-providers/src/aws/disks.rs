//! The EBS volumes that an EMR node is billed for, with those that EMR attaches by itself.

use muster_core::model::Disks;

use super::names::release_of;

/// The fewest vCPUs of any bare-metal type. The name `metal` does not give the number.
const METAL_VCPUS: u32 = 48;
/// Both are part of a gp3 volume's price.
pub const GP3_IOPS: u32 = 3000;
pub const GP3_THROUGHPUT: u32 = 125;

/// `count` equal volumes.
pub fn volumes(volume_type: &str, gib: u32, iops: Option<u32>, throughput: Option<u32>, count: u32) -> Disks {
    let (iops, throughput) = (iops.unwrap_or(0), throughput.unwrap_or(0));
    let (iops, throughput) = match volume_type {
        "gp3" => (iops.saturating_sub(GP3_IOPS), throughput.saturating_sub(GP3_THROUGHPUT)),
        "io1" | "io2" => (iops, 0),
        _ => (0, 0),
    };
    let mut disks = Disks::default();
    for (ending, amount) in [("", gib), (".iops", iops), (".throughput", throughput)] {
        disks.add(&format!("{volume_type}{ending}"), amount.saturating_mul(count));
    }
    disks
}

pub fn usual_root_gib(release: &str) -> u32 {
    if release_of(release) >= Some((6, 10)) { 15 } else { 10 }
}

pub fn root(release: &str, gib: Option<u32>, iops: Option<u32>, throughput: Option<u32>) -> Disks {
    let volume_type = if release_of(release) >= Some((6, 15)) { "gp3" } else { "gp2" };
    volumes(volume_type, gib.unwrap_or(usual_root_gib(release)), iops, throughput, 1)
}

/// All disks of one node, which asks for `own` besides its root volume.
pub fn of_node(instance_type: &str, root: &Disks, own: impl IntoIterator<Item = Disks>) -> Disks {
    let own = own.into_iter().reduce(|all, next| all.with(&next));
    let (count, gib) = standard(instance_type);
    own.unwrap_or_else(|| volumes("gp2", gib, None, None, count)).with(root)
}

/// The number and the GiB of the gp2 volumes that EMR attaches if none are asked for: 16 GiB for each vCPU, in up to
/// four volumes. A type with its own storage gets none.
pub fn standard(instance_type: &str) -> (u32, u32) {
    let total = if Family::of(instance_type).has_own_storage() { 0 } else { (16 * vcpus(instance_type)).max(32) };
    let count = (total / 32).min(4);
    (count, total / count.max(1))
}

/// EC2 names sizes by their vCPUs: `xlarge` has 4, and `12xlarge` twelve times that.
pub fn vcpus(instance_type: &str) -> u32 {
    let size = instance_type.rsplit('.').next().unwrap_or_default().trim_start_matches("metal-");
    match size.split_once("xl") {
        Some((times, _)) => 4 * u32::from(times.parse::<u16>().unwrap_or(1).max(1)),
        None if size == "metal" => METAL_VCPUS,
        None if size == "large" => 2,
        None => 1,
    }
}

/// The parts of a name such as `r6gd.xlarge`: the series `r`, the generation 6, and the options `gd`.
pub struct Family<'a> {
    pub series: &'a str,
    pub generation: u32,
    pub options: &'a str,
}

impl<'a> Family<'a> {
    pub fn of(instance_type: &'a str) -> Self {
        let family = instance_type.split('.').next().unwrap_or_default();
        let (series, rest) = family.split_at(family.find(|it: char| it.is_ascii_digit()).unwrap_or(family.len()));
        let options = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        Self { series, generation: rest[..rest.len() - options.len()].parse().unwrap_or(0), options }
    }

    fn has_own_storage(&self) -> bool {
        match self.series {
            _ if self.options.contains('d') => true,
            "i" | "im" | "is" | "d" | "h" | "f" => true,
            "m" | "c" | "r" => self.generation <= 3,
            "x" => self.generation == 1,
            "g" | "gr" | "p" => self.generation >= 5 && self.options != "g",
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emr_attaches_volumes_by_size_to_types_without_storage() {
        let names = ["m4.large", "m5.xlarge", "r6g.2xlarge", "c5.9xlarge", "m5d.xlarge", "i3.xlarge", "g5.xlarge"];
        assert_eq!(names.map(standard), [(1, 32), (2, 32), (4, 32), (4, 144), (0, 0), (0, 0), (0, 0)]);
    }

    #[test]
    fn only_what_exceeds_the_gp3_baseline_costs_extra() {
        let node = of_node(
            "m5.xlarge",
            &root("emr-7.5.0", None, Some(3000), None),
            [volumes("gp3", 100, Some(4000), Some(125), 2)],
        );
        assert_eq!(node, Disks::from_iter([("gp3", 215), ("gp3.iops", 2000)]));
        assert_eq!(of_node("m5.xlarge", &root("emr-6.9.0", None, None, None), []), Disks::from_iter([("gp2", 74)]));
    }
}
