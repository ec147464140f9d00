//! `api`: any route, with the saved login.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use muster_core::model::MAX_BATCH_BYTES;
use reqwest::{Method, header::CONTENT_TYPE};

use super::{
    client::{Answer, Client},
    files::{bytes_within, name_of},
    terminal::Harmless,
};

#[derive(clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "It prints the answer, and exits 1 if the request was refused. The server's /docs lists the routes."
)]
pub struct Api {
    /// Such as POST [default: GET]
    method: Option<String>,
    /// Below /api/v1, such as /clusters?team=data
    path: String,
    /// The body as JSON or YAML; @FILE reads a file, and @- standard input
    #[arg(short, long, value_name = "BODY")]
    data: Option<String>,
    /// One more header; repeat it for each
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Print the status and the headers too, on standard error
    #[arg(short, long, conflicts_with = "paginate")]
    include: bool,
    /// Fetch every page of a list, and print them as one
    #[arg(long, conflicts_with = "data")]
    paginate: bool,
}

impl Api {
    pub async fn run(self, client: &Client) -> Result<()> {
        ensure!(self.method.is_some() || self.data.is_none(), "with --data, give the method too, such as POST");
        let method = self.method.as_deref().unwrap_or("GET");
        let unknown = || format!("`{method}` is not a method; write GET, POST, PUT, PATCH or DELETE");
        let method: Method = method.to_uppercase().parse().ok().with_context(unknown)?;
        ensure!(!self.paginate || method == Method::GET, "--paginate is only for GET");
        let client = &client.printing_json();
        let mut request = client.request_as_typed(method, &self.path)?;
        for header in &self.headers {
            let (name, value) =
                header.split_once(':').with_context(|| format!("-H {header}: expected `NAME: VALUE`"))?;
            request = request.header(name.trim(), value.trim());
        }
        ensure!(request.try_clone().is_some(), "-H: a header has a character that HTTP does not allow");
        if self.paginate {
            return client.all_pages(request).await.map(|list| list.print());
        }
        if let Some(data) = self.data {
            request = request.body(match data.strip_prefix('@').map(PathBuf::from) {
                Some(file) => bytes_within(&file, MAX_BATCH_BYTES).with_context(|| name_of(&file))?,
                None => data.into(),
            });
        }
        let response = client.open(request).await?;
        if self.include {
            eprintln!("{}", response.status());
            response
                .headers()
                .iter()
                .for_each(|(name, value)| eprintln!("{name}: {}", value.to_str().unwrap_or_default()));
        }
        if response.headers().get(CONTENT_TYPE).is_some_and(|sort| sort == "application/json") {
            Answer(response.json().await?).print();
            return Ok(());
        }
        let out = std::io::stdout();
        let mut out: Box<dyn Write> = if out.is_terminal() { Box::new(Harmless::new(out)) } else { Box::new(out) };
        let mut chunks = response.bytes_stream();
        while let Some(chunk) = chunks.next().await {
            // The reader has gone, as after `| head`.
            if out.write_all(&chunk?).and_then(|()| out.flush()).is_err() {
                break;
            }
        }
        Ok(())
    }
}
