//! `plan` and `apply`.

use anyhow::{Context, Result, bail};
use reqwest::{Method, header::IF_MATCH};

use super::{
    Changing,
    client::{Answer, Client},
    confirm,
    files::{Files, Source},
    progress, render,
};
use crate::model::{Action, Plan, counted};

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    changing: Changing,
}

struct Planned {
    source: Source,
    answer: Answer,
    plan: Plan,
}

pub async fn plan(client: &Client, files: &Files) -> Result<()> {
    plan_all(client, files)
        .await?
        .iter()
        .try_for_each(|planned| client.show(&planned.answer, |plan| render::plan(&plan)))
}

impl Apply {
    pub async fn run(self, client: &Client) -> Result<()> {
        let all = plan_all(client, &self.files).await?;
        all.iter().for_each(|planned| client.tell(&render::plan(&planned.plan)));
        if let Some(Planned { plan, .. }) = all.iter().find(|planned| planned.plan.action == Action::Replace) {
            let name = &plan.document.name;
            bail!(
                "nothing was changed: `{name}` would need a new cluster; terminate it first, or apply under another name"
            );
        }
        let changing = all.iter().filter(|planned| planned.plan.action != Action::None).count();
        if changing > 0 {
            confirm(&format!("Apply to {}?", counted(changing as u64, "cluster")), self.changing.yes)?;
        }

        // Also where nothing changes: a job for this very document may still be under way, and worth waiting for.
        let mut accepted = Vec::new();
        for Planned { source, plan, .. } in &all {
            // Either request fails rather than do something other than what was shown.
            let request = match (plan.cluster_id, plan.base_revision) {
                (Some(id), Some(revision)) => client
                    .request(Method::PUT, &["clusters", &id.to_string()])
                    .header(IF_MATCH, format!("\"{revision}\"")),
                _ => client.request(Method::POST, &["clusters"]),
            };
            let answer = client.send(request.body(source.tree.to_string())).await;
            accepted.push(answer.with_context(|| match accepted.len() {
                0 => source.origin.clone(),
                done => format!("{} (the {} before it went ahead)", source.origin, counted(done as u64, "document")),
            })?);
        }
        progress::follow(client, accepted, self.changing.no_wait).await
    }
}

/// Reports the faults of every document before giving up.
async fn plan_all(client: &Client, files: &Files) -> Result<Vec<Planned>> {
    let (mut all, mut faults) = (Vec::<Planned>::new(), Vec::new());
    for source in files.read()? {
        let answer = match client.send(client.request(Method::POST, &["plans"]).body(source.tree.to_string())).await {
            Ok(answer) => answer,
            Err(error) if error.downcast_ref::<crate::model::Problem>().is_some_and(|it| it.status != 401) => {
                faults.push(format!("{}: {error}", source.origin));
                continue;
            }
            Err(error) => return Err(error),
        };
        let plan: Plan = answer.read()?;
        let place = |plan: &Plan| (plan.document.team.clone(), plan.document.name.clone());
        if let Some(first) = all.iter().find(|first| place(&first.plan) == place(&plan)) {
            faults.push(format!(
                "{}: `{}` is also the name in {}",
                source.origin, plan.document.name, first.source.origin
            ));
        }
        all.push(Planned { source, answer, plan });
    }
    if faults.is_empty() { Ok(all) } else { bail!("{}", faults.join("\n")) }
}
