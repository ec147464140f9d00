//! Changing the secret key, `doctor`, and resetting a password.

use std::fs;

use muster::{crypto::SecretKey, store::sealed::COLUMNS};
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::Connection;

use super::with_everything;
use crate::{
    harness::{
        process::{Running, run},
        *,
    },
    pages::Browser,
};

/// Digests, and samples of metrics.
const NOT_SEALED: [&str; 15] = [
    "accounts.past_placed_by",
    "clusters.cost_basis",
    "idempotency_records.key",
    "idempotency_records.request",
    "installation.key_check",
    "installation.signing_key",
    "logins.digest",
    "metric_hours.samples",
    "resources.synced_digest",
    "sign_in_failures.client",
    "sign_in_failures.name",
    "sign_ins.digest",
    "sign_on_attempts.digest",
    "visits.digest",
    "visits.sign_in",
];

#[tokio::test]
async fn a_rotation_covers_every_column_and_survives_being_cut_off_at_either_end() {
    let mut muster = with_everything().await;
    let binary = "SELECT table_name || '.' || column_name FROM information_schema.columns
                  WHERE table_schema = 'public' AND data_type = 'bytea' AND table_name <> '_sqlx_migrations'";
    let (mut found, mut known) = (muster.database.texts(binary).await, NOT_SEALED.map(String::from).to_vec());
    known.extend(COLUMNS.map(|(table, column, _)| format!("{table}.{column}")));
    [&mut found, &mut known].into_iter().for_each(|names| names.sort());
    assert_eq!(found, known);
    assert_says(muster.operate("admin rotate-key --yes").await.exits(1).err, "Stop them all first");

    let (key_file, next_file) = (muster.data_file("secret.key"), muster.data_file("secret.key.next"));
    let (old_key, document) = (fs::read_to_string(&key_file).unwrap(), muster.cluster("etl").await["document"].take());
    muster.stop().await;

    // Killed when it has been through all but the last table.
    let mut db = muster.database.connect().await;
    let mut in_the_way = db.begin().await.unwrap();
    sqlx::query("LOCK idempotency_records").execute(&mut *in_the_way).await.unwrap();
    let doomed = Running::start(muster.command().args(["admin", "rotate-key", "--yes"]));
    let waiting = "SELECT pid::text FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually("the rotation", async || muster.database.texts(waiting).await.pop()).await;
    doomed.end(Signal::SIGKILL).await;
    in_the_way.rollback().await.unwrap();
    assert_eq!(fs::read_to_string(&key_file).unwrap(), old_key);
    assert_says(muster.operate("doctor").await.out, "ok    key: opens all");

    // And as if killed between the commit and the file.
    muster.operate("admin rotate-key --yes").await.exits(0);
    fs::rename(&key_file, &next_file).unwrap();
    fs::write(&key_file, &old_key).unwrap();
    muster.restart().await;
    assert!(fs::read_to_string(&key_file).unwrap() != old_key && !next_file.exists());
    assert_says(muster.operate("doctor").await.out, "ok    key: opens all");
    assert_eq!(muster.cluster("etl").await["document"], document, "and the token still works");
    muster.succeeds(muster.scale("warehouse-etl", "core", 3).await).await;
    let with_old = run(muster.command().env("MUSTER_SECRET_KEY", old_key).args(["admin", "token"]), "").await;
    assert_says(with_old.exits(1).err, "does not match");
}

#[tokio::test]
async fn a_key_in_the_environment_is_rotated_to_a_given_one_and_tokens_can_be_revoked() {
    let mut muster = Muster::start().await;
    muster.stop().await;
    let (old, new) = (fs::read_to_string(muster.data_file("secret.key")).unwrap(), SecretKey::generate().to_base64());
    let rotate = async |new: &str| {
        let keys = [("MUSTER_SECRET_KEY", old.as_str()), ("MUSTER_NEW_SECRET_KEY", new)];
        run(muster.command().envs(keys).args(["admin", "rotate-key", "--yes", "--revoke-tokens"]), "").await
    };
    assert_says(rotate("").await.exits(1).err, "give the new one in MUSTER_NEW_SECRET_KEY");
    assert_says(rotate(&new).await.exits(0).out, "Encrypted 7 values again");
    assert_says(rotate(&new).await.exits(0).out, "has the new key already");

    // As Notepad saves it.
    fs::write(muster.data_file("secret.key"), format!("\u{feff}{new}\r\n")).unwrap();
    muster.restart().await;
    muster.api.get("/me").await.expect(401);
    muster.operate("doctor").await.exits(0);
}

#[tokio::test]
async fn doctor_names_each_fault_and_an_older_binary_refuses_a_newer_database() {
    let mut muster = Muster::start().await;
    let well = muster.operate("doctor").await.exits(0).out;
    assert_eq!(well.lines().filter(|line| line.starts_with("ok")).count(), 11, "{well}");

    muster.set_account("aws-emr", json!({"credentials": {"type": "keys", "access_key_id": "SANDBOX000000000001", "secret_access_key": "wrong"}})).await;
    assert_says(muster.operate("doctor").await.exits(1).out, "FAIL  account aws-emr: ");
    muster.operate("doctor --quick").await.exits(0);
    muster.stop().await;

    muster.database.run(r"UPDATE accounts SET credentials = '\x01' WHERE name = 'aws-emr'").await;
    assert_says(
        muster.operate("doctor").await.exits(1).out,
        "does not open 1 of 7 values, such as the credentials of account",
    );
    let fast_clock = "CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz RETURN now() + interval '10 minutes';
        DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END $$";
    muster.database.run(fast_clock).await;
    assert_says(
        muster.operate("doctor --quick").await.exits(1).out,
        "FAIL  clock: this machine and the database differ by",
    );

    muster.database.run(r"INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '\x01', 1)").await;
    assert_says(muster.operate("doctor").await.exits(1).out, "FAIL  database: it is from a newer Muster");
    assert_says(muster.operate("serve --listen 127.0.0.1:0").await.exits(1).err, "is from a newer Muster");
}

#[tokio::test]
async fn a_reset_ends_the_password_and_the_sign_ins_and_gives_a_link() {
    let muster = Muster::start().await;
    muster.person("ada", "default", "member").await;
    let browser = Browser::signed_in_as(&muster, "ada").await;
    browser.post("/profile/password", &[("password", "the forgotten one")]).await.expect(303);
    let elsewhere = Browser::signed_in_as(&muster, "ada").await;
    assert_says(muster.operate("admin reset-password nobody").await.exits(1).err, "no user `nobody`");

    let link = muster.operate("admin reset-password Ada").await.exits(0).out;
    elsewhere.get("/").await.expect(303);
    let sign_in = async |password| browser.post("/sign-in", &[("name", "ada"), ("password", password)]).await.status;
    assert_eq!(sign_in("the forgotten one").await, 401);
    let token = link.trim().strip_prefix(&format!("{}/invitation?token=", muster.server().url)).unwrap();
    browser.post("/invitation", &[("token", token), ("password", "a brand new one")]).await.expect(303);
    assert_eq!(sign_in("a brand new one").await, 303);
}
