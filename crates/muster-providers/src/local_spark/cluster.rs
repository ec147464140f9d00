//! A cluster as a folder, and the changes to its daemons. Everything here blocks.
//!
//! ```text
//! charter.json     the manifest: what the cluster was made from
//! conf/            Spark's configuration
//! master/          a process each
//! workers/1/       with `leaving` once it is decommissioned
//! steps/<token>/
//! notebook/        JupyterLab. The notebooks themselves are outside the cluster
//! ending, ended    no more may be started; none is left
//! ```

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};
use muster_core::model::{INSTALLATION_TAG, RESERVED_TAG_PREFIX, Timestamp};
use regex::Regex;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    conf::{self, LOOPBACK},
    host::Host,
    process::{Process, written_at},
    process_table,
    run::Run,
    spec::Spec,
};
use crate::DesiredSpec;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub installation: Option<String>,
    /// `worker_count` is the count at creation, and is not updated.
    pub spec: Spec,
    /// What the cluster's processes know each other by.
    pub secret: String,
}

impl Manifest {
    pub fn new(desired: &DesiredSpec<Spec>) -> Self {
        Self {
            name: desired.tags.get(&format!("{RESERVED_TAG_PREFIX}:cluster")).cloned().unwrap_or_default(),
            installation: desired.tags.get(INSTALLATION_TAG).cloned(),
            spec: desired.spec.clone(),
            secret: hex::encode(rand::random::<[u8; 32]>()),
        }
    }
}

#[derive(Clone)]
pub struct Cluster {
    pub host: Arc<Host>,
    /// The token of the call that created the cluster.
    pub id: Uuid,
}

impl Cluster {
    pub fn all_on(host: &Arc<Host>) -> Vec<Self> {
        names_in(&host.folder).into_iter().map(|id| Self { host: host.clone(), id }).collect()
    }

    pub fn folder(&self) -> PathBuf {
        self.host.folder.join(self.id.to_string())
    }

    pub fn conf(&self) -> PathBuf {
        self.folder().join("conf")
    }

    pub fn manifest(&self) -> Result<Manifest> {
        let file = self.folder().join("charter.json");
        // Serde's message may quote a secret.
        let read = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        read.with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn master(&self) -> Process {
        Process { folder: self.folder().join("master") }
    }

    /// The system picks the master's port, so that no two clusters collide. The port is then read from the master's
    /// log.
    pub fn master_url(&self) -> Option<String> {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"master at (spark://127\.0\.0\.1:\d+)\n").expect("a valid pattern"));
        self.master().announced(&URL)
    }

    pub fn worker(&self, number: u32) -> Process {
        Process { folder: self.folder().join("workers").join(number.to_string()) }
    }

    pub fn worker_numbers(&self) -> Vec<u32> {
        names_in(&self.folder().join("workers"))
    }

    pub fn leaving_since(&self, worker: u32) -> Option<Timestamp> {
        written_at(&self.worker(worker).folder.join("leaving"))
    }

    pub fn run(&self, token: Uuid) -> Run {
        Run { token, process: Process { folder: self.folder().join("steps").join(token.to_string()) } }
    }

    /// Newest first.
    pub fn runs(&self) -> Vec<Run> {
        let all = names_in(&self.folder().join("steps")).into_iter().map(|token| self.run(token));
        let mut started: Vec<Run> = all.filter(|run| run.process.started_at().is_some()).collect();
        started.sort_by_cached_key(|run| std::cmp::Reverse(run.process.started_at()));
        started
    }

    pub fn is_ending(&self) -> bool {
        self.folder().join("ending").exists()
    }

    pub fn has_ended(&self) -> bool {
        self.folder().join("ended").exists()
    }

    /// Safe to repeat. Workers come later, since they need the master's port.
    pub fn create(&self, manifest: &Manifest) -> Result<()> {
        fs::create_dir_all(self.folder())?;
        let _lock = self.lock_for_start()?;
        if self.master().started_at().is_some() {
            return Ok(());
        }
        let create = || {
            conf::write_private(&self.folder().join("charter.json"), &serde_json::to_string(manifest)?)?;
            conf::write(&self.conf(), &conf::properties(&manifest.spec, &manifest.secret), "info")?;
            self.start_daemon(&self.master(), LOOPBACK, "master.Master", Vec::new())
        };
        create().inspect_err(|_| _ = remove(&self.folder()))
    }

    pub fn start_workers(&self, numbers: &[u32]) -> Result<()> {
        let _lock = self.lock_for_start()?;
        let (spec, master) = (self.manifest()?.spec, self.master_url().context("the master has not started")?);
        for (worker, address) in numbers.iter().map(|number| (self.worker(*number), conf::worker_address(*number))) {
            let sizes = ["--cores", &spec.cores().to_string(), "--memory", spec.memory()].map(OsString::from);
            let rest = ["--work-dir".into(), worker.work().into(), master.clone().into()];
            self.start_daemon(&worker, &address, "worker.Worker", [&sizes[..], &rest].concat())?;
        }
        Ok(())
    }

    fn start_daemon(&self, daemon: &Process, address: &str, class: &str, arguments: Vec<OsString>) -> Result<()> {
        let mut command = vec![self.host.program("spark-class"), format!("org.apache.spark.deploy.{class}").into()];
        command.extend(["--host", address, "--port", "0", "--webui-port", "0"].map(OsString::from));
        command.extend(arguments);
        daemon.start(&command, &self.host.environment(address, &self.conf()))
    }

    /// The workers' executors finish their tasks, hand over their data and exit. The workers themselves stay up.
    pub fn decommission(&self, numbers: &[u32]) -> Result<()> {
        for worker in numbers.iter().map(|number| self.worker(*number)) {
            File::options().append(true).create(true).open(worker.folder.join("leaving"))?;
            if let Some(running) = worker.running() {
                // Parsed from its name, because not every system that Muster builds on defines SIGPWR.
                running.signal("SIGPWR")?;
            }
        }
        Ok(())
    }

    pub fn end_workers(&self, numbers: &[u32]) -> Result<()> {
        for worker in numbers.iter().map(|number| self.worker(*number)) {
            worker.end()?;
            remove(&worker.folder)?;
        }
        Ok(())
    }

    /// Safe to repeat. Of the folder, only the steps' records and logs are kept.
    pub fn end(&self) -> Result<()> {
        fs::create_dir_all(self.folder())?;
        let lock = self.lock()?;
        File::create(self.folder().join("ending"))?;
        drop(lock);

        let (runs, workers) = (self.runs(), self.worker_numbers().into_iter().map(|number| self.worker(number)));
        runs.iter().try_for_each(|run| run.begin_stop("The cluster has ended."))?;
        let all = runs.iter().map(|run| run.process.clone()).chain(workers).chain([self.notebook(), self.master()]);
        process_table::end(&self.folder(), &all.filter_map(|process| process.running()).collect::<Vec<_>>())?;

        for run in runs {
            run.finish_stop()?;
            [run.conf(), run.process.work()].iter().try_for_each(|folder| remove(folder))?;
        }
        ["workers", "notebook", "master", "conf", "charter.json"]
            .iter()
            .try_for_each(|name| remove(&self.folder().join(name)))?;
        Ok(File::create(self.folder().join("ended")).map(drop)?)
    }

    /// Held while a process is started, so that `end` misses none.
    pub fn lock_for_start(&self) -> Result<File> {
        let lock = self.lock()?;
        ensure!(!self.is_ending(), "the cluster is ending or has ended");
        Ok(lock)
    }

    fn lock(&self) -> io::Result<File> {
        let folder = File::open(self.folder())?;
        folder.lock().map(|()| folder)
    }
}

fn names_in<T: std::str::FromStr + Ord>(folder: &Path) -> Vec<T> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<T> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    names.sort();
    names
}

pub fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}
