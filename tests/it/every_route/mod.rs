//! Tries every route, pages included, as everybody. `table.txt` says who may use which, and has to name them all.

pub mod requests;
pub mod stage;

use std::collections::BTreeSet;

use self::stage::{MARK, Stage};
use crate::harness::{Http, Muster, Reply};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Who {
    Nobody,
    /// A maintainer of another team.
    Stranger,
    Viewer,
    Member,
    /// The member whose clusters and token the routes are aimed at.
    Owner,
    Maintainer,
    Admin,
    /// The admin, with a read-only token.
    Reader,
}
use Who::*;

const EVERYBODY: [Who; 8] = [Nobody, Stranger, Viewer, Member, Owner, Maintainer, Admin, Reader];

struct Line {
    /// The method and the path.
    route: String,
    allowed: &'static [Who],
    audited_as: Option<&'static str>,
}

fn table() -> Vec<Line> {
    let line = |text: &'static str| {
        let words: Vec<&str> = text.split_whitespace().collect();
        let allowed = match words[2] {
            "anyone" => &EVERYBODY[..],
            "users" => &EVERYBODY[1..],
            "team" => &EVERYBODY[2..],
            "members" => &EVERYBODY[3..],
            "owners" => &EVERYBODY[4..],
            "maintainers" => &EVERYBODY[5..],
            "admins" => &EVERYBODY[6..],
            "any-member" => &[Stranger, Member, Owner, Maintainer, Admin],
            "any-maintainer" => &[Stranger, Maintainer, Admin, Reader],
            "holder" => &[Owner, Admin],
            "no-one" => &[],
            other => panic!("who is `{other}`?"),
        };
        Line { route: words[..2].join(" "), allowed, audited_as: words.get(3).copied() }
    };
    include_str!("table.txt").lines().filter(|text| !text.is_empty() && !text.starts_with('#')).map(line).collect()
}

/// The action that a route, such as `POST /users`, leaves in the audit log.
pub fn audited_as(route: &str) -> Option<&'static str> {
    table().into_iter().find(|line| line.route == route)?.audited_as
}

#[test]
fn the_table_names_every_route() {
    let of_api = muster::api::routes().into_iter().map(|it| format!("{} /api/v1{}", it.method, it.path));
    let of_pages = muster::web::routes().into_iter().map(|it| format!("{} {}", it.method, it.path));
    let (served, listed): (BTreeSet<_>, BTreeSet<_>) =
        (of_api.chain(of_pages).collect(), table().into_iter().map(|line| line.route).collect());
    assert_eq!(served.symmetric_difference(&listed).collect::<Vec<_>>(), [&""; 0]);
}

#[tokio::test]
async fn each_route_that_needs_no_sign_in_has_a_request_limit_for_each_client() {
    let mut muster = Muster::start().await;
    muster.settings.rate_limit = 1;
    muster.restart().await;
    let http = Http::new(&muster.server().url, None);
    // Assets are served from memory, and `/plan` only sends a reload back to the list.
    let is_free = |line: &Line| line.route.contains("/static/") || line.route == "GET /plan";
    let open = table().into_iter().filter(|line| line.allowed.contains(&Nobody) && !is_free(line));
    for (number, line) in open.enumerate() {
        let (method, path) = line.route.split_once(' ').unwrap();
        let send = async |client: usize| {
            let request = http.request(method.parse().unwrap(), &path.replace("{file}", "index.css"));
            Reply::to(request.header("x-forwarded-for", format!("203.0.113.{client}"))).await.status
        };
        let statuses = futures::future::join_all((0..30).map(|_| send(number))).await;
        assert!(statuses.contains(&429), "{}: {statuses:?}", line.route);
        assert_ne!(send(100 + number).await, 429, "{}", line.route);
    }
}

#[tokio::test]
async fn each_route_serves_just_those_it_is_for_and_audits_each_change_and_refusal() {
    let (stage, mut faults) = (Stage::set().await, Vec::new());
    for line in table() {
        for who in EVERYBODY.into_iter().filter(|who| *who != Reader || line.route.contains("/api/")) {
            faults.extend(fault(&stage, &line, who).await.map(|fault| format!("{} as {who:?}: {fault}", line.route)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

async fn fault(stage: &Stage, line: &Line, who: Who) -> Option<String> {
    let request = requests::to(stage, &line.route, who);
    // A refusal may repeat the name that was asked for.
    let gives_mark_away = line.route.contains('{');
    let reply = stage.send(request, who).await;
    let aftermath = stage.rewind().await;

    let is_allowed = line.allowed.contains(&who) && (who != Reader || line.audited_as.is_none());
    let is_sent_to_sign_in = reply.header("location").starts_with("/sign-in") && who == Nobody;
    let refusals: &[u16] = match who {
        _ if line.allowed.is_empty() => &[401],
        Nobody => &[401, 303],
        // For them the team does not exist, which in a document is a fault.
        Stranger => &[403, 404, 422],
        _ => &[403, 404],
    };
    let is_refused = refusals.contains(&reply.status) && (reply.status != 303 || is_sent_to_sign_in);
    let action = line.audited_as.filter(|_| is_allowed);
    let expected = Vec::from_iter(action.filter(|action| *action != "unaudited"));
    let is_outsider = matches!(who, Nobody | Stranger);
    Some(match () {
        () if is_allowed && (reply.status >= 400 || is_sent_to_sign_in) => format!("got {}", reply.gist()),
        () if !is_allowed && !is_refused => format!("was not refused as expected, but got {}", reply.gist()),
        () if aftermath.done != expected => format!("was audited as {:?}", aftermath.done),
        () if action.is_none() && !aftermath.changed.is_empty() => {
            format!("changed {:?} unaudited", aftermath.changed)
        }
        () if !is_allowed && who != Nobody && line.audited_as.is_some() && aftermath.refused.len() != 1 => {
            format!("left {} refusals in the audit log", aftermath.refused.len())
        }
        () if !line.route.contains("/api/")
            && line.audited_as.is_some_and(|it| aftermath.refused.iter().any(|own| own != it)) =>
        {
            format!("was refused as {:?}", aftermath.refused)
        }
        () if is_outsider && !gives_mark_away && reply.text.contains(MARK) => "saw something of the team's".into(),
        () => return None,
    })
}
