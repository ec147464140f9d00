//! Setting single sign-on up, changing it and switching it off.

use super::*;

#[tokio::test]
async fn settings_that_cannot_work_are_refused_with_the_cause() {
    let scene = Scene::start().await;
    let (issuer, saved) = (&scene.provider.issuer, scene.muster.api.get("/sso").await.expect(200));
    let refused = async |patch| scene.set(patch).await.refused(422, "invalid_request")["errors"].clone();

    let groups = json!([{"group": "staff", "team": "nope", "role": "member"}]);
    let errors = refused(json!({"issuer": "login", "groups": groups, "admin_groups": [" "]})).await;
    assert_eq!([0, 1, 2].map(|index| &errors[index]["path"]), ["issuer", "groups[0].team", "admin_groups[0]"]);
    for (path, cause) in [("/nowhere", "404"), ("/moved", "303"), ("/", "unexpected issuer")] {
        assert_says(refused(json!({"issuer": format!("{issuer}{path}")})).await, cause);
    }

    let good = scene.provider.script().discovery.clone();
    let plain = issuer.replace("http:", "ftp:");
    let endpoints = ["authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"];
    let others = [
        (json!({"token_endpoint": null}), "no token endpoint"),
        (json!({"id_token_signing_alg_values_supported": ["HS256", "none"]}), "no algorithm"),
        (json!({"padding": " ".repeat(1 << 20)}), "limit of 1 MiB"),
    ];
    for (patch, cause) in endpoints.map(|name| (json!({name: plain}), "must use https")).into_iter().chain(others) {
        scene.provider.script().discovery = with(&good, patch);
        assert_says(refused(json!({"label": "Changed"})).await, cause);
    }
    assert_eq!(scene.muster.api.get("/sso").await.expect(200), saved);
    assert_says(scene.pages.get("/sign-in/sso").await.text, "limit of 1 MiB");
}

#[tokio::test]
async fn the_client_secret_is_never_shown_and_goes_to_no_other_issuer() {
    let scene = Scene::start().await;
    let (api, ada) = (&scene.muster.api, person("ada", &["staff"]));
    let shown = api.get("/sso").await.expect(200);
    assert_eq!(shown["client_secret"], "[redacted]");
    assert_eq!(api.put("/sso", &shown).await.expect(200), shown);
    let browser = scene.browser(ada.clone()).await;
    assert!(!Browser::signed_in(&scene.muster).await.get("/sso").await.text.contains(CLIENT_SECRET));

    // The provider repeats a secret that it does not know.
    scene.set(json!({"client_secret": "a-mistyped-secret"})).await.expect(200);
    scene.assert_refused(scene.sign_on(ada.clone()).await, 401, "with the secret [redacted]").await;
    let dump = scene.muster.database.dump().await;
    for secret in [CLIENT_SECRET, "a-mistyped-secret"] {
        assert!(!dump.contains(secret) && !dump.contains(&hex::encode(secret)));
    }

    let scene = Scene { provider: Provider::start().await, ..scene };
    let kept = scene.set(json!({"client_secret": "[redacted]"})).await.refused(422, "invalid_request");
    assert_eq!(kept["errors"][0]["path"], "client_secret");
    browser.get("/clusters").await.expect(200);
    scene.set(json!({})).await.expect(200);
    browser.get("/clusters").await.expect(303);
    // At another issuer the same subject is somebody else.
    scene.sign_on(ada).await.expect(303);
    assert_eq!(scene.users().await, ["ada", "ada-2", "admin"]);
}

#[tokio::test]
async fn only_an_admin_switches_it_off_which_signs_its_people_out() {
    let scene = Scene::start().await;
    let (browser, away) = (scene.browser(person("ada", &["leads"])).await, scene.leave("").await);
    let maintainer = scene.muster.person("grace", "data", "maintainer").await;
    let tries =
        [maintainer.get("/sso").await, maintainer.put("/sso", json!({})).await, maintainer.delete("/sso").await];
    let on_pages = [browser.get("/sso").await, browser.post("/sso", &[]).await, browser.post("/sso/remove", &[]).await];
    assert_eq!([tries, on_pages].map(|replies| replies.map(|reply| reply.status)), [[403; 3]; 2]);
    assert_says(scene.pages.get("/sign-in").await.text, "Use single sign-on");

    scene.muster.api.delete("/sso").await.expect(204);
    scene.muster.api.get("/sso").await.refused(404, "not_found");
    assert!(!scene.pages.get("/sign-in").await.text.contains("/sign-in/sso"));
    scene.pages.get("/sign-in/sso").await.expect(404);
    browser.get("/clusters").await.expect(303);
    scene.finish(&away, person("ada", &["leads"])).await.expect(401);
}
