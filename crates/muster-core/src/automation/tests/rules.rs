use super::*;
use crate::{model::EventType, schema::patched};

#[test]
fn each_action_gives_its_size_within_the_bounds() {
    let cases = [
        ("adjust", 3, 13),
        ("adjust", -30, 2),
        ("percent", 25, 13),
        ("percent", -1, 9),
        ("set", 4, 4),
        ("set", 99, 20),
        ("set_min", 15, 15),
        ("set_max", 6, 6),
    ];
    for (action, value, size) in cases {
        let mut rig = Rig::new(ruled(2, 20, "5m", &[rule("gt", 100.0, action, value)]), 10);
        rig.after(60.0, &[("depth", 100.0)]);
        assert_eq!(rig.sizes[0], 10, "{action} {value}");
        rig.after(60.0, &[("depth", 101.0)]);
        assert_eq!(rig.sizes[0], size, "{action} {value}");
    }
}

#[test]
fn each_statistic_is_of_the_samples_in_its_period() {
    for (statistic, value) in
        [("average", 4.0), ("sum", 12.0), ("minimum", 1.0), ("maximum", 9.0), ("sample_count", 3.0)]
    {
        for (operator, holds) in [("gt", false), ("gte", true), ("lt", false), ("lte", true)] {
            let rule = patched(&rule(operator, value, "set", 7), &json!({"statistic": statistic}));
            let mut rig = Rig::new(ruled(0, 9, "5m", &[rule]), 1);
            for (ago, value) in [(60.0, 500.0), (40.0, 9.0), (20.0, 1.0), (0.0, 2.0)] {
                rig.metrics.add("depth", Point { at: rig.now - ago, value });
            }
            assert_eq!(rig.after(1.0, &[]).resizes.len(), usize::from(holds), "{statistic} {operator}");
        }
    }
}

#[test]
fn every_period_needs_a_sample_though_they_come_a_little_early_or_late() {
    let thrice = patched(&rule("gt", 0.0, "adjust", 1), &json!({"periods": 3}));
    let size_after = |gaps: &[f64]| {
        let mut rig = Rig::new(ruled(0, 9, "1h", std::slice::from_ref(&thrice)), 1);
        gaps.iter().for_each(|gap| _ = rig.after(*gap, &[("depth", 5.0)]));
        (rig.after(50.0, &[]), rig.sizes[0]).1
    };
    assert_eq!([size_after(&[1.0, 59.5, 59.0]), size_after(&[1.0, 61.0, 60.5])], [2, 2]);
    assert_eq!([size_after(&[1.0, 60.0]), size_after(&[1.0, 120.0, 60.0]), size_after(&[1.0, 1.0, 1.0])], [1, 1, 1]);
}

#[test]
fn a_rule_waits_out_the_cooldown_and_acts_once_on_a_sample() {
    let mut rig = Rig::new(ruled(0, 9, "30s", &[rule("gt", 0.0, "adjust", 2)]), 1);
    let first = rig.after(1.0, &[("depth", 150.0)]);
    let why = "Rule 1 says to add 2, since the average of `depth` is above 0 for 1m (it was 150).";
    assert_eq!((first.resizes[0].from, first.resizes[0].to, &*first.resizes[0].why), (1, 3, why));
    assert!(rig.after(10.0, &[("depth", 150.0)]).outlook.groups[0].status.ends_with("The cooldown has 20s to go."));
    assert_eq!(rig.after(20.0, &[]).resizes[0].to, 5);
    assert!(rig.after(40.0, &[]).resizes.is_empty());
}

#[test]
fn growth_wins_even_at_the_maximum_which_is_reported_once() {
    let mut rig = Rig::new(ruled(0, 5, "0s", &[rule("gt", 0.0, "adjust", 1), rule("lt", 9.0, "set", 0)]), 5);
    let verdict = rig.after(1.0, &[("depth", 5.0)]);
    assert_eq!(news(&verdict), [EventType::ScalingLimited]);
    assert!(
        verdict.news[0].1.ends_with("That makes 6. The group is held back: its maximum is 5."),
        "{:?}",
        verdict.news
    );
    assert!(!rig.after(1.0, &[("depth", 5.0)]).asks_for_anything());
}

#[test]
fn it_never_takes_over_from_a_users_job_nor_acts_during_a_hold() {
    let mut rig = Rig::new(ruled(0, 9, "0s", &[rule("gt", 0.0, "adjust", 1)]), 1);
    rig.job = Some(JobType::Update);
    assert!(rig.after(1.0, &[("depth", 5.0)]).resizes.is_empty());
    (rig.job, rig.state.group("task").held_until) = (Some(JobType::Autoscale), Some(rig.now + 10.0));
    assert!(rig.after(9.0, &[]).resizes.is_empty());
    assert_eq!(rig.after(1.0, &[]).resizes[0].to, 2);
}

#[test]
fn a_moved_bound_outlasts_an_edit_only_while_the_document_could_still_set_it() {
    let mut rig = Rig::new(ruled(0, 5, "0s", &[rule("gt", 0.0, "set_max", 50)]), 1);
    assert_eq!(news(&rig.after(1.0, &[("depth", 5.0)])), [EventType::ScalingBounds]);
    let max_after = |plan: Value| {
        rig.state.clone().after_edit(&rig.plan, &serde_json::from_value(plan).unwrap(), 0.0).groups["task"].max
    };
    assert_eq!(max_after(ruled(0, 5, "9s", &[rule("gt", 7.0, "set_max", 50)])), Some(50));
    assert_eq!(max_after(ruled(0, 5, "0s", &[rule("gt", 0.0, "set_max", 20)])), Some(20));
    assert_eq!(max_after(ruled(1, 5, "0s", &[rule("gt", 0.0, "set_max", 60)])), Some(50));
    assert_eq!(max_after(ruled(0, 5, "0s", &[])), None);
    assert_eq!(max_after(ruled(0, 6, "0s", &[rule("gt", 0.0, "set_max", 50)])), None);
}

#[test]
fn one_sample_is_enough_to_grow_on_but_shrinking_takes_samples_throughout() {
    let size_after = |value: i32, pauses: &[f64]| {
        let hourly = patched(&rule("lt", 9.0, "adjust", value), &json!({"period": "1h"}));
        let mut rig = Rig::new(ruled(0, 9, "1d", &[hourly]), 5);
        for pause in pauses {
            rig.now += pause;
            rig.metrics.add("depth", Point { at: rig.now, value: 0.0 });
        }
        (rig.after(0.0, &[]), rig.sizes[0]).1
    };
    let after_an_outage = [&[60.0; 50][..], &[5400.0]].concat();
    assert_eq!([size_after(1, &[60.0]), size_after(1, &after_an_outage)], [6, 6]);
    assert_eq!([size_after(-1, &[60.0]), size_after(-1, &after_an_outage), size_after(-1, &[60.0; 30])], [5, 5, 5]);
    assert_eq!([size_after(-1, &[60.0; 60]), size_after(-1, &[3600.0; 3])], [4, 4]);
}
