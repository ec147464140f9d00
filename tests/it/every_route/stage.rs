//! One of everything for the routes to act on, and a way back to that after each request.

use std::collections::HashMap;

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgConnection};
use tokio::sync::Mutex;

use super::{EVERYBODY, Who, Who::*};
use crate::{
    harness::*,
    pages::{Browser, hidden_field},
    sign_on::provider::Provider,
};

/// In the name of everything that the team `data` has.
pub const MARK: &str = "hush";
pub const PASSWORD: &str = "long enough to pass";
pub const PRICES: &str = "instance_type,price\nm5.xlarge,1\n";

/// Tables that a request may write to without having changed anything for anybody.
const BOOKKEEPING: [&str; 13] = [
    "audit_log",
    "counters",
    "form_drafts",
    "form_submissions",
    "listings",
    "logins",
    "rate_buckets",
    "sightings",
    "sign_on_attempts",
    "summed_months",
    "usage_corrections",
    "usage_summaries",
    "_sqlx_migrations",
];

pub struct Stage {
    pub muster: Muster,
    pub site: Http,
    pub receiver: Receiver,
    pub provider: Provider,
    /// Ids, secrets and documents, by what they are for.
    pub props: Value,
    pub browsers: HashMap<Who, Browser>,
    /// A plan that each of them made on a page while they were still a member.
    pub sealed_plans: HashMap<Who, String>,
    tokens: HashMap<Who, String>,
    tables: Vec<String>,
    db: Mutex<PgConnection>,
}

pub struct Aftermath {
    pub changed: Vec<String>,
    pub done: Vec<String>,
    pub refused: Vec<String>,
}

pub fn document(name: &str) -> Value {
    with(&emr(), json!({"name": name, "team": "data", "account": "aws-emr"}))
}

pub fn run(name: &str) -> Value {
    with(
        &document(name),
        json!({"steps": [{"name": "load", "type": "jar", "file": "s3://etl/load.jar", "args": ["fail"]}]}),
    )
}

pub fn pipeline(name: &str) -> Value {
    json!({"name": name, "team": "data", "cron": "0 2 29 2 *", "document": run(name)})
}

pub fn template(name: &str) -> Value {
    json!({"name": name, "team": "data", "document": {"kind": "gcp-dataproc", "spec": {}, "lifetime": {"max_age": "1d"}}})
}

pub fn step(name: &str) -> Value {
    json!({"name": name, "type": "pyspark", "file": "gs://etl/load.py"})
}

impl Stage {
    pub async fn set() -> Self {
        let mut muster = Muster::start_with(Receiver::allow).await;
        let (receiver, provider) = (Receiver::start().await, Provider::start().await);
        let mut tokens = people(&muster).await;
        let owner = |muster: &Muster| muster.api.as_bearer_of(Some(&tokens[&Owner]));
        let mut props = clusters(&muster, &owner(&muster)).await;
        muster.settings.no_worker = true;
        muster.restart().await;
        rest(&muster, &owner(&muster), &receiver, &provider, &mut props).await;

        let (mut browsers, mut sealed_plans) = (HashMap::new(), HashMap::new());
        for who in EVERYBODY.into_iter().filter(|who| ![Nobody, Reader].contains(who)) {
            let browser = Browser::signed_in_as(&muster, &name_of(who)).await;
            let plan = browser.post("/plan", &[("_yaml", &document("new").to_string())]).await;
            sealed_plans.insert(who, hidden_field(&plan, "sealed"));
            browsers.insert(who, browser);
        }
        muster.api.put("/teams/data/members/viewer", json!({"role": "viewer"})).await.expect(200);
        muster.api.delete("/teams/data/members/stranger").await.expect(204);
        let reader = muster.api.post("/tokens", json!({"name": "reader", "read_only": true})).await.expect(201);
        tokens.insert(Reader, text(&reader["token"]).into());

        let mut tables =
            muster.database.texts("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'").await;
        tables.retain(|table| !BOOKKEEPING.contains(&table.as_str()));
        let copies: String =
            tables.iter().map(|table| format!("CREATE TABLE saved.{table} AS TABLE {table};")).collect();
        // Noting a token's last use would pass for a change.
        let setup = "UPDATE tokens SET last_used_at = now() + interval '1 day'; CREATE SCHEMA saved;";
        muster.database.run(&format!("{setup} {copies}")).await;
        let mut db = muster.database.connect().await;
        // It switches foreign keys and the audit log's trigger off.
        sqlx::raw_sql("SET session_replication_role = replica; DELETE FROM audit_log").execute(&mut db).await.unwrap();
        Self {
            site: Http::new(&muster.server().url, None),
            muster,
            receiver,
            provider,
            props,
            browsers,
            sealed_plans,
            tokens,
            tables,
            db: db.into(),
        }
    }

    pub async fn send(&self, request: RequestBuilder, who: Who) -> Reply {
        let request = self.tokens.get(&who).into_iter().fold(request, RequestBuilder::bearer_auth);
        let request =
            self.browsers.get(&who).into_iter().fold(request, |request, it| request.header("cookie", &it.cookie));
        Reply::to(request).await
    }

    /// Says what the last request did, and undoes it.
    pub async fn rewind(&self) -> Aftermath {
        let db = &mut *self.db.lock().await;
        let rows = |table: &str| format!("ARRAY(SELECT t::text FROM {table} t ORDER BY 1)");
        let differs =
            |table: &String| format!("SELECT '{table}' WHERE {} <> {}", rows(table), rows(&format!("saved.{table}")));
        let compare = self.tables.iter().map(differs).collect::<Vec<_>>().join(" UNION ALL ");
        let changed: Vec<String> = sqlx::query_scalar(AssertSqlSafe(compare)).fetch_all(&mut *db).await.unwrap();
        for table in &changed {
            let stored = "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                          WHERE attrelid = $1::regclass AND attnum > 0 AND attgenerated = ''";
            let columns: String = sqlx::query_scalar(stored).bind(table).fetch_one(&mut *db).await.unwrap();
            let restore = format!(
                "DELETE FROM {table};
                 INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM saved.{table}"
            );
            sqlx::raw_sql(AssertSqlSafe(restore)).execute(&mut *db).await.unwrap();
        }
        sqlx::raw_sql("UPDATE logins SET state = 'pending', expires_at = 'infinity'").execute(&mut *db).await.unwrap();
        let audited: Vec<(String, bool)> =
            sqlx::query_as("DELETE FROM audit_log RETURNING action, outcome <> 'refused'").fetch_all(db).await.unwrap();
        let (done, refused): (Vec<_>, Vec<_>) = audited.into_iter().partition(|(_, is_done)| *is_done);
        let [done, refused] = [done, refused].map(|rows| rows.into_iter().map(|(action, _)| action).collect());
        Aftermath { changed, done, refused }
    }
}

fn name_of(who: Who) -> String {
    format!("{who:?}").to_lowercase()
}

/// Their tokens. The viewer and the stranger are members of `data` for now.
async fn people(muster: &Muster) -> HashMap<Who, String> {
    let mut tokens = HashMap::from([(Admin, muster.api.token.clone().unwrap())]);
    for team in ["data", "web"] {
        muster.api.post("/teams", json!({"name": team})).await.expect(201);
    }
    for who in [Stranger, Viewer, Member, Owner, Maintainer] {
        let role = if who == Maintainer { "maintainer" } else { "member" };
        tokens.insert(who, muster.person(&name_of(who), "data", role).await.token.unwrap());
    }
    muster.api.put("/teams/web/members/stranger", json!({"role": "maintainer"})).await.expect(200);
    muster.person("hush-person", "data", "member").await;
    muster.api.post("/users", json!({"name": "hush-service", "service": true})).await.expect(201);
    for (account, staging) in [("aws-emr", "s3://staging/"), ("gcp-dataproc", "gs://staging/")] {
        muster.set_account(account, json!({"teams": ["data"], "staging_uri": staging})).await;
    }
    let spare = with(&muster.account("hush-account", "aws-emr"), json!({"teams": ["data"]}));
    muster.api.post("/accounts", spare).await.expect(201);
    tokens
}

/// All that takes a worker.
async fn clusters(muster: &Muster, owner: &Http) -> Value {
    muster.api.post("/templates", template("hush-template")).await.expect(201);
    let cluster =
        muster.succeeds(owner.post("/templates/hush-template/launch", json!({"name": "hush-etl"})).await).await;
    muster.succeeds(owner.post("/clusters", document("hush-old")).await).await;
    let forgotten = muster.running(&document("forgotten")).await;
    muster.forget("forgotten").await;
    let failed_run = muster.ended(&owner.post("/runs", run("hush-run")).await.expect(202)["run"]).await["id"].take();
    json!({"failed_run": failed_run, "document": cluster["document"], "provider_id": forgotten["provider_id"]})
}

async fn rest(muster: &Muster, owner: &Http, receiver: &Receiver, provider: &Provider, props: &mut Value) {
    let admin = &muster.api;
    props["cancelled"] = owner.delete("/clusters/hush-old").await.expect(202)["job"]["id"].take();
    owner.post(&format!("/jobs/{}/cancel", text(&props["cancelled"])), "").await.expect(200);
    admin.put("/teams/data/policy", json!({"approval_above_hourly_cost": 0})).await.expect(200);
    props["waiting"] = owner.post("/clusters", document("hush-large")).await.expect(202)["job"]["id"].take();
    admin.put("/teams/data/policy", json!({})).await.expect(200);
    props["run"] = owner.post("/runs", run("hush-run")).await.expect(202)["run"]["id"].take();
    owner.post("/clusters/hush-etl/steps", step("hush-step")).await.expect(202);
    owner.post("/clusters/hush-etl/metrics", json!({"samples": [{"name": "lag", "value": 1}]})).await.expect(204);
    owner.put("/pipelines/hush-pipeline", pipeline("hush-pipeline")).await.expect(200);
    let days = json!({"from": "2024-02-01", "to": "2024-03-01"});
    owner.post("/pipelines/hush-pipeline/backfills", days).await.expect(202);
    props["plan"] = owner.post("/plans", document("new")).await.expect(200);
    props["token"] = owner.post("/tokens", json!({"name": "hush-token"})).await.expect(201)["id"].take();
    let key = json!({"name": "hush-key", "account": "aws-emr"});
    props["access_key"] = owner.post("/access-keys", key).await.expect(201)["id"].take();

    admin.put("/teams/data/secrets/hush-secret", json!({"value": "hush-value"})).await.expect(200);
    let batch = admin.post("/plans/batch", json!({"items": [{"object": "team", "name": "new"}]})).await;
    props["object_plan"] = batch.expect(200)["items"][0]["object_plan"].take();
    props["login"] = admin.post("/logins", json!({"name": "laptop"})).await.expect(201);

    let webhook = json!({"name": "hush-hook", "team": "data", "type": "webhook", "url": receiver.url("/")});
    admin.post("/webhooks", webhook).await.expect(201);
    props["delivery"] = admin.post("/webhooks/hush-hook/test", "").await.expect(202)["items"][0]["id"].take();
    admin.put("/sso", json!({"issuer": provider.issuer, "client_id": "muster"})).await.expect(200);
    admin.put("/prices/uploads/aws-emr", PRICES).await.expect(200);
    // Working findings out would pass for a change. The worker may have stopped with one claimed.
    muster.database.run("UPDATE assessments SET due_at = now() WHERE is_outdated").await;
    muster::app::findings::assess_due(muster.server().app()).await.unwrap();

    let link = async |user: Value| {
        let invited = admin.post("/users", user).await.expect(201);
        text(&invited["invite_url"]).split("token=").nth(1).unwrap().to_owned()
    };
    props["link"] = link(json!({"name": "invited"})).await.into();
    let accept = [("token", link(json!({"name": "returning"})).await), ("password", PASSWORD.into())];
    let site = Http::new(&muster.server().url, None);
    Reply::to(site.request(reqwest::Method::POST, "/invitation").form(&accept)).await.expect(303);
}
