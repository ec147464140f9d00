//! From a pipeline and a day to the document of one run.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use muster_core::{
    model::{Code, DATE_VARIABLE, Issue, LaunchRequest, Origin, ParameterValue, PipelineDefinition, Problem, path},
    schema::{Tree, parse_text, variables},
};
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Error, Result,
        plans::{Draft, Purpose},
        runs::Prepared,
        templates,
    },
    store::{Db, pipelines::PipelineRow},
};

pub type Values = BTreeMap<String, ParameterValue>;

/// A pipeline with its secrets.
pub struct Recipe<'a> {
    pub definition: &'a PipelineDefinition,
    /// As it was written. `None` for a pipeline of a template.
    pub document: Option<Tree>,
    /// For a definition that names no account.
    pub account: Option<&'a str>,
}

impl<'a> Recipe<'a> {
    pub fn of(app: &App, row: &'a PipelineRow) -> Result<Self> {
        let text: Option<String> =
            row.document.as_ref().map(|sealed| app.key.open(&place(row.id), sealed)).transpose()?;
        let document = text.as_deref().map(parse_text).transpose()?;
        Ok(Self { definition: row.definition(), document, account: row.account.as_deref() })
    }

    /// `given` overrides the document's variables, or the template's parameters. Also returns the variables that the run
    /// shows, even if its document does not use them.
    pub async fn prepare(
        &self,
        app: &App,
        db: &mut Db,
        actor: &Actor,
        (date, given): (NaiveDate, &Values),
    ) -> Result<(Prepared, BTreeMap<String, String>)> {
        let (mut document, origin) = match &self.document {
            Some(document) => (with_variables(document.clone(), date, given)?, None),
            None => {
                self.launch(app, db, actor, date, given).await.map(|(document, origin)| (document, Some(origin)))?
            }
        };
        document.set("name", Tree::text(&self.definition.name));
        document.set("team", Tree::text(self.definition.team_name()));
        if let (None, Some(account)) = (document.text_of("account"), self.account) {
            document.set("account", Tree::text(account));
        }
        let parameters = origin.iter().flat_map(|origin| &origin.template.parameters);
        let parameters = parameters.map(|(name, value)| (name.clone(), ParameterValue(value.clone()).to_string()));
        let shown = [(DATE_VARIABLE.into(), date.to_string())];
        let shown = parameters.chain(shown).collect();
        Ok((Prepared::new(document, origin).map_err(|error| self.reworded(error))?, shown))
    }

    /// Plans the run of one day.
    pub async fn draft(&self, app: &App, db: &mut Db, actor: &Actor, date: NaiveDate) -> Result<(Prepared, Draft)> {
        let (prepared, _) = self.prepare(app, db, actor, (date, &Values::new())).await?;
        let draft = prepared.draft(app, db, actor, Purpose::Plan).await.map_err(|error| self.reworded(error))?;
        Ok((prepared, draft))
    }

    async fn launch(
        &self,
        app: &App,
        db: &mut Db,
        actor: &Actor,
        date: NaiveDate,
        given: &Values,
    ) -> Result<(Tree, Origin)> {
        let PipelineDefinition { name, team, template, parameters, account, .. } = self.definition.clone();
        let account = account.or(self.account.map(Into::into));
        let (date, mut request) = (date.to_string(), LaunchRequest { name, team, account, ..LaunchRequest::default() });
        for (name, value) in parameters {
            let declared = Tree::from_pairs([(DATE_VARIABLE.into(), date.clone())]);
            let text = variables::resolve_text(&value.to_string(), declared);
            let text = text
                .map_err(|_| Issue::new(path::field("parameters", &name), "the only variable here is `${var.date}`"))?;
            request.parameters.insert(name, ParameterValue(text.into()));
        }
        request.parameters.extend(given.clone());
        match templates::for_pipeline(app, db, actor, (&template.unwrap_or_default(), &request), &date).await {
            Err(Error::Refused(problem)) if problem.code == Code::NotFound => {
                Err(Issue::new("template", problem.detail).into())
            }
            result => result,
        }
    }

    /// Gives the errors about a run's document the paths that they have in the pipeline.
    pub fn reworded(&self, error: Error) -> Error {
        match error {
            Error::Refused(problem) if !problem.has_own_detail() => {
                let errors = problem.errors.into_iter().map(|issue| self.located(issue)).collect();
                Problem { team: problem.team, ..Problem::of_fields(problem.code, errors) }.into()
            }
            other => other,
        }
    }

    pub fn located(&self, issue: Issue) -> Issue {
        match issue.path.as_str() {
            own if path::is_within(own, "policy") => issue,
            "account" if self.document.is_none() => issue,
            _ if self.document.is_none() => Issue::new("template", issue.to_string()),
            "" => Issue::new("document", issue.message),
            own => Issue::new(format!("document.{own}"), issue.message),
        }
    }
}

pub fn with_variables(mut document: Tree, date: NaiveDate, given: &Values) -> Result<Tree, Issue> {
    variables::declare(&mut document, DATE_VARIABLE, Tree::text(date.to_string()));
    for (name, value) in given {
        let unknown = || Issue::new(path::field(variables::KEY, name), "is not declared in the pipeline's document");
        *variables::declaration(&mut document, name).ok_or_else(unknown)? = Tree::from(&value.0);
    }
    Ok(document)
}

pub fn place(pipeline: Uuid) -> String {
    format!("the document of pipeline {pipeline}")
}
