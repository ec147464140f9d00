//! `template …` and `launch`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use muster_core::model::{
    Action, LaunchRequest, Me, ObjectType, Page, Parameter, ParameterValue, Plan, Role, Template, TemplateDefinition,
};
use reqwest::{Method, RequestBuilder};

use super::{
    Changing, assignment,
    client::{Answer, Client},
    confirm,
    files::read_object,
    listing::{self, Column, cell, time},
    progress, render,
};

#[derive(clap::Args)]
pub struct Templates {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List templates
    List,
    /// Show a template and its parameters
    Show {
        #[command(flatten)]
        which: Which,
        /// Print it as YAML instead, for editing and saving
        #[arg(long)]
        yaml: bool,
    },
    /// Add a template, or save a new version of it
    Save {
        /// The template as JSON or YAML, or - for standard input
        #[arg(short, long, value_name = "PATH")]
        file: PathBuf,
    },
    /// Show which launches and clusters would be refused with a template, and save nothing
    Preview {
        /// The template as JSON or YAML, or - for standard input
        #[arg(short, long, value_name = "PATH")]
        file: PathBuf,
    },
    /// List a template's versions
    Versions(Which),
    /// Delete a template with all its versions; its clusters stay
    Delete {
        #[command(flatten)]
        which: Which,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Which {
    /// The template's name or id
    template: String,
    /// The team, if you are in several
    #[arg(long)]
    team: Option<String>,
}

#[derive(clap::Args)]
pub struct Launch {
    #[command(flatten)]
    which: Which,
    /// The cluster's name
    name: String,
    /// A parameter's value; repeat it for each
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
    /// The cloud account, if the team has several of this kind
    #[arg(long)]
    account: Option<String>,
    /// Change the live cluster of this name; what is not set keeps its value
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    changing: Changing,
}

const VERSION: &[Column] = &[
    ("VERSION", |it| cell(&it["version"])),
    ("SAVED", |it| time(&it["saved_at"])),
    ("BY", |it| cell(&it["author"])),
    ("TITLE", |it| cell(&it["title"])),
];

impl Templates {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.command {
            Command::List => client.show(&client.all(client.get(&["templates"])).await?, table),
            Command::Show { which, yaml: false } => client.show(&which.fetch(client).await?, describe),
            Command::Show { which, yaml: true } => {
                let answer = which.fetch(client).await?;
                let yaml = serde_saphyr::to_string(&answer.read::<Template>()?.definition)?;
                client.show(&answer, |_: Template| yaml.trim_end().into())
            }
            Command::Save { file } => client.show(&save(client, &file).await?, |template: Template| {
                let warnings: String =
                    template.warnings.iter().map(|it| format!("\n{}", render::warning(it))).collect();
                describe(template) + &warnings
            }),
            Command::Preview { file } => {
                let template = read_object(&file, ObjectType::Template)?.to_string();
                client.show(
                    &client.send(client.request(Method::POST, &["template-previews"]).body(template)).await?,
                    render::preview,
                )
            }
            Command::Versions(Which { template, team }) => {
                let all =
                    client.all(client.get(&["templates", &template, "versions"]).query(&[("team", team)])).await?;
                listing::table(client, &all, VERSION, "")
            }
            Command::Delete { which, yes } => {
                let Template { id, definition, .. } = which.fetch(client).await?.read()?;
                confirm(&format!("Delete the template {} of {}?", definition.name, scope(&definition)), yes)?;
                let request = client.request(Method::DELETE, &["templates", &id.to_string()]);
                client.delete(request, &format!("Deleted {}.", definition.name)).await
            }
        }
    }
}

impl Which {
    async fn fetch(&self, client: &Client) -> Result<Answer> {
        client.send(client.get(&["templates", &self.template]).query(&[("team", &self.team)])).await
    }
}

impl Launch {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Template { id, version, .. } = self.which.fetch(client).await?.read()?;
        let request = LaunchRequest {
            name: self.name,
            team: self.which.team,
            account: self.account,
            parameters: self.parameters.into_iter().map(|(key, value)| (key, ParameterValue(value.into()))).collect(),
            version: Some(version),
            allow_old: false,
            update: self.update,
        };
        let to = |action: &str| -> RequestBuilder {
            client.request(Method::POST, &["templates", &id.to_string(), action]).json(&request)
        };
        let plan: Plan = client.send(to("plan")).await?.read()?;
        client.tell(&render::plan(&plan));
        ensure!(plan.obstacle.is_none(), "nothing was changed: the plan cannot be applied");
        if let Some(violation) = plan.violations.first() {
            bail!("nothing was changed: the plan is against the team's policy: {violation}");
        }
        match plan.action {
            Action::Create => confirm(&format!("Launch {}?", request.name), self.changing.yes)?,
            Action::Update | Action::Replace => confirm(&format!("Change {}?", request.name), self.changing.yes)?,
            Action::None => {}
        }
        progress::follow(client, client.send(to("launch")).await?, self.changing.no_wait).await
    }
}

/// A file with no team is for all teams if an admin saves it, and otherwise for the one that they maintain.
async fn save(client: &Client, file: &Path) -> Result<Answer> {
    let template = read_object(file, ObjectType::Template)?;
    let name = template.text_of("name").unwrap_or_default();
    let existing: Page<Template> = client.all(client.get(&["templates"])).await?.read()?;
    let me: Me = client.send(client.get(&["me"])).await?.read()?;
    let maintained: Vec<&str> = me.teams.iter().filter(|it| it.role == Role::Maintainer).map(|it| &*it.name).collect();
    let team = template.text_of("team").or(match maintained.as_slice() {
        [only] if !me.admin => Some(*only),
        _ => None,
    });
    let is_it = |it: &&Template| it.definition.name == name && it.definition.team.as_deref() == team;
    let request = match existing.items.iter().find(is_it) {
        Some(known) => client.request(Method::PUT, &["templates", &known.id.to_string()]),
        None => client.request(Method::POST, &["templates"]),
    };
    client.send(request.body(template.to_string())).await
}

fn scope(definition: &TemplateDefinition) -> &str {
    definition.team.as_deref().unwrap_or("all teams")
}

fn table(page: Page<Template>) -> String {
    if page.items.is_empty() {
        return "No templates. A maintainer adds one with `muster template save -f FILE`.".into();
    }
    let row = |Template { kind, version, definition, .. }: Template| {
        vec![definition.name.clone(), kind, scope(&definition).into(), version.to_string(), definition.title]
    };
    render::table(&["NAME", "KIND", "TEAM", "VERSION", "TITLE"], page.items.into_iter().map(row))
}

fn describe(Template { kind, version, author, saved_at, definition, .. }: Template) -> String {
    let facts = render::facts([
        ("name", Some(definition.name.clone())),
        ("title", Some(definition.title.clone())),
        ("description", definition.description.clone()),
        ("kind", Some(kind)),
        ("team", Some(scope(&definition).into())),
        ("version", Some(format!("{version}, by {author}, {}", render::ago(saved_at)))),
    ]);
    if definition.parameters.is_empty() {
        return facts;
    }
    let row = |it: &Parameter| {
        let default = it.default.as_ref().map_or("(required)".into(), ToString::to_string);
        vec![it.name.clone(), it.label.clone(), default, it.bounds()]
    };
    let parameters = render::table(&["PARAMETER", "LABEL", "DEFAULT", "TAKES"], definition.parameters.iter().map(row));
    format!("{facts}\n\n{parameters}")
}
