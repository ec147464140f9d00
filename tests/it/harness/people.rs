//! Users and teams, made as an admin would make them.

use serde_json::json;

use super::{Http, Muster, text};

impl Muster {
    /// A team that may use every account.
    pub async fn team(&self, name: &str) {
        self.api.post("/teams", json!({"name": name})).await.expect(201);
        for mut account in self.api.items("/accounts").await {
            account["teams"].as_array_mut().unwrap().push(name.into());
            self.set_account(text(&account["name"]), json!({"teams": account["teams"]})).await;
        }
    }

    /// A person with an address at example.com, and the API as they see it.
    pub async fn person(&self, name: &str, team: &str, role: &str) -> Http {
        self.api.post("/users", json!({"name": name, "email": format!("{name}@example.com")})).await.expect(201);
        self.api.put(&format!("/teams/{team}/members/{name}"), json!({"role": role})).await.expect(200);
        let app = self.server().app();
        let request = muster_core::model::TokenRequest::named("test");
        let issued = muster::auth::tokens::create(app, &self.actor(name).await, &request).await.unwrap();
        self.api.as_bearer_of(Some(&issued.token))
    }

    pub async fn sign_in_link_of(&self, name: &str) -> String {
        let secret = muster::auth::sign_in::issue_link(self.server().app(), &self.actor(name).await).await.unwrap();
        muster::web::link_url(&self.server().url, &secret)
    }

    async fn actor(&self, name: &str) -> muster::app::Actor {
        let user =
            muster::app::identity::users::view(self.server().app(), &muster::app::Actor::system(), name).await.unwrap();
        muster_core::model::Me::from(user).into()
    }
}
