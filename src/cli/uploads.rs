//! `upload`, and the uploads that other commands make for their steps.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use muster_core::model::Upload;
use reqwest::{Body, header::CONTENT_LENGTH};
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::{
    client::{Answer, Client},
    files::local::LocalFile,
};

#[derive(clap::Args)]
pub struct UploadFile {
    /// A file on this machine, up to 256 MiB
    file: PathBuf,
    /// The account whose clusters will read it
    #[arg(long)]
    account: String,
    /// The team [default: your only team]
    #[arg(long)]
    team: Option<String>,
}

impl UploadFile {
    pub async fn run(self, client: &Client) -> Result<()> {
        let file = LocalFile::read(self.file, false)?;
        client.show(&send(client, &file, &self.account, self.team.as_deref()).await?, |upload: Upload| upload.uri)
    }
}

/// Sends each file once for each account and team.
#[derive(Default)]
pub struct Uploads(HashSet<String>);

impl Uploads {
    pub async fn send(
        &mut self,
        client: &Client,
        files: &[LocalFile],
        account: Option<&str>,
        team: Option<&str>,
    ) -> Result<()> {
        for file in files {
            let place = format!("{account:?} {team:?} {}", file.key.reference());
            if !self.0.contains(&place) {
                send(client, file, account.unwrap_or_default(), team).await?;
                self.0.insert(place);
            }
        }
        Ok(())
    }
}

async fn send(client: &Client, file: &LocalFile, account: &str, team: Option<&str>) -> Result<Answer> {
    let shown = file.path.display().to_string();
    let content = File::open(&file.path).await.with_context(|| shown.clone())?;
    let size = content.metadata().await?.len();
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = ProgressBar::new(size).with_style(style).with_message(format!("Uploading {shown}"));
    let body = Body::wrap_stream(ReaderStream::with_capacity(bar.wrap_async_read(content), 256 << 10));
    let query = [("account", Some(account)), ("name", Some(&file.key.name)), ("team", team)];
    let answer = client.upload(|request| request.query(&query).header(CONTENT_LENGTH, size).body(body)).await;
    bar.finish_and_clear();
    let answer = answer.map_err(|error| anyhow::anyhow!("cannot upload {shown}: {error:#}"))?;
    ensure!(
        answer.read::<Upload>()?.sha256 == file.key.sha256,
        "{shown} changed while it was being uploaded; try again"
    );
    eprintln!("Uploaded {shown} ({})", HumanBytes(size));
    Ok(answer)
}
