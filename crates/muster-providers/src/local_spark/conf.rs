//! Spark's configuration: what Muster fixes, what it only presets, and the folder that Spark reads it from.

use std::{
    fs,
    io::{self, Write},
    net::Ipv4Addr,
    path::Path,
};

use muster_core::model::Tags;

use super::spec::{Spec, mebibytes};

/// Where the master and the drivers listen.
pub const LOOPBACK: &str = "127.0.0.1";

/// Properties by which an application says whose it is.
pub const NOTEBOOK_MARK: &str = "spark.muster.notebook";
pub const STEP_MARK: &str = "spark.muster.step";

const FIXED: [(&str, &str); 8] = [
    ("spark.driver.host", LOOPBACK),
    ("spark.driver.bindAddress", LOOPBACK),
    ("spark.connect.grpc.binding.address", LOOPBACK),
    // Loopback is open to every user of the host, and whoever can talk to the master can run code.
    ("spark.authenticate", "true"),
    ("spark.master.rest.enabled", "false"),
    ("spark.master.ui.decommission.allow.mode", "DENY"),
    ("spark.ui.killEnabled", "false"),
    ("spark.decommission.enabled", "true"),
];

const PRESET: [(&str, &str); 5] = [
    ("spark.ui.port", "0"),
    ("spark.storage.decommission.enabled", "true"),
    ("spark.storage.decommission.rddBlocks.enabled", "true"),
    ("spark.storage.decommission.shuffleBlocks.enabled", "true"),
    // An executor that is to leave waits out one such interval after its last task. Spark's own is 30 s.
    ("spark.storage.decommission.replicationReattemptInterval", "2s"),
];

/// How the names of properties start that users may not set, and why.
const RESERVED: [(&[&str], &str); 4] = [
    (
        &[
            "spark.driver.host",
            "spark.driver.bindAddress",
            "spark.executor.bindAddress",
            "spark.connect.grpc.binding.address",
            "spark.shuffle.service.enabled",
            "spark.executorEnv.SPARK_",
        ],
        "everything listens on loopback only",
    ),
    (
        &["spark.authenticate", "spark.redaction.regex", "spark.ui.killEnabled", "spark.master."],
        "other users of the host are kept out",
    ),
    (&["spark.decommission.enabled"], "workers leave without losing tasks"),
    (
        &[
            "spark.master",
            "spark.remote",
            "spark.submit.deployMode",
            "spark.deploy.recovery",
            "spark.local.dir",
            "spark.ssl.",
            "spark.ui.reverseProxy",
            "spark.executorEnv.MUSTER_",
            "spark.muster.",
        ],
        "it can find, read and end all that runs in the cluster",
    ),
];

/// Each worker has its own loopback address. When a worker leaves, Spark drops all shuffle data at that address, so
/// with a shared address Spark would run every finished task again.
pub fn worker_address(number: u32) -> String {
    Ipv4Addr::from_bits(Ipv4Addr::LOCALHOST.to_bits() + number).to_string()
}

/// What Muster would no longer be sure of if a user set this property.
pub fn reserved_for(key: &str) -> Option<&'static str> {
    RESERVED.iter().find(|(starts, _)| starts.iter().any(|start| key.starts_with(start))).map(|(_, why)| *why)
}

/// For the daemons, and for a step to add to.
pub fn properties(spec: &Spec, secret: &str) -> Tags {
    let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
    let mut all = Tags::from(PRESET.map(owned));
    // Spark's default of 1g would never fit.
    if mebibytes(spec.memory()) < Some(1024) {
        all.insert("spark.executor.memory".into(), spec.memory().into());
    }
    all.extend(spec.properties.clone());
    all.extend(FIXED.into_iter().chain([("spark.authenticate.secret", secret)]).map(owned));
    all
}

/// Fills a folder for `SPARK_CONF_DIR`. Properties go nowhere else, since any user can read a command line.
pub fn write(folder: &Path, properties: &Tags, log_level: &str) -> io::Result<()> {
    let lines = properties.iter().map(|(key, value)| format!("{}={}\n", escaped(key), escaped(value)));
    let logging = format!(
        "rootLogger.level = {log_level}
         rootLogger.appenderRef.console.ref = console
         appender.console.type = Console
         appender.console.name = console
         appender.console.target = SYSTEM_ERR
         appender.console.layout.type = PatternLayout
         appender.console.layout.pattern = %d{{ISO8601}} %p %c{{1}}: %m%n%ex"
    );
    fs::create_dir_all(folder)?;
    write_private(&folder.join("spark-defaults.conf"), &lines.collect::<String>())?;
    write_private(&folder.join("log4j2.properties"), &logging)
}

pub fn write_private(file: &Path, text: &str) -> io::Result<()> {
    super::system::private_file().write(true).create(true).truncate(true).open(file)?.write_all(text.as_bytes())
}

/// For a Java properties file.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_ascii_control() => format!("\\u{:04x}", u32::from(c)),
        '\\' | '=' | ':' | ' ' => format!("\\{c}"),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_muster_fixes_is_reserved_and_what_it_presets_is_not() {
        assert!(FIXED.iter().all(|(key, _)| reserved_for(key).is_some()));
        assert!(PRESET.iter().all(|(key, _)| reserved_for(key).is_none()));
    }
}
