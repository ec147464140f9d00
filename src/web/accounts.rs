//! Cloud accounts.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Account, AccountCheck, Catalog, CheckResult, DEFAULT_TEAM, Paging, Problem, RegionProgress, Stray},
    schema::{Shape, Tree},
};
use muster_providers::{About, KINDS, Kind};
use serde_json::json;

use super::{
    Site,
    form::{self, Form},
    page::{Frame, Outcome, go_to, link, show, show_with, why_not},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Result,
    accounts::{self, IfRefused, StoredCredentials, catalog, progress},
    clusters::adoption,
    context::{idempotency::Revisioned, kinds, lookup},
};

/// The settings of an account that only looks at what already runs.
const FIRST_LOOK: [(&str, &str); 5] = [
    ("read_only", "true"),
    ("watch.team", DEFAULT_TEAM),
    ("watch.team_tag", "Team"),
    ("watch.owner_tag", "Owner"),
    ("watch.history", "60d"),
];

pub fn routes() -> Vec<Route> {
    vec![
        get("/accounts", list),
        get("/watch", first_look),
        get("/accounts/new/{kind}", blank),
        post("/accounts/new/{kind}", create),
        get("/accounts/{account}", view),
        post("/accounts/{account}", update),
        post("/accounts/{account}/check", check),
        post("/accounts/{account}/remove", remove),
    ]
}

#[derive(Template)]
#[template(path = "accounts.html")]
struct ListPage {
    frame: Frame,
    /// Each account, and whether the visitor may discover clusters in it.
    accounts: Vec<(Account, bool)>,
    unready: Vec<uuid::Uuid>,
    kinds: Vec<About>,
    strays: Vec<Stray>,
}

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage<'a> {
    frame: Frame,
    about: About,
    /// `None` while a new account is being connected.
    account: Option<Account>,
    surveyed: Surveyed,
    form: Form,
    is_read_only: bool,
    /// The policy to grant: for full use, and for reading only.
    permissions: [String; 2],
    why_not: Option<String>,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "first_look.html")]
struct FirstLookPage {
    frame: Frame,
    kinds: Vec<About>,
}

/// What Muster last read from the account.
#[derive(Default)]
struct Surveyed {
    catalog: Catalog,
    checks: Vec<AccountCheck>,
    /// Empty without `watch`.
    regions: Vec<RegionProgress>,
}

impl Surveyed {
    fn is_unready(&self) -> bool {
        self.checks.iter().any(|check| check.result == CheckResult::Failed)
    }
}

async fn list(State(site): State<Site>, visitor: Visitor) -> Outcome {
    let accounts = lookup::visible_accounts(&site.app, &visitor.actor).await?;
    let accounts = accounts.into_iter().map(|it| (it.clone(), visitor.actor.may_look_into(&it).is_ok())).collect();
    let strays = match visitor.actor.me.admin {
        true => adoption::strays(&site.app, &visitor.actor, &Paging::first(500)).await?.items,
        false => Vec::new(),
    };
    let unready = catalog::unready(&site.app).await?;
    show(ListPage {
        frame: visitor.frame(),
        accounts,
        unready,
        strays,
        kinds: KINDS.iter().map(|kind| kind.about()).collect(),
    })
}

async fn first_look(visitor: Visitor) -> Outcome {
    visitor.actor.may_oversee()?;
    let clouds = KINDS.iter().filter(|kind| !kind.is_local());
    show(FirstLookPage { frame: visitor.frame(), kinds: clouds.map(|kind| kind.about()).collect() })
}

async fn blank(visitor: Visitor, Named(kind): Named, query: Fields) -> Outcome {
    visitor.actor.may_oversee()?;
    let (kind, mut fields) = (kinds::named(&kind)?, Fields::default());
    if let Some(Shape::Variants(variants)) = kind.account_shape().field("credentials").map(|field| &field.shape) {
        fields.set("credentials.type", &variants[0].0);
    }
    if !kind.is_local() {
        fields.set("teams", DEFAULT_TEAM);
    }
    if query.get("watch").is_some() {
        FIRST_LOOK.iter().for_each(|(name, value)| fields.set(name, value));
    }
    page(&visitor, kind, None, &fields, None)
}

async fn create(State(site): State<Site>, Named(kind): Named, Posted(visitor, mut fields): Posted) -> Outcome {
    visitor.actor.may_administer()?;
    let kind = kinds::named(&kind)?;
    fields.set("kind", kind.about().name);
    let create =
        async { accounts::create(&site.app, &visitor.actor, &settings_in(kind, &fields)?, IfRefused::Reject).await };
    match create.await {
        Ok(account) if account.watch.is_some() => go_to(link("/clusters", &[("account", Some(&account.name))])),
        Ok(_) => go_to("/accounts"),
        Err(error) => page(&visitor, kind, None, &fields, Some(&error.into_problem())),
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    existing(&site, &visitor, &name, None, None).await
}

async fn update(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let kind = kinds::stored(&lookup::view_account(&site.app, &visitor.actor, &name).await?.kind)?;
    let update = async {
        let stored = StoredCredentials::of(&site.app, &visitor.actor, &name).await?;
        accounts::update(&site.app, &visitor.actor, &name, &patch(kind, &fields, &stored)?, IfRefused::Reject).await
    };
    match update.await {
        Ok(_) => go_to("/accounts"),
        Err(error) => existing(&site, &visitor, &name, Some(&fields), Some(&error.into_problem())).await,
    }
}

async fn check(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    go_to(format!("/accounts/{}", accounts::check(&site.app, &visitor.actor, &name).await?.account.name))
}

async fn remove(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    match accounts::delete(&site.app, &visitor.actor, &name).await {
        Ok(()) => go_to("/accounts"),
        Err(error) => existing(&site, &visitor, &name, None, Some(&error.into_problem())).await,
    }
}

/// A blank `teams` field means no teams. Only in the API does a missing `teams` mean `default`.
fn settings_in(kind: &dyn Kind, fields: &Fields) -> Result<Tree> {
    let mut settings = form::read(kind.account_shape(), fields)?;
    if settings.get("teams").is_none() {
        settings.set("teams", Tree::List(Vec::new()));
    }
    Ok(settings)
}

/// A setting left blank is unset. Keys and secrets left blank are kept, since the form cannot show them.
fn patch(kind: &dyn Kind, fields: &Fields, stored: &StoredCredentials) -> Result<Tree> {
    let mut patch = settings_in(kind, fields)?;
    if let Some(typed) = patch.get("credentials").cloned() {
        patch.set("credentials", stored.complete(typed));
    }
    unset_blanks(&mut patch, kind.account_shape());
    Ok(patch)
}

fn unset_blanks(patch: &mut Tree, shape: &Shape) {
    let Shape::Object(settings) = shape else { return };
    for field in settings.fields.iter().filter(|field| !["kind", "credentials"].contains(&field.name.as_str())) {
        let mut value = patch.get(&field.name).cloned();
        value.iter_mut().for_each(|value| unset_blanks(value, &field.shape));
        patch.set(&field.name, value.unwrap_or(Tree::Null));
    }
}

async fn existing(
    site: &Site,
    visitor: &Visitor,
    name: &str,
    typed: Option<&Fields>,
    problem: Option<&Problem>,
) -> Outcome {
    let account = lookup::view_account(&site.app, &visitor.actor, name).await?;
    let kind = kinds::stored(&account.kind)?;
    let mut stored = form::filled(kind.account_shape(), &json!(account));
    // A blank `simulated` is derived from the endpoint, so show a value only if it overrides that default.
    if account.simulated == muster_core::model::is_on_loopback(account.endpoint.as_deref()) {
        stored.set("simulated", "");
    }
    let mut surveyed = Surveyed { catalog: catalog::of(&site.app, &account).await?, ..Surveyed::default() };
    if account.watch.is_some() && visitor.actor.may_look_into(&account).is_ok() {
        surveyed.regions = progress::list(&site.app, &visitor.actor, name, &Paging::all()).await?.items;
    }
    if visitor.actor.may_oversee().is_ok() {
        surveyed.checks = catalog::last_checks(&site.app, &visitor.actor, &account).await?;
        for (field, value) in StoredCredentials::of(&site.app, &visitor.actor, name).await?.shown() {
            stored.set(&format!("credentials.{field}"), value);
        }
    }
    page(visitor, kind, Some((account, surveyed)), typed.unwrap_or(&stored), problem)
}

fn page(
    visitor: &Visitor,
    kind: &dyn Kind,
    existing: Option<(Account, Surveyed)>,
    fields: &Fields,
    problem: Option<&Problem>,
) -> Outcome {
    let (about, (account, surveyed)) = (kind.about(), existing.unzip());
    let mut omitted = vec!["kind"];
    omitted.extend((!about.has_projects).then_some("project"));
    omitted.extend(kind.is_local().then_some(["regions", "watch"]).into_iter().flatten());
    let mut form = Form::new(kind.account_shape(), fields, problem, &omitted);
    if account.is_some() {
        form.make_optional("credentials", "Keys and secrets that you leave blank stay as they are stored.");
    }
    form.make_optional(
        "watch",
        "Every cluster that Muster did not make then appears by itself. To turn this off, leave all of these blank.",
    );
    let permissions = [false, true].map(|read_only| format!("{:#}", kind.permissions(read_only)));
    let why_not = why_not(visitor.actor.may_administer())?;
    show_with(
        problem,
        AccountPage {
            frame: visitor.frame(),
            about,
            account,
            surveyed: surveyed.unwrap_or_default(),
            form,
            is_read_only: fields.is("read_only", "true"),
            permissions,
            why_not,
            problem,
        },
    )
}
