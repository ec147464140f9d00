//! Files from a user's machine: where they go, who may use them, and what is refused.

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    aws_emr::steps::{STEPS, job, logging_to},
    harness::{process::*, *},
};

fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

async fn upload(api: &Http, query: &str, content: impl Into<reqwest::Body>) -> Reply {
    Reply::to(api.request(Method::POST, &format!("/files?{query}")).body(content)).await
}

pub async fn allow_uploads(muster: &Muster) {
    for (account, uri) in [("aws-emr", "s3://staging/muster"), ("gcp-dataproc", "gs://staging/muster/")] {
        muster.set_account(account, json!({"staging_uri": uri})).await;
    }
}

#[tokio::test]
async fn a_file_arrives_whole_under_its_team_and_its_content_despite_a_passing_fault() {
    let muster = Muster::start().await;
    allow_uploads(&muster).await;
    let content: Vec<u8> = (0..3_000_000_u32).map(|it| (it % 251) as u8).collect();
    for (account, scheme, operation) in
        [("aws-emr", "s3", "PutObject"), ("gcp-dataproc", "gs", "dataproc.InsertObject")]
    {
        muster.cloud.forget_calls().await;
        muster.cloud.fail_once(operation, json!("drop_request")).await;
        let stored = upload(&muster.api, &format!("account={account}&name=a+b.jar"), "x").await;
        assert_says(stored.expect(422), "a file's name has");
        let stored = upload(&muster.api, &format!("account={account}&name=job-1.jar"), content.clone()).await;
        let uri = format!("{scheme}://staging/muster/default/{}/job-1.jar", sha256(&content));
        assert_eq!(stored.expect(201), json!({"uri": uri, "sha256": sha256(&content), "size": content.len()}));
        assert_says(json!(muster.cloud.calls().await.last()), &format!(r#""sha256":"{}""#, sha256(&content)));
    }
}

#[tokio::test]
async fn what_cannot_be_stored_is_refused_with_its_cause() {
    let muster = Muster::start().await;
    assert_says(upload(&muster.api, "account=aws-emr&name=a.py", "x").await.expect(422), "has no `staging_uri`");
    assert_says(upload(&muster.api, "account=huawei-cce&name=a.py", "x").await.expect(422), "runs no steps");
    let wrong = muster.api.patch("/accounts/aws-emr", json!({"staging_uri": "gs://staging/"})).await;
    assert_says(wrong.expect(422), "s3://BUCKET/FOLDER/");
    allow_uploads(&muster).await;
    for name in ["", "..", "../other/a.py", "a%2Fb.py", "*.py"] {
        upload(&muster.api, &format!("account=aws-emr&name={name}"), "x").await.expect(422);
    }
    muster.cloud.fail_once("PutObject", json!({"reject": {"code": "AccessDenied", "message": "Access Denied"}})).await;
    assert_says(upload(&muster.api, "account=aws-emr&name=a.py", "x").await.text, "s3:PutObject");

    // The answer comes although the body never does.
    muster.cloud.forget_calls().await;
    let mut socket = tokio::net::TcpStream::connect(muster.server().url.replace("http://", "")).await.unwrap();
    let head = format!(
        "POST /api/v1/files?account=aws-emr&name=a.jar HTTP/1.1\r\nHost: muster\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n",
        muster.api.token.as_ref().unwrap(),
        (256 << 20) + 1
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    assert!(!json!(muster.cloud.calls().await).to_string().contains("PutObject"));
}

#[tokio::test]
async fn one_team_can_neither_use_nor_overwrite_the_upload_of_another() {
    let muster = Muster::start().await;
    allow_uploads(&muster).await;
    muster.team("data").await;
    muster.team("web").await;
    let (ada, wen) = (muster.person("ada", "data", "member").await, muster.person("wen", "web", "maintainer").await);
    let secret = upload(&ada, "account=aws-emr&name=job.py", "print('ours')").await.expect(201);
    let (uri, query) = (text(&secret["uri"]), "account=aws-emr&name=job.py");
    assert_eq!(upload(&wen, query, "print('ours')").await.expect(201)["uri"], uri.replace("/data/", "/web/"));
    assert_says(upload(&wen, &format!("{query}&team=data"), "print('theirs')").await.expect(404), "no team `data`");

    muster.succeeds(wen.post("/clusters", logging_to("s3://logs/")).await).await;
    for patch in [
        json!({"file": uri}),
        json!({"py_files": [uri.replace("s3:", "s3a:")]}),
        json!({"files": [uri.replace("/data/", "/web/../data//")]}),
        json!({"args": [format!("--input={uri}")]}),
        json!({"properties": {"spark.files": uri.replace("/data/", "/%64ata/")}}),
    ] {
        let step = with(&job("pry", &[]), patch);
        assert_says(wen.post(STEPS, &step).await.expect(422), "another team has uploaded");
        let document = with(&logging_to("s3://logs/"), json!({"name": "pry", "steps": [step]}));
        assert_says(wen.post("/runs", &document).await.expect(422), "another team has uploaded");
        assert_says(wen.put("/pipelines/pry", json!({"document": document})).await.expect(422), "another team");
    }
    let booted = with_spec(&emr_of("pry", 2), json!({"bootstrap_actions": [{"name": "pry", "path": uri}]}));
    assert_says(wen.post("/clusters", booted).await.expect(422), "another team has uploaded");

    let by_hash = with(&job("mine", &[]), json!({"file": format!("upload:{}/job.py", text(&secret["sha256"]))}));
    assert_eq!(wen.post(STEPS, by_hash).await.expect(202)["step"]["spec"]["file"], uri.replace("/data/", "/web/"));
}

#[tokio::test]
async fn commands_upload_what_starts_with_a_dot_and_say_what_is_missing() {
    let shell = Shell::new().await;
    let cluster = shell.muster.running(&logging_to("s3://logs/")).await;
    shell.write("my job.py", "print(1)");
    shell.write("lib.zip", "zip");
    let step = json!({"name": "load", "type": "pyspark", "file": "./my job.py", "archives": ["./lib.zip#lib"]});
    shell.write("run.json", with(&cluster["document"], json!({"name": "nightly", "steps": [step]})));
    assert_says(shell.run("run -f run.json").await.exits(1).err, "has no `staging_uri`");

    allow_uploads(&shell.muster).await;
    let run: Value = serde_json::from_str(&shell.run("run -f run.json -o json").await.exits(0).out).unwrap();
    let (spec, folder) = (&run["steps"][0]["spec"], "s3://staging/muster/default");
    assert_eq!(spec["file"], format!("{folder}/{}/my_job.py", sha256("print(1)")));
    assert_eq!(spec["archives"], json!([format!("{folder}/{}/lib.zip#lib", sha256("zip"))]));

    assert_says(shell.run("step submit etl ./none.py").await.exits(1).err, "none.py");
    shell.write("job.py", "print(2)");
    assert_says(shell.run("step submit etl ./job.py").await.exits(0).err, "Uploaded");
    let printed = shell.run("upload job.py --account aws-emr").await.exits(0).out;
    assert_eq!(shell.muster.api.items(STEPS).await[0]["spec"]["file"], printed.trim());
}

#[tokio::test]
async fn chromium_uploads_in_the_step_form_and_follows_a_run_from_log_to_log() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    allow_uploads(&muster).await;
    muster.running(&logging_to("s3://logs/")).await;
    let steps = [job("first", &[crate::steps::LONG]), job("second", &["the second step"])];
    let run = crate::runs::named::started(&muster.api, &crate::runs::named::nightly(&steps)).await;
    let mut journey = python("browser_uploads.py", home.path());
    journey.arg(muster.sign_in_link().await).args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"));
    process::run(journey.env("SANDBOX", muster.cloud.url()).env("RUN", text(&run["id"])), "").await.exits(0);
    let spec = muster.api.items(STEPS).await[0]["spec"].take();
    assert_eq!(spec["file"], format!("s3://staging/muster/default/{}/my_job.py", sha256("print(1)")));
    assert_eq!(spec["py_files"].as_array().unwrap().len(), 2);
}
