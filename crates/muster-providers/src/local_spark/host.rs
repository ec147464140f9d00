//! The machine that a process of Muster runs Spark on: its identity, its folder, and where Java and Spark are.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{LocalSpark, REGION, cluster::Cluster, process::write_once};
use crate::adapter::Adapter;

const HOW_TO_GET_JAVA: &str = "  Debian, Ubuntu:  sudo apt-get install default-jre-headless
  Fedora:          sudo dnf install java-21-openjdk-headless
If it is installed but not on PATH, set JAVA_HOME.";
const HOW_TO_GET_SPARK: &str = "Run `pip install pyspark`, so that `pyspark` is on PATH, or set SPARK_HOME to an unpacked \
    Spark. In a checkout of Muster, `scripts/start --local-spark` installs it.";
/// For JVMs that do little: they start sooner, and stay small.
const LIGHT_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

pub struct Host {
    /// Kept in the folder, so that the id survives a restart and a new host name.
    pub id: Uuid,
    /// Holds a folder for each cluster.
    pub(super) folder: PathBuf,
    spark_home: PathBuf,
    /// All that Spark gets of Muster's environment.
    environment: Vec<(&'static str, OsString)>,
}

impl Host {
    pub fn open(data_dir: &Path) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "--local-spark needs Linux: Spark decommissions a worker only on SIGPWR");
        let java_home = variable("JAVA_HOME");
        let java = java_home.as_ref().map_or_else(|| on_path("java"), |home| Some(home.join("bin/java")));
        ensure!(
            java.is_some_and(|java| java.is_file()),
            "--local-spark needs Java 17 or later, and found none {}. To install it:\n{HOW_TO_GET_JAVA}",
            if java_home.is_some() { "in JAVA_HOME" } else { "on PATH" }
        );
        let (spark_home, python) = find_spark()?;

        let folder = data_dir.canonicalize()?.join(LocalSpark::DESCRIPTION.name);
        let id =
            id_in(&folder).with_context(|| format!("cannot read or make the host's id in {}", folder.display()))?;

        let inherited = env::var_os("PATH").unwrap_or_default();
        let own = [spark_home.join("bin")].into_iter();
        let paths = [("SPARK_HOME", Some(spark_home.clone())), ("JAVA_HOME", java_home), ("PYSPARK_PYTHON", python)];
        let mut environment = vec![("PATH", env::join_paths(own.chain(env::split_paths(&inherited)))?)];
        environment.extend(paths.into_iter().filter_map(|(name, path)| Some((name, path?.into()))));
        environment.extend(env::var_os("TZ").map(|zone| ("TZ", zone)));
        Ok(Self { id, folder, spark_home, environment })
    }

    /// The settings of this host's account. Reading the host is cheap, so it is read often.
    pub fn account() -> Value {
        json!({
            "name": LocalSpark::DESCRIPTION.name,
            "kind": LocalSpark::DESCRIPTION.name,
            "region": REGION,
            "credentials": {"type": "local"},
            "rate_factor": 4,
            "settle_seconds": 0,
            "refresh_seconds": 5,
        })
    }

    /// The folder that takes uploaded files, with a `/` at its end.
    pub fn staging_folder(&self) -> String {
        format!("{}/uploads/", self.folder.display())
    }

    /// What the proxy has to send to the JupyterLab of this cluster.
    pub fn notebook_token(self: &Arc<Self>, provider_id: &str) -> Option<String> {
        Some(Cluster { host: self.clone(), id: provider_id.parse().ok()? }.manifest().ok()?.notebook_token())
    }

    pub(super) fn python(&self) -> OsString {
        let chosen = self.environment.iter().find(|(name, _)| *name == "PYSPARK_PYTHON");
        chosen.map_or("python3".into(), |(_, python)| python.clone())
    }

    /// Lets a plain Python import the `pyspark` of an unpacked Spark. Empty for a Spark from pip.
    pub(super) fn python_path(&self) -> Result<OsString> {
        let archives =
            fs::read_dir(self.spark_home.join("python/lib")).into_iter().flatten().flatten().map(|it| it.path());
        let is_unpacked = !self.spark_home.join("__init__.py").exists();
        Ok(env::join_paths(archives.filter(|file| is_unpacked && file.extension().is_some_and(|it| it == "zip")))?)
    }

    /// One of Spark's scripts, such as `spark-submit`.
    pub(super) fn program(&self, name: &str) -> OsString {
        self.spark_home.join("bin").join(name).into()
    }

    /// The whole environment of a process that listens on `address`, and is configured by the folder `conf`.
    pub(super) fn environment(&self, address: &str, conf: &Path) -> Vec<(&'static str, OsString)> {
        let fixed = [
            // Without these, the web interfaces listen on every address.
            ("SPARK_LOCAL_IP", address),
            ("SPARK_LOCAL_HOSTNAME", address),
            ("SPARK_PUBLIC_DNS", address),
            ("SPARK_DAEMON_MEMORY", "256m"),
            ("SPARK_DAEMON_JAVA_OPTS", LIGHT_JVM),
            ("SPARK_LAUNCHER_OPTS", LIGHT_JVM),
            // In another locale, Java garbles arguments that are not ASCII.
            ("LANG", "C.UTF-8"),
            ("PYTHONUNBUFFERED", "1"),
        ];
        let own = fixed.map(|(name, value)| (name, value.into())).into_iter().chain([("SPARK_CONF_DIR", conf.into())]);
        self.environment.iter().cloned().chain(own).collect()
    }
}

/// The copy appears whole, or not at all. It is executable, for steps of the type `script`.
pub(super) fn keep_upload(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().context("an upload has a folder")?;
    fs::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(from, &copy)?;
    super::system::make_executable(&copy)?;
    fs::File::open(&copy)?.sync_all()?;
    Ok(copy.persist(to)?)
}

fn id_in(folder: &Path) -> Result<Uuid> {
    super::system::make_private_folder(folder)?;
    let file = folder.join("host");
    write_once(&file, &Uuid::new_v4().to_string())?;
    Ok(fs::read_to_string(file)?.trim().parse()?)
}

/// Spark's home, and the Python for its jobs if one is known to go with it.
fn find_spark() -> Result<(PathBuf, Option<PathBuf>)> {
    let is_home = |folder: &Path| folder.join("bin/spark-class").is_file() && folder.join("jars").is_dir();
    let chosen_python = env::var_os("PYSPARK_PYTHON").filter(|python| !python.is_empty()).map(PathBuf::from);
    let chosen_python = chosen_python.map(|python| on_path(&python).unwrap_or(python));
    if let Some(home) = variable("SPARK_HOME") {
        ensure!(is_home(&home), "SPARK_HOME is {}, where there is no Spark. {HOW_TO_GET_SPARK}", home.display());
        return Ok((home, chosen_python));
    }

    let missing = || format!("--local-spark needs Spark, and found none. {HOW_TO_GET_SPARK}");
    let script = on_path("pyspark").with_context(missing)?.canonicalize()?;
    if let Some(home) = script.ancestors().nth(2).filter(|folder| is_home(folder)) {
        return Ok((home.into(), chosen_python));
    }
    // pip installs the scripts apart from the package. Only the Python that pyspark was installed for can find the
    // package.
    let beside = Some(script.with_file_name("python3")).filter(|python| python.is_file());
    let python = beside.or_else(|| on_path("python3")).with_context(missing)?;
    let reported = Command::new(&python).arg(script.with_file_name("find_spark_home.py")).output();
    let home = reported.ok().map(|reported| PathBuf::from(String::from_utf8_lossy(&reported.stdout).trim()));
    let home = home.filter(|home| home.is_absolute() && is_home(home)).with_context(missing)?;
    Ok((home, chosen_python.or(Some(python))))
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

fn on_path(program: impl AsRef<Path>) -> Option<PathBuf> {
    let found = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(&program)).find(|it| it.is_file());
    std::path::absolute(found?).ok()
}
