//! `discover`, `strays` and `adopt`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use muster_core::{
    model::{Code, Discovered, Page, Plan, Problem, Stray},
    schema::Tree,
};
use reqwest::Method;
use serde_json::json;

use super::{
    Changing,
    client::{Answer, Client},
    confirm, files, progress,
    render::{self, labelled},
    state_adoption::FromState,
};

/// How often a long list reports its progress.
const PROGRESS_SECONDS: u16 = 15;

#[derive(clap::Args)]
pub struct Discover {
    /// The account to look in
    account: String,
    /// The region [default: the account's]
    #[arg(long)]
    region: Option<String>,
}

#[derive(clap::Args)]
pub struct Adopt {
    /// The account in which the cluster runs [default with --from-state: the only one of each kind]
    #[arg(required_unless_present = "from_state")]
    account: Option<String>,
    /// The cluster's id at the provider, as `discover` lists it
    #[arg(required_unless_present = "from_state")]
    provider_id: Option<String>,
    /// Every cluster in this Terraform state or Pulumi stack export instead; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["provider_id", "name", "file"])]
    from_state: Option<PathBuf>,
    /// The region [default: the account's]
    #[arg(long)]
    region: Option<String>,
    /// The cluster's name in Muster [default: the document's name, or one like the provider's]
    #[arg(long)]
    name: Option<String>,
    /// The team that will own the cluster
    #[arg(long)]
    team: Option<String>,
    /// The cluster's document, or part of it, for values that the provider never returns
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Only watch the cluster: Muster then writes nothing to it, not even a tag
    #[arg(long)]
    observe_only: bool,
    /// Show what would be adopted, and record nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    changing: Changing,
}

impl Discover {
    pub async fn run(self, client: &Client) -> Result<()> {
        let row = |found: Discovered| {
            let (state, created) = (found.provider_state.unwrap_or_default(), found.created_at.map(render::ago));
            let in_muster = match (found.managed, found.cluster_id) {
                (true, _) => "yes",
                (false, Some(_)) => "watched",
                (false, None) => "no",
            };
            vec![found.provider_id, found.name, state, created.unwrap_or_default(), in_muster.into()]
        };
        client.show(&self.fetch(client).await?, |page: Page<Discovered>| match page.items.is_empty() {
            true => "Nothing runs there. --region looks in another one.".into(),
            false => render::table(
                &["PROVIDER ID", "NAME", "STATE", "CREATED", "IN MUSTER"],
                page.items.into_iter().map(row),
            ),
        })
    }

    async fn suggested_name(&self, client: &Client, provider_id: &str) -> Result<String> {
        let (account, mut all) =
            (&self.account, self.fetch(client).await?.read::<Page<Discovered>>()?.items.into_iter());
        let found = all.find(|found| found.provider_id == provider_id || found.name == provider_id);
        let unknown = || {
            format!("`{account}` lists no cluster `{provider_id}`; `muster discover {account}` shows what runs there")
        };
        Ok(found.with_context(unknown)?.suggested_name)
    }

    async fn fetch(&self, client: &Client) -> Result<Answer> {
        let request = || client.get(&["accounts", &self.account, "discover"]).query(&[("region", &self.region)]);
        loop {
            let error = match client.quiet().all(request().query(&[("wait", PROGRESS_SECONDS)])).await {
                Err(error) => error,
                answer => return answer,
            };
            match error.downcast_ref::<Problem>() {
                Some(problem) if problem.code == Code::StillListing => eprintln!("{}", problem.detail),
                _ => return Err(client.report(error)),
            }
        }
    }
}

pub async fn strays(client: &Client) -> Result<()> {
    let row = |stray: Stray| {
        let account = labelled(&stray.account, stray.simulated);
        vec![stray.provider_id, stray.name, account, stray.region, render::ago(stray.first_seen_at)]
    };
    client.show(&client.all(client.get(&["strays"])).await?, |page: Page<Stray>| match page.items.is_empty() {
        true => "No strays.".into(),
        false => {
            render::table(&["PROVIDER ID", "NAME", "ACCOUNT", "REGION", "FIRST SEEN"], page.items.into_iter().map(row))
        }
    })
}

impl Adopt {
    pub async fn run(self, client: &Client) -> Result<()> {
        if let Some(file) = &self.from_state {
            let [account, region, team] = [&self.account, &self.region, &self.team].map(Option::as_deref);
            let Self { observe_only, dry_run, ref changing, .. } = self;
            return FromState { file, account, region, team, observe_only, dry_run, changing }.run(client).await;
        }
        let place = Discover { account: self.account.clone().unwrap_or_default(), region: self.region.clone() };
        let provider_id = self.provider_id.as_deref().unwrap_or_default();
        let document = self.file.as_deref().map(files::read_document).transpose()?;
        let name = match self.name.as_deref().or(document.as_ref().and_then(|document| document.text_of("name"))) {
            Some(name) => name.to_owned(),
            None => place.suggested_name(client, provider_id).await?,
        };
        let request = |dry_run: bool| {
            let mut body = Tree::from(&json!({
                "account": place.account, "region": place.region, "provider_id": provider_id,
                "name": name, "team": self.team, "observe_only": self.observe_only, "dry_run": dry_run,
            }));
            body.set("document", document.clone().unwrap_or(Tree::Null));
            client.request(Method::POST, &["adoptions"]).body(body.to_string())
        };

        let tried = client.send(request(true)).await?;
        let preview = self.preview(&place.account, provider_id, &tried.read()?)?;
        if self.dry_run {
            return client.show(&tried, |_: Plan| preview);
        }
        client.tell(&preview);
        ensure!(tried.read::<Plan>()?.violations.is_empty(), "nothing was changed: that is against the team's policy");
        confirm(&format!("Adopt {provider_id} as {name}?"), self.changing.yes)?;
        progress::follow(client, client.send(request(false)).await?, self.changing.no_wait).await
    }

    fn preview(&self, account: &str, provider_id: &str, plan: &Plan) -> Result<String> {
        let account = labelled(account, plan.simulated);
        let effect = if self.observe_only { "Muster would only watch it" } else { "Muster would add its tags" };
        let mut lines = vec![format!("{provider_id} in {account} stays as it is. {effect}, and store:\n")];
        lines.extend(serde_saphyr::to_string(&plan.document)?.lines().map(|line| format!("  {line}")));
        if !plan.changes.is_empty() {
            lines.push("\nYour document differs from the cluster. Applying it afterwards would change:".into());
            lines.extend(plan.changes.iter().map(render::change));
        }
        lines.extend(render::remarks(plan));
        Ok(lines.join("\n") + "\n")
    }
}
