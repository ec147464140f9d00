//! Every kind, with its optional capabilities.

use crate::{
    Kind,
    aws_emr::Emr,
    byteplus_emr::BytePlusEmr,
    cce::{Cce, FlexibleEngine, Huawei, Otc},
    gcp_dataproc::Dataproc,
    kind::Registration,
    local_spark::LocalSpark,
    releases,
    spot_mrscaler::MrScaler,
};

const NO_STEPS_ON_A_POOL: &str =
    "A node pool runs no steps itself. Submit work to the Kubernetes cluster that it belongs to.";

pub static KINDS: &[&dyn Kind] = &[
    &Registration::<Emr>::new().with_steps().with_metrics_apart().with_prices().with_catalog().with_savings().with_releases(&releases::EMR),
    &Registration::<Dataproc>::new()
        .with_steps()
        .with_metrics_in_cluster()
        .with_prices()
        .with_catalog().with_savings().with_releases(&releases::DATAPROC).with_separate_policies()
        .with_stop_and_start(),
    &Registration::<BytePlusEmr>::new().with_catalog()
        .without_steps("The Cloud Control API, through which Muster reaches BytePlus EMR, has no resource for jobs."),
    &Registration::<MrScaler>::new()
        .without_steps(
            "Spot has no API to submit or follow a step. `spec.steps_files` makes Spot run steps when the cluster is made.",
        )
        .with_metrics_apart()
        .with_releases(&releases::EMR).with_prices_of::<Emr>("Spot MrScaler borrows the prices of Amazon EMR, without Spot's own fee."),
    &Registration::<Cce<FlexibleEngine>>::new().with_catalog().without_steps(NO_STEPS_ON_A_POOL),
    &Registration::<Cce<Huawei>>::new().with_catalog().without_steps(NO_STEPS_ON_A_POOL),
    &Registration::<Cce<Otc>>::new().with_catalog().without_steps(NO_STEPS_ON_A_POOL),
    &Registration::<LocalSpark>::new().with_steps().with_metrics_in_cluster().on_own_host(),
];

pub fn kind_named(name: &str) -> Option<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.about().name.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use muster_core::model::MetricSource;

    use super::*;

    #[test]
    fn each_kind_claims_what_was_registered() {
        let claims = |kind: &&dyn Kind| {
            let about = kind.about();
            let all = [
                ("steps", about.steps.is_ok()),
                ("metrics", about.cadence.source == MetricSource::WithCluster),
                ("metrics-apart", matches!(about.cadence.source, MetricSource::Apart(_))),
                ("policies", kind.has_separate_policies()),
                ("stop", about.can_stop),
                ("local", kind.is_local()),
            ];
            let held: Vec<_> = all.into_iter().filter_map(|(name, is_held)| is_held.then_some(name)).collect();
            (about.name, held.join(" "), kind.pricing().read_by)
        };
        let expected = [
            ("aws-emr", "steps metrics-apart", Some("aws-emr")),
            ("gcp-dataproc", "steps metrics policies stop", Some("gcp-dataproc")),
            ("byteplus-emr", "", None),
            ("spot-mrscaler", "metrics-apart", Some("aws-emr")),
            ("flexibleengine-cce", "", None),
            ("huawei-cce", "", None),
            ("otc-cce", "", None),
            ("local-spark", "steps metrics local", None),
        ];
        assert_eq!(Vec::from_iter(KINDS.iter().map(claims)), expected.map(|(name, held, by)| (name, held.into(), by)));
    }
}
