//! Prices, where they come from, and uploads.

use askama::Template;
use axum::{body::Bytes, extract::State};
use muster_core::{
    model::{Account, Issue, Paging, Price, PriceSource, PriceUpload, PriceUploadOptions, Problem},
    schema::read_as,
};
use muster_providers::{About, KINDS};
use uuid::Uuid;

use super::{
    Site,
    confirm::{self, Question},
    page::{Frame, Outcome, go_to, link, show, show_with},
    route::{Route, get, post},
    upload::{self, PostedWithFile},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Error,
    context::{kinds, lookup},
    costs::prices,
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/prices", view),
        post("/prices/uploads", upload),
        post("/prices/uploads/{kind}/remove", remove),
        post("/prices/refresh", refresh),
    ]
}

#[derive(Template)]
#[template(path = "prices.html")]
struct PricesPage<'a> {
    frame: Frame,
    accounts: Vec<Account>,
    kinds: Vec<About>,
    caveats: Vec<&'static str>,
    /// The accounts that can read prices from their provider.
    readers: Vec<String>,
    sources: Vec<PriceSource>,
    prices: Vec<Price>,
    more: Option<String>,
    query: &'a Fields,
    /// What was typed into the form that `problem` is about.
    fields: &'a Fields,
    receipt: Option<PriceUpload>,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "price_preview.html")]
struct PreviewPage {
    frame: Frame,
    preview: PriceUpload,
    kept_file: Uuid,
}

/// Four decimals, more than estimates have, so that users can compare with the provider's price list.
fn exact(amount: &Option<f64>) -> String {
    amount.map(|amount| format!("${amount:.4}")).unwrap_or_default()
}

fn from_to(from: &Option<f64>, to: &Option<f64>) -> String {
    let shown = |amount: &Option<f64>| if amount.is_some() { exact(amount) } else { "no price".into() };
    if from == to { shown(to) } else { format!("{} → {}", shown(from), shown(to)) }
}

fn first_of(lines: &[u64]) -> String {
    let first: Vec<String> = lines.iter().take(10).map(u64::to_string).collect();
    first.join(", ") + if lines.len() > first.len() { " and more" } else { "" }
}

async fn view(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    page(&site, &visitor, &query, &Fields::default(), Ok(None)).await
}

async fn upload(State(site): State<Site>, PostedWithFile(Posted(visitor, fields), file): PostedWithFile) -> Outcome {
    visitor.actor.may_administer()?;
    fields.check_size()?;
    let is_confirmed = confirm::is_given(&fields);
    let send = async {
        let sheet = upload::kept(&site, &visitor, &fields).await?.map_or_else(|| sheet_in(&fields, file), Ok)?;
        let options = PriceUploadOptions { dry_run: Some(!is_confirmed), confirm: Some(is_confirmed) };
        Ok::<_, Error>((prices::upload(&site.app, &visitor.actor, fields.raw("kind"), &sheet, options).await?, sheet))
    };
    match send.await {
        Ok((receipt, _)) if is_confirmed => {
            page(&site, &visitor, &Fields::default(), &Fields::default(), Ok(Some(receipt))).await
        }
        Ok((preview, sheet)) => {
            let kept_file = upload::keep(&site, &visitor, &sheet).await?;
            show(PreviewPage { frame: visitor.frame(), preview, kept_file })
        }
        Err(error) => page(&site, &visitor, &Fields::default(), &fields, Err(&error.into_problem())).await,
    }
}

fn sheet_in(fields: &Fields, file: Bytes) -> Result<Bytes, Issue> {
    match (file.is_empty(), fields.get("csv")) {
        (true, None) => Err(Issue::new("file", "choose a file, or paste the prices")),
        (false, Some(_)) => Err(Issue::new("file", "choose a file or paste the prices, but not both")),
        (true, Some(_)) => Ok(fields.raw("csv").to_owned().into()),
        (false, None) => Ok(file),
    }
}

async fn remove(State(site): State<Site>, Named(kind): Named, Posted(visitor, fields): Posted) -> Outcome {
    visitor.actor.may_administer()?;
    if !confirm::is_given(&fields) {
        let title = format!("Remove the uploaded prices of {}?", kinds::named(&kind)?.about().name);
        let consequence = "Muster keeps no copy. The provider's prices apply again. A type that the provider does not \
                           list has no price in costs and budgets.";
        return confirm::ask(&visitor, &fields, Question { title, consequence: consequence.into(), button: "Remove" });
    }
    prices::remove(&site.app, &visitor.actor, &kind).await?;
    go_to("/prices")
}

async fn refresh(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let read = async {
        prices::refresh(&site.app, &visitor.actor, fields.raw("account"), &read_as(&fields.tree(&["region"]))?).await
    };
    match read.await {
        Ok(_) => go_to(link("/prices", &[("account", fields.get("account")), ("region", fields.get("region"))])),
        Err(error) => page(&site, &visitor, &Fields::default(), &fields, Err(&error.into_problem())).await,
    }
}

async fn page(
    site: &Site,
    visitor: &Visitor,
    query: &Fields,
    fields: &Fields,
    outcome: Result<Option<PriceUpload>, &Problem>,
) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let search = async {
        prices::list(app, actor, &read_as(&query.tree(&["account", "region", "q", "disks", "cursor"]))?).await
    };
    let (items, next_cursor, bad_search) = match search.await {
        Ok(found) => (found.items, found.next_cursor, None),
        Err(error) => (Vec::new(), None, Some(error.into_problem())),
    };
    let more = next_cursor.map(|cursor| {
        let [account, region, q, disks] = ["account", "region", "q", "disks"].map(|name| (name, query.get(name)));
        link("/prices", &[account, region, q, disks, ("cursor", Some(&cursor))]) + "#prices"
    });
    let accounts = lookup::visible_accounts(app, actor).await?;
    let reads = |account: &&Account| KINDS.iter().any(|kind| kind.pricing().read_by == Some(account.kind.as_str()));
    let problem = outcome.as_ref().err().copied().or(bad_search.as_ref());
    let page = PricesPage {
        frame: visitor.frame(),
        readers: accounts.iter().filter(reads).map(|account| account.name.clone()).collect(),
        accounts,
        kinds: KINDS.iter().filter(|kind| !kind.is_local()).map(|kind| kind.about()).collect(),
        caveats: KINDS.iter().filter_map(|kind| kind.pricing().caveat).collect(),
        sources: prices::sources(app, actor, &Paging::first(500)).await?.items,
        prices: items,
        more,
        query,
        fields,
        receipt: outcome.unwrap_or_default(),
        problem,
    };
    show_with(problem, page)
}
