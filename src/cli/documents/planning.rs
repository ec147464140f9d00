//! Has the server plan all files together, and shows the plans.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use muster_core::model::{Action, BatchItem, MAX_BATCH_BYTES, MAX_BATCH_ITEMS, ObjectPlan, ObjectType, Plan, counted};
use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::{
    client::{Answer, Client},
    files::{Origin, Source},
    render,
};

/// Half of the server's limits, which leaves room for the objects that each later request repeats.
const ITEMS_AT_ONCE: usize = MAX_BATCH_ITEMS / 2;
const BYTES_AT_ONCE: usize = MAX_BATCH_BYTES / 2;

/// In the order in which they are applied.
#[derive(Default)]
pub struct Plans {
    pub objects: Vec<Planned<ObjectPlan>>,
    pub clusters: Vec<Planned<Plan>>,
}

pub struct Planned<T> {
    pub origin: Origin,
    /// `None` for a saved plan, which is applied without its document.
    pub document: Option<String>,
    pub answer: Answer,
    pub plan: T,
}

/// A file to plan, or a saved plan to check.
pub struct Input {
    pub origin: Origin,
    /// `None` for a cluster.
    pub object: Option<ObjectType>,
    /// An item of `POST /plans/batch`.
    pub item: String,
    pub saved: Option<Value>,
}

pub async fn plan_all(client: &Client, sources: Vec<Source>, seal: bool) -> Result<Plans> {
    let input = |it: Source| Input { object: it.object(), item: it.tree.to_string(), origin: it.origin, saved: None };
    plan_inputs(client, sources.into_iter().map(input).collect(), seal).await
}

/// Reports the faults of every input before giving up.
pub async fn plan_inputs(client: &Client, mut inputs: Vec<Input>, seal: bool) -> Result<Plans> {
    inputs.sort_by_key(|input| (input.object.is_none(), input.object));
    let (mut waiting, mut plans, mut faults) = (VecDeque::from(inputs), Plans::default(), Faults::default());
    // The server plans a request's items against its own objects only, so later requests repeat those that change.
    let mut repeated: Vec<String> = Vec::new();
    let has_pipelines = waiting.iter().any(|input| input.object == Some(ObjectType::Pipeline));
    while !waiting.is_empty() {
        let mut bytes = 0;
        let fitting = waiting.iter().take(ITEMS_AT_ONCE).take_while(|input| {
            bytes += input.item.len();
            bytes <= BYTES_AT_ONCE
        });
        let next: Vec<Input> = waiting.drain(..fitting.count().max(1)).collect();
        let items: Vec<&String> = repeated.iter().chain(next.iter().map(|input| &input.item)).collect();
        ensure!(
            items.len() <= MAX_BATCH_ITEMS,
            "more than the limit of {ITEMS_AT_ONCE} users, teams and accounts would change; apply some of them first"
        );
        let request = client.request(Method::POST, &["plans", "batch"]).query(&[("seal", seal)]);
        let Answer(mut reply) = client.send(request.json(&json!({"items": items}))).await?;
        let items = reply["items"].as_array_mut().context("the answer is not a list")?.split_off(repeated.len());
        for (input, item) in next.into_iter().zip(items) {
            let Input { origin, object, item: sent, saved } = input;
            let own = Answer(item.as_object().and_then(|it| it.values().next()).cloned().unwrap_or_default());
            let (document, answer) =
                (saved.is_none().then(|| sent.clone()), saved.map_or(Answer(own.0.clone()), Answer));
            match Answer(item).read()? {
                BatchItem::Problem(problem) => {
                    client.prints_json.then(|| own.print());
                    let is_foreign =
                        problem.errors.iter().any(|it| it.path == "kind" && it.message.contains("required"));
                    let advice = match problem.errors.iter().any(|it| it.path == "cron") {
                        true => "\n  If this file is a pipeline, add `object: pipeline`.",
                        false => "\n  If this file is not for Muster, move it out of the folder.",
                    };
                    let advice = if is_foreign && object.is_none() { advice } else { "" };
                    faults.all.push((object, origin.explain(&problem) + advice));
                }
                BatchItem::ObjectPlan(plan) => {
                    faults.note_name(object, plan.title(), &plan.name, &origin);
                    repeated.extend(
                        (plan.action != Action::None && plan.object.is_rehearsed(has_pipelines)).then_some(sent),
                    );
                    plans.objects.push(Planned { origin, document, answer, plan: *plan });
                }
                BatchItem::Plan(plan) => {
                    faults.note_name(None, render::title(&plan), &plan.document.name, &origin);
                    plans.clusters.push(Planned { origin, document, answer, plan: *plan });
                }
            }
        }
    }
    faults.refuse().map(|()| plans)
}

#[derive(Default)]
struct Faults {
    all: Vec<(Option<ObjectType>, String)>,
    /// The origin of each title so far.
    titles: HashMap<String, String>,
}

impl Faults {
    fn note_name(&mut self, object: Option<ObjectType>, title: String, name: &str, origin: &Origin) {
        if let Some(first) = self.titles.insert(title, origin.to_string()) {
            self.all.push((object, format!("{origin}: `{name}` is also the name in {first}")));
        }
    }

    /// A new team with one mistake is missing for every file that names it, and those errors would bury the mistake.
    fn refuse(self) -> Result<()> {
        let Some((first, _)) = self.all.first() else { return Ok(()) };
        let is_cause = first.is_some_and(|object| object <= ObjectType::Account);
        let shown: Vec<&str> = self.all.iter().filter(|it| !is_cause || it.0 == *first).map(|it| &*it.1).collect();
        match (self.all.len() - shown.len()) as u64 {
            0 => bail!("{}", shown.join("\n")),
            more => bail!(
                "{}\nFix this first. It may be the cause of the errors in {}.",
                shown.join("\n"),
                counted(more, "more file")
            ),
        }
    }
}

impl Plans {
    /// The numbers of objects and of clusters that would change.
    pub fn changing(&self) -> (usize, usize) {
        let objects = self.objects.iter().filter(|it| it.plan.action != Action::None).count();
        (objects, self.clusters.iter().filter(|it| it.plan.action != Action::None).count())
    }

    pub fn in_words(&self) -> impl Iterator<Item = String> {
        let objects = self.objects.iter().map(|planned| render::object_plan(&planned.plan));
        objects.chain(self.clusters.iter().map(|planned| render::plan(&planned.plan)))
    }

    pub fn show(&self, client: &Client) {
        if client.prints_json {
            let objects = self.objects.iter().map(|planned| &planned.answer);
            objects.chain(self.clusters.iter().map(|planned| &planned.answer)).for_each(Answer::print);
        } else {
            self.in_words().for_each(|text| say!("{text}"));
        }
        let objects = self.objects.iter().map(|planned| planned.plan.action);
        let actions: Vec<Action> = objects.chain(self.clusters.iter().map(|planned| planned.plan.action)).collect();
        let [create, update, replace, none] = [Action::Create, Action::Update, Action::Replace, Action::None]
            .map(|action| actions.iter().filter(|own| **own == action).count());
        if actions.len() > 1 {
            client.tell(&format!("{create} to create, {update} to update, {replace} to replace, {none} unchanged."));
        }
    }

    pub fn show_documents(&self, client: &Client) -> Result<()> {
        ensure!(!self.clusters.is_empty(), "--resolved prints the documents of clusters, and these files have none");
        for planned in &self.clusters {
            if !client.prints_json {
                say!("---\n# {}", planned.origin);
            }
            client.show_document(&Answer(planned.answer.0["document"].clone()))?;
        }
        Ok(())
    }

    pub fn refuse_violations(&self) -> Result<()> {
        let explain = |Planned { origin, plan, .. }: &Planned<Plan>| {
            let lines: String = plan.violations.iter().map(|it| format!("\n  {}", origin.locate(it))).collect();
            format!("`{}` is against the team's policy{lines}", plan.document.name)
        };
        let refused: Vec<_> = self.clusters.iter().filter(|it| !it.plan.violations.is_empty()).map(explain).collect();
        ensure!(refused.is_empty(), "nothing was changed: {}", refused.join("\n"));
        Ok(())
    }
}
