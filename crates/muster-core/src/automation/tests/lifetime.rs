use super::*;
use crate::model::{APPS_RUNNING, EventType, ScheduledAction};

/// The minute of each warning and of the termination, with one sample a minute. `apps` gives `None` to skip a sample.
fn course(rig: &mut Rig, apps: impl Fn(u32) -> Option<f64>) -> (Vec<u32>, Option<u32>) {
    let mut warnings = Vec::new();
    for minute in 1..200 {
        let verdict = rig.after(60.0, apps(minute).map(|apps| (APPS_RUNNING, apps)).as_slice());
        warnings.extend(news(&verdict).contains(&EventType::ClusterExpiring).then_some(minute));
        if verdict.command.is_some() {
            return (warnings, Some(minute));
        }
    }
    (warnings, None)
}

fn idling() -> Rig {
    Rig::new(json!({"idle": "40m"}), 1)
}

#[test]
fn idleness_is_announced_and_starts_again_after_work_or_a_gap() {
    assert_eq!(course(&mut idling(), |_| Some(0.0)), (vec![30], Some(40)));
    assert_eq!(course(&mut idling(), |minute| Some((minute == 35).into())), (vec![30, 66], Some(76)));
    assert_eq!(course(&mut idling(), |minute| (!(10..20).contains(&minute)).then_some(0.0)), (vec![50], Some(60)));
}

#[test]
fn an_extension_puts_off_the_warning_and_the_end() {
    let mut rig = idling();
    rig.state.extended_until = Some(rig.now + 100.0 * 60.0);
    assert_eq!(course(&mut rig, |_| Some(0.0)), (vec![90], Some(100)));
}

#[test]
fn steps_and_protection_keep_a_cluster_and_the_end_of_a_job_still_leaves_the_whole_notice() {
    assert_eq!(course(&mut Rig { has_steps: true, ..idling() }, |_| Some(0.0)), (vec![], None));
    assert_eq!(course(&mut Rig::new(json!({"idle": "40m", "is_protected": true}), 1), |_| Some(0.0)), (vec![], None));
    let mut rig = Rig { job: Some(JobType::Update), ..idling() };
    course(&mut rig, |_| Some(0.0));
    assert_eq!(course(&mut Rig { job: None, ..rig }, |_| Some(0.0)), (vec![1], Some(11)));
}

#[test]
fn all_conditions_have_to_hold_on_samples_since_they_were_set() {
    let empty = |metric| json!({"metric": metric, "operator": "lte", "threshold": 0});
    let mut rig = Rig::new(json!({"when": [empty("depth"), empty("lag")]}), 1);
    ["depth", "lag"].iter().for_each(|name| rig.metrics.add(name, Point { at: rig.now - 1.0, value: 0.0 }));
    assert!(rig.after(1.0, &[]).command.is_none());
    assert!(rig.after(60.0, &[("depth", 0.0), ("lag", 3.0)]).command.is_none());
    assert_eq!(rig.after(60.0, &[("depth", 0.0), ("lag", 0.0)]).command.unwrap().action, ScheduledAction::Terminate);
}

#[test]
fn a_condition_about_an_hour_ends_nothing_in_the_first_minutes() {
    let when = json!([{"metric": APPS_RUNNING, "operator": "lte", "threshold": 0, "period": "1h"}]);
    assert_eq!(course(&mut Rig::new(json!({"when": when}), 1), |_| Some(0.0)).1, Some(59));
    let mut rig = Rig::new(json!({"when": [{"metric": "depth", "operator": "lte", "threshold": 0}]}), 1);
    assert!(rig.after(600.0, &[("depth", 0.0)]).command.is_none());
}
