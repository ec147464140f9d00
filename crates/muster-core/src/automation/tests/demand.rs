use super::*;

#[test]
fn nodes_that_are_still_starting_count_and_work_that_comes_during_a_drain_grows_it_again() {
    let mut rig = Rig::new(following(2, 100), 2);
    let backlog = [(NODES_BUSY, 2.0), (NODES_PENDING, 28.0)];
    assert_eq!(rig.after(60.0, &backlog).resizes[0].to, 30);
    rig.job = Some(JobType::Autoscale);
    assert!((0..3).all(|_| rig.after(60.0, &backlog).resizes.is_empty()));

    (0..10).for_each(|_| _ = rig.minute_of(30.0));
    assert_eq!([(); 3].map(|()| rig.minute_of(1.0)), [30; 3]);
    assert!(rig.minute_of(1.0) < 15);
    assert_eq!(rig.minute_of(40.0), 40);
}

#[test]
fn a_burst_of_work_that_is_known_to_be_short_gets_few_nodes() {
    let mut rig = Rig::new(following(2, 100), 2);
    (0..60).for_each(|minute| _ = rig.minute_of(f64::from(minute % 2) * 4.0));
    let size = rig.minute_of(80.0);
    assert!((6..20).contains(&size), "{size}");
}

#[test]
fn with_no_demand_a_group_shrinks_to_its_minimum_and_reports_no_limit() {
    let mut rig = Rig::new(following(1, 100), 1);
    (0..10).for_each(|_| _ = rig.minute_of(20.0));
    assert_eq!((0..16).map(|_| rig.minute_of(0.0)).last(), Some(1));
    assert!(!rig.after(60.0, &[(NODES_BUSY, 0.0), (NODES_PENDING, 0.0)]).asks_for_anything());
}

#[test]
fn groups_share_the_demand_in_the_order_of_the_list() {
    let entries = json!([{"group": "task", "min": 0, "max": 5}, {"group": "core", "min": 2, "max": 50}]);
    for (demand, sizes) in [(1.0, [0, 2]), (6.0, [4, 2]), (20.0, [5, 15])] {
        let mut rig = Rig::new(json!({"autoscaling": entries}), 0);
        rig.minute_of(demand);
        assert_eq!(rig.sizes, sizes);
    }
}

#[test]
fn busy_nodes_stay_while_another_groups_nodes_are_not_running() {
    let entries = json!([{"group": "task", "min": 0, "max": 40}, {"group": "core", "min": 2, "max": 10}]);
    let mut rig = Rig { sizes: [0, 10], ..Rig::new(json!({"autoscaling": entries}), 0) };
    for _ in 0..20 {
        rig.state.group("task").refused(true, "the budget is spent", rig.now + 60.0);
        rig.minute_of(12.0);
        assert_eq!(rig.sizes, [0, 10]);
    }
}

#[test]
fn one_short_step_does_not_starve_the_next() {
    let mut rig = Rig::new(following(2, 10), 2);
    [30.0, 0.0, 0.0, 0.0, 0.0, 0.0].into_iter().for_each(|demand| _ = rig.minute_of(demand));
    assert_eq!(rig.minute_of(12.0), 10);
}

#[test]
fn after_many_short_steps_a_long_one_gets_most_nodes_at_once_and_all_within_three_start_times() {
    let mut rig = Rig::new(following(2, 100), 2);
    (0..60).for_each(|minute| _ = rig.minute_of(f64::from(minute % 2) * 30.0));
    (0..5).for_each(|_| _ = rig.minute_of(0.0));
    assert!(rig.minute_of(12.0) >= 7);
    assert_eq!((0..10).map(|_| rig.minute_of(90.0)).last(), Some(90));
}

#[test]
fn the_reason_is_in_an_analysts_words() {
    let mut rig = Rig::new(following(2, 100), 2);
    let why = &rig.after(60.0, &[(NODES_BUSY, 2.0), (NODES_PENDING, 10.0)]).resizes[0].why;
    assert_eq!(
        why,
        "Work for 2 nodes is running, and work for 10 more is waiting. The work may last, and can use 12 nodes."
    );
}

#[test]
fn with_no_work_a_past_peak_starts_no_nodes() {
    let mut rig = Rig::new(following(2, 100), 2);
    assert_eq!([30.0, 0.0].map(|demand| rig.minute_of(demand)), [30, 30]);
    // As after a scale by hand. Only the reserve comes back.
    rig.sizes[0] = 2;
    let size = rig.minute_of(0.0);
    assert!(size < 10, "{size}");
}
