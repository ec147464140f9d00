//! Other programs: the `muster` binary, and Python for boto3, moto and the browser.

use std::{ffi::OsStr, path::Path, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

use super::{PATIENCE, file};

pub const MUSTER: &str = env!("CARGO_BIN_EXE_muster");

/// With `home` as its home folder, and none of the settings, proxies or credentials of whoever runs the tests.
pub fn isolated(program: impl AsRef<OsStr>, home: &Path) -> Command {
    let mut command = Command::new(program);
    let inherited =
        std::env::vars().filter(|(name, _)| ["PATH", "MUSTER_POSTGRES_BIN", "CHROMIUM"].contains(&name.as_str()));
    command.env_clear().envs(inherited).env("HOME", home).env("MUSTER_DATA_DIR", home.join("data"));
    command.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("NO_GCE_CHECK", "true"), ("PYTHONDONTWRITEBYTECODE", "1")]);
    command.current_dir(home).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

pub fn python(script: &str, home: &Path) -> Command {
    let mut command = interpreter(home);
    command.arg(file("tests/python").join(script));
    command
}

/// A package of `tools/`, on the binary under test.
pub fn tool(name: &str, home: &Path) -> Command {
    let mut command = interpreter(home);
    command.env("PYTHONPATH", file("tools")).args(["-m", name, "--binary", MUSTER]);
    command
}

fn interpreter(home: &Path) -> Command {
    isolated(
        std::env::var("MUSTER_TEST_PYTHON").expect("run the tests with scripts/test, which installs their tools"),
        home,
    )
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub async fn run(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    // A program may well end without reading.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    let output = timeout(PATIENCE * 5, child.wait_with_output()).await.expect("the program hangs").unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }
}

/// A program that keeps running until the test ends it.
pub struct Running {
    pub child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// What follows `start` on the next line of output that has it.
    pub async fn says(&mut self, start: &str) -> String {
        loop {
            let line = timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap();
            if let Some((_, rest)) =
                line.unwrap_or_else(|| panic!("it ended before saying {start:?}")).split_once(start)
            {
                return rest.trim().into();
            }
        }
    }

    pub async fn tell(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().unwrap().cast_signed()), signal).unwrap();
    }

    /// Returns the exit code, if it had the time to choose one.
    pub async fn end(mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap().code()
    }
}

/// The command line, signed in at a server of its own.
pub struct Shell {
    pub muster: super::Muster,
    pub home: tempfile::TempDir,
}

impl Shell {
    pub async fn new() -> Self {
        Self { muster: super::Muster::start().await, home: tempfile::TempDir::new().unwrap() }
    }

    /// After `sandbox seed`, with what that printed.
    pub async fn seeded() -> (Self, String) {
        let shell = Self::new().await;
        // `serve --sandbox` invents these.
        shell.muster.set_prices("byteplus-emr", &[("ecs.g3i.xlarge", 0.2)]).await;
        shell.muster.set_prices("flexibleengine-cce", &[("s3.large.4", 0.1)]).await;
        let said = shell.run("sandbox seed").await.exits(0).out;
        (shell, said)
    }

    pub fn signed_in(&self, mut command: Command) -> Command {
        let Self { muster, .. } = self;
        command.env("MUSTER_URL", &muster.server().url).env("MUSTER_TOKEN", muster.api.token.as_ref().unwrap());
        command
    }

    /// `line` is for `sh`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.signed_in(isolated("sh", self.home.path()));
        command.args(["-c", &format!("exec \"$0\" {line}"), MUSTER]);
        command
    }

    pub async fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line), "").await
    }

    /// Writes a file below the folder in which commands run.
    pub fn write(&self, name: &str, content: impl ToString) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.to_string()).unwrap();
    }
}
