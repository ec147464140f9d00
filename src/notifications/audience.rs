//! Which people are mailed about an event without having asked for it.

use muster_core::model::{EventType, Notice, Role, User};

const FOR_THE_OWNER: &[EventType] = &[
    EventType::JobFailed,
    EventType::ClusterFailed,
    EventType::ClusterBlocked,
    EventType::DriftFound,
    EventType::ClusterExpiring,
    EventType::ClusterExpired,
    EventType::ClusterHandedOver,
];
const FOR_OWNER_AND_REQUESTER: &[EventType] = &[EventType::ApprovalApproved, EventType::ApprovalRejected];
const FOR_MAINTAINERS: &[EventType] =
    &[EventType::ApprovalRequested, EventType::BudgetWarning, EventType::BudgetExceeded];

pub fn types() -> Vec<&'static str> {
    [FOR_THE_OWNER, FOR_OWNER_AND_REQUESTER, FOR_MAINTAINERS, &[EventType::PipelineMissed]]
        .concat()
        .into_iter()
        .map(EventType::name)
        .collect()
}

/// Those of `users` who are to be told. Nobody is told of what they did themselves.
pub fn of<'a>(notice: &Notice, users: &'a [User]) -> Vec<&'a User> {
    let role = |user: &User| user.teams.iter().find(|team| Some(team.id) == notice.team_id).map(|team| team.role);
    let those = |is_meant: &dyn Fn(&User) -> bool| -> Vec<&'a User> {
        let may_know = |user: &&User| user.name != notice.actor && (user.admin || role(user).is_some());
        users.iter().filter(may_know).filter(|user| is_meant(user)).collect()
    };
    let owns = |user: &User| notice.cluster.as_ref().is_some_and(|cluster| cluster.owner == user.name);
    let maintainers = || {
        let maintainers = those(&|user| !user.service && role(user) == Some(Role::Maintainer));
        if maintainers.is_empty() { those(&|user| !user.service && user.admin) } else { maintainers }
    };
    match notice.known_type() {
        Some(it) if FOR_THE_OWNER.contains(&it) => those(&owns),
        Some(it) if FOR_OWNER_AND_REQUESTER.contains(&it) => {
            those(&|user| owns(user) || notice.requested_by.as_ref() == Some(&user.name))
        }
        Some(it) if FOR_MAINTAINERS.contains(&it) => maintainers(),
        // A pipeline whose owner has left needs somebody to take it over.
        Some(EventType::PipelineMissed) => {
            let may_run = |user: &User| user.admin || role(user) >= Some(Role::Member);
            let owner =
                those(&|user| may_run(user) && notice.pipeline.as_ref().is_some_and(|it| it.owner == user.name));
            if owner.is_empty() { maintainers() } else { owner }
        }
        _ => Vec::new(),
    }
}

/// A key shared by all events about one occurrence, so that an address or a channel gets only one message. `None` for a test.
pub fn happening(notice: &Notice) -> Option<String> {
    // A pipeline that is due every minute would otherwise fill a channel.
    if let Some(pipeline) = &notice.pipeline {
        return Some(format!("misses of pipeline {} in the hour {}", pipeline.id, notice.created_at.format("%F %H")));
    }
    let ended_job = match notice.known_type() {
        Some(EventType::JobFailed | EventType::StepFailed | EventType::RunFailed | EventType::ApprovalRejected) => {
            notice.run_id.filter(|_| !notice.is_later_failure).or(notice.job_id)
        }
        _ => notice.fatal_job_id,
    };
    ended_job.map(|job| format!("end of job {job}")).or(notice.event_id.map(|id| format!("event {id}")))
}
