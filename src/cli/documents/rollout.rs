//! Applies plans in order: the objects, then one replacement alone if there are several, and then the other clusters.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Result, ensure};
use console::style;
use futures::{StreamExt, stream::FuturesUnordered};
use indicatif::MultiProgress;
use muster_core::model::{Accepted, Action, JobState, ObjectPlan, ObjectType, Plan};
use reqwest::{Method, RequestBuilder, header::IF_MATCH};

use super::{
    Pace,
    planning::{Planned, Plans},
};
use crate::cli::{
    client::{Answer, Client},
    progress, render,
};

/// How many clusters change at once after the first replacement, unless `--parallel` says otherwise.
const REPLACED_AT_ONCE: usize = 4;
/// As long as a worker may take to read prices.
const SECONDS_FOR_PRICES: u32 = 240;

#[derive(Clone, PartialEq)]
enum Outcome {
    NotTried,
    /// The server has the change, and the command does not wait for it.
    Accepted,
    Done,
    Failed(String),
}

struct Rollout<'a> {
    client: &'a Client,
    plans: &'a Plans,
    keep_going: bool,
    /// For the objects, and then for the clusters.
    outcomes: Vec<Outcome>,
    /// The last answer about each cluster that was sent.
    answers: Vec<(usize, Answer)>,
}

pub async fn run(client: &Client, plans: &Plans, pace: &Pace, no_wait: bool) -> Result<()> {
    progress::on_interrupt("Accepted changes continue. The same command carries on from there.".into())?;
    let outcomes = vec![Outcome::NotTried; plans.objects.len() + plans.clusters.len()];
    let mut rollout = Rollout { client, plans, keep_going: pace.keep_going, outcomes, answers: Vec::new() };
    rollout.objects().await?;

    // Unchanged documents are sent too, because a job for the same document may still be running.
    let mut order: Vec<usize> = (0..plans.clusters.len()).collect();
    order.sort_by_key(|index| plans.clusters[*index].plan.action == Action::None);
    let mut replaced: Vec<usize> =
        order.iter().copied().filter(|it| plans.clusters[*it].plan.action == Action::Replace).collect();
    let is_rollout = replaced.len() > 1;
    // The best to go first is one whose old cluster outlives a failure.
    replaced.sort_by_key(|it| plans.clusters[*it].plan.replacement.as_ref().is_some_and(|it| !it.new_before_old));
    for first in replaced.into_iter().filter(|_| is_rollout) {
        if rollout.has_stopped() {
            break;
        }
        client.tell(&format!(
            "{} goes first. The others wait until it runs.",
            render::title(&plans.clusters[first].plan)
        ));
        order.retain(|index| *index != first);
        rollout.clusters([first].into(), 1, false).await;
        if rollout.outcomes[plans.objects.len() + first] == Outcome::Done {
            break;
        }
    }
    let at_once = pace.parallel.map_or(if is_rollout { REPLACED_AT_ONCE } else { usize::MAX }, Into::into);
    rollout.clusters(order.into(), at_once, no_wait).await;
    rollout.conclude().await
}

impl Rollout<'_> {
    fn has_stopped(&self) -> bool {
        !self.keep_going && self.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_)))
    }

    async fn objects(&mut self) -> Result<()> {
        let (client, mut new_accounts) = (self.client, Vec::new());
        for (index, Planned { origin, answer, plan, .. }) in self.plans.objects.iter().enumerate() {
            if plan.action == Action::None || self.has_stopped() {
                continue;
            }
            let sent = client.send(client.request(Method::POST, &["objects", "apply"]).json(&answer.0)).await;
            self.outcomes[index] = match sent {
                Ok(answer) => {
                    client.show(&answer, |it: ObjectPlan| {
                        format!("{} is {}", style(it.title()).bold(), done(it.action))
                    })?;
                    new_accounts.extend(
                        ((plan.object, plan.action) == (ObjectType::Account, Action::Create)).then_some(&*plan.name),
                    );
                    Outcome::Done
                }
                Err(error) => Outcome::Failed(origin.explain_error(&error)),
            };
        }
        if !new_accounts.is_empty() && !self.plans.clusters.is_empty() && !self.has_stopped() {
            wait_for_prices(client, &new_accounts).await;
        }
        Ok(())
    }

    /// Starts no further cluster after a failure, and still waits for those that are under way.
    async fn clusters(&mut self, mut waiting: VecDeque<usize>, at_once: usize, no_wait: bool) {
        let (client, bars, offset) = (self.client, &MultiProgress::new(), self.plans.objects.len());
        let mut under_way = FuturesUnordered::new();
        loop {
            while under_way.len() < at_once
                && !self.has_stopped()
                && let Some(index) = waiting.pop_front()
            {
                let planned = &self.plans.clusters[index];
                match client.send(request(client, planned)).await {
                    Ok(answer) if no_wait => self.note(index, answer),
                    Ok(answer) => under_way.push(async move { (index, progress::wait(client, bars, answer).await) }),
                    Err(error) => self.outcomes[offset + index] = Outcome::Failed(planned.origin.explain_error(&error)),
                }
            }
            match under_way.next().await {
                Some((index, Ok(answer))) => self.note(index, answer),
                Some((index, Err(error))) => self.outcomes[offset + index] = Outcome::Failed(format!("{error:#}")),
                None => return,
            }
        }
    }

    fn note(&mut self, index: usize, answer: Answer) {
        self.outcomes[self.plans.objects.len() + index] = match answer.read().map(|Accepted { job, .. }| job) {
            Ok(Some(job)) if !job.state.has_ended() => Outcome::Accepted,
            Ok(Some(job)) if job.state != JobState::Succeeded => Outcome::Failed(render::failure(&job)),
            Ok(_) => Outcome::Done,
            Err(error) => Outcome::Failed(format!("{error:#}")),
        };
        self.answers.push((index, answer));
    }

    async fn conclude(mut self) -> Result<()> {
        self.answers.sort_by_key(|(index, _)| *index);
        for (index, answer) in &self.answers {
            if let Some(failure) = progress::report(self.client, answer).await? {
                self.outcomes[self.plans.objects.len() + index] = Outcome::Failed(failure);
            }
        }
        if self.outcomes.len() > 1 {
            self.client.tell(&self.table());
        }
        let failure = |outcome| if let Outcome::Failed(why) = outcome { Some(why) } else { None };
        let failures: Vec<String> = self.outcomes.into_iter().filter_map(failure).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }

    fn table(&self) -> String {
        const RESULTS: [&str; 5] = ["changed", "accepted", "failed", "not tried", "unchanged"];
        let objects = self.plans.objects.iter().map(|it| (it.plan.title(), it.plan.action));
        let all = objects.chain(self.plans.clusters.iter().map(|it| (render::title(&it.plan), it.plan.action)));
        let row = |((title, action), outcome): ((String, Action), &Outcome)| {
            let result = match (outcome, action) {
                (Outcome::Failed(_), _) => "failed",
                (Outcome::Accepted, _) => "accepted",
                (_, Action::None) => "unchanged",
                (Outcome::Done, _) => "changed",
                (Outcome::NotTried, _) => "not tried",
            };
            vec![title, action.to_string(), result.into()]
        };
        let mut rows: Vec<Vec<String>> = all.zip(&self.outcomes).map(row).collect();
        let counts = RESULTS.map(|result| (rows.iter().filter(|row| row[2] == result).count(), result));
        let counts: Vec<_> =
            counts.iter().filter(|it| it.0 > 0).map(|(count, result)| format!("{count} {result}")).collect();
        let is_unfinished = rows.iter().any(|row| ["failed", "not tried"].contains(&&*row[2]));
        let advice = if is_unfinished { " Fix the cause, and plan and apply again to carry on from here." } else { "" };
        rows.retain(|row| row[2] != "unchanged");
        let table =
            if rows.is_empty() { String::new() } else { render::table(&["NAME", "ACTION", "RESULT"], rows) + "\n\n" };
        format!("\n{table}{}.{advice}", counts.join(", "))
    }
}

fn done(action: Action) -> &'static str {
    if action == Action::Create { "created" } else { "updated" }
}

/// The request that applies the plan. Its preconditions make it fail if the plan that was shown is stale.
fn request(client: &Client, Planned { document, answer, plan, .. }: &Planned<Plan>) -> RequestBuilder {
    let consent = [("replace", plan.action == Action::Replace)];
    match (document.clone(), plan.cluster_id.zip(plan.base_revision)) {
        (None, _) => client.request(Method::POST, &["plans", "apply"]).query(&consent).json(&answer.0),
        (Some(document), None) => client.request(Method::POST, &["clusters"]).body(document),
        (Some(document), Some((id, revision))) => {
            let request = client.request(Method::PUT, &["clusters", &id.to_string()]).query(&consent);
            request.header(IF_MATCH, format!("\"{revision}\"")).body(document)
        }
    }
}

/// A limit on cost refuses a cluster that has no price. If the prices do not come, that refusal says so.
async fn wait_for_prices(client: &Client, accounts: &[&str]) {
    let client = client.quiet();
    for second in 0..SECONDS_FOR_PRICES {
        let Ok(Answer(sources)) = client.all(client.get(&["prices", "sources"])).await else { return };
        let mut sources = sources["items"].as_array().into_iter().flatten();
        if !sources.any(|it| it["pending"] == true && accounts.iter().any(|name| it["account"] == *name)) {
            return;
        }
        if second == 0 {
            eprintln!("Waiting for the prices of {}", accounts.join(", "));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
