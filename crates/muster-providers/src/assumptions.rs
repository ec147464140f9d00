//! What each adapter assumes of its provider, although no run against the real cloud has confirmed it.
//!
//! The kinds' pages are made from these lists, and `muster account verify` works through them.

use Probe::{Catalog, Listing, Log, Nodes, Permissions, ReadBack, RequestLimits, Scale, Step, Tag, UnknownId};

use crate::Kind;

/// One part of a verification.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Probe {
    Catalog,
    UnknownId,
    Create,
    Listing,
    ReadBack,
    Scale,
    Nodes,
    Tag,
    Step,
    Log,
    Terminate,
    Permissions,
    RequestLimits,
}

pub struct Assumption {
    pub claim: &'static str,
    /// The probe that tests the claim, or what a test would need that one small cluster does not give.
    pub test: Result<Probe, &'static str>,
}

const fn by(probe: Probe, claim: &'static str) -> Assumption {
    Assumption { claim, test: Ok(probe) }
}

const fn needs(what: &'static str, claim: &'static str) -> Assumption {
    Assumption { claim, test: Err(what) }
}

const SHORTAGE: &str = "a real shortage";
const SECOND_CLUSTER: &str = "a second cluster";

const EVERY_CLOUD: &[Assumption] = &[
    by(Permissions, "The account's permissions allow every call of a cluster's life"),
    by(RequestLimits, "One cluster stays within the request limits"),
    by(Listing, "A new cluster is listed within `settle_seconds`"),
    by(ReadBack, "An unchanged cluster reads back with no drift and an empty plan"),
    by(UnknownId, "Muster recognises the error for a cluster that does not exist"),
    needs(SHORTAGE, "Muster recognises the errors for a lack of capacity or quota"),
];

const EMR: &[Assumption] = &[
    by(Catalog, "IAM's simulator, and the lists of EC2, IAM and EMR, answer as documented"),
    by(Step, "`command-runner.jar` passes a step's arguments on"),
    by(Log, "A step's log arrives in S3 in hourly parts, and Muster can tell when the log is complete"),
    needs(
        "a `staging_uri`",
        "S3 takes an upload as one signed `PutObject`, and `HeadBucket` names the bucket's region",
    ),
    needs(
        "a program that fails",
        "The logs of a bootstrap action and of a driver in cluster mode are where Muster looks",
    ),
    needs("a script in S3", "`script-runner.jar` passes arguments on unchanged"),
    needs("a restart of the services", "Reconfiguring a group or a fleet, and a rollback, work as documented"),
    needs("an account there", "The other partitions work as documented, and take the policy's ARNs with `arn:*:`"),
    needs("a server that uses one", "`aws login` profiles work. No test covers them"),
    needs(
        "such a cluster",
        "A group keeps its `shrink_policy`, and `extended_support` and `context` read back as sent",
    ),
    needs(SHORTAGE, "A fleet's target may fall after a timeout. Muster guards against that"),
    needs(
        "more groups",
        "A create may refuse a group of 0 nodes, and a group may list the cluster's settings as its own",
    ),
    needs("hours of real work", "CloudWatch shows a sample within 15 minutes, and waiting containers show demand"),
];

const DATAPROC: &[Assumption] = &[
    by(Catalog, "The lists of Compute Engine and IAM answer as documented"),
    by(Step, "A Spark job is submitted and followed as documented"),
    needs("a program that prints them", "A job's arguments arrive unchanged on Compute Engine"),
    by(Log, "A job's output has the parts and the end marker that gcloud reads"),
    needs("a change of timers", "A timer can be added to a cluster that has none. One public report says otherwise"),
    needs("such a cluster", "`master_flexible_config`, `multi_zone_config` and `scheduling_config` read back as sent"),
    needs("a bill", "The premium tier has no fee of its own"),
    needs("hours of real work", "A cluster's YARN and HDFS metrics are less than five minutes old"),
    needs("a race", "Nobody reuses a cluster's name between Muster's check and its submit, which takes no UUID"),
    needs("a driver group", "An auxiliary group can be resized, and arguments arrive unchanged on its nodes"),
    needs("a GKE cluster", "A virtual cluster's labels can change, and a job's arguments arrive unchanged on GKE"),
    needs("an adoption", "Dataproc sets the same properties by itself as in recordings of images 2.0 to 2.2"),
    needs("a lost reply", "Dataproc remembers a `requestId` for as long as Muster repeats the call"),
    needs("a busy cluster", "Muster recognises the errors after which a submit should be repeated"),
    needs("a `staging_uri`", "Cloud Storage takes an upload in one request, and answers 412 if the object exists"),
    needs("a program that fails", "Cloud Logging has the output of a driver in cluster mode, in `yarn-userlogs`"),
];

const BYTEPLUS: &[Assumption] = &[
    by(Catalog, "Cloud Control lists networks, subnets, security groups, key pairs and roles"),
    by(Scale, "The groups of a new cluster are listed as node groups, under the filter that Muster sends"),
    by(Nodes, "A group lists its nodes"),
    by(Tag, "The characters that Muster puts into tags are allowed"),
    needs(SECOND_CLUSTER, "Two clusters may have one name, as they do during a replacement"),
    needs("more groups", "Groups may shrink and be added as documented, and `TargetDiskSize` means the data disks"),
    needs("a prepaid cluster", "A prepaid cluster can be released, and takes the renewal settings"),
    needs("a failure", "The failed states, the replay of failed tasks and the error codes are those of Volcengine"),
    needs("a route to the nodes", "The web interfaces are on the applications' default ports"),
];

const SPOT: &[Assumption] = &[
    by(Scale, "A cluster's states are those of EMR, and the task capacity changes in place"),
    by(Nodes, "A scaler lists its instances"),
    needs("a wrapped cluster", "Deleting a wrap leaves the EMR cluster, whose own task nodes are not the scaler's"),
    needs("a failure", "A retry gets a new EMR id"),
    needs(SECOND_CLUSTER, "Two scalers may have one name, as they do during a replacement"),
    needs("a clone or a wrap", "Other settings change in place too, and `instance_weights` apply to a clone or a wrap"),
    needs("such a disk", "Disks other than `gp2`, `io1` and `standard`, or over 1,024 GiB, are accepted"),
];

const CCE: &[Assumption] = &[
    by(Catalog, "VPC and ECS list subnets, security groups, key pairs and flavors as Huawei documents"),
    by(Nodes, "An annotation tells a pool's nodes from the cluster's other nodes"),
    by(Tag, "A pool's tags change in place, and the update keeps the pool's size"),
    needs("the autoscaler add-on", "`ignoreInitialNodeCount` keeps an update from undoing the autoscaler's resize"),
    needs("a second pool", "Two pools of a cluster cannot share a name"),
    needs(
        "wrong keys and oversized input",
        "The lock on keys, and the limits on tags, disks and scripts, are Huawei's",
    ),
];

/// None for a local kind, which the tests run for real.
pub fn assumptions_of(kind: &dyn Kind) -> Vec<&'static Assumption> {
    let own = match kind.about().name {
        _ if kind.is_local() => return Vec::new(),
        "aws-emr" => EMR,
        "gcp-dataproc" => DATAPROC,
        "byteplus-emr" => BYTEPLUS,
        "spot-mrscaler" => SPOT,
        "flexibleengine-cce" | "huawei-cce" | "otc-cce" => CCE,
        _ => &[],
    };
    EVERY_CLOUD.iter().chain(own).collect()
}
