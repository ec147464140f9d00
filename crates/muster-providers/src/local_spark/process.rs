//! A process that outlives Muster, and starts only once however often the start is tried.
//!
//! A process has a folder with its `output`, its `work` folder, and the file `process`, which holds its pid. Muster
//! first starts a shell, which waits for its input to close. Muster writes `process` unless the file exists, and then
//! closes the input. A crash of Muster closes the input too. The shell runs the program only if the file holds the
//! shell's own pid. So every running program is recorded, and every recorded program runs.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use muster_core::model::{Timestamp, cause_in};
use regex::Regex;

use super::{
    process_table::{self, Identity, OWNER_VARIABLE},
    system,
};

const LAUNCHER: &str = r#"read -r _
    read -r pid _ 2>/dev/null <"$MUSTER_SPARK_PROCESS/process" && [ "$pid" = $$ ] && exec "$@" </dev/null"#;
/// How much of an output is searched, at its start or its end.
const EXCERPT: u64 = 64 << 10;

#[derive(Clone)]
pub struct Process {
    pub folder: PathBuf,
}

impl Process {
    /// Does nothing if the process has ever been started. After an error, this call has started nothing.
    pub fn start(&self, command: &[OsString], environment: &[(&str, OsString)]) -> Result<()> {
        if self.started_at().is_some() {
            return Ok(());
        }
        let mut shell = self.spawn_shell(command, environment).context("cannot start a process")?;
        let identity = Identity::of(shell.id().cast_signed()).context("the shell ended at once");
        let recorded = identity.and_then(|identity| self.record(identity));
        // Waiting closes the shell's input, and later keeps the shell from staying a zombie.
        std::thread::spawn(move || shell.wait());
        recorded
    }

    fn spawn_shell(&self, command: &[OsString], environment: &[(&str, OsString)]) -> io::Result<Child> {
        let work = self.work();
        fs::create_dir_all(&work)?;
        let output = system::private_file().append(true).create(true).open(self.output())?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", LAUNCHER, "sh"]).args(command).env_clear().envs(environment.iter().cloned());
        shell.env(OWNER_VARIABLE, &self.folder).env("HOME", &work).env("SPARK_LOCAL_DIRS", &work).current_dir(&work);
        shell.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        system::give_own_session(&mut shell);
        shell.spawn()
    }

    fn record(&self, Identity { pid, started }: Identity) -> Result<()> {
        let line = format!("{pid} {started} {}\n", process_table::boot_id());
        write_once(&self.folder.join("process"), &line).context("cannot record a process")
    }

    pub fn started_at(&self) -> Option<Timestamp> {
        written_at(&self.folder.join("process"))
    }

    /// `None` unless the process is alive.
    pub fn running(&self) -> Option<Identity> {
        let record = fs::read_to_string(self.folder.join("process")).ok()?;
        let [pid, started, boot] = record.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let identity = Identity { pid: pid.parse().ok()?, started: started.parse().ok()? };
        (boot == process_table::boot_id() && identity.is_alive()).then_some(identity)
    }

    /// Ends the process and all of its descendants.
    pub fn end(&self) -> Result<()> {
        process_table::end(&self.folder, self.running().as_slice())
    }

    pub fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    pub fn output(&self) -> PathBuf {
        self.folder.join("output")
    }

    /// The first group of `pattern`, from the start of the output.
    pub fn announced(&self, pattern: &Regex) -> Option<String> {
        Some(pattern.captures(&self.excerpt(|_| 0).ok()?)?[1].into())
    }

    /// The last exception in the output, or else its last lines.
    pub fn last_error(&self) -> Option<String> {
        cause_in(&[&self.excerpt(|size| size.saturating_sub(EXCERPT)).ok()?])
    }

    fn excerpt(&self, start: impl Fn(u64) -> u64) -> io::Result<String> {
        let (mut file, mut bytes) = (File::open(self.output())?, Vec::new());
        file.seek(SeekFrom::Start(start(file.metadata()?.len())))?;
        file.take(EXCERPT).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

pub fn written_at(file: &Path) -> Option<Timestamp> {
    fs::metadata(file).and_then(|file| file.modified()).ok().map(Into::into)
}

/// Leaves a file that exists as it is. A new one appears whole, and after an error not at all.
pub fn write_once(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let mut fresh = tempfile::NamedTempFile::new_in(folder)?;
    fresh.write_all(text.as_bytes())?;
    fresh.as_file().sync_all()?;
    match fresh.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
        _ => _ = File::open(folder).and_then(|folder| folder.sync_all()),
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{sync::Barrier, thread};

    use super::*;

    fn in_new_folder() -> (tempfile::TempDir, Process) {
        let folder = tempfile::tempdir().unwrap();
        let process = Process { folder: folder.path().into() };
        (folder, process)
    }

    fn script(text: &str) -> [OsString; 3] {
        ["/bin/sh", "-c", text].map(Into::into)
    }

    fn wait_until(condition: impl Fn() -> bool) {
        let is_met = |_| {
            thread::sleep(std::time::Duration::from_millis(10));
            condition()
        };
        assert!((0..12_000).any(is_met), "gave up waiting");
    }

    #[test]
    fn a_program_runs_once_despite_a_crash_before_its_record_and_concurrent_starts() {
        let ((_folder, process), all_ready) = (in_new_folder(), Barrier::new(8));
        process.spawn_shell(&script("echo unrecorded"), &[]).unwrap().wait().unwrap();
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    all_ready.wait();
                    process.start(&script("echo ran"), &[]).unwrap();
                });
            }
        });
        wait_until(|| process.running().is_none() && process_table::process_tree(&process.folder, &[]).is_empty());
        process.start(&script("echo again"), &[]).unwrap();
        assert_eq!((process.running(), fs::read_to_string(process.output()).unwrap().as_str()), (None, "ran\n"));
    }

    #[test]
    fn neither_the_next_holder_of_a_pid_nor_a_zombie_is_taken_for_the_process() {
        let mut other = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let identity = Identity::of(other.id().cast_signed()).unwrap();
        let (pid, started, boot) = (identity.pid, identity.started, process_table::boot_id());
        let (_folder, process) = in_new_folder();
        let record = |line: String| fs::write(process.folder.join("process"), line).unwrap();
        for earlier in [format!("{pid} {} {boot}", started - 1), format!("{pid} {started} another-boot")] {
            record(earlier);
            assert_eq!(process.running(), None);
            process.end().unwrap();
        }
        record(format!("{pid} {started} {boot}"));
        assert_eq!(process.running(), Some(identity));

        drop(other.stdin.take());
        wait_until(|| process.running().is_none());
        assert!(other.wait().unwrap().success(), "it was signalled");
    }
}
