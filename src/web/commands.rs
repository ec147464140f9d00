//! The terminal commands that do the same as a plan's page.

use muster_core::model::{Action, LaunchRequest, Plan, Template};
use serde_json::json;

use crate::api::PREFIX;

const CURL: &str = r#"curl -H "Authorization: Bearer $MUSTER_TOKEN""#;

pub struct Commands {
    /// The name and content of the file that both commands read, if they need a file.
    pub file: Option<(String, String)>,
    /// `None` for an old version of a template, which the command line does not launch.
    pub muster: Option<String>,
    pub curl: String,
}

impl Commands {
    /// Names of clusters and teams need no quotes.
    pub fn to_apply(url: &str, plan: &Plan) -> Self {
        let (file, replaces) = (format!("{}.yaml", plan.document.name), plan.action == Action::Replace);
        let request = match plan.cluster_id.zip(plan.base_revision) {
            Some((id, revision)) => {
                let consent = if replaces { "?replace=true" } else { "" };
                format!("-X PUT -H 'If-Match: \"{revision}\"' \\\n  '{url}{PREFIX}/clusters/{id}{consent}'")
            }
            None => format!("\\\n  '{url}{PREFIX}/clusters'"),
        };
        Self {
            muster: Some(format!("muster apply -f {file}{}", if replaces { " --replace" } else { "" })),
            curl: format!("{CURL} --data-binary @{file} {request}"),
            file: Some((file, plan.document.to_yaml())),
        }
    }

    pub fn to_launch(url: &str, template: &Template, request: &LaunchRequest) -> Self {
        let mut words = vec!["muster launch".into(), template.definition.name.clone(), request.name.clone()];
        let flags = [("--team", &request.team), ("--account", &request.account)];
        words.extend(flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", quoted(value.as_ref()?)))));
        words.extend(
            request.parameters.iter().map(|(name, value)| format!("--set {}", quoted(&format!("{name}={value}")))),
        );
        words.extend(request.update.then(|| "--update".into()));

        let mut body = json!(request);
        body.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null() && *value != false));
        let address = format!("{url}{PREFIX}/templates/{}/launch", template.id);
        Self {
            file: None,
            muster: (!request.allow_old).then(|| words.join(" ")),
            curl: format!("{CURL} \\\n  --data-binary {} \\\n  '{address}'", quoted(&body.to_string())),
        }
    }
}

/// Quotes `text` as one word for a POSIX shell.
fn quoted(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "=._-/:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
