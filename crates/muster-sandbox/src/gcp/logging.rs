//! Enough of Cloud Logging to read the standard output of a driver in cluster mode.

use serde_json::{Value, json};

use super::{dataproc::Dataproc, describe::without_zeros, error::Error, identity, job::Job, route::Call};
use crate::clock::Moment;

/// The filter is not parsed. It matches a driver if it names the cluster, the application and `stdout`.
pub fn entries(dataproc: &Dataproc, call: &Call, email: &str, now: Moment) -> Result<Value, Error> {
    let project =
        call.body["resourceNames"][0].as_str().and_then(|it| it.strip_prefix("projects/")).unwrap_or_default();
    if !identity::may_act_in(email, project) {
        return Err(Error::denied("Permission denied for all log views."));
    }
    let filter = call.body["filter"].as_str().unwrap_or_default();
    let is_meant = |job: &&Job| {
        let named =
            job.application_number().map(|it| [format!("application_{it}"), job.cluster_uuid.clone(), "stdout".into()]);
        job.project == project && named.is_some_and(|all| all.iter().all(|it| filter.contains(&format!("\"{it}\""))))
    };
    let text = dataproc.jobs.rows().find(is_meant).and_then(|job| job.driver_output(now)).map(|output| output.text);
    let mut lines: Vec<&str> = text.iter().flat_map(|text| text.lines()).collect();
    if call.body["orderBy"] == "timestamp desc" {
        lines.reverse();
    }
    lines.truncate(call.body["pageSize"].as_u64().unwrap_or(50) as usize);
    Ok(without_zeros(
        json!({"entries": Value::from_iter(lines.iter().map(|line| json!({"jsonPayload": {"message": line}})))}),
    ))
}
