//! What all pages share: the frame around them, and how results and errors become responses.

use askama::Template;
use axum::{
    Extension,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use muster_core::model::{Event, EventType, PauseReason, Problem};

use crate::app::Error;

pub type Outcome = Result<Response, PageError>;

/// What `layout.html` needs to know.
pub struct Frame {
    pub user: String,
    pub csrf: String,
    /// The address of the page, for its forms to come back to.
    pub page: String,
    /// Identifies the user to whom the forms belong, even after the sign-in has ended.
    pub form_owner: String,
    pub admin: bool,
    /// Whether the user is a maintainer of any team.
    pub maintainer: bool,
    /// Whether the user is a member of any team, and so can create clusters.
    pub member: bool,
    /// The teams that the user is in.
    pub teams: Vec<String>,
    /// Whether the user sees the costs of teams whose clusters they do not see.
    pub reads_other_costs: bool,
    pub lacks_password: bool,
    pub pause: Option<PauseReason>,
}

impl Frame {
    /// Whether the user may open the clusters of `team`.
    pub fn sees(&self, team: &str) -> bool {
        self.admin || self.teams.iter().any(|own| own == team)
    }

    /// Somebody from finance may be in no team, and then has only costs and savings to see.
    pub fn has_team(&self) -> bool {
        self.admin || !self.teams.is_empty()
    }

    /// A name for their first cluster that nobody else in the team is offered.
    pub fn first_cluster(&self) -> String {
        format!("{:.44}-first", self.user.replace(['.', '_'], "-"))
    }

    /// The address and the name of each page under Settings that the visitor may open.
    pub fn settings(&self) -> Vec<(&'static str, &'static str)> {
        let all = [
            ("/teams", "Teams", true),
            ("/accounts", "Accounts", true),
            ("/access-keys", "Access keys", true),
            ("/prices", "Prices", true),
            ("/users", "Users", self.admin),
            ("/sso", "Single sign-on", self.admin),
            ("/webhooks", "Webhooks", self.maintainer),
            ("/audit", "Audit log", self.maintainer),
            ("/docs", "API", true),
        ];
        all.into_iter().filter_map(|(href, label, is_open)| is_open.then_some((href, label))).collect()
    }
}

pub enum PageError {
    /// With the page to come back to.
    SignInFirst(Option<String>),
    Problem(Box<Problem>),
}

/// On a response that is a `PageError`: the handler has left it to `submission` to lead back to the form.
#[derive(Clone, Copy)]
pub enum Unhandled {
    SignedOut,
    Refusal,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    problem: &'a Problem,
}

impl ErrorPage<'_> {
    fn advice(&self) -> &'static str {
        match self.problem.status {
            403 if self.problem.detail.starts_with("Only an admin") => "Ask an admin.",
            403 => "A maintainer of your team, or an admin, can do it or give you the role.",
            404 => "Check the address. What belongs to a team that you are not in looks like this too.",
            500 => "If it happens again, tell whoever runs Muster, with the time.",
            502 => "Muster itself is well. The account's page shows whether its credentials still work.",
            503 => "Clusters keep running meanwhile, and jobs go on where they left off.",
            _ => "Nothing was changed. Go back, and try again.",
        }
    }
}

pub fn show(page: impl Template) -> Outcome {
    show_with(None, page)
}

/// A page that reports `problem` has its status.
pub fn show_with(problem: Option<&Problem>, page: impl Template) -> Outcome {
    let html = page.render().map_err(|error| Error::from(anyhow::Error::from(error)))?;
    let status = problem.and_then(|problem| StatusCode::from_u16(problem.status).ok()).unwrap_or(StatusCode::OK);
    Ok((status, problem.cloned().map(Extension), Html(html)).into_response())
}

pub fn go_to(path: impl AsRef<str>) -> Outcome {
    Ok(Redirect::to(path.as_ref()).into_response())
}

/// Why the visitor may not do something, for `ui::action`. `verdict` is the answer of the use case.
pub fn why_not<T>(verdict: Result<T, Error>) -> Result<Option<String>, Error> {
    match verdict {
        Ok(_) => Ok(None),
        Err(Error::Refused(problem)) => Ok(Some(problem.detail)),
        Err(error) => Err(error),
    }
}

/// Cuts text at its backticks, so that templates can set every second piece as code.
pub fn pieces(text: &str) -> Vec<(bool, &str)> {
    text.split('`').enumerate().map(|(index, piece)| (index % 2 == 1, piece)).collect()
}

/// The colour of an event's dot.
pub fn tone(event: &Event) -> &'static str {
    use EventType as Type;
    match event.known_type() {
        Some(
            Type::ApprovalRejected
            | Type::BudgetExceeded
            | Type::ClusterFailed
            | Type::JobFailed
            | Type::PipelineMissed
            | Type::ProvisioningFailed
            | Type::StepFailed,
        ) => "bad",
        Some(
            Type::ApprovalApproved
            | Type::ClusterRunning
            | Type::DriftCleared
            | Type::JobSucceeded
            | Type::StepRunning
            | Type::StepSucceeded,
        ) => "good",
        Some(
            Type::ApprovalRequested
            | Type::BudgetWarning
            | Type::CallFound
            | Type::CallUnknown
            | Type::ClusterBlocked
            | Type::ClusterExpiring
            | Type::DriftFound
            | Type::JobDelayed
            | Type::ProviderWarning
            | Type::ScalingLimited
            | Type::TwinFound,
        ) => "warn",
        Some(Type::ClusterRevised | Type::ScalingDecided) => "busy",
        _ => "",
    }
}

/// A path with a query, leaving out parameters that have no value.
pub fn link(path: &str, query: &[(&str, Option<&str>)]) -> String {
    let given = query.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

impl<E: Into<Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self::Problem(Box::new(error.into().into_problem()))
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        match self {
            Self::SignInFirst(next) => {
                let to_sign_in = Redirect::to(&link("/sign-in", &[("next", next.as_deref())]));
                (Extension(Unhandled::SignedOut), to_sign_in).into_response()
            }
            Self::Problem(problem) => {
                let page = show_with(Some(&problem), ErrorPage { problem: &problem });
                let page = page.unwrap_or_else(|_| problem.detail.clone().into_response());
                (Extension(Unhandled::Refusal), page).into_response()
            }
        }
    }
}
