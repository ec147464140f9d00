//! Finds the line of a log that says why a program failed.

use std::sync::LazyLock;

use regex::Regex;

use super::{JobError, on_one_line};

const LONGEST: usize = 600;
const TRACEBACK: &str = "Traceback (most recent call last):";
/// A script that ends without an exception often prints the cause a line or two before its last line.
const LAST_LINES: usize = 3;

/// The exception in the ends of a program's logs, or else their last lines. The log that is most likely to explain a
/// failure comes last.
pub fn cause_in(logs: &[&str]) -> Option<String> {
    let found = exception_in(logs).map(String::from).or_else(|| logs.iter().rev().find_map(|log| last_lines(log)))?;
    Some(on_one_line(&found).chars().take(LONGEST).collect())
}

/// Spark logs harmless Java exceptions while it shuts down, so Python's own account comes first.
pub fn exception_in<'a>(logs: &[&'a str]) -> Option<&'a str> {
    [of_python, last_exception].into_iter().find_map(|find| logs.iter().rev().find_map(|log| find(log)))
}

fn of_python(log: &str) -> Option<&str> {
    let (_, after) = log.rsplit_once(TRACEBACK)?;
    let raised = after.lines().find(|line| line.starts_with(|it: char| !it.is_whitespace()))?;
    // Py4J says only that the JVM failed. The JVM's own exception follows.
    let below = last_exception(after).filter(|below| raised.contains("Py4JJavaError") && *below != raised);
    Some(below.unwrap_or(raised))
}

/// In a Java trace, the last exception is the root cause.
fn last_exception(log: &str) -> Option<&str> {
    static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(Exception in thread "|(Caused by: |: )?[\w.$]*(Error|Exception)(:|$))"#)
            .expect("a valid pattern")
    });
    let line = log.lines().rev().find(|line| EXCEPTION.is_match(line))?;
    Some(line.trim_start_matches(": ").trim_start_matches("Caused by: "))
}

fn last_lines(log: &str) -> Option<String> {
    let mut lines: Vec<&str> = log.lines().map(str::trim).filter(|it| !it.is_empty()).rev().take(LAST_LINES).collect();
    // The last line matters most, and must not be cut off.
    while lines.len() > 1 && lines.concat().len() > LONGEST / 2 {
        lines.pop();
    }
    lines.reverse();
    (!lines.is_empty()).then(|| lines.join(" / "))
}

/// The YARN application whose driver has failed. `spark-submit` writes this line only in cluster mode.
pub fn failed_application_in(log: &str) -> Option<&str> {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Application (application_[0-9]{1,15}_[0-9]{1,9}) finished with failed status")
            .expect("a valid pattern")
    });
    Some(FAILED.captures_iter(log).last()?.get(1)?.as_str())
}

/// `message`, followed by what the log says, unless the message has that already.
pub fn with_cause(message: &str, cause: Option<&str>) -> String {
    match cause.filter(|cause| !on_one_line(message).contains(cause)) {
        Some(cause) => format!("{}. The log says: {cause}", message.trim_end().trim_end_matches('.')),
        None => message.into(),
    }
}

impl JobError {
    pub fn with_cause(self, cause: Option<&str>) -> Self {
        Self { message: with_cause(&self.message, cause), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHUTDOWN: &str = "INFO stopping\njava.nio.channels.ClosedChannelException\n\tat a.B.c(B.java:1)\n";

    #[test]
    fn the_cause_is_pythons_exception_then_javas_root_cause_then_the_last_lines() {
        let python = format!("{TRACEBACK}\n  File \"job.py\", line 3\n    load()\nBadRow: row 7\r\n{SHUTDOWN}");
        let py4j = format!(
            "{TRACEBACK}\n  File \"job.py\"\npy4j.protocol.Py4JJavaError: An error occurred while calling o1.\n\
             : org.apache.spark.SparkException: Job aborted\n\tat x\nCaused by: java.io.IOException: disk full\n\tat y\n"
        );
        let java =
            "Exception in thread \"main\" a.BException: outer\n\tat x\nCaused by: a.CError: inner\n\tat y\nINFO bye";
        for (logs, expected) in [
            (vec![&*python, SHUTDOWN], Some("BadRow: row 7")),
            (vec![&*py4j], Some("java.io.IOException: disk full")),
            (vec!["rows: 3", java], Some("a.CError: inner")),
            (
                vec!["out", "+ a\n\n+ apt install x\nE: no package x\n+ exit 1\n"],
                Some("+ apt install x / E: no package x / + exit 1"),
            ),
            (vec!["only here", " \n"], Some("only here")),
            (vec!["", "\n"], None),
        ] {
            assert_eq!(cause_in(&logs).as_deref(), expected);
        }
        assert_eq!(cause_in(&[&"é".repeat(9000)]).unwrap().chars().count(), LONGEST);
    }

    #[test]
    fn a_cause_is_added_once() {
        let once = with_cause("Unknown Error.", Some("KeyError: 'day'"));
        assert_eq!(once, "Unknown Error. The log says: KeyError: 'day'");
        assert_eq!(with_cause(&once, Some("KeyError: 'day'")), once);
    }
}
