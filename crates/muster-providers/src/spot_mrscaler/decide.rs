//! What to do next about a scaler. All of it is pure.

use std::time::Duration;

use muster_core::model::{Fault, FaultClass, ProvisioningFailure};

use super::{
    adapter_state::{AdapterState, Call},
    live::{Live, LiveGroup, Stage},
    spec::{Capacity, Spec},
    wire,
};
use crate::{
    DesiredChange, Next, Sent,
    adapter::Teardown,
    stale_reads::{CallState, ReadLag, was_sent},
};

/// A size that does not show this long after it was accepted has been moved on by a schedule or a person.
const SHOWS_WITHIN: ReadLag = ReadLag::seconds(60);
/// A wrapped cluster may have task nodes of its own, which Spot does not tell apart and which never go.
const WRAP_SHRINKS_WITHIN: Duration = Duration::from_secs(600);

pub fn end(teardown: &Teardown<Spec>, live: &Live, sent: &[Sent<Call>]) -> Next<Call> {
    let is_protected = |spec: &Spec| spec.termination_protected == Some(true);
    let may_lift_protection = if teardown.is_discard {
        // Once the EMR cluster has ended, the protection guards nothing.
        teardown.change.is_some_and(|change| change.any(is_protected)) || live.stage() == Stage::Ended
    } else {
        teardown.change.is_some_and(|change| change.changed(is_protected))
    };
    if !live.is_protected() || was_sent(&Call::LiftProtection, sent) {
        Next::Send(Call::Delete)
    } else if may_lift_protection {
        Next::Send(Call::LiftProtection)
    } else {
        let fault = Fault::permanent("Termination protection was turned on outside Muster.");
        Next::Failed(fault.with_hint("Turn it off in the Spot console, and terminate again."))
    }
}

pub fn converge(
    change: &DesiredChange<Spec>,
    live: &Live,
    adapter_state: &AdapterState,
    sent: &[Sent<Call>],
) -> Next<Call> {
    match live.stage() {
        Stage::Up => {}
        Stage::Starting | Stage::Ending => return Next::Wait(format!("The EMR cluster is {}", live.state())),
        Stage::Ended if live.may_retry(adapter_state) => {
            return Next::Wait("An attempt has ended; Spot tries again".into());
        }
        Stage::Ended => return Next::Abandon(early_end(live, adapter_state)),
    }

    // Settings go first: a policy that is being removed must not undo the size that follows.
    if let Some(update) = update(change, live, adapter_state).filter(|update| !was_sent(update, sent)) {
        return Next::Send(update);
    }
    for group in live.groups() {
        let Some(capacity) = wanted_capacity(change, &group).filter(|wanted| *wanted != group.capacity) else {
            continue;
        };
        let resize = Call::Resize { role: group.role, capacity };
        match SHOWS_WITHIN.state_of(&resize, sent) {
            CallState::Unsent => return Next::Send(resize),
            CallState::Recent => return Next::Wait(format!("Spot is taking the size of {}", group.role)),
            CallState::Overdue => {}
        }
    }
    match live.groups().find(|group| is_awaited(change, group, live.is_wrap(), sent)) {
        Some(group) => Next::Wait(format!("{}: {} of {} running", group.role, group.running, group.capacity.target)),
        None => Next::Done,
    }
}

fn early_end(live: &Live, adapter_state: &AdapterState) -> Fault {
    let message = format!("The EMR cluster is {} before it had all its machines.", live.state());
    match live.setback(adapter_state) {
        Some(ProvisioningFailure::Capacity) => Fault::new(FaultClass::NoCapacity, message)
            .with_hint("The provisioning timeout ran out. Offer more instance types or zones."),
        _ => Fault::permanent(message).with_hint("The EMR console has the cause."),
    }
}

fn update(change: &DesiredChange<Spec>, live: &Live, adapter_state: &AdapterState) -> Option<Call> {
    let earlier: Vec<_> = change.earlier.iter().map(|desired| wire::scaler(desired, &adapter_state.token)).collect();
    let (settings, patch) = wire::changes(&earlier, &wire::scaler(&change.now, &adapter_state.token), &live.scaler);
    (!settings.is_empty()).then_some(Call::Update { settings, patch })
}

/// Whether this job is to set the group's target.
fn sets_target(change: &DesiredChange<Spec>, live: &LiveGroup) -> bool {
    let target = |spec: &Spec| spec.group(live.role).filter(|it| !it.has_policies()).map(|it| it.capacity.target);
    target(&change.now.spec).is_some() && (change.changed(target) || change.resize.contains(&live.role.to_string()))
}

/// The numbers that the document changed, and Spot's own for the rest, since policies and schedules move all three.
fn wanted_capacity(change: &DesiredChange<Spec>, live: &LiveGroup) -> Option<Capacity> {
    let asked = change.now.spec.group(live.role)?.capacity;
    let bound = |of: fn(Capacity) -> u32| {
        let changed = change.changed(|spec| spec.group(live.role).map(|group| of(group.capacity)));
        of(if changed { asked } else { live.capacity })
    };
    let (minimum, maximum) = (bound(|it| it.minimum), bound(|it| it.maximum));
    let within = |minimum, maximum| {
        let target =
            if sets_target(change, live) { asked.target } else { live.capacity.target.max(minimum).min(maximum) };
        Capacity { minimum, target, maximum }
    };
    let mixed = within(minimum, maximum);
    let is_untouched = mixed == live.capacity;
    Some(if is_untouched || mixed.is_in_order() { mixed } else { within(asked.minimum, asked.maximum) })
}

/// A job waits only for the groups that it started or resized.
fn is_awaited(change: &DesiredChange<Spec>, group: &LiveGroup, is_wrap: bool, sent: &[Sent<Call>]) -> bool {
    let resizes = sent.iter().filter(|sent| matches!(sent.call, Call::Resize { role, .. } if role == group.role));
    let resized = resizes.map(|sent| sent.age).min();
    let is_concerned = resized.is_some() || sets_target(change, group);
    let awaits_shrinking = if is_wrap { resized.is_some_and(|age| age < WRAP_SHRINKS_WITHIN) } else { is_concerned };
    (group.is_short && (change.is_new || is_concerned)) || (group.has_surplus && awaits_shrinking)
}
