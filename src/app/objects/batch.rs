//! Plans many files in one request, each against the objects as the files before it would leave them.
//!
//! The changes to users, teams and accounts are rehearsed: written in a transaction that is never committed. So a cluster
//! of a new team, or under a new policy, is planned by the same code as any other.

use std::collections::HashSet;

use muster_core::{
    model::{Action, BatchItem, BatchPlan, Code, Issue, MAX_BATCH_ITEMS, ObjectPlan, ObjectType, Plan, path},
    schema::{MAX_BODY_BYTES, Tree, parse_text},
};
use serde::de::DeserializeOwned;
use tokio::sync::MutexGuard;

use super::{Edit, draft, redraft, type_of};
use crate::{
    app::{
        Actor, App, Error, Result, Transaction,
        clusters::changes,
        documents::{self, validation},
        plans,
        policies::ceilings,
    },
    store::rehearsal,
};

enum Item {
    Object(ObjectType, Tree),
    ReviewedObject(Box<ObjectPlan>),
    Cluster(Tree),
    ReviewedCluster(Box<Plan>),
}

/// An item that is refused has its problem in the answer, and the others are still planned.
pub async fn plan_batch(app: &App, actor: &Actor, input: Tree, seal: bool) -> Result<BatchPlan> {
    let mut items: Vec<_> = items_of(input)?.into_iter().map(read_item).enumerate().collect();
    items.sort_by_key(|(_, item)| match item {
        Ok(Item::Object(object, _)) => (false, Some(*object)),
        Ok(Item::ReviewedObject(plan)) => (false, Some(plan.object)),
        _ => (true, None),
    });
    // A document that is valid only after the objects have changed does not get its autoscaling policy read.
    let mut unread = HashSet::new();
    for (index, item) in &items {
        let is_read = match item {
            Ok(Item::Cluster(document)) => plans::read_policies(app, actor, document).await?,
            Ok(Item::ReviewedCluster(plan)) => {
                plans::read_policies(app, actor, &Tree::from(&plan.document.to_value())).await?
            }
            _ => true,
        };
        unread.extend((!is_read).then_some(*index));
    }
    let is_pipeline = |item: &Item| match item {
        Item::Object(object, _) => *object == ObjectType::Pipeline,
        Item::ReviewedObject(plan) => plan.object == ObjectType::Pipeline,
        _ => false,
    };
    let has_pipelines = items.iter().any(|(_, item)| item.as_ref().is_ok_and(is_pipeline));
    let mut batch = Batch { app, actor, seal, has_pipelines, tx: None, turn: None, new_accounts: Vec::new() };
    let mut planned = Vec::new();
    for (index, item) in items {
        let outcome = match item {
            Ok(item) => batch.plan(item).await,
            Err(error) => Err(error),
        };
        planned.push((
            index,
            match outcome {
                Ok(BatchItem::Plan(plan)) if unread.contains(&index) => BatchItem::Plan(without_ceilings(plan)),
                Ok(item) => item,
                Err(Error::Refused(problem)) => BatchItem::Problem(problem),
                Err(Error::Database(error)) if rehearsal::has_given_up(&error) => {
                    return Err(Error::refused(Code::Conflict, "A team or an account is being changed. Plan again."));
                }
                Err(error) => return Err(error),
            },
        ));
    }
    batch.roll_back().await?;
    planned.sort_by_key(|(index, _)| *index);
    Ok(BatchPlan { items: planned.into_iter().map(|(_, item)| item).collect() })
}

fn without_ceilings(mut plan: Box<Plan>) -> Box<Plan> {
    let message = "has an autoscaling policy that Muster reads only in the apply, which then checks the team's limits";
    let unread = plan.violations.extract_if(.., |it| it.message == ceilings::UNREAD);
    plan.warnings.extend(unread.map(|it| Issue::new(it.path, message)));
    plan
}

fn items_of(mut input: Tree) -> Result<Vec<Tree>, Issue> {
    let items = input.remove("items");
    if let Tree::Map(rest) = &input
        && let Some((key, _)) = rest.first()
    {
        return Err(Issue::new(path::field("", key), "unknown field; the only field is `items`"));
    }
    match items {
        Some(Tree::List(items)) if items.len() <= MAX_BATCH_ITEMS => Ok(items),
        Some(Tree::List(items)) => {
            Err(Issue::new("items", format!("has {} items; the limit is {MAX_BATCH_ITEMS}", items.len())))
        }
        _ => Err(Issue::new("items", "expected a list of documents")),
    }
}

fn read_item(item: Tree) -> Result<Item> {
    let (size, item) = match item.as_text() {
        Some(text) => (text.len(), parse_text(text).map_err(|issue| validation::invalid(vec![issue]))?),
        None => (item.to_string().len(), item),
    };
    let only = |key: &str| item.get(key).filter(|_| matches!(&item, Tree::Map(entries) if entries.len() == 1));
    match (only("plan"), only("object_plan")) {
        (Some(plan), _) => reviewed(plan).map(Item::ReviewedCluster),
        (_, Some(plan)) => reviewed(plan).map(Item::ReviewedObject),
        _ if size > MAX_BODY_BYTES => {
            Err(Error::refused(Code::TooLarge, format!("It is over the limit of {} MiB.", MAX_BODY_BYTES >> 20)))
        }
        _ => match type_of(&item)? {
            Some(object) => Ok(Item::Object(object, item)),
            None => Ok(Item::Cluster(documents::without_variables(&item)?.into_owned())),
        },
    }
}

/// Parses strictly, because Muster generated the plan. Serde's error message is dropped: it could quote a secret.
pub fn reviewed<T: DeserializeOwned>(plan: &Tree) -> Result<T> {
    serde_json::from_str(&plan.to_string())
        .map_err(|_| Issue::new("", "The body must be a plan, just as Muster returned it.").into())
}

struct Batch<'a> {
    app: &'a App,
    actor: &'a Actor,
    seal: bool,
    has_pipelines: bool,
    tx: Option<Transaction<'a>>,
    /// Held from the first rehearsed change on.
    turn: Option<MutexGuard<'a, ()>>,
    new_accounts: Vec<String>,
}

impl<'a> Batch<'a> {
    async fn tx(&mut self) -> Result<&mut Transaction<'a>> {
        let tx = match self.tx.take() {
            Some(tx) => tx,
            None => self.app.begin().await?,
        };
        Ok(self.tx.insert(tx))
    }

    async fn roll_back(&mut self) -> Result<()> {
        match self.tx.take() {
            Some(tx) => tx.roll_back().await,
            None => Ok(()),
        }
    }

    async fn plan(&mut self, item: Item) -> Result<BatchItem> {
        let (app, actor, seal, tx) = (self.app, self.actor, self.seal, self.tx().await?);
        let (plan, edit) = match item {
            Item::Object(_, input) => draft(app, tx, actor, &input).await?,
            Item::ReviewedObject(plan) => redraft(app, tx, actor, &plan).await?,
            Item::Cluster(document) => {
                let plan = plans::plan_in(app, tx, actor, &document, seal).await?;
                return Ok(self.of_cluster(plan));
            }
            Item::ReviewedCluster(plan) => {
                let plan = changes::check_plan_in(tx, actor, &plan).await?;
                return Ok(self.of_cluster(plan));
            }
        };
        if plan.action != Action::None && plan.object.is_rehearsed(self.has_pipelines) {
            self.rehearse(&edit).await?;
        }
        if (plan.object, plan.action) == (ObjectType::Account, Action::Create) {
            self.new_accounts.push(plan.name.clone());
        }
        Ok(BatchItem::ObjectPlan(plan.into()))
    }

    async fn rehearse(&mut self, edit: &Edit) -> Result<()> {
        if self.turn.is_none() {
            // Waits without a connection, so that many plans at once cannot use up the pool.
            self.roll_back().await?;
            self.turn = Some(self.app.rehearsing.lock().await);
            rehearsal::begin(self.tx().await?).await?;
        }
        let (app, actor, tx) = (self.app, self.actor, self.tx().await?);
        match edit {
            Edit::User(edit) => edit.rehearse(tx).await,
            Edit::Team(edit) => edit.rehearse(app, tx, actor).await,
            Edit::Account(edit) => edit.rehearse(app, tx).await,
            Edit::Template(edit) => edit.drafted.rehearse(tx, actor).await,
            Edit::Webhook(_) | Edit::Pipeline(_) => Ok(()),
        }
    }

    /// Muster reads an account's prices only once the account exists. The create checks the limits on cost in any case.
    fn of_cluster(&self, mut plan: Plan) -> BatchItem {
        if plan.hourly_cost.to.is_none()
            && plan.document.account.as_ref().is_some_and(|it| self.new_accounts.contains(it))
        {
            plan.violations.retain(|it| !["policy.max_hourly_cost", "policy.monthly_budget"].contains(&&*it.path));
            plan.approval = None;
            let message =
                "is new, and has no prices yet. The apply checks the team's limits on cost, and may need approval";
            plan.warnings.push(Issue::new("account", message));
        }
        BatchItem::Plan(plan.into())
    }
}
