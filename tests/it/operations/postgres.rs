//! A PostgreSQL as a company runs one: with TLS, a role without special rights, and a real PgBouncer in front.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::PathBuf,
    process::Stdio,
};

use muster::server::PrivatePostgres;
use nix::sys::signal::Signal;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    process::Command,
};

use super::proxies::{CERTIFICATES, free_port};
use crate::harness::{
    process::{MUSTER, Ran, Running, isolated, run},
    *,
};

const PASSWORD: &str = "planted-database-password";

/// Its role `app` owns the database `app`.
struct Postgres {
    server: Running,
    port: u16,
    folder: TempDir,
}

impl Postgres {
    /// `access` is `host`, or `hostssl` to refuse connections without TLS.
    async fn start(access: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let (home, data) = (folder.path(), folder.path().join("postgres/data"));
        // The private PostgreSQL knows where the programs are, and as which user they can run.
        let programs = std::env::var_os("MUSTER_POSTGRES_BIN").map(PathBuf::from);
        drop(PrivatePostgres::start(home, programs.as_deref()).await.unwrap());
        let last_command = fs::read_to_string(data.join("postmaster.opts")).unwrap();
        run(isolated("sh", home).args(["-ec", CERTIFICATES]), "").await.exits(0);
        let owner = fs::metadata(&data).unwrap();
        for path in [home, &home.join("muster.key"), &home.join("muster.pem"), &home.join("ca.pem")] {
            chown(path, Some(owner.uid()), Some(owner.gid())).unwrap();
        }
        fs::set_permissions(home.join("muster.key"), fs::Permissions::from_mode(0o600)).unwrap();
        let rules = format!("local all muster trust\n{access} all app 127.0.0.1/32 scram-sha-256\n");
        fs::write(data.join("pg_hba.conf"), rules).unwrap();
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{0}'\nfsync = off\n\
             ssl = on\nssl_cert_file = '{0}/muster.pem'\nssl_key_file = '{0}/muster.key'\n",
            home.display()
        );
        fs::write(data.join("postgresql.auto.conf"), settings).unwrap();

        let mut command = unprivileged(last_command.split(" \"").next().unwrap(), &folder);
        let postgres = Self { server: Running::start(command.env("LC_ALL", "C").arg("-D").arg(data)), port, folder };
        eventually("PostgreSQL", async || PgConnection::connect(&postgres.superuser_url()).await.ok()).await;
        postgres.ask(&format!("CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")).await;
        postgres.ask("CREATE DATABASE app OWNER app").await;
        postgres
    }

    fn superuser_url(&self) -> String {
        format!("postgres://muster@localhost:{}/postgres?host={}", self.port, self.folder.path().display())
    }

    /// The first column of each row, as text.
    async fn ask(&self, statement: &str) -> Vec<String> {
        let mut db = PgConnection::connect(&self.superuser_url()).await.unwrap();
        let rows = sqlx::raw_sql(AssertSqlSafe(statement)).fetch_all(&mut db).await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    }

    /// A PgBouncer with its defaults, except for `settings`. Returns it, and the URL of `database` through it.
    async fn pgbouncer(&self, database: &str, settings: &str) -> (Running, String) {
        let (port, home) = (free_port(), self.folder.path());
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_file = users.txt\n{settings}\n",
            self.port
        );
        fs::write(home.join("users.txt"), format!("\"app\" \"{PASSWORD}\"\n")).unwrap();
        fs::write(home.join(format!("{port}.ini")), config).unwrap();
        let running = Running::start(unprivileged("pgbouncer", &self.folder).arg(format!("{port}.ini")));
        eventually("PgBouncer", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
        (running, format!("postgres://app:{PASSWORD}@127.0.0.1:{port}/{database}"))
    }

    async fn stop(self) {
        self.server.end(Signal::SIGINT).await;
    }
}

/// PostgreSQL and PgBouncer refuse to run as root, so they run as the owner of the folder.
fn unprivileged(program: &str, folder: &TempDir) -> Command {
    let (mut command, owner) = (isolated(program, folder.path()), fs::metadata(folder.path()).unwrap());
    command.uid(owner.uid()).gid(owner.gid()).stderr(Stdio::null());
    command
}

/// Runs the binary on the database at `url`, with the key of `muster`.
async fn operate(muster: &Muster, url: &str, variables: &[(&str, &str)], line: &str) -> Ran {
    let mut command = muster.command();
    let ran = run(command.env("DATABASE_URL", url).envs(variables.iter().copied()).args(line.split(' ')), "").await;
    assert!(!ran.err.contains(PASSWORD) && !ran.out.contains(PASSWORD), "{}", ran.err);
    ran
}

async fn creates_scales_and_terminates(muster: &Muster) {
    muster.running(&emr()).await;
    let scaled = muster.succeeds(muster.scale("etl", "core", 4).await).await;
    assert_eq!(group(&scaled, "core")["running"], 4);
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");
}

/// Takes every connection of the pool that the listener leaves, and checks that there is no further one.
async fn assert_pool_size(muster: &Muster, size: usize) {
    let app = muster.server().app();
    let _taken = futures::future::try_join_all((1..size).map(|_| app.db())).await.unwrap();
    assert!(tokio::time::timeout(std::time::Duration::from_millis(300), app.db()).await.is_err());
}

#[tokio::test]
async fn the_main_job_runs_through_a_stock_pgbouncer_and_shared_sessions_are_refused() {
    let postgres = Postgres::start("host").await;
    let (_pgbouncer, url) = postgres.pgbouncer("app", "").await;
    let mut muster = Muster::start_with(|settings| settings.storage.database_url = Some(url.clone())).await;
    creates_scales_and_terminates(&muster).await;
    assert!(*muster.server().app().signals.jobs.borrow() > 1, "Muster's own listener has heard of the jobs");
    let settings = "SELECT current_setting('jit') || ' ' || current_setting('idle_in_transaction_session_timeout')";
    let mut db = muster.server().app().db().await.unwrap();
    assert_eq!(sqlx::query_scalar::<_, String>(settings).fetch_one(&mut *db).await.unwrap(), "off 10s");
    drop(db);
    assert_pool_size(&muster, 6).await;

    // A rotation must still see which processes run, and a backup and a restore use COPY.
    assert_says(operate(&muster, &url, &[], "admin rotate-key --yes").await.exits(1).err, "Stop them all first");
    muster.stop().await;
    eventually("a rotation", async || {
        (operate(&muster, &url, &[], "admin rotate-key --yes").await.code == 0).then_some(())
    })
    .await;
    operate(&muster, &url, &[], "admin backup saved.gz").await.exits(0);
    postgres.ask("CREATE DATABASE copy OWNER app").await;
    for (settings, words) in [
        ("pool_mode = transaction", "Use `pool_mode = session`"),
        ("pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3", "Use `pool_mode = session`"),
        ("pool_mode = statement", "Use `pool_mode = session`"),
        ("default_pool_size = 1\nquery_wait_timeout = 0.1", "Raise its `default_pool_size`"),
    ] {
        let (_pgbouncer, url) = postgres.pgbouncer("copy", settings).await;
        for line in ["worker", "admin restore saved.gz"] {
            assert_says(operate(&muster, &url, &[], line).await.exits(1).err, words);
        }
    }
    let copy = format!("{}/copy", url.strip_suffix("/app").unwrap());
    let with_options = format!("{copy}?options=-c%20work_mem%3D8MB");
    assert_says(operate(&muster, &with_options, &[], "admin token").await.exits(1).err, "set them with ALTER ROLE");
    operate(&muster, &copy, &[], "admin restore saved.gz").await.exits(0);
    operate(&muster, &copy, &[], "doctor --quick").await.exits(0);
    postgres.stop().await;
}

#[tokio::test]
async fn the_main_job_runs_over_tls_with_the_smallest_pool_and_a_wrong_authority_is_explained() {
    let (postgres, other) = (Postgres::start("hostssl").await, TempDir::new().unwrap());
    run(isolated("sh", other.path()).args(["-ec", CERTIFICATES]), "").await.exits(0);
    let [right, wrong] = [&postgres.folder, &other].map(|folder| folder.path().join("ca.pem").display().to_string());
    let plain = format!("postgres://app:{PASSWORD}@localhost:{}/app", postgres.port);
    let verified = format!("{plain}?sslmode=verify-full");
    let url = format!("{verified}&sslrootcert={right}");
    let mut muster = Muster::start_with(|settings| {
        (settings.storage.database_url, settings.storage.database_pool_size) = (Some(url.clone()), Some(4));
    })
    .await;
    creates_scales_and_terminates(&muster).await;
    let in_use = "SELECT DISTINCT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'app'";
    assert_eq!(postgres.ask(in_use).await, ["true"]);
    assert_pool_size(&muster, 4).await;
    muster.stop().await;

    for url in [&verified, &format!("{plain}?sslrootcert=system")] {
        operate(&muster, url, &[("SSL_CERT_FILE", &right)], "doctor --quick").await.exits(0);
    }
    let unknown = operate(&muster, &format!("{url}&sslpassword={PASSWORD}"), &[], "admin token").await.exits(0);
    assert_says(unknown.err, "does not know the parameter `sslpassword`");
    postgres.ask("CREATE DATABASE foreign_owned").await;
    let untrusted = "does not trust the server's certificate";
    for (url, words) in [
        (verified.clone(), untrusted),
        (format!("{verified}&sslrootcert={wrong}"), untrusted),
        (format!("{plain}?sslmode=require&sslrootcert={wrong}"), untrusted),
        (url.replace("localhost", "127.0.0.1"), "Connect by a host name that the server's certificate has"),
        (format!("{plain}?sslmode=disable"), "may accept only TLS"),
        (url.replace("/app?", "/foreign_owned?"), "grant it USAGE and CREATE"),
    ] {
        assert_says(operate(&muster, &url, &[], "admin token").await.exits(1).err, words);
    }
    assert_says(operate(&muster, &verified, &[("SSL_CERT_FILE", &wrong)], "admin token").await.exits(1).err, untrusted);
    let too_small = operate(&muster, &url, &[("MUSTER_DATABASE_POOL_SIZE", "3")], "admin token").await;
    assert_says(too_small.exits(2).err, "MUSTER_DATABASE_POOL_SIZE must be from 4 to 1000");
    postgres.stop().await;
}

/// The server only greets as version 14 does, and then records what it is sent.
#[tokio::test]
async fn postgresql_14_is_refused_before_any_statement() {
    let (listener, home) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), TempDir::new().unwrap());
    let url = format!("postgres://app@{}/app?sslmode=disable", listener.local_addr().unwrap());
    let server = async {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut start_up = vec![0; client.read_u32().await.unwrap() as usize - 4];
        client.read_exact(&mut start_up).await.unwrap();
        let version = b"server_version\x0014.13 (Debian 14.13-1)\0";
        for (tag, body) in [(b'R', &[0_u8; 4][..]), (b'S', version), (b'Z', b"I")] {
            client.write_all(&[&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()).await.unwrap();
        }
        client.read_u8().await.ok()
    };
    let mut worker = isolated(MUSTER, home.path());
    let (first_byte, ran) = tokio::join!(server, run(worker.env("DATABASE_URL", url).arg("worker"), ""));
    assert_says(ran.exits(1).err, "it is PostgreSQL 14, and Muster needs 15 or later");
    assert_eq!(first_byte, None);
}

#[tokio::test]
async fn a_role_that_may_add_no_extension_can_search_and_is_told_how_to_get_the_indexes() {
    let postgres = Postgres::start("host").await;
    postgres.ask("GRANT USAGE, CREATE ON SCHEMA public TO app").await;
    let url = format!("postgres://app:{PASSWORD}@localhost:{}/postgres", postgres.port);
    let mut muster = Muster::start_with(|settings| settings.storage.database_url = Some(url.clone())).await;
    muster.running(&emr()).await;
    for is_indexed in [false, true] {
        assert_eq!(muster.api.items("/clusters?q=ETL").await.len(), 1);
        assert_eq!(muster.api.items("/audit?q=cluster.create").await.len(), 1);
        let doctor = operate(&muster, &url, &[], "doctor --quick").await.exits(0);
        assert_eq!(doctor.out.contains("searches read every row"), !is_indexed, "{}", doctor.out);
        postgres.ask("CREATE EXTENSION IF NOT EXISTS pg_trgm; SELECT index_searches()::text").await;
    }
    muster.stop().await;
    postgres.stop().await;
}
