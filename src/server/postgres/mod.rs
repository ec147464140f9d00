//! A private PostgreSQL in the data folder, reachable only through a private socket.
//!
//! Every Muster process that uses the server holds a shared lock on one file. The first process starts the server, and
//! the last stops it. A killed process loses its lock, and the next process joins the server that it left running.

mod programs;

use std::{
    fs::{self, File},
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::signal::{Signal, kill},
    unistd::{Pid, User, geteuid},
};
use sqlx::postgres::PgConnectOptions;

use crate::store;

const USER: &str = "muster";
const SOCKET_PREFIX: &str = "muster-pg-";
/// Long, because crash recovery must finish before the first connection.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);

pub struct PrivatePostgres {
    home: Home,
    programs: Option<PathBuf>,
    /// The server that this process last started or joined.
    server: Mutex<Postmaster>,
    in_use: File,
}

/// The folder `postgres` in the data folder.
struct Home(PathBuf);

/// What a running server says about itself in `postmaster.pid`.
#[derive(Clone)]
struct Postmaster {
    pid: Pid,
    socket_dir: PathBuf,
}

impl PrivatePostgres {
    pub async fn start(data_dir: &Path, programs: Option<&Path>) -> Result<Self> {
        let home = Home(data_dir.join("postgres"));
        fs::create_dir_all(&home.0).with_context(|| format!("cannot make {}", home.0.display()))?;
        let _turn = home.await_turn().await?;
        let in_use = home.lock_file("in-use.lock")?;
        in_use.lock_shared()?;
        let server = home.join_or_launch(programs).await?.into();
        Ok(Self { home, programs: programs.map(Into::into), server, in_use })
    }

    /// Starts the server again if it has exited, or joins one that another process has started. Returns its socket.
    pub async fn revive(&self) -> Result<PathBuf> {
        let _turn = self.home.await_turn().await?;
        let server = self.home.join_or_launch(self.programs.as_deref()).await?;
        let old = std::mem::replace(&mut *self.server(), server.clone());
        if old.socket_dir != server.socket_dir {
            tracing::warn!("the private PostgreSQL had exited, and runs again");
            _ = fs::remove_dir_all(old.socket_dir);
        }
        Ok(server.socket_dir)
    }

    fn server(&self) -> MutexGuard<'_, Postmaster> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_in(data_dir: &Path) -> bool {
        data_dir.join("postgres/data/PG_VERSION").exists()
    }

    pub fn options(&self) -> PgConnectOptions {
        self.server().options()
    }

    fn stop_if_last(&self) -> Result<()> {
        let _turn = self.home.take_turn()?;
        let own = self.server().clone();
        self.in_use.unlock()?;
        // Signal the pid only while `postmaster.pid` still names it, because pids are reused.
        let is_running = || self.home.postmaster().is_some_and(|server| server.pid == own.pid);
        if self.in_use.try_lock().is_err() || !is_running() {
            return Ok(());
        }
        kill(own.pid, Signal::SIGINT)?;
        let deadline = Instant::now() + STOP_TIMEOUT;
        while is_running() {
            ensure!(Instant::now() < deadline, "it is still running as process {}", own.pid);
            std::thread::sleep(POLL);
        }
        self.in_use.unlock()?;
        Ok(fs::remove_dir(&own.socket_dir)?)
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        if let Err(error) = self.stop_if_last() {
            tracing::warn!("could not stop the private PostgreSQL cleanly: {error:#}");
        }
    }
}

impl Postmaster {
    fn options(&self) -> PgConnectOptions {
        // The port only names the socket. It is spelled out so that PGPORT cannot change it.
        let options = PgConnectOptions::new_without_pgpass().socket(&self.socket_dir).port(5432);
        options.username(USER).database("postgres").ssl_mode(sqlx::postgres::PgSslMode::Disable)
    }
}

impl Home {
    /// Only one process at a time starts, joins or stops the server.
    fn take_turn(&self) -> Result<File> {
        let turn = self.lock_file("turn.lock")?;
        turn.lock()?;
        Ok(turn)
    }

    async fn await_turn(&self) -> Result<File> {
        let turn = self.lock_file("turn.lock")?;
        Ok(tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await??)
    }

    async fn join_or_launch(&self, programs: Option<&Path>) -> Result<Postmaster> {
        match self.answering().await {
            Some(server) => Ok(server),
            None => self.launch(programs).await,
        }
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        File::options().create(true).append(true).open(&path).with_context(|| format!("cannot open {}", path.display()))
    }

    fn postmaster(&self) -> Option<Postmaster> {
        let text = fs::read_to_string(self.0.join("data/postmaster.pid")).ok()?;
        let lines: Vec<&str> = text.lines().collect();
        Some(Postmaster { pid: Pid::from_raw(lines.first()?.parse().ok()?), socket_dir: lines.get(4)?.into() })
    }

    async fn answering(&self) -> Option<Postmaster> {
        let server = self.postmaster()?;
        store::reach(&server.options()).await.ok().map(|()| server)
    }

    async fn launch(&self, programs: Option<&Path>) -> Result<Postmaster> {
        let version = fs::read_to_string(self.0.join("data/PG_VERSION")).ok();
        let runner = Runner::new(&self.0, programs::find(programs, version.as_deref().map(str::trim))?)?;
        if version.is_none() {
            self.initialise(&runner)?;
        }
        // A socket's path may have about 100 bytes, so it cannot live in the data folder.
        let socket_dir = tempfile::Builder::new().prefix(SOCKET_PREFIX).tempdir_in("/tmp")?;
        fs::set_permissions(&socket_dir, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        runner.give(socket_dir.path())?;

        let log_path = self.0.join("postgres.log");
        // Keep the previous log, which may be the only record of why the server exited.
        _ = fs::rename(&log_path, self.0.join("postgres.log.old"));
        let mut command = runner.command("postgres", "data");
        command.args(["-c", "listen_addresses=", "-c", "port=5432", "-k"]).arg(socket_dir.path());
        // Use a separate process group, or Ctrl-C would stop PostgreSQL before Muster has shut down.
        let mut child = command
            .stdout(Stdio::null())
            .stderr(File::create(&log_path)?)
            .process_group(0)
            .spawn()
            .context("cannot run postgres")?;

        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            // The server that answers may not be our child: a killed Muster process may have just started another.
            if let Some(server) = self.answering().await {
                if server.socket_dir == socket_dir.path() {
                    _ = socket_dir.keep();
                }
                std::thread::spawn(move || child.wait());
                return Ok(server);
            }
            if child.try_wait()?.is_some() || Instant::now() > deadline {
                bail!("the private PostgreSQL did not start:\n{}", fs::read_to_string(&log_path)?.trim_end());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Runs `initdb` in a temporary folder and renames it, so that a crash leaves no partial database.
    fn initialise(&self, runner: &Runner) -> Result<()> {
        let name = format!("new-{}", std::process::id());
        _ = fs::remove_dir_all(self.0.join(&name));
        let mut initdb = runner.command("initdb", &name);
        let output = initdb
            .args(["-U", USER, "-A", "trust", "-E", "UTF8", "--locale=C"])
            .output()
            .context("cannot run initdb")?;
        ensure!(output.status.success(), "initdb failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
        Ok(fs::rename(self.0.join(name), self.0.join("data"))?)
    }
}

/// Runs PostgreSQL's programs. They refuse to run as root, so for root they run as another user.
struct Runner {
    programs: PathBuf,
    /// The home folder, as those programs can reach it.
    home: PathBuf,
    user: Option<(u32, u32)>,
    _open_home: Option<File>,
}

impl Runner {
    fn new(home: &Path, programs: PathBuf) -> Result<Self> {
        if !geteuid().is_root() {
            return Ok(Self { programs, home: home.into(), user: None, _open_home: None });
        }
        let owner = fs::metadata(home).map(|home| (home.uid(), home.gid()))?;
        let spare = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let user =
            Some(owner).filter(|(uid, _)| *uid != 0).or(spare.map(|user| (user.uid.as_raw(), user.gid.as_raw())));
        let user = Some(user.context("PostgreSQL does not run as root, and there is no user `postgres` or `nobody`")?);

        // That user may be unable to enter the parent folders, such as root's home.
        // An inherited descriptor avoids them.
        let open_home = File::open(home)?;
        fcntl(&open_home, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&open_home)));
        let reachable = if by_descriptor.is_dir() { by_descriptor } else { home.into() };
        let runner = Self { programs, home: reachable, user, _open_home: Some(open_home) };
        runner.give(home).map(|()| runner)
    }

    fn give(&self, dir: &Path) -> Result<()> {
        let Some((uid, gid)) = self.user else { return Ok(()) };
        std::os::unix::fs::chown(dir, Some(uid), Some(gid))
            .with_context(|| format!("cannot hand over {}", dir.display()))
    }

    fn command(&self, program: &str, data: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        // Muster's environment holds secrets, and PG… variables that are meant for some other server.
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
        command.env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).arg("-D").arg(self.home.join(data));
        if let Some((uid, gid)) = self.user {
            command.uid(uid).gid(gid);
        }
        command
    }
}
