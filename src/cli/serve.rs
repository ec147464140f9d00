//! `serve`, and the sign-in instructions that it prints.

use std::path::Path;

use anyhow::Result;
use console::style;
use muster_core::model::TokenRequest;

use super::login::{Saved, write_private};
use crate::{
    api,
    app::App,
    auth::{self, sign_in, tokens},
    server::{self, ServeSettings, Server},
    web,
};

const HEADER_START: &str = "Authorization: Bearer ";

pub async fn run(settings: ServeSettings) -> Result<()> {
    let told_to_stop = server::stop_signal()?;
    let mut server = Server::prepare(&settings).await?;
    let ending = async {
        welcome(&server, &settings).await?;
        server.listen();
        server::until_stopped(server.app(), told_to_stop).await
    };
    let ending = ending.await;
    server.stop().await;
    ending
}

async fn welcome(server: &Server, settings: &ServeSettings) -> Result<()> {
    let (app, url) = (server.app(), &server.url);
    let mut lines = vec![format!("{} {url}", style("Muster is running at").bold()), String::new()];
    // Service output ends up in logs, so print no sign-in link once the admin has a password, except in a sandbox.
    if settings.sandbox || !auth::first_admin_has_password(app).await? {
        lines.push(format!("  Sign in (works once):  {}", admin_link(app, url).await?));
        match keep_local_token(server, settings).await {
            Ok(header) => lines.push(format!(
                "  Call the API:          curl -H {header} {}{}/clusters",
                server.local_url,
                api::PREFIX
            )),
            Err(error) => tracing::warn!("could not save a token for this machine: {error:#}"),
        }
    }
    lines.push(format!("  API reference:         {url}/docs"));
    if let Some(sandbox) = &server.sandbox_url {
        lines.push(format!("  Simulated clouds:      {sandbox} (no real machine is started)"));
    }
    if let Some(account) = &server.local_account {
        lines.push(format!("  Local Spark:           the account `{account}` (its steps run on this machine)"));
    }
    say!("\n{}\n", lines.join("\n"));
    Ok(())
}

/// Keeps one admin token for curl and the client commands on this machine. Returns curl's argument for it.
async fn keep_local_token(server: &Server, settings: &ServeSettings) -> Result<String> {
    let (app, file) = (server.app(), settings.storage.data_dir()?.join("admin.header"));
    let token = match still_good(app, &file).await {
        Some(token) => token,
        None => admin_token(app, "this machine").await?,
    };
    write_private(&file, &format!("{HEADER_START}{token}\n"))?;
    let saved = Saved { url: server.local_url.clone(), token, token_id: None, installation: Some(app.installation) };
    if let Err(error) = saved.save_unless_taken() {
        tracing::warn!("could not save a login for the client commands: {error:#}");
    }
    Ok(format!("'@{}'", file.display().to_string().replace('\'', r"'\''")))
}

async fn still_good(app: &App, file: &Path) -> Option<String> {
    let token = std::fs::read_to_string(file).ok()?.trim().strip_prefix(HEADER_START)?.to_owned();
    tokens::bearer(app, tokens::verify(app, &token).ok()?.id).await.ok().map(|_| token)
}

pub async fn admin_token(app: &App, name: &str) -> Result<String> {
    Ok(tokens::create(app, &auth::first_admin(app).await?, &TokenRequest::named(name)).await?.token)
}

pub async fn admin_link(app: &App, url: &str) -> Result<String> {
    Ok(web::link_url(url, &sign_in::issue_link(app, &auth::first_admin(app).await?).await?))
}
