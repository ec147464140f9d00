//! `export --out`, which writes an installation as a folder that `apply` takes, and `schema`.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use muster_core::{
    model::{Cluster, ClusterState, ExportedObject, Page, REDACTED, counted},
    schema::{Tree, references::each_text},
};
use serde_json::Value;

use super::{
    client::{Answer, Client},
    files::{name_of, places_of_secrets},
};
use crate::app::objects::schemas;

const REQUESTS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Schema {
    /// any, a type of object such as team, or a kind such as aws-emr
    #[arg(group = "what")]
    name: Option<String>,
    /// Write NAME.json in this folder, for every name unless one is given
    #[arg(long, value_name = "FOLDER", group = "what")]
    out: Option<PathBuf>,
}

impl Schema {
    pub fn run(self) -> Result<()> {
        for name in self.name.map_or_else(schemas::names, |name| vec![name]) {
            let schema = Answer(schemas::named(&name).map_err(|error| error.into_problem())?);
            let Some(folder) = &self.out else {
                schema.print();
                continue;
            };
            let file = folder.join(format!("{name}.json"));
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, format!("{:#}\n", schema.0)));
            written.with_context(|| name_of(&file))?;
            eprintln!("Wrote {}", file.display());
        }
        Ok(())
    }
}

/// The folder is flat, so that `apply -f` needs no `-R`.
pub async fn write_folder(client: &Client, folder: &Path) -> Result<()> {
    let is_empty = fs::read_dir(folder).map_or(true, |mut entries| {
        entries.all(|entry| entry.is_ok_and(|entry| entry.file_name().as_encoded_bytes().starts_with(b".")))
    });
    ensure!(is_empty, "{} is not empty, so nothing was written; name a new folder", folder.display());
    let (mut files, mut environment) = (Vec::new(), BTreeSet::new());
    let objects: Page<ExportedObject> = serde_json::from_value(client.all(client.get(&["objects"])).await?.0)?;
    for ExportedObject { object, name, team, mut file } in objects.items {
        let stem = [Some(object.to_string()), team, Some(name)].into_iter().flatten().collect::<Vec<_>>().join(".");
        if let Some(secrets) = places_of_secrets(object).and_then(|key| file.get_mut(key)) {
            each_text(secrets, "", &mut |text, at| {
                if text == REDACTED {
                    *text = format!("${{env.{}}}", new_variable(&format!("{stem}.{at}"), &mut environment));
                }
            });
        }
        files.push((stem, file));
    }
    let (clusters, left_out) = clusters(client).await?;
    let has_clusters = !clusters.is_empty();
    files.extend(clusters);

    fs::create_dir_all(folder).with_context(|| name_of(folder))?;
    for (stem, content) in &files {
        // The names come from the server, and must not lead out of the folder.
        let file = folder.join(format!("{}.yaml", stem.replace(['/', '\\'], "_")));
        let text = Tree::from(content).to_yaml();
        fs::File::create_new(&file).and_then(|mut it| it.write_all(text.as_bytes())).with_context(|| name_of(&file))?;
    }
    say!("Wrote {} to {}.", counted(files.len() as u64, "file"), folder.display());
    let redacted =
        files.iter().filter(|(_, file)| file.to_string().contains(REDACTED)).map(|(stem, _)| format!("{stem}.yaml"));
    let notes = [
        (
            "The secrets come from these environment variables. With --keep-secrets, you do not need them on this installation",
            Vec::from_iter(environment),
        ),
        (
            "These files have `[redacted]` for a password, which only this installation can fill in. Use `${secret.NAME}` there",
            redacted.collect(),
        ),
        ("These clusters were left out", left_out),
    ];
    for (note, items) in notes.into_iter().filter(|(_, items)| !items.is_empty()) {
        say!("\n{note}:\n  {}", items.join("\n  "));
    }
    if has_clusters {
        say!(
            "\nOn another installation, applying a cluster's file starts a second cluster. To move one, adopt it first."
        );
    }
    Ok(())
}

/// Such as `ACCOUNT_PROD_SECRET_ACCESS_KEY`. Names that differ only in their signs get a number.
fn new_variable(words: &str, taken: &mut BTreeSet<String>) -> String {
    let words = words.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem = words.collect::<Vec<_>>().join("_").to_uppercase();
    let mut candidates = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    candidates.find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// The documents of the live clusters that Muster manages, and the clusters whose documents would do harm.
async fn clusters(client: &Client) -> Result<(Vec<(String, Value)>, Vec<String>)> {
    let managed = client.get(&["clusters"]).query(&[("ended", false), ("observe_only", false)]);
    let listed = client.all(managed).await?.read::<Page<Cluster>>()?.items;
    let fetches = listed.iter().map(|cluster| client.persist(client.get(&["clusters", &cluster.id.to_string()])));
    let answers: Vec<Answer> = stream::iter(fetches).buffered(REQUESTS_AT_ONCE).try_collect().await?;
    let (mut files, mut left_out) = (Vec::new(), Vec::new());
    for mut answer in answers {
        let Cluster { name, team, account, state, document, .. } = answer.read()?;
        let why = match document {
            None => "its document cannot be read",
            Some(_) if state.has_ended() || state == ClusterState::Terminating => "it is ending",
            Some(document) if document.is_transient() => "it is a run, which each apply would start again",
            Some(_) => {
                let mut document = answer.0["document"].take();
                // The account may have been renamed.
                document["account"] = account.into();
                files.push((format!("cluster.{team}.{name}"), document));
                continue;
            }
        };
        left_out.push(format!("{team}/{name}: {why}"));
    }
    Ok((files, left_out))
}
