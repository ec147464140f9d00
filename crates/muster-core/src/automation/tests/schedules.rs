use super::*;
use crate::{
    automation::cron::Times,
    model::{Schedule, ScheduledAction},
};

fn schedule(cron: &str, zone: &str) -> Schedule {
    serde_json::from_value(json!({"cron": cron, "timezone": zone, "action": "terminate"})).unwrap()
}

/// The due times in UTC, as found by evaluating every five minutes for `hours`.
fn due_times(cron: &str, start: &str, hours: u32) -> Vec<String> {
    let mut rig = Rig::at(start, json!({"schedules": [schedule(cron, "Europe/Berlin")]}), 1);
    let look = |_| rig.after(300.0, &[]).command.map(|_| timestamp(rig.now).format("%d %R").to_string());
    (0..hours * 12).filter_map(look).collect()
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_is_due_once() {
    assert_eq!(due_times("30 2 * * *", "2026-03-28T00:00:00Z", 72), ["28 01:30", "29 01:00", "30 00:30"]);
    assert_eq!(due_times("30 2 * * *", "2026-10-24T00:00:00Z", 72), ["24 00:30", "25 00:30", "26 01:30"]);
    assert_eq!(due_times("30 2,14 * * *", "2026-10-25T00:00:00Z", 24), ["25 00:30", "25 13:30"]);
    assert_eq!(due_times("0 8 * * MON-FRI", "2026-03-27T00:00:00Z", 96), ["27 07:00", "30 06:00"]);
    assert_eq!(due_times("30 * * * *", "2026-10-25T00:00:00Z", 3), ["25 00:30", "25 01:30", "25 02:30"]);
}

#[test]
fn after_downtime_only_the_latest_of_each_sort_applies() {
    let mut plan = following(0, 40);
    plan["schedules"] = json!([
        {"cron": "0 8 * * *", "action": "scale", "group": "task", "min": 5, "max": 30},
        {"cron": "0 9 * * *", "action": "scale", "group": "task", "min": 7},
        {"cron": "0 20 * * *", "action": "scale", "group": "task", "min": 0},
        {"cron": "0 7 * * *", "action": "scale", "group": "core", "count": 3},
        {"cron": "0 18 * * MON", "action": "terminate"},
        {"cron": "0 6 * * *", "action": "start"},
    ]);
    let mut rig = Rig::new(plan, 0);
    let verdict = rig.after((3.0 * 24.0 + 10.0) * 3600.0, &[]);
    assert_eq!((rig.sizes, verdict.outlook.groups[0].max, verdict.command.is_none()), ([7, 3], 30, true));
    assert_eq!(
        verdict.news.iter().map(|(_, message)| &message[..10]).collect::<String>(),
        "Schedule 6Schedule 4Schedule 1Schedule 2"
    );
    assert!(!rig.after(60.0, &[]).asks_for_anything());
}

#[test]
fn a_due_schedule_waits_for_the_running_job_and_an_edit_triggers_no_past_due_time() {
    let schedules = json!([{"cron": "1 0 * * *", "action": "stop"}, {"cron": "1 0 * * *", "action": "scale", "group": "task", "count": 4}]);
    let mut rig = Rig {
        cluster_state: ClusterState::Updating,
        job: Some(JobType::Update),
        ..Rig::new(json!({"schedules": schedules}), 1)
    };
    let verdict = rig.after(60.0, &[]);
    assert!(verdict.command.is_none() && verdict.resizes.is_empty());
    (rig.cluster_state, rig.job) = (ClusterState::Running, None);
    assert_eq!(rig.after(60.0, &[]).command.unwrap().action, ScheduledAction::Stop);
    assert_eq!((rig.after(60.0, &[]).command.is_none(), rig.sizes[0]), (true, 4));

    let edited = AutomationSpec { schedules: vec![schedule("30 0 * * *", "UTC")], ..AutomationSpec::default() };
    rig.now += 3600.0;
    (rig.state, rig.plan) = (rig.state.after_edit(&rig.plan, &edited, rig.now), edited);
    assert!(rig.after(60.0, &[]).command.is_none());
}

#[test]
fn a_bad_line_or_zone_says_what_is_wrong_with_it() {
    let fault =
        |cron, zone| Times::of(&schedule(cron, zone)).err().map(|faults| faults[0].to_string()).unwrap_or_default();
    assert_eq!(
        fault("0 25 * * *", "UTC"),
        "cron: `25` is not a valid hour; give a value, a list or an ascending range, such as `22-23,0-6`"
    );
    assert!(fault("@daily", "CEST").ends_with("give a name such as `Europe/Berlin` or `UTC`"));
    assert!(fault("0 8 * * MOO", "UTC").starts_with("cron: `MOO` is not a valid day of the week"));
    assert!(fault("0 0 8 * * ?", "UTC").starts_with("cron: has 6 fields, and needs five"));
    assert!(fault("@reboot", "UTC").starts_with("cron: must be @hourly"));
    assert_eq!(fault("@daily", "Europe/Berln"), "timezone: is not a time zone; did you mean `Europe/Berlin`?");
    assert_eq!([fault(" 0/15  8-18 ? * mon-fri ", "europe/berlin"), fault("0 0 * * 7", "UTC")], ["", ""]);
}
