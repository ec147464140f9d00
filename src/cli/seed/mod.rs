//! `sandbox seed`: fills an installation that runs the sandbox with a team at work, through the public API alone.

use anyhow::{Context, Result, ensure};
use muster_core::{
    model::{Accepted, Account, AccountState, Code, JobState, Me, Page, Problem, counted},
    schema::{parse_text, patched},
};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Answer, Client};

/// What `team.yaml` holds.
#[derive(Deserialize)]
struct Scene {
    /// The policy of each team, by team name.
    teams: serde_json::Map<String, Value>,
    users: Vec<Person>,
    /// The read-only account for the clusters that others have started.
    watched_account: Value,
    /// What a cluster of each kind starts from.
    specs: Value,
    clusters: Vec<Staged>,
}

#[derive(Deserialize)]
struct Person {
    name: String,
    #[serde(default)]
    service: bool,
    #[serde(default)]
    reads_costs: bool,
    roles: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct Staged {
    owner: String,
    #[serde(default)]
    steps_to_submit: Vec<Value>,
    /// A change made afterwards directly in the sandbox, to cause drift.
    meddling: Option<Value>,
    #[serde(flatten)]
    document: Value,
}

/// Safe to run again: anything that already exists is left unchanged.
pub async fn run(client: &Client) -> Result<()> {
    let scene: Scene =
        serde_json::from_str(&parse_text(include_str!("team.yaml")).map_err(anyhow::Error::msg)?.to_string())?;
    let seeder = Seeder { client: client.quiet(), accounts: simulated_accounts(client).await? };
    let invitations = seeder.people(&scene).await?;
    seeder.accounts(&scene).await?;
    seeder.estate(&scene).await?;
    let mut created = Vec::new();
    for staged in &scene.clusters {
        created.extend(seeder.cluster(&scene, staged).await?.map(|accepted| (staged, accepted)));
    }
    client.tell(&format!("Waiting for {} to start in the sandbox…", counted(created.len() as u64, "cluster")));
    for (staged, accepted) in &created {
        seeder.bring_to_life(staged, accepted).await?;
    }
    let answer = Answer(json!({"clusters": created.len(), "invitations": invitations}));
    client.show(&answer, |_: Value| {
        let links =
            invitations.iter().map(|(name, url)| format!("\n  {name:<10} {}", url.as_str().unwrap_or_default()));
        let lead = if invitations.is_empty() { "" } else { " To see it as one of its people:" };
        format!("The team is at work. All of it is simulated.{lead}{}", links.collect::<String>())
    })
}

async fn simulated_accounts(client: &Client) -> Result<Vec<Account>> {
    let me: Me = client.send(client.get(&["me"])).await?.read()?;
    ensure!(me.admin, "seeding makes teams and users, so it needs an admin's token");
    let accounts = client.all(client.get(&["accounts"])).await?.read::<Page<Account>>()?.items;
    if let Some(real) = accounts.iter().find(|account| !account.simulated && account.host.is_none()) {
        anyhow::bail!(
            "`{}` is a real account. Made-up people and clusters belong in an installation of their own",
            real.name
        );
    }
    Ok(accounts)
}

struct Seeder {
    client: Client,
    accounts: Vec<Account>,
}

impl Seeder {
    /// `None` if the name is taken.
    async fn send(&self, client: &Client, method: Method, path: &[&str], body: &Value) -> Result<Option<Value>> {
        match client.send(client.request(method, path).json(body)).await {
            Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.code == Code::NameTaken) => Ok(None),
            answer => Ok(Some(answer.with_context(|| path.join("/"))?.0)),
        }
    }

    async fn ask(&self, method: Method, path: &[&str], body: &Value) -> Result<Option<Value>> {
        self.send(&self.client, method, path, body).await
    }

    fn account_of(&self, kind: &str) -> Result<&Account> {
        let found = self.accounts.iter().filter(|it| it.kind == kind && it.status.state == AccountState::Ok);
        found
            .min_by_key(|it| it.created_at)
            .with_context(|| format!("there is no {kind} account; start `muster serve --sandbox`"))
    }

    /// Returns the invitations by name.
    async fn people(&self, scene: &Scene) -> Result<serde_json::Map<String, Value>> {
        scene.clusters.iter().try_for_each(|it| self.account_of(kind_of(it)).map(drop))?;
        for (team, policy) in &scene.teams {
            if self.ask(Method::POST, &["teams"], &json!({"name": team})).await?.is_some() {
                self.ask(Method::PUT, &["teams", team, "policy"], policy).await?;
            }
        }
        let mut invitations = serde_json::Map::new();
        for Person { name, service, reads_costs, roles } in &scene.users {
            let user = self
                .ask(Method::POST, &["users"], &json!({"name": name, "service": service, "reads_costs": reads_costs}))
                .await?;
            invitations.extend(user.filter(|_| !service).map(|user| (name.clone(), user["invite_url"].clone())));
            for (team, role) in roles {
                self.ask(Method::PUT, &["teams", team, "members", name], &json!({"role": role})).await?;
            }
        }
        Ok(invitations)
    }

    /// Opens the sandbox's accounts to the teams, and adds one whose key has been revoked.
    async fn accounts(&self, scene: &Scene) -> Result<()> {
        for kind in scene.specs.as_object().into_iter().flat_map(|specs| specs.keys()) {
            let account = self.account_of(kind)?;
            let teams: std::collections::BTreeSet<_> = account.teams.iter().chain(scene.teams.keys()).collect();
            self.ask(Method::PATCH, &["accounts", &account.name], &json!({"teams": teams})).await?;
        }
        let broken = json!({
            "name": "aws-legacy", "kind": "aws-emr", "region": "eu-west-1", "teams": [],
            "endpoint": self.account_of("aws-emr")?.endpoint, "simulated": true,
            "credentials": {"type": "keys", "access_key_id": "SANDBOX000000000099", "secret_access_key": "revoked-last-week"},
        });
        self.ask(Method::POST, &["accounts"], &broken).await.map(drop)
    }

    /// Has the sandbox start clusters as other tools would, and connects their account.
    async fn estate(&self, scene: &Scene) -> Result<()> {
        let own = self.account_of("aws-emr")?;
        let Ok(started) = tell_sandbox(own, "others", &json!({})).await else {
            self.client.tell("The sandbox cannot be reached from here, so there are no clusters to watch.");
            return Ok(());
        };
        let shared = json!({"endpoint": own.endpoint, "simulated": true, "rate_factor": own.rate_factor});
        let settings = patched(&patched(&shared, &started["items"][0]), &scene.watched_account);
        self.ask(Method::POST, &["accounts"], &settings).await.map(drop)
    }

    /// An admin can issue tokens only for service users.
    /// So the admin creates a person's cluster, and `bring_to_life` changes its owner.
    async fn cluster(&self, scene: &Scene, staged: &Staged) -> Result<Option<Accepted>> {
        let (kind, name) = (kind_of(staged), staged.document["name"].as_str().unwrap_or_default());
        let known = self.client.get(&["clusters", name]).query(&[("team", staged.document["team"].as_str())]);
        if self.client.send(known).await.is_ok() {
            return Ok(None);
        }
        let base = json!({"account": self.account_of(kind)?.name, "spec": scene.specs[kind]});
        let document = patched(&base, &staged.document);
        let accepted = if scene.users.iter().any(|user| user.name == staged.owner && user.service) {
            let request = json!({"name": "seed", "user": staged.owner, "expires_in": "5m"});
            let token = self.ask(Method::POST, &["tokens"], &request).await?.unwrap_or_default();
            let service = self.client.with_token(token["token"].as_str().unwrap_or_default());
            self.send(&service, Method::POST, &["clusters"], &document).await?
        } else {
            self.ask(Method::POST, &["clusters"], &document).await?
        };
        accepted.map(|accepted| Answer(accepted).read()).transpose()
    }

    async fn bring_to_life(&self, staged: &Staged, Accepted { cluster, job }: &Accepted) -> Result<()> {
        let (id, mut job) = (cluster.id.to_string(), job.clone().context("a create has a job")?);
        while !job.state.has_ended() && job.state != JobState::AwaitingApproval {
            let request = self.client.get(&["jobs", &job.id.to_string()]).query(&[("wait", 30)]);
            job = self.client.send(request).await?.read()?;
        }
        if job.state != JobState::Succeeded {
            return Ok(());
        }
        let cluster =
            self.ask(Method::PATCH, &["clusters", &id], &json!({"owner": staged.owner})).await?.unwrap_or_default();
        for step in &staged.steps_to_submit {
            self.ask(Method::POST, &["clusters", &id, "steps"], step).await?;
        }
        if let Some(action) = &staged.meddling {
            let path = format!("aws/clusters/{}", cluster["provider_id"].as_str().unwrap_or_default());
            if tell_sandbox(self.account_of(kind_of(staged))?, &path, action).await.is_err() {
                self.client.tell("The sandbox cannot be reached from here, so no cluster has drifted.");
            }
            self.ask(Method::POST, &["clusters", &id, "refresh"], &json!({})).await?;
        }
        Ok(())
    }
}

/// Calls the controls of the sandbox that serves `account`.
async fn tell_sandbox(account: &Account, path: &str, body: &Value) -> Result<Value> {
    let address = format!("{}/_sandbox/{path}", account.endpoint.as_deref().context("not a sandbox")?);
    let response = reqwest::Client::builder().no_proxy().build()?.post(address).json(body).send().await?;
    Ok(response.error_for_status()?.json().await.unwrap_or_default())
}

fn kind_of(staged: &Staged) -> &str {
    staged.document["kind"].as_str().unwrap_or_default()
}
