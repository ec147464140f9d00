//! A cluster as it is now, from its folder, its processes and its master, and what that means in Muster's words.

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock, time::Duration};

use chrono::Utc;
use muster_core::{
    model::{Ending, Endpoint, GroupState, Node, Observed, ObservedGroup, Phase, ProvisioningFailure, Timestamp},
    schema::{redact, shape_of},
};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    census,
    cluster::{Charter, Cluster},
    conf::{LOOPBACK, worker_address},
    process::Process,
    spec::{GROUP, Spec},
    status::Status,
};
use crate::ActualSpec;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AdapterState {
    /// The first workers have all registered.
    pub has_started: bool,
}

#[derive(Default)]
pub struct Live {
    /// How it has ended, once its master is gone. Its phase says whether anything is left to clear away.
    pub end: Option<(Phase, Option<String>)>,
    pub charter: Option<Charter>,
    pub started_at: Option<Timestamp>,
    pub conf: PathBuf,
    pub master_url: Option<String>,
    pub master_ui: Option<String>,
    /// `None` while the master does not answer.
    pub status: Option<Status>,
    pub workers: Vec<Worker>,
}

#[derive(Default)]
pub struct Worker {
    pub number: u32,
    pub started_at: Timestamp,
    pub ui: Option<String>,
    /// Set if its process is gone.
    pub obituary: Option<String>,
    /// The master gives it work.
    pub is_registered: bool,
    pub has_executors: bool,
    /// Set once it has been decommissioned.
    pub leaving_for: Option<Duration>,
}

impl Live {
    /// All but what the master says. `None` if there is no trace of the cluster. It blocks.
    pub fn on_disk(cluster: &Cluster) -> Option<Self> {
        let (master, parents) = (cluster.master(), census::parents());
        let (started_at, is_up) = (master.started_at(), master.running().is_some());
        let end = match started_at {
            _ if cluster.has_ended() => Some((Phase::Ended(Ending::Terminated), None)),
            _ if cluster.is_ending() => {
                Some((Phase::EndedNeedsDelete(Ending::Terminated), Some("It was terminated.".into())))
            }
            Some(_) if is_up => None,
            Some(_) => Some((Phase::EndedNeedsDelete(Ending::Failed), Some(obituary("The master", &master)))),
            None if census::family(&cluster.folder(), &[]).is_empty() => return None,
            None => Some((Phase::EndedNeedsDelete(Ending::Failed), Some("Its folder has been deleted.".into()))),
        };
        let worker = |number| {
            let process = cluster.worker(number);
            let (started_at, running) = (process.started_at()?, process.running());
            Some(Worker {
                number,
                started_at,
                ui: ui_of(&process),
                obituary: running.is_none().then(|| obituary(&format!("Worker {number}"), &process)),
                is_registered: false,
                has_executors: running.is_some_and(|worker| parents.contains(&worker.pid)),
                leaving_for: cluster.leaving_since(number).map(|at| (Utc::now() - at).to_std().unwrap_or_default()),
            })
        };
        Some(Self {
            charter: cluster.charter().ok(),
            started_at,
            conf: cluster.conf(),
            // Another program may have its ports by now.
            master_url: cluster.master_url().filter(|_| end.is_none()),
            master_ui: ui_of(&master).filter(|_| end.is_none()),
            status: None,
            workers: cluster.worker_numbers().into_iter().filter_map(worker).collect(),
            end,
        })
    }

    pub fn learn(&mut self, status: Status) {
        for worker in self.workers.iter_mut().filter(|worker| worker.obituary.is_none()) {
            let is = |state| status.workers.iter().any(|it| Some(&it.ui) == worker.ui.as_ref() && it.state == state);
            worker.is_registered = is("ALIVE");
            // By a signal from somebody else.
            if !worker.is_registered && is("DECOMMISSIONED") {
                worker.leaving_for.get_or_insert_default();
            }
        }
        self.status = Some(status);
    }

    /// The workers that the cluster is meant to have, dead ones included.
    pub fn staying(&self) -> impl Iterator<Item = &Worker> {
        self.workers.iter().filter(|worker| worker.leaving_for.is_none())
    }

    pub fn requested(&self) -> u32 {
        self.staying().count() as u32
    }

    pub fn running(&self) -> u32 {
        self.staying().filter(|worker| worker.is_registered).count() as u32
    }

    pub fn status(&self, adapter_state: &AdapterState) -> Observed {
        let (phase, provider_state, reason) = match &self.end {
            Some((phase @ Phase::EndedNeedsDelete(Ending::Failed), reason)) => (*phase, "DEAD", reason.clone()),
            Some((phase, reason)) => (*phase, "TERMINATED", reason.clone()),
            None if !adapter_state.has_started => (Phase::Starting, "STARTING", None),
            None if self.status.is_none() => (Phase::Ready, "UNKNOWN", Some("The master does not answer.".into())),
            None => (Phase::Ready, "ALIVE", None),
        };
        Observed {
            phase,
            provider_state: provider_state.into(),
            reason,
            hint: None,
            groups: vec![self.group(adapter_state)],
            outputs: self.outputs(),
            endpoints: self.endpoints(),
            setback: (phase == Phase::EndedNeedsDelete(Ending::Failed)).then_some(ProvisioningFailure::Other),
            has_worked: false,
            is_protected: false,
            timer: None,
        }
    }

    fn group(&self, adapter_state: &AdapterState) -> ObservedGroup {
        let (requested, running) = (self.requested(), self.running());
        let obituary = self.staying().find_map(|worker| worker.obituary.as_ref()).filter(|_| self.end.is_none());
        let state = match obituary {
            _ if self.end.is_some() => GroupState::Ended,
            Some(_) => GroupState::Suspended,
            None if !adapter_state.has_started => GroupState::Starting,
            None if running as usize != self.workers.len() => GroupState::Resizing,
            None => GroupState::Ready,
        };
        let reason = obituary.map(|obituary| format!("{obituary} Scale to the same size to start another."));
        ObservedGroup { reason, ..ObservedGroup::new(GROUP, requested, running, state) }
    }

    fn outputs(&self) -> BTreeMap<String, Value> {
        let mut outputs = BTreeMap::new();
        if let Some(url) = &self.master_url {
            outputs.insert("master_url".into(), json!(url));
            outputs.insert("spark_conf_dir".into(), json!(self.conf.to_string_lossy()));
        }
        outputs
    }

    fn endpoints(&self) -> Vec<Endpoint> {
        let own = [("Spark master UI".into(), &self.master_ui), ("Spark master".into(), &self.master_url)];
        let apps = self.status.iter().flat_map(|status| &status.apps);
        let of_apps = apps.map(|app| (format!("Spark UI of {}", app.name.replace(char::is_control, " ")), &app.ui));
        let endpoint =
            |(name, url): (String, &Option<String>)| Some(Endpoint { name, url: url.clone()?, tunnel_command: None });
        own.into_iter().chain(of_apps).filter_map(endpoint).collect()
    }

    pub fn nodes(&self) -> Vec<Node> {
        let node = |id: String, group: &str, state: &str| Node {
            id,
            group: group.into(),
            instance_type: None,
            state: state.into(),
            spot: false,
            private_address: Some(LOOPBACK.into()),
            public_address: None,
            created_at: self.started_at,
        };
        let of_worker = |worker: &Worker| {
            let state = match worker {
                Worker { obituary: Some(_), .. } => "dead",
                Worker { leaving_for: Some(_), .. } => "decommissioning",
                Worker { is_registered: true, .. } => "alive",
                _ => "starting",
            };
            Node {
                instance_type: self.charter.as_ref().map(|charter| charter.spec.worker_size()),
                private_address: Some(worker_address(worker.number)),
                created_at: Some(worker.started_at),
                ..node(format!("worker-{}", worker.number), GROUP, state)
            }
        };
        let state = match (&self.end, &self.status) {
            (Some(_), _) => "dead",
            (None, Some(_)) => "alive",
            (None, None) => "starting",
        };
        [node("master".into(), "master", state)].into_iter().chain(self.workers.iter().map(of_worker)).collect()
    }

    pub fn reading(&self) -> ActualSpec {
        let mut spec = self.charter.as_ref().map_or(json!({}), |it| redact(shape_of::<Spec>(), &json!(it.spec)));
        spec["worker_count"] = self.requested().into();
        let installation = self.charter.as_ref().and_then(|charter| charter.installation.clone());
        ActualSpec { spec, installation, ..ActualSpec::default() }
    }
}

fn ui_of(daemon: &Process) -> Option<String> {
    static UI: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"started at (http://127\.[\d.]+:\d+)\n").expect("a valid pattern"));
    daemon.announced(&UI)
}

fn obituary(who: &str, daemon: &Process) -> String {
    let words = daemon.last_words().map(|words| format!(" Its log ends: \"{words}\".")).unwrap_or_default();
    format!("{who} has died, or the host was restarted.{words}")
}
