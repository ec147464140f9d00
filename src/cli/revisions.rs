//! `revisions` and `rollback`.

use anyhow::Result;
use console::style;
use muster_core::{
    model::{Page, Revision},
    schema::{Tree, references},
};

use super::{
    client::Client,
    clusters::Which,
    documents::{Applying, Pace, plan_all},
    files::{Origin, Source},
    render,
};

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    which: Which,
    /// The revision to go back to, as `revisions` lists it
    revision: i32,
    #[command(flatten)]
    applying: Applying,
}

pub async fn list(client: &Client, which: &Which) -> Result<()> {
    let describe = |revision: Revision| {
        let Revision { revision, cause, author, created_at, changes, .. } = revision;
        let heading = format!("{}  {cause} by {author}, {}", style(revision).bold(), render::ago(created_at));
        std::iter::once(heading).chain(changes.iter().map(render::change)).collect::<Vec<_>>().join("\n")
    };
    let all = client.all(which.get(client, &["revisions"])).await?;
    client.show(&all, |page: Page<Revision>| page.items.into_iter().map(describe).collect::<Vec<_>>().join("\n"))
}

impl Rollback {
    pub async fn run(self, client: &Client) -> Result<()> {
        let old = client.send(self.which.get(client, &["revisions", &self.revision.to_string()])).await?;
        if references::mentions_any(&old.0["document"]) {
            client.tell("A rollback uses each secret's present value. To get an old value back, set the secret first.");
        }
        let source = Source {
            origin: Origin::named(format!("revision {}", self.revision)),
            tree: Tree::from(&old.0["document"]),
        };
        self.applying.run(client, &plan_all(client, vec![source], false).await?, &Pace::default()).await
    }
}
