//! The host's processes, as `/proc` shows them.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::system;

/// The environment variable that holds the folder of a process that Muster started. All descendants inherit it.
pub const OWNER_VARIABLE: &str = "MUSTER_SPARK_PROCESS";
/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

/// A pid alone is not enough, since the system gives it out again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    pub pid: i32,
    /// In clock ticks since boot, which setting the time does not move.
    pub started: u64,
}

struct Entry {
    identity: Identity,
    parent: i32,
    session: i32,
}

impl Identity {
    pub fn of(pid: i32) -> Option<Self> {
        entry(pid).map(|entry| entry.identity)
    }

    pub fn is_alive(self) -> bool {
        Self::of(self.pid) == Some(self)
    }

    /// Does nothing if the process has ended, whoever has its pid now.
    pub fn signal(self, name: &str) -> std::io::Result<()> {
        if self.is_alive() { system::signal(self.pid, name) } else { Ok(()) }
    }
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

/// The pids of the processes that have a child.
pub fn parents() -> HashSet<i32> {
    entries().iter().map(|entry| entry.parent).collect()
}

/// The live processes among `known`, all processes whose [`OWNER_VARIABLE`] is within `folder`, and their descendants.
/// The variable finds a process that has left its session, and the session finds one that has cleared its environment.
pub fn process_tree(folder: &Path, known: &[Identity]) -> Vec<Identity> {
    let is_root = |entry: &Entry| known.contains(&entry.identity) || is_owned_by(entry.identity.pid, folder);
    let (mut members, mut others): (Vec<_>, Vec<_>) = entries().into_iter().partition(is_root);
    loop {
        let pids: HashSet<i32> = members.iter().map(|member| member.identity.pid).collect();
        members.extend(others.extract_if(.., |other| pids.contains(&other.parent) || pids.contains(&other.session)));
        if members.len() == pids.len() {
            return members.into_iter().map(|member| member.identity).collect();
        }
    }
}

/// Ends a [`process_tree`] with SIGTERM and then SIGKILL, and returns once no process is left.
pub fn end(folder: &Path, known: &[Identity]) -> Result<()> {
    let (began, mut members) = (Instant::now(), process_tree(folder, known));
    members.iter().try_for_each(|member| member.signal("SIGTERM"))?;
    while !members.is_empty() {
        ensure!(began.elapsed() < GRACE * 2, "process {} does not end, even on SIGKILL", members[0].pid);
        if began.elapsed() > GRACE {
            members.iter().try_for_each(|member| member.signal("SIGKILL"))?;
        }
        sleep(POLL);
        members = process_tree(folder, &members);
    }
    Ok(())
}

fn entries() -> Vec<Entry> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(folder.file_name().to_str()?.parse().ok()?)).collect()
}

/// `None` for a zombie too.
fn entry(pid: i32) -> Option<Entry> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The command's name is in brackets and can contain anything. The fields after it start at the third of
    // proc_pid_stat(5).
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let identity = Identity { pid, started: fields.get(19)?.parse().ok()? };
    let entry = Entry { identity, parent: fields[1].parse().ok()?, session: fields[3].parse().ok()? };
    (!matches!(fields[0], "Z" | "X")).then_some(entry)
}

fn is_owned_by(pid: i32, folder: &Path) -> bool {
    let (environment, name) =
        (fs::read(format!("/proc/{pid}/environ")).unwrap_or_default(), format!("{OWNER_VARIABLE}="));
    let folder = folder.as_os_str().as_encoded_bytes();
    let mut owners = environment.split(|byte| *byte == 0).filter_map(|variable| variable.strip_prefix(name.as_bytes()));
    owners.any(|owner| owner.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..])))
}
