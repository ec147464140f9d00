//! `adopt --from-state`: adopts every cluster in a state file, then shows how to make the other tool release them.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use muster_convert::{for_adoption, letting_go};
use muster_core::model::{Account, Cluster, Code, Converted, Page, Plan, Problem, counted};
use reqwest::{Method, RequestBuilder};
use serde_json::json;
use uuid::Uuid;

use super::{
    Changing,
    client::{Answer, Client},
    confirm,
    convert::convert_files,
    progress, render,
    terminal::harmless,
};

pub struct FromState<'a> {
    pub file: &'a Path,
    /// For the clusters of its kind.
    pub account: Option<&'a str>,
    pub region: Option<&'a str>,
    pub team: Option<&'a str>,
    pub observe_only: bool,
    pub dry_run: bool,
    pub changing: &'a Changing,
}

impl FromState<'_> {
    /// A cluster that cannot be adopted does not block the others. Running the command again adopts the rest.
    pub async fn run(self, client: &Client) -> Result<()> {
        // The refusals of single clusters are not this command's answer.
        let (prints_json, client) = (client.prints_json, &client.quiet());
        let conversion = convert_files(&[self.file.into()], &[], Vec::new())?;
        let accounts = client.all(client.get(&["accounts"])).await?.read::<Page<Account>>()?.items;
        if let Some(name) = self.account.filter(|name| accounts.iter().all(|it| it.name != *name)) {
            bail!("there is no account `{name}`; `muster account list` shows them");
        }
        conversion.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));

        let (mut ready, mut adopted, mut failed, mut plans) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for item in &conversion.items {
            match self.try_out(client, item, &accounts).await {
                Ok((account, answer)) => {
                    eprintln!("{}", preview(item, account, &answer.read()?));
                    ready.push((item, account));
                    plans.push(answer.0);
                }
                Err(error) => match self.has_it_already(client, error).await {
                    Ok(()) => {
                        eprintln!("{}: Muster has it already", item.name());
                        adopted.push(item);
                    }
                    Err(error) => failed.push((item, error)),
                },
            }
        }
        failed.iter().for_each(|(item, error)| eprintln!("{}: cannot be adopted: {error:#}", item.name()));

        let mut answers = Vec::new();
        if !self.dry_run && !ready.is_empty() {
            let effect = if self.observe_only { "only watch them" } else { "add its tags, and change nothing else" };
            confirm(
                &format!("\nAdopt {}? Muster will {effect}.", counted(ready.len() as u64, "cluster")),
                self.changing.yes,
            )?;
            for (item, account) in ready {
                match self.adopt(client, item, account).await {
                    Ok(answer) => {
                        answers.push(answer.0);
                        adopted.push(item);
                    }
                    Err(error) => {
                        eprintln!("{}: was not adopted: {error:#}", item.name());
                        failed.push((item, error));
                    }
                }
            }
        } else {
            adopted.extend(ready.iter().map(|(item, _)| item));
        }

        let others: Vec<_> = failed.iter().map(|(item, _)| *item).collect();
        let removal = if self.observe_only { String::new() } else { letting_go(&adopted, &others) };
        if prints_json {
            Answer(json!({"items": if self.dry_run { plans } else { answers }, "removal": removal})).print();
        } else if self.dry_run {
            eprintln!("\nThat was a dry run, and nothing was recorded.");
        } else if !removal.is_empty() {
            eprintln!("\nWhat is printed now makes the other tool forget them, and leave them running.\n");
            say!("{}", removal.trim_end());
        }
        ensure!(
            failed.is_empty(),
            "{} of {} cannot be adopted",
            failed.len(),
            counted(conversion.items.len() as u64, "cluster")
        );
        Ok(())
    }

    async fn try_out<'a>(
        &self,
        client: &Client,
        item: &Converted,
        accounts: &'a [Account],
    ) -> Result<(&'a Account, Answer)> {
        ensure!(item.provider_id.is_some(), "the file has no id for it, so it is no state");
        let account = self.account_for(item, accounts)?;
        let answer = match client.send(self.request(client, item, account, true)).await {
            // The name may be taken by this same cluster. Only trying another name can show that.
            Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.code == Code::NameTaken) => {
                let mut renamed = item.clone();
                renamed.document["name"] = format!("n{}", Uuid::new_v4().simple()).into();
                let second = client.send(self.request(client, &renamed, account, true)).await.err();
                return Err(second.filter(|it| owner_in(it).is_some()).unwrap_or(error));
            }
            answer => answer?,
        };
        if let Some(violation) = answer.read::<Plan>()?.violations.first() {
            bail!("it is against the team's policy: {violation}");
        }
        Ok((account, answer))
    }

    /// Returns the refusal, unless it only says that the cluster is already adopted.
    async fn has_it_already(&self, client: &Client, refusal: anyhow::Error) -> Result<()> {
        let Some(name) = owner_in(&refusal).map(String::from) else { return Err(refusal) };
        let cluster: Cluster =
            client.send(client.get(&["clusters", &name]).query(&[("team", self.team)])).await?.read()?;
        ensure!(self.observe_only || !cluster.observe_only, "Muster only watches it; run `muster manage {name}` first");
        Ok(())
    }

    async fn adopt(&self, client: &Client, item: &Converted, account: &Account) -> Result<Answer> {
        let answer = client.send(self.request(client, item, account, false)).await?;
        // The cluster is adopted now, even if writing its tags fails.
        if !self.changing.no_wait
            && let Err(error) = progress::outcome(client, Answer(answer.0.clone())).await
        {
            eprintln!("warning: {error:#}");
        }
        eprintln!("{}: adopted", item.name());
        Ok(answer)
    }

    fn account_for<'a>(&self, item: &Converted, accounts: &'a [Account]) -> Result<&'a Account> {
        let mut fitting: Vec<&Account> = accounts.iter().filter(|it| it.kind == item.kind()).collect();
        if fitting.iter().any(|it| Some(&*it.name) == self.account) {
            fitting.retain(|it| Some(&*it.name) == self.account);
        }
        match fitting[..] {
            [only] => Ok(only),
            [] => bail!("there is no account of kind {}", item.kind()),
            _ => bail!(
                "several accounts are of kind {}; name one, as in `muster adopt {} --from-state …`",
                item.kind(),
                fitting[0].name
            ),
        }
    }

    fn request(&self, client: &Client, item: &Converted, account: &Account, dry_run: bool) -> RequestBuilder {
        let region = item.document["spec"]["region"].as_str().or(self.region);
        client.request(Method::POST, &["adoptions"]).json(&json!({
            "account": account.name, "provider_id": item.provider_id, "name": item.name(), "team": self.team,
            "region": region, "document": for_adoption(item), "observe_only": self.observe_only, "dry_run": dry_run,
            "read_once": !self.dry_run,
        }))
    }
}

/// The name under which Muster has the cluster, if that is what a refusal says.
fn owner_in(refusal: &anyhow::Error) -> Option<&str> {
    refusal.downcast_ref::<Problem>()?.conflicting_cluster.as_deref()
}

fn preview(item: &Converted, account: &Account, plan: &Plan) -> String {
    let (id, account) =
        (item.provider_id.as_deref().unwrap_or_default(), render::labelled(&account.name, plan.simulated));
    let mut lines = vec![format!("{}: {id} in {account}", item.name())];
    if !plan.changes.is_empty() {
        lines.push("  It stays as it is. From the cluster to the state, these differ:".into());
        lines.extend(plan.changes.iter().map(render::change));
    }
    lines.extend(item.unresolved.iter().map(|it| format!("  warning: {}: is {}", it.path, it.expression)));
    lines.extend(render::remarks(plan));
    harmless(&lines.join("\n"))
}
