//! Applies plans in order: the objects, then the clusters that test the change, and then the other clusters.

use std::{collections::VecDeque, time::Duration};

use anyhow::{Result, anyhow, ensure};
use console::style;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use indicatif::MultiProgress;
use muster_core::model::{Accepted, Action, JobState, ObjectPlan, ObjectType, Plan};
use reqwest::{Method, RequestBuilder, header::IF_MATCH};

use super::{
    Pace,
    order::{Order, ends_first},
    planning::{Planned, Plans},
};
use crate::cli::{
    client::{Answer, Client},
    progress, render,
    uploads::Uploads,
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
    /// The command does not wait for the approval, and so cannot go on.
    AwaitsApproval,
    Done,
    /// The plan had a replacement, and the server found nothing to do.
    Unchanged,
    Failed(String),
}

impl Outcome {
    fn has_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

struct Rollout<'a> {
    client: &'a Client,
    plans: &'a Plans,
    keep_going: bool,
    /// Whether a replacement that went first has succeeded.
    is_proven: bool,
    /// For the objects, and then for the clusters.
    outcomes: Vec<Outcome>,
    /// The last answer about each cluster that was sent.
    answers: Vec<(usize, Answer)>,
    uploads: Uploads,
}

pub async fn run(client: &Client, plans: &Plans, pace: &Pace, no_wait: bool) -> Result<()> {
    progress::on_interrupt("Accepted changes continue. Run the same command again to do the rest.".into())?;
    let outcomes = vec![Outcome::NotTried; plans.objects.len() + plans.clusters.len()];
    let mut rollout = Rollout {
        client,
        plans,
        keep_going: pace.keep_going,
        is_proven: false,
        outcomes,
        answers: Vec::new(),
        uploads: Uploads::default(),
    };
    rollout.objects().await?;

    let all: Vec<&Plan> = plans.clusters.iter().map(|it| &it.plan).collect();
    let Order { new, firsts, mut rest } = Order::of(&all);
    let usual = if firsts.is_empty() { usize::MAX } else { REPLACED_AT_ONCE };
    let at_once = pace.parallel.map_or(usual, Into::into);
    if !new.is_empty() && !rollout.has_stopped() {
        client.tell("The new clusters go first. No old cluster ends until they run.");
        rollout.clusters(new.into(), at_once, Wait::ahead(no_wait)).await;
    }
    for first in firsts {
        if rollout.has_stopped() {
            break;
        }
        rest.retain(|index| *index != first);
        if rollout.may_try(all[first]) {
            client.tell(&format!("{} goes first. The others wait until it runs.", render::title(all[first])));
            rollout.clusters([first].into(), 1, Wait::ahead(no_wait)).await;
        }
        if rollout.outcomes[plans.objects.len() + first] == Outcome::Done {
            rollout.is_proven = true;
            break;
        }
    }
    rollout.clusters(rest.into(), at_once, if no_wait { Wait::No } else { Wait::Yes }).await;
    rollout.conclude().await
}

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Yes,
    UnlessForApproval,
    No,
}

impl Wait {
    /// For clusters on which the others depend.
    fn ahead(no_wait: bool) -> Self {
        if no_wait { Self::UnlessForApproval } else { Self::Yes }
    }
}

impl Rollout<'_> {
    fn has_stopped(&self) -> bool {
        let stops = |it: &Outcome| *it == Outcome::AwaitsApproval || (!self.keep_going && it.has_failed());
        self.outcomes.iter().any(stops)
    }

    /// Even with `--keep-going`, a change that has so far only failed must not end one cluster after the other.
    fn may_try(&self, plan: &Plan) -> bool {
        let has_failed = self.outcomes[self.plans.objects.len()..].iter().any(Outcome::has_failed);
        !self.lacks_an_object(plan) && (self.is_proven || !has_failed || !ends_first(plan))
    }

    /// The cluster was planned against its team and its account as their files have them.
    fn lacks_an_object(&self, Plan { document, .. }: &Plan) -> bool {
        let failed = self.plans.objects.iter().zip(&self.outcomes).filter(|(_, outcome)| outcome.has_failed());
        failed.map(|(it, _)| &it.plan).any(|plan| match plan.object {
            ObjectType::Team => document.team.as_ref() == Some(&plan.name),
            ObjectType::Account => document.account.as_ref() == Some(&plan.name),
            _ => false,
        })
    }

    async fn objects(&mut self) -> Result<()> {
        let (client, mut new_accounts) = (self.client, Vec::new());
        for (index, Planned { origin, answer, plan, .. }) in self.plans.objects.iter().enumerate() {
            if plan.action == Action::None || self.has_stopped() {
                continue;
            }
            let sent = async {
                self.uploads.send(client, &origin.local_files, plan.account.as_deref(), plan.team.as_deref()).await?;
                client.send(client.request(Method::POST, &["objects", "apply"]).json(&answer.0)).await
            };
            self.outcomes[index] = match sent.await {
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
    async fn clusters(&mut self, mut waiting: VecDeque<usize>, at_once: usize, wait: Wait) {
        let (client, plans, bars) = (self.client, self.plans, &MultiProgress::new());
        waiting.retain(|index| self.may_try(&plans.clusters[*index].plan));
        let mut under_way = FuturesUnordered::new();
        loop {
            // A failure that is already known must stop the next cluster.
            while let Some((index, ended)) = under_way.next().now_or_never().flatten() {
                self.note(index, ended);
            }
            if under_way.len() < at_once
                && !self.has_stopped()
                && let Some(index) = waiting.pop_front()
            {
                let planned = &plans.clusters[index];
                match self.send(planned).await {
                    Ok(answer) if wait == Wait::No => self.note(index, Ok(answer)),
                    Ok(answer) if wait == Wait::UnlessForApproval && awaits_approval(&answer) => {
                        self.answers.push((index, answer));
                        self.outcomes[plans.objects.len() + index] = Outcome::AwaitsApproval;
                    }
                    Ok(answer) => under_way.push(async move { (index, progress::wait(client, bars, answer).await) }),
                    Err(error) => self.note(index, Err(anyhow!(planned.origin.explain_error(&error)))),
                }
            } else {
                let Some((index, ended)) = under_way.next().await else { return };
                self.note(index, ended);
            }
        }
    }

    async fn send(&mut self, planned: &Planned<Plan>) -> Result<Answer> {
        let (client, Plan { document, action, .. }) = (self.client, &planned.plan);
        // Only a new cluster runs its document's steps.
        if *action == Action::Create {
            self.uploads
                .send(client, &planned.origin.local_files, document.account.as_deref(), document.team.as_deref())
                .await?;
        }
        client.send(request(client, planned)).await
    }

    fn note(&mut self, index: usize, answer: Result<Answer>) {
        let job = answer.and_then(|answer| {
            let Accepted { job, .. } = answer.read()?;
            self.answers.push((index, answer));
            Ok(job)
        });
        self.outcomes[self.plans.objects.len() + index] = match job {
            Ok(Some(job)) if !job.state.has_ended() => Outcome::Accepted,
            Ok(Some(job)) if job.state != JobState::Succeeded => Outcome::Failed(render::failure(&job)),
            Ok(None) if self.plans.clusters[index].plan.action == Action::Replace => Outcome::Unchanged,
            Ok(_) => Outcome::Done,
            Err(error) => Outcome::Failed(format!("{error:#}")),
        };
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
        let failure = |outcome| match outcome {
            Outcome::Failed(why) => Some(why),
            Outcome::AwaitsApproval => {
                Some("a cluster that goes first awaits approval; apply again once it is approved".into())
            }
            _ => None,
        };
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
                (Outcome::Accepted | Outcome::AwaitsApproval, _) => "accepted",
                (Outcome::Unchanged, _) | (_, Action::None) => "unchanged",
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
        let advice = if is_unfinished { " Fix the cause, and apply again to do the rest." } else { "" };
        rows.retain(|row| row[2] != "unchanged");
        let table =
            if rows.is_empty() { String::new() } else { render::table(&["NAME", "ACTION", "RESULT"], rows) + "\n\n" };
        format!("\n{table}{}.{advice}", counts.join(", "))
    }
}

fn awaits_approval(answer: &Answer) -> bool {
    answer.read().is_ok_and(|Accepted { job, .. }| job.is_some_and(|job| job.state == JobState::AwaitingApproval))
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
