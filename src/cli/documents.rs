//! `plan` and `apply`, from documents or from a file of reviewed plans.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use muster_core::model::{Action, Plan, Problem, counted};
use reqwest::{Method, RequestBuilder, header::IF_MATCH};
use serde_json::{Value, json};

use super::{
    Changing, WouldChange,
    client::{Answer, Client},
    confirm,
    files::{self, Files, PLAN_FILE, Source},
    progress, render,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").args(["paths"]).required(true))]
pub struct MakePlan {
    #[command(flatten)]
    files: Files,
    /// Also save the plans, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 3 if anything would change
    #[arg(long)]
    check: bool,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").args(["paths", "plan"]).required(true))]
pub struct Apply {
    #[command(flatten)]
    files: Files,
    /// Do exactly what `plan --out` saved, or fail if that is stale
    #[arg(long, value_name = "FILE", conflicts_with = "recursive")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    applying: Applying,
}

#[derive(clap::Args)]
pub struct Applying {
    /// Consent to replacing clusters, which ends the old ones; --yes never implies this
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    changing: Changing,
}

pub struct Planned {
    origin: String,
    /// The planned document. `None` for a saved plan, which is applied without its document.
    document: Option<String>,
    answer: Answer,
    plan: Plan,
}

impl MakePlan {
    pub async fn run(self, client: &Client) -> Result<()> {
        if let Some(file) =
            self.out.as_ref().filter(|file| fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() > 0))
        {
            let is_plan = files::read_json(file)?.get(PLAN_FILE.0).is_some();
            ensure!(is_plan, "{} exists, and is not a saved plan; choose another name for --out", file.display());
        }
        let all = plan_all(client, self.files.read()?, self.out.is_some()).await?;
        for planned in &all {
            client.show(&planned.answer, |plan| render::plan(&plan))?;
        }
        if all.len() > 1 {
            client.tell(&summary(&all));
        }
        refuse_violations(&all)?;
        if let Some(file) = &self.out {
            let plans: Vec<&Value> = all.iter().map(|planned| &planned.answer.0).collect();
            let text = format!("{:#}\n", json!({PLAN_FILE.0: PLAN_FILE.1, "plans": plans}));
            fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
            client.tell(&format!("Saved. To do exactly this: muster apply --plan {}", file.display()));
        }
        if self.check && all.iter().any(Planned::changes) { Err(WouldChange.into()) } else { Ok(()) }
    }
}

impl Apply {
    pub async fn run(self, client: &Client) -> Result<()> {
        let all = match &self.plan {
            Some(file) => saved_plans(client, file).await?,
            None => plan_all(client, self.files.read()?, false).await?,
        };
        self.applying.run(client, &all).await
    }
}

impl Applying {
    pub async fn run(&self, client: &Client, all: &[Planned]) -> Result<()> {
        all.iter().for_each(|planned| client.tell(&render::plan(&planned.plan)));
        if let Some(Planned { plan, .. }) = all.iter().find(|planned| planned.plan.obstacle.is_some()) {
            bail!("nothing was changed: the plan for `{}` cannot be applied", plan.document.name);
        }
        refuse_violations(all)?;
        let replaced = all.iter().filter(|planned| planned.plan.action == Action::Replace);
        let replaced = replaced.map(|planned| &*planned.plan.document.name).collect::<Vec<_>>().join(", ");
        ensure!(
            self.replace || replaced.is_empty(),
            "nothing was changed: this would replace {replaced}; pass --replace to consent to that"
        );
        let changing = counted(all.iter().filter(|planned| planned.changes()).count() as u64, "cluster");
        if all.iter().any(Planned::changes) {
            let replacing = if replaced.is_empty() { String::new() } else { format!(", replacing {replaced}") };
            confirm(&format!("Apply to {changing}{replacing}?"), self.changing.yes)?;
        }

        // Send unchanged documents too: a job for the same document may still be running, and we want to wait for it.
        let mut accepted = Vec::new();
        for planned in all {
            accepted.push(client.send(planned.request(client)).await.with_context(|| match accepted.len() {
                0 => planned.origin.clone(),
                done => format!("{} (the {} before it went ahead)", planned.origin, counted(done as u64, "document")),
            })?);
        }
        progress::follow(client, accepted, self.changing.no_wait).await
    }
}

impl Planned {
    fn changes(&self) -> bool {
        self.plan.action != Action::None
    }

    /// The request that applies the plan. Its preconditions make it fail if the plan that was shown is stale.
    fn request(&self, client: &Client) -> RequestBuilder {
        let consent = [("replace", self.plan.action == Action::Replace)];
        match (self.document.clone(), self.plan.cluster_id.zip(self.plan.base_revision)) {
            (None, _) => client.request(Method::POST, &["plans", "apply"]).query(&consent).json(&self.answer.0),
            (Some(document), None) => client.request(Method::POST, &["clusters"]).body(document),
            (Some(document), Some((id, revision))) => {
                let request = client.request(Method::PUT, &["clusters", &id.to_string()]).query(&consent);
                request.header(IF_MATCH, format!("\"{revision}\"")).body(document)
            }
        }
    }
}

/// Reports the faults of every document before giving up.
pub async fn plan_all(client: &Client, sources: Vec<Source>, seal: bool) -> Result<Vec<Planned>> {
    let (mut all, mut faults) = (Vec::<Planned>::new(), Vec::new());
    for Source { origin, tree } in sources {
        let request = client.request(Method::POST, &["plans"]).query(&[("seal", seal)]).body(tree.to_string());
        let Some(answer) = unless_refused(client.send(request).await, &origin, &mut faults)? else { continue };
        let plan: Plan = answer.read()?;
        let place = |plan: &Plan| (plan.document.team.clone(), plan.document.name.clone());
        if let Some(first) = all.iter().find(|first| place(&first.plan) == place(&plan)) {
            faults.push(format!("{origin}: `{}` is also the name in {}", plan.document.name, first.origin));
        }
        all.push(Planned { origin, document: Some(tree.to_string()), answer, plan });
    }
    if faults.is_empty() { Ok(all) } else { bail!("{}", faults.join("\n")) }
}

/// Loads saved plans, and checks that none is stale before any is applied.
async fn saved_plans(client: &Client, file: &Path) -> Result<Vec<Planned>> {
    let saved = files::read_json(file)?;
    let plans = match (saved[PLAN_FILE.0].as_u64(), saved["plans"].as_array()) {
        (Some(format), Some(plans)) if format == PLAN_FILE.1 => plans,
        (Some(_), _) => bail!("{} is a plan file that this version of Muster cannot read", file.display()),
        (None, _) => bail!("{} was not written by `muster plan --out`; for a document, use -f", file.display()),
    };
    let (mut all, mut faults) = (Vec::new(), Vec::new());
    for plan in plans {
        let (origin, answer) = (file.display().to_string(), Answer(plan.clone()));
        let checked = client.send(client.request(Method::POST, &["plans", "check"]).json(plan)).await;
        if let Some(fresh) = unless_refused(checked, &origin, &mut faults)? {
            all.push(Planned { origin, document: None, answer, plan: fresh.read()? });
        }
    }
    if faults.is_empty() { Ok(all) } else { bail!("nothing was changed\n{}", faults.join("\n")) }
}

/// Collects a refusal of one input in `faults`, so that the remaining inputs are still checked.
fn unless_refused(result: Result<Answer>, origin: &str, faults: &mut Vec<String>) -> Result<Option<Answer>> {
    match result {
        Err(error) if error.downcast_ref::<Problem>().is_some_and(|problem| problem.status != 401) => {
            faults.push(format!("{origin}: {error}"));
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn refuse_violations(all: &[Planned]) -> Result<()> {
    match all.iter().find(|planned| !planned.plan.violations.is_empty()) {
        Some(Planned { plan, .. }) => {
            bail!("nothing was changed: `{}` is against the team's policy", plan.document.name)
        }
        None => Ok(()),
    }
}

fn summary(all: &[Planned]) -> String {
    let [create, update, replace, none] = [Action::Create, Action::Update, Action::Replace, Action::None]
        .map(|action| all.iter().filter(|planned| planned.plan.action == action).count());
    format!("{create} to create, {update} to update, {replace} to replace, {none} unchanged.")
}
