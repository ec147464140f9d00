//! Writing a document, in a form or as YAML.

use std::collections::HashSet;

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{Account, Catalog, CatalogType, Cluster, Code, Paging, Price, PriceFilter, Problem, dollars},
    policy::Rulebook,
    schema::Tree,
};
use muster_providers::{About, KINDS, Kind};

use super::{
    Site,
    draft::Draft,
    form::{self, Form, Widget},
    page::{Frame, Outcome, go_to, show, show_with, why_not},
    plans,
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Error, Result,
    accounts::catalog,
    clusters,
    context::{
        kinds,
        lookup::{self, Target},
    },
    costs::prices,
    identity::teams,
    policies::{self, admission},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/clusters/{cluster}/edit", edit),
        get("/new", pick_kind),
        get("/new/{kind}", blank),
        post("/plan/revise", revise),
    ]
}

#[derive(Template)]
#[template(path = "kinds.html")]
struct KindsPage {
    frame: Frame,
    /// Each with the accounts in which the visitor may create a cluster.
    kinds: Vec<(About, Vec<Account>)>,
    why_not: Option<String>,
    why_no_account: Option<String>,
}

#[derive(Template)]
#[template(path = "editor.html")]
struct EditorPage<'a> {
    frame: Frame,
    title: String,
    draft: &'a Draft,
    sealed: String,
    /// `None` shows the YAML.
    form: Option<FormView>,
    /// Why the visitor may not edit. If set, the document is read-only.
    why_not: Option<String>,
    missing_secrets: Vec<String>,
    namesake: Option<Cluster>,
    problem: Option<&'a Problem>,
}

struct FormView {
    form: Form,
    terms: Terms,
    kind: &'static str,
    /// Instance types, each with its size and price.
    machines: Vec<(String, String)>,
    /// Each account's catalog, and whether the account is the chosen one.
    catalogs: Vec<(String, bool, Catalog)>,
}

async fn pick_kind(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    if query.get("as") == Some("yaml") {
        return page(&site, &visitor, &Draft::default(), None).await;
    }
    let (app, actor) = (&site.app, &visitor.actor);
    let (mut accounts, teams) =
        (lookup::visible_accounts(app, actor).await?, admission::teams_for_documents(app, actor).await);
    accounts.retain(|account| !account.read_only);
    if let Ok(teams) = &teams {
        accounts.retain(|account| teams.iter().any(|team| actor.may_use(account, team)));
    }
    let of_kind =
        |about: About| (about, accounts.iter().filter(|account| account.kind == about.name).cloned().collect());
    show(KindsPage {
        frame: visitor.frame(),
        kinds: KINDS.iter().map(|kind| of_kind(kind.about())).collect(),
        why_not: why_not(teams)?,
        why_no_account: why_not(actor.may_administer())?,
    })
}

async fn blank(State(site): State<Site>, visitor: Visitor, Named(kind): Named, query: Fields) -> Outcome {
    let kind = kinds::named(&kind)?;
    let terms = Terms::of(&site, &visitor, kind, query.get("team"), false).await?;
    let (name, account) = (query.get("name"), query.get("account"));
    let own = [("name", name), ("kind", Some(kind.about().name)), ("team", Some(&terms.team)), ("account", account)];
    let mut tree = Tree::from_pairs(own.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));
    // The sandbox accepts any role and subnet, so example values work there. A real account would reject them.
    if terms.accounts.iter().all(|account| account.simulated) {
        let by_policy = terms.rules.on_controls().filter(|(.., default)| default.is_some());
        let examples = form::examples(kind.document_shape(), &by_policy.map(|(name, ..)| name).collect::<Vec<_>>());
        examples.get("spec").into_iter().for_each(|spec| tree.set("spec", spec.clone()));
    }
    page(&site, &visitor, &Draft::in_form(&tree), None).await
}

async fn edit(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let mut draft = cluster.document.as_ref().map(|document| Draft::of_cluster(&cluster, document)).unwrap_or_default();
    draft.is_in_form &= query.get("as") != Some("yaml");
    draft.opened = (!cluster.state.has_ended()).then_some((cluster.id, cluster.revision));
    page(&site, &visitor, &draft, None).await
}

/// Handles every editor button except "See the plan", and also going back from the plan page.
async fn revise(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let mut draft = Draft::posted(&site, &visitor, &fields)?;
    if fields.is("_view", "form") && draft.text.trim().is_empty() {
        return go_to("/new");
    }
    let problem = obey(&mut draft, &fields).err().map(Error::into_problem);
    page_with_focus(&site, &visitor, &draft, problem.as_ref(), fields.get("_add")).await
}

fn obey(draft: &mut Draft, buttons: &Fields) -> Result<()> {
    if !draft.is_in_form && !buttons.is("_view", "form") {
        return Ok(());
    }
    draft.whole()?;
    let (kind, old) = draft.for_form()?;
    let mut new = form::resize(kind.document_shape(), &old, buttons.get("_add"), buttons.get("_remove"));
    buttons.get("_team").into_iter().for_each(|team| new.set("team", Tree::text(team)));
    draft.change(&old, &new);
    draft.is_in_form = !buttons.is("_view", "yaml");
    Ok(())
}

pub async fn page(site: &Site, visitor: &Visitor, draft: &Draft, problem: Option<&Problem>) -> Outcome {
    page_with_focus(site, visitor, draft, problem, None).await
}

async fn page_with_focus(
    site: &Site,
    visitor: &Visitor,
    draft: &Draft,
    problem: Option<&Problem>,
    grown_list: Option<&str>,
) -> Outcome {
    let (known, mut form) = (draft.for_form().ok(), None);
    let why_not = match draft.opened {
        Some((cluster, _)) => why_not(admission::may_change(&site.app, &visitor.actor, cluster).await)?,
        None => why_not(admission::teams_for_documents(&site.app, &visitor.actor).await)?,
    };
    let [name, team] = ["name", "team"].map(|field| known.as_ref().and_then(|(_, tree)| tree.text_of(field)));
    let namesake = plans::namesake(site, visitor, problem, name.unwrap_or_default(), team).await;
    if let Some((kind, tree)) = known.as_ref().filter(|_| draft.is_in_form && why_not.is_none()) {
        let view = form.insert(FormView::of(site, visitor, draft, (*kind, tree), problem).await?);
        grown_list.into_iter().for_each(|list| view.form.focus_on_last_of(list));
    }
    let title = match (known, draft.opened) {
        (Some((_, tree)), Some(_)) => format!("Edit {}", tree.text_of("name").unwrap_or("the cluster")),
        (Some((kind, _)), None) => format!("New {} cluster", kind.about().title),
        (None, opened) => if opened.is_some() { "Edit the cluster" } else { "New cluster" }.into(),
    };
    // The YAML text area submits the text, so the hidden field does not need a copy.
    let carried = Draft { text: if form.is_some() { draft.text.clone() } else { String::new() }, ..draft.clone() };
    let sealed = carried.seal(site, visitor)?;
    show_with(
        problem,
        EditorPage {
            frame: visitor.frame(),
            title,
            draft,
            sealed,
            form,
            why_not,
            missing_secrets: draft.missing_secrets(),
            namesake,
            problem,
        },
    )
}

impl FormView {
    async fn of(
        site: &Site,
        visitor: &Visitor,
        draft: &Draft,
        (kind, tree): (&dyn Kind, &Tree),
        problem: Option<&Problem>,
    ) -> Result<Self> {
        let terms = Terms::of(site, visitor, kind, tree.text_of("team"), draft.opened.is_some()).await?;
        let mut form = Form::of_tree(kind.document_shape(), tree, &draft.unread.0, problem, &["kind", "team"]);
        let label = |account: &Account| {
            let note = if account.simulated { ", simulated" } else { "" };
            (account.name.clone(), format!("{} ({}{note})", account.name, account.region))
        };
        form.offer("account", terms.accounts.iter().map(label).collect());
        form.obey(&terms.rules);
        for control in form.controls().filter(|it| draft.opened.is_some() && ["name", "account"].contains(&&*it.name)) {
            (control.is_fixed, control.help) = (true, "This cannot change after the cluster is created.".into());
        }
        let missing_secrets = draft.missing_secrets();
        for control in form.controls() {
            control.suggests = kind.catalog_rules().type_at(&control.name);
            if matches!(control.widget, Widget::Password) && missing_secrets.contains(&control.name) {
                control.value.clear();
            }
            // A member who is limited to templates may only resize, edit the description, and switch protection off.
            let is_open =
                matches!(control.widget, Widget::Number) || control.name == "description" || control.value == "true";
            control.is_fixed |= terms.is_limited_to_templates && !is_open;
        }

        let chosen = terms.accounts.iter().find(|account| Some(&*account.name) == tree.text_of("account"));
        let mut machines = Vec::new();
        if let Some(account) = chosen.or(terms.accounts.first()) {
            let filter =
                PriceFilter { account: Some(account.name.clone()), paging: Paging::all(), ..PriceFilter::default() };
            let listed = prices::list(&site.app, &visitor.actor, &filter).await?.items;
            machines.extend(listed.iter().map(|price| (price.listed.instance_type.clone(), described(price))));
        }
        let mut catalogs = Vec::new();
        for account in &terms.accounts {
            let is_chosen = terms.accounts.len() == 1 || chosen.is_some_and(|chosen| chosen.id == account.id);
            let mut catalog = catalog::of(&site.app, account).await?;
            let is_machines = |list: &mut muster_core::model::CatalogList| list.item_type == CatalogType::MachineType;
            let offered: Vec<_> = catalog.lists.extract_if(.., is_machines).flat_map(|list| list.items).collect();
            if is_chosen {
                let priced: HashSet<String> = machines.iter().map(|(name, _)| name.clone()).collect();
                let unpriced = offered.into_iter().filter(|item| !priced.contains(&item.value));
                machines.extend(unpriced.map(|item| (item.value, "No price is known for this type.".into())));
            }
            catalogs.push((account.name.clone(), is_chosen, catalog));
        }
        Ok(Self { form, terms, kind: kind.about().name, machines, catalogs })
    }
}

fn described(price: &Price) -> String {
    let parts = [
        price.listed.vcpus.map(|count| format!("{count} vCPUs")),
        price.listed.memory_gib.map(|size| format!("{size} GiB")),
        price.hourly_cost.map(|cost| format!("{}/h", dollars(cost))),
        price.hourly_spot_cost.map(|cost| format!("spot {}/h", dollars(cost))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// The accounts and policy rules that apply when the visitor creates a cluster of one kind in one team.
struct Terms {
    /// The teams in which the visitor may create clusters.
    teams: Vec<String>,
    team: String,
    accounts: Vec<Account>,
    rules: Rulebook,
    is_limited_to_templates: bool,
}

impl Terms {
    /// Uses the `chosen` team if it is allowed, and otherwise the first allowed team.
    async fn of(site: &Site, visitor: &Visitor, kind: &dyn Kind, chosen: Option<&str>, is_edit: bool) -> Result<Self> {
        let (app, actor) = (&site.app, &visitor.actor);
        let teams = if is_edit {
            teams::open_to(app, actor).await?
        } else {
            admission::teams_for_documents(app, actor).await?
        };
        let team = teams.iter().find(|team| Some(team.as_str()) == chosen).or(teams.first()).cloned();
        let team = team.ok_or_else(|| Error::refused(Code::Forbidden, "Only a team's members can create clusters."))?;
        let (policy, mut accounts) =
            (policies::view(app, actor, &team).await?, lookup::visible_accounts(app, actor).await?);
        accounts
            .retain(|account| account.kind == kind.about().name && !account.read_only && actor.may_use(account, &team));
        Ok(Self {
            rules: Rulebook::new(&policy.rules, kind.about().name, kind.document_shape()),
            is_limited_to_templates: admission::is_limited_to_templates(actor, &team, &policy),
            teams,
            team,
            accounts,
        })
    }
}
