//! The logs of bootstrap actions and of YARN's containers, which EMR copies to S3 beside those of steps.

use std::sync::LazyLock;

use muster_core::model::Fault;
use regex::Regex;

use super::{super::s3::Location, ClusterSteps};
use crate::{RateLimiter, SideLog, SideProgram};

/// YARN runs the driver in an application's first container.
const FIRST_CONTAINER: &str = "_000001/";

impl ClusterSteps<'_> {
    pub(super) async fn open_side_logs(
        &self,
        limiter: &dyn RateLimiter,
        of: SideProgram<'_>,
    ) -> Result<Option<Vec<SideLog>>, Fault> {
        let (below, container) = match of {
            SideProgram::Bootstrap { reason } => (folder_of_action(reason), ""),
            SideProgram::Driver { application } => (Some(format!("containers/{application}/")), FIRST_CONTAINER),
        };
        let Some(below) = below else { return Ok(None) };
        let settings = self.log_settings(limiter).await?;
        let Some(folder) = settings.folder_of(&self.cluster).filter(|_| !settings.is_encrypted) else {
            return Ok(None);
        };
        let (s3, folder) = (self.aws.s3(limiter), folder + &below);
        let (files, mut logs) = (s3.first_below(&Location::parse(&folder)?).await?, Vec::new());
        for stream in ["stdout", "stderr"] {
            let name = format!("{container}{stream}.gz");
            if let Some(file) = files.iter().find(|file| file.name.ends_with(&name)) {
                let bytes = s3.read(&Location::parse(&format!("{folder}{}", file.name))?, 0).await?;
                logs.push(SideLog { stream, is_gzip: true, bytes });
            }
        }
        Ok(Some(logs))
    }
}

/// From a message such as "On the master instance (i-0a1b), bootstrap action 2 returned a non-zero return code".
fn folder_of_action(reason: &str) -> Option<String> {
    static ACTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(i-[0-9a-f]{8,17})\b.*?bootstrap action ([0-9]{1,2})\b").expect("a valid pattern")
    });
    ACTION.captures(reason).map(|found| format!("node/{}/bootstrap-actions/{}/", &found[1], &found[2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_instance_that_emr_names_has_the_log() {
        let workers = "On 2 slave instances (including i-0aa11bb2 and i-0cc33dd4), bootstrap action 12 returned 1";
        assert_eq!(folder_of_action(workers).unwrap(), "node/i-0aa11bb2/bootstrap-actions/12/");
        assert_eq!(folder_of_action("VALIDATION_ERROR: The subnet does not exist"), None);
    }
}
