//! aiosmtpd on loopback, which takes mail only after a login.

use muster::server::ServeSettings;
use serde_json::Value;
use tempfile::TempDir;

use super::process::{Running, python};

pub struct Mailbox {
    pub url: String,
    server: Running,
    _home: TempDir,
}

impl Mailbox {
    pub const PASSWORD: &str = "planted/smtp@password";

    pub async fn start() -> Self {
        let home = TempDir::new().unwrap();
        let mut server = Running::start(python("smtp_server.py", home.path()).arg(Self::PASSWORD));
        let password = percent_encoding::utf8_percent_encode(Self::PASSWORD, percent_encoding::NON_ALPHANUMERIC);
        Self { url: format!("smtp://muster:{password}@127.0.0.1:{}", server.says("port").await), server, _home: home }
    }

    pub fn serve(&self, settings: &mut ServeSettings) {
        settings.work.notify.smtp_url = Some(self.url.clone());
        settings.work.notify.mail_from = Some("Muster <muster@example.com>".into());
    }

    /// The mail since it was last taken, by recipient: `to`, `headers`, `type` and `body`, as Python reads them.
    pub async fn take(&mut self) -> Vec<Value> {
        self.server.tell("take").await;
        serde_json::from_str(&self.server.says("taken").await).unwrap()
    }
}
