//! No page offers a link or a button that the server then refuses for lack of rights.

use std::collections::BTreeSet;

use regex::Regex;

use super::{Form, html::links};
use crate::{
    every_route::{Who, requests::form, stage::Stage},
    harness::Reply,
};

/// A plan or a question, and then its confirmation.
const DEPTH: usize = 2;

struct Tour<'a> {
    stage: &'a Stage,
    who: Who,
    routes: Vec<(Regex, &'static str)>,
    pressed: BTreeSet<(String, String)>,
    faults: Vec<String>,
}

impl Tour<'_> {
    async fn of(stage: &Stage, who: Who) -> Vec<String> {
        let hole = Regex::new(r"\{\w+\}").unwrap();
        let pattern = |path| (Regex::new(&format!("^{}$", hole.replace_all(path, "[^/]+"))).unwrap(), path);
        let routes = muster::web::routes().into_iter().map(|route| pattern(route.path)).collect();
        let mut tour = Tour { stage, who, routes, pressed: BTreeSet::new(), faults: Vec::new() };
        let (mut seen, mut queue) = (BTreeSet::new(), vec![("/".to_owned(), String::new())]);
        while let Some((address, from)) = queue.pop() {
            // Filters and orders lead to the same page over and over, so each path is opened with one query at most.
            let (path, query) = address.split_once('?').unwrap_or((&address, ""));
            if !seen.insert((path.to_owned(), query.is_empty())) {
                continue;
            }
            let page = stage.browsers[&who].get(&address).await;
            if page.status == 403 {
                tour.faults.push(format!("{who:?}: {from} links to {address}: {}", page.gist()));
            }
            queue.extend(links(&page).into_iter().map(|link| (link, address.clone())));
            tour.press_all(&address, &page, DEPTH).await;
        }
        assert!(seen.len() > 30, "{who:?} got only to {seen:?}");
        tour.faults
    }

    async fn press_all(&mut self, trail: &str, page: &Reply, depth: usize) {
        let browser = &self.stage.browsers[&self.who];
        for form in Form::all_on(page) {
            // The editor has dozens of buttons that only redraw it.
            let identity = match form.action.as_str() {
                "/plan/revise" => trail.split(" > ").next().unwrap().into(),
                "/plan" | "/plan/apply" => format!("{trail} {}", form.button),
                _ => format!("{} {:?}", form.button, form.get("confirmed")),
            };
            if !self.pressed.insert((form.action.clone(), identity)) {
                continue;
            }
            let (trail, answer) = (format!("{trail} > {}", form.button), browser.send(&self.filled(form)).await);
            let is_result = answer.header("location").contains("result=");
            let result = if is_result { browser.get(answer.header("location")).await } else { answer };
            self.stage.rewind().await;
            match result.status {
                // Whether a pipeline is allowed depends on what is typed: it may name a template.
                403 if trail.contains("/pipelines/") && result.text.contains("<textarea id=\"yaml\"") => {}
                403 | 500 => self.faults.push(format!("{:?}: {trail}: {}", self.who, result.gist())),
                200 if depth > 1 => Box::pin(self.press_all(&trail, &result, depth - 1)).await,
                _ => {}
            }
        }
    }

    /// With what a user would type, so that no fault in the input hides a refusal.
    fn filled(&self, sent: Form) -> Form {
        let mut routes = self.routes.iter().filter(|(pattern, _)| pattern.is_match(&sent.action));
        let typed = form(self.stage, routes.next().unwrap().1, self.who);
        let is_typed = |name: &str| sent.get(name) == Some("") || name.starts_with("pick:");
        let mut typed: Vec<_> = typed
            .as_object()
            .unwrap()
            .iter()
            .filter(|(name, _)| is_typed(name))
            .map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
            .collect();
        if sent.get("_form").is_some() {
            typed.push(("description", "edited"));
            typed.extend(is_typed("name").then_some(("name", "new")));
        }
        typed.into_iter().fold(sent.clone(), |form, (name, value)| form.with(name, value))
    }
}

async fn assert_no_refusal(stage: &Stage, roles: &[Who]) {
    let mut faults = Vec::new();
    for who in roles {
        faults.extend(Tour::of(stage, *who).await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn to_viewers_and_members() {
    assert_no_refusal(&Stage::set().await, &[Who::Viewer, Who::Member, Who::Owner]).await;
}

#[tokio::test]
async fn to_maintainers_and_admins() {
    assert_no_refusal(&Stage::set().await, &[Who::Maintainer, Who::Admin]).await;
}

#[tokio::test]
async fn to_members_who_may_only_launch_templates() {
    let stage = Stage::set().await;
    for table in ["teams", "saved.teams"] {
        stage.muster.database.run(&format!(r#"UPDATE {table} SET policy = '{{"templates_only": true}}'"#)).await;
    }
    assert_no_refusal(&stage, &[Who::Owner]).await;
}
