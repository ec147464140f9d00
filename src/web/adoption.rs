//! Discovering the clusters in an account, and adopting them.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Account, Action, Code, Discovered, Page, Plan, Problem},
    schema::{Tree, read_as},
};

use super::{
    Site,
    page::{Frame, Outcome, PageError, go_to, link, show_with, why_not},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Error,
    clusters::adoption::{self, Adoption},
    context::lookup,
    policies::admission,
};

/// After this long, the page says how far a long list has come.
const WAIT_SECONDS: u16 = 20;

pub fn routes() -> Vec<Route> {
    vec![get("/accounts/{account}/discover", discover), post("/accounts/{account}/discover", adopt)]
}

#[derive(Template)]
#[template(path = "discover.html")]
struct DiscoverPage<'a> {
    frame: Frame,
    account: Account,
    fields: &'a Fields,
    teams: Vec<String>,
    why_not: Option<String>,
    rows: Vec<Row>,
    more: Option<String>,
    problem: Option<&'a Problem>,
}

struct Row {
    found: Discovered,
    verdict: Option<Verdict>,
}

enum Verdict {
    /// The result of a dry run: the plan, and the YAML of the document that would be stored.
    Would(Box<Plan>, String),
    Adopted(uuid::Uuid),
    Refused(Box<Problem>),
}

impl DiscoverPage<'_> {
    fn is_still_listing(&self) -> bool {
        self.problem.is_some_and(|problem| problem.code == Code::StillListing)
    }

    /// What was typed into one of a row's controls.
    fn typed(&self, control: &str, row: &Row) -> Option<&str> {
        let name = format!("{control}:{}", row.found.provider_id);
        self.fields.get(&name).map(|_| self.fields.raw(&name))
    }
}

async fn discover(State(site): State<Site>, visitor: Visitor, Named(account): Named, query: Fields) -> Outcome {
    page(&site, &visitor, &account, &query, Vec::new(), None).await
}

/// Each cluster is adopted or refused independently.
async fn adopt(State(site): State<Site>, Named(account): Named, Posted(visitor, fields): Posted) -> Outcome {
    fields.check_size()?;
    let mut verdicts = Vec::new();
    for id in fields.with_prefix("pick:") {
        verdicts.push((id.to_owned(), adopt_one(&site, &visitor, &account, id, &fields).await?));
    }
    let refused = verdicts.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Refused(_))).count();
    let detail = match verdicts.as_slice() {
        [] => Some("Select the clusters to adopt.".into()),
        [(_, Verdict::Adopted(id))] => return go_to(format!("/clusters/{id}")),
        all if all.iter().all(|(_, verdict)| matches!(verdict, Verdict::Adopted(_))) => return go_to("/clusters"),
        all => (refused > 0).then(|| format!("{refused} of {} cannot be adopted. Each says why below.", all.len())),
    };
    let problem = detail.map(|detail| Problem::new(Code::InvalidRequest, detail));
    page(&site, &visitor, &account, &fields, verdicts, problem).await
}

async fn adopt_one(
    site: &Site,
    visitor: &Visitor,
    account: &str,
    id: &str,
    fields: &Fields,
) -> Result<Verdict, PageError> {
    let shared = ["region", "team", "observe_only", "dry_run"].map(|name| (name, fields.raw(name)));
    let own = ["name", "document"].map(|name| (name, fields.raw(&format!("{name}:{id}"))));
    let pairs = [("account", account), ("provider_id", id)].into_iter().chain(shared).chain(own);
    let request = Tree::from_pairs(pairs.map(|(name, value)| (name.into(), value.into())));
    Ok(match adoption::adopt(&site.app, &visitor.actor, &request).await {
        Ok(Adoption::DryRun(plan)) => {
            let yaml = plan.document.to_yaml();
            Verdict::Would(plan, yaml)
        }
        Ok(Adoption::Accepted(accepted)) => Verdict::Adopted(accepted.cluster.id),
        Err(Error::Refused(problem)) if problem.code == Code::Forbidden => return Err((*problem).into()),
        Err(error) => Verdict::Refused(Box::new(error.into_problem())),
    })
}

async fn page(
    site: &Site,
    visitor: &Visitor,
    account: &str,
    fields: &Fields,
    mut verdicts: Vec<(String, Verdict)>,
    problem: Option<Problem>,
) -> Outcome {
    let account = lookup::view_account(&site.app, &visitor.actor, account).await?;
    let mut filter = Tree::from_pairs(["region", "cursor"].map(|name| (name.into(), fields.raw(name).into())));
    filter.set("wait", Tree::bare(WAIT_SECONDS));
    let listed = async { adoption::discover(&site.app, &visitor.actor, &account.name, &read_as(&filter)?).await };
    let (page, problem) = match listed.await {
        Ok(page) => (page, problem),
        Err(error) => (Page { items: Vec::new(), next_cursor: None }, Some(error.into_problem())),
    };
    let row = |found: Discovered| {
        let index = verdicts.iter().position(|(id, _)| *id == found.provider_id);
        Row { verdict: index.map(|index| verdicts.swap_remove(index).1), found }
    };
    let more = |cursor: String| link("", &[("region", fields.get("region")), ("cursor", Some(&cursor))]);
    let (rows, more) = (page.items.into_iter().map(row).collect(), page.next_cursor.map(more));
    let (app, actor) = (&site.app, &visitor.actor);
    let allowed = admission::teams_for_documents_among(app, actor, |team| actor.may_use(&account, team)).await;
    let (teams, why_not) = (allowed.as_ref().cloned().unwrap_or_default(), why_not(allowed)?);
    let problem = problem.as_ref();
    show_with(problem, DiscoverPage { frame: visitor.frame(), account, fields, teams, why_not, rows, more, problem })
}
