//! The settings for webhooks and mail.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::{
    app::{App, context::supervisor::Supervisor, notifications::offer_mail},
    notifications::{Channels, Guard, Mailer, Poster},
};

const OFFER_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Default, clap::Args)]
pub struct NotifySettings {
    /// Private ranges that webhooks may reach, over plain HTTP too, such as 10.20.0.0/16,fd00::/8
    #[arg(long, env = "MUSTER_WEBHOOK_ALLOW", value_name = "RANGES")]
    pub webhook_allow: Option<Guard>,
    // It may hold a password, so it has no flag.
    #[arg(skip = std::env::var("MUSTER_WEBHOOK_PROXY").ok())]
    pub webhook_proxy: Option<String>,
    /// The sender of mail, which goes through the server in MUSTER_SMTP_URL
    #[arg(long, env = "MUSTER_MAIL_FROM", value_name = "ADDRESS")]
    pub mail_from: Option<String>,
    // It holds a password, so it has no flag.
    #[arg(skip = std::env::var("MUSTER_SMTP_URL").ok())]
    pub smtp_url: Option<String>,
}

impl NotifySettings {
    pub(super) fn channels(&self) -> Result<Channels> {
        let [url, from] = [&self.smtp_url, &self.mail_from].map(|it| it.as_deref().map(str::trim).unwrap_or_default());
        let mail = match (url, from) {
            ("", "") => None,
            ("", _) => bail!("MUSTER_MAIL_FROM is set, but no mail server; set MUSTER_SMTP_URL too, or neither"),
            (_, "") => bail!("MUSTER_SMTP_URL is set, but no sender; set MUSTER_MAIL_FROM or --mail-from too"),
            _ => Some(Mailer::new(url, from)?),
        };
        let proxy = self.webhook_proxy.as_deref().map(str::trim).filter(|proxy| !proxy.is_empty()).map(|proxy| {
            let url = url::Url::parse(proxy).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let proxy = url.and_then(|url| reqwest::Proxy::https(url).ok());
            proxy.ok_or_else(|| anyhow::anyhow!("MUSTER_WEBHOOK_PROXY must look like http://proxy.example.com:3128"))
        });
        Ok(Channels { http: Poster::new(self.webhook_allow.clone().unwrap_or_default(), proxy.transpose()?), mail })
    }
}

/// If this process has a mail server, regularly announces that to the other processes, so that they queue mail.
pub(super) async fn announce_mail(app: &App, loops: &mut Supervisor) -> Result<()> {
    if app.channels.mail.is_some() {
        offer_mail(app).await?;
        loops.every("mail_offer", OFFER_EVERY.as_secs(), |app| async move { offer_mail(&app).await });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        settings: NotifySettings,
    }

    #[test]
    fn faulty_or_half_given_settings_stop_the_start() {
        let parse = |ranges| Command::try_parse_from(["muster", "--webhook-allow", ranges]).map(|it| it.settings);
        assert!(parse("").is_ok() && parse("10.20.0.0/16,fd00::/8").is_ok());
        assert!(parse("intranet").err().unwrap().to_string().contains("`intranet` is not a range"));

        let has_mail = |url: &str, from: &str| {
            let settings = NotifySettings {
                webhook_allow: None,
                smtp_url: Some(url.into()),
                mail_from: Some(from.into()),
                webhook_proxy: None,
            };
            settings.channels().map(|channels| channels.mail.is_some()).map_err(|error| error.to_string())
        };
        assert_eq!(has_mail("", ""), Ok(false));
        assert_eq!(has_mail("smtp://localhost", "muster@example.com"), Ok(true));
        assert!(has_mail("smtp://localhost", "").unwrap_err().contains("no sender"));
        assert!(has_mail("", "muster@example.com").unwrap_err().contains("no mail server"));
    }
}
