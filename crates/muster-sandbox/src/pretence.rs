//! What a simulated step does instead of running its program. Its arguments control this, the same way on every cloud.

use std::time::Duration;

const DEFAULT_SECONDS: u64 = 3;
const DEFAULT_LINES: u64 = 3;
const MAX_SECONDS: u64 = 7 * 86_400;
const MAX_NODES: u64 = 10_000;
const MAX_LINES: u64 = 100_000;

pub struct Pretence<'a>(pub &'a [String]);

impl Pretence<'_> {
    /// The last line on standard error of a step that fails.
    pub const FAILURE: &'static str = "RuntimeError: this simulated step was told to fail";

    pub const FAILED_BOOTSTRAP: &'static str = "+ install-tools\nE: this simulated bootstrap action was told to fail\n";

    /// What follows `application_` in the id of a step that was submitted at this time.
    pub fn application_number(submitted: f64) -> String {
        format!("{}_0001", (submitted * 1000.0) as u64)
    }

    /// All that `spark-submit` says about a driver that has failed in cluster mode.
    pub fn failed_application(number: &str) -> String {
        format!(
            "Exception in thread \"main\" org.apache.spark.SparkException: Application application_{number} finished with failed status\n"
        )
    }

    /// `seconds=N`, in simulated time.
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.number("seconds").unwrap_or(DEFAULT_SECONDS).min(MAX_SECONDS))
    }

    /// `nodes=N`: how many nodes the step would keep busy. Having fewer nodes does not slow it down.
    pub fn nodes(&self) -> u32 {
        self.number("nodes").unwrap_or(1).min(MAX_NODES) as u32
    }

    /// Whether the step has the argument `fail`.
    pub fn fails(&self) -> bool {
        self.0.iter().any(|argument| argument == "fail")
    }

    /// Whether EMR quotes the exception of a failed step. With the argument `unexplained`, only the log has it.
    pub fn is_explained(&self) -> bool {
        self.0.iter().all(|argument| argument != "unexplained")
    }

    /// Its standard output after running for `elapsed`: its arguments, and then `lines=N` lines at an even pace.
    pub fn output(&self, elapsed: Duration) -> String {
        let (all, duration) = (self.number("lines").unwrap_or(DEFAULT_LINES).min(MAX_LINES), self.duration());
        let done = if elapsed >= duration { all } else { (all as f64 * elapsed.div_duration_f64(duration)) as u64 };
        let arguments = self.0.iter().map(|argument| format!("argument: {argument}\n"));
        let lines = (1..=done).map(|line| format!("line {line} of {all}\n"));
        std::iter::once("Simulated: no program runs.\n".to_owned()).chain(arguments).chain(lines).collect()
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.0.iter().find_map(|argument| argument.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }
}
