//! Checks a template against a team's policy and secrets, before anybody launches it.

use muster_core::{
    model::{Account, Document, Issue, Issues, JobType, Paging, Policy, Team, TemplateDefinition, path},
    policy::{self, Rulebook},
    schema::{Tree, read, references},
    templating::{Blueprint, Values, extremes, sample},
};
use muster_providers::Kind;
use uuid::Uuid;

use super::check::{EXAMPLE, REGIONS, of_document, of_parameter, usual_values};
use crate::{
    app::{
        App, Result,
        context::kinds,
        documents::{self, secrets::lacking},
        policies::admission::AdmissionRequest,
    },
    store::{Db, accounts, policies, secrets, teams},
};

/// A launch decides these, unless the template sets them.
const GIVEN_AT_LAUNCH: [&str; 5] = ["name", "account", "spec.name", "spec.cluster_name", "spec.region"];

/// Errors refuse a save: a team's own template breaks its policy at the defaults. All else is a warning.
pub(in crate::app) async fn on_saving(app: &App, db: &mut Db, definition: &TemplateDefinition) -> Result<Issues> {
    let (mut issues, shape) = (Issues::default(), kinds::stored(definition.kind())?.document_shape());
    let referred_to = references::find(shape, &definition.document);
    for team in teams_that_launch(db, definition).await? {
        let policy = policies::of(db, team.id).await?;
        let Issues { errors, mut warnings } = against(app, db, (&team, &policy), definition).await?;
        if !referred_to.is_empty() {
            let known = secrets::current(db, team.id, &Vec::from_iter(referred_to.iter().map(|it| &*it.name))).await?;
            let unknown = referred_to.iter().filter(|it| known.iter().all(|row| row.name != it.name));
            issues.warnings.extend(unknown.map(|it| Issue::new(of_document(&it.path), lacking(&team.name, &it.name))));
        }
        match definition.team {
            Some(_) => issues.errors = errors,
            None => warnings.extend(errors),
        }
        let refused =
            |it: Issue| Issue::new(it.path, format!("the policy of `{}` refuses this: {}", team.name, it.message));
        issues.warnings.extend(warnings.into_iter().map(refused));
    }
    Ok(issues)
}

/// The template's own team, or each team that has an account for it.
pub(in crate::app) async fn teams_that_launch(db: &mut Db, definition: &TemplateDefinition) -> Result<Vec<Team>> {
    if let Some(team) = &definition.team {
        return Ok(Vec::from_iter(teams::find(db, team).await?));
    }
    let (mut all, accounts) = (teams::list(db, None, &Paging::all().window()?).await?, accounts::all(db).await?);
    all.retain(|team| accounts.iter().any(|account| fits(account, definition, team)));
    Ok(all)
}

pub(in crate::app) fn fits(account: &Account, definition: &TemplateDefinition, team: &Team) -> bool {
    account.kind == definition.kind() && !account.read_only && account.teams.contains(&team.name)
}

/// The errors are what `policy` has against the defaults. The warnings are about the other bounds and choices.
pub(in crate::app) async fn against(
    app: &App,
    db: &mut Db,
    (team, policy): (&Team, &Policy),
    definition: &TemplateDefinition,
) -> Result<Issues> {
    let mut issues = Issues::default();
    if *policy == Policy::default() {
        return Ok(issues);
    }
    let (kind, mut accounts) = (kinds::stored(definition.kind())?, accounts::all(db).await?);
    accounts.retain(|account| fits(account, definition, team));
    let rules = Rulebook::new(&policy.rules, kind.about().name, kind.document_shape());
    let trial =
        Trial { app, kind, team, policy, rules, accounts, blueprint: documents::templates::blueprint(definition)? };
    let usual = usual_values(&definition.parameters);
    let at_defaults = trial.violations(db, &usual).await?;
    for (index, parameter) in definition.parameters.iter().enumerate() {
        for (bound, value) in extremes(parameter).into_iter().filter(|(_, value)| *value != usual[&parameter.name]) {
            let values = usual.clone().into_iter().chain([(parameter.name.clone(), value.clone())]).collect();
            let mut found = trial.violations(db, &values).await?.into_iter();
            if let Some(fault) = found.find(|fault| at_defaults.iter().all(|known| known.path != fault.path)) {
                issues.warn(of_parameter(index, &bound), format!("with {}={value}, {fault}", parameter.name));
            }
        }
    }
    for fault in at_defaults {
        let owner = trial.blueprint.parameter_at(&fault.path);
        match owner.zip(definition.parameters.iter().position(|it| Some(it) == owner)) {
            Some((parameter, index)) if parameter.default.is_some() => {
                issues.error(of_parameter(index, "default"), fault.to_string())
            }
            Some((parameter, index)) => issues.warn(
                path::item("parameters", index),
                format!("with {}={}, {fault}", parameter.name, usual[&parameter.name]),
            ),
            None if path::is_within(&fault.path, "policy") => issues.errors.push(fault),
            None => issues.error(of_document(&fault.path), fault.message),
        }
    }
    Ok(issues)
}

struct Trial<'a> {
    app: &'a App,
    kind: &'static dyn Kind,
    team: &'a Team,
    policy: &'a Policy,
    rules: Rulebook,
    accounts: Vec<Account>,
    blueprint: Blueprint<'a>,
}

impl Trial<'_> {
    /// What the policy has against a launch with these values in an empty team.
    async fn violations(&self, db: &mut Db, values: &Values) -> Result<Vec<Issue>> {
        let Ok(mut input) = self.blueprint.render(values) else { return Ok(Vec::new()) };
        input.set("name", Tree::text(EXAMPLE));
        input.set("team", Tree::text(&self.team.name));
        self.rules.fill(&mut input, None);
        let value = read(self.kind.document_shape(), &input).0;
        let document: Document = documents::from_value(value.clone())?;
        let mut usable =
            self.accounts.iter().filter(|it| document.account.as_ref().is_none_or(|name| *name == it.name));
        let account = usable.next().filter(|_| usable.next().is_none());
        let region = documents::outline(self.kind, &document, account.map_or(REGIONS[0], |it| &it.region))?.region;
        let request = AdmissionRequest {
            app: self.app,
            kind: self.kind,
            team_id: self.team.id,
            team: &self.team.name,
            account_id: account.map_or(Uuid::nil(), |account| account.id),
            region: &region,
            live: None,
            document: &document,
            job_type: Some(JobType::Create),
            resize: None,
            origin: None,
        };
        let (mut found, footprint) = request.alone(db, self.policy).await?;
        found.retain(|fault| {
            let is_open = fault.path == "name" || path::get(&value, &fault.path).is_none();
            let is_made_up = self.blueprint.parameter_at(&fault.path).is_some_and(|it| sample(it).is_none());
            let is_up_to_launch = is_open && GIVEN_AT_LAUNCH.contains(&&*fault.path);
            !is_made_up && !is_up_to_launch
        });
        found.extend(policy::exceeded_limits(self.policy, &footprint, "one such cluster takes"));
        Ok(found)
    }
}
