//! From a request's method and path to the call that it means.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use strum::{EnumString, IntoStaticStr};

use super::{error::Error, launch::require, prices::COMPUTE_ENGINE};
use crate::cloud::Request;

pub const PREFIX: &str = "dataproc.";

#[derive(Debug, Clone, Copy, PartialEq, EnumString, IntoStaticStr)]
pub enum Rpc {
    Token,
    GenerateAccessToken,
    CreateCluster,
    GetCluster,
    ListClusters,
    UpdateCluster,
    StopCluster,
    StartCluster,
    DeleteCluster,
    ResizeNodeGroup,
    GetOperation,
    GetAutoscalingPolicy,
    SubmitJob,
    GetJob,
    ListJobs,
    CancelJob,
    ListObjects,
    GetObject,
    InsertObject,
    ListLogEntries,
    ListSkus,
    ListMachineTypes,
    ListNetworks,
    ListSubnetworks,
    ListImages,
    ListServiceAccounts,
    GetIamPolicy,
    TestIamPermissions,
}

impl Rpc {
    pub fn named(name: &str) -> Option<Self> {
        name.strip_prefix(PREFIX)?.parse().ok()
    }

    pub fn is_mutating(self) -> bool {
        use Rpc::*;
        matches!(self, CreateCluster | UpdateCluster | StopCluster | StartCluster | DeleteCluster | ResizeNodeGroup)
            || matches!(self, SubmitJob | CancelJob | InsertObject)
    }
}

pub struct Call {
    pub rpc: Rpc,
    pub project: String,
    pub region: String,
    /// The cluster, operation, job, object or service account in the path.
    pub name: String,
    pub group: String,
    pub bucket: String,
    /// From the query, or for a token from the form.
    pub parameters: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    pub fn of(request: &Request) -> Option<Self> {
        if let Some(path) = request.uri.path().strip_prefix("/storage/v1/b/") {
            return Self::of_storage(request, path);
        }
        if let Some(path) = request.uri.path().strip_prefix("/upload/storage/v1/b/") {
            let call = Self::new(Rpc::InsertObject, request);
            let (bucket, name) = (decoded(path.strip_suffix("/o")?)?, call.parameter("name")?.into());
            return Some(Self { bucket, name, body: json!(request.fingerprint()), ..call });
        }
        let path = decoded(request.uri.path())?;
        let (path, verb) = path.rsplit_once(':').filter(|(_, verb)| !verb.contains('/')).unwrap_or((&path, ""));
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let method = request.method.as_str();
        let (rpc, project, region, name, group) = match (method, segments.as_slice(), verb) {
            ("POST", ["token"], "") => (Rpc::Token, "", "", "", ""),
            ("POST", ["v1", "projects", "-", "serviceAccounts", email], "generateAccessToken") => {
                (Rpc::GenerateAccessToken, "", "", *email, "")
            }
            ("POST", ["v2", "entries"], "list") => (Rpc::ListLogEntries, "", "", "", ""),
            ("GET", ["v1", "services", COMPUTE_ENGINE, "skus"], "") => (Rpc::ListSkus, "", "", "", ""),
            ("GET", ["compute", "v1", "projects", project, "aggregated", "machineTypes"], "") => {
                (Rpc::ListMachineTypes, *project, "", "", "")
            }
            (_, ["v1", "projects", project, "regions", region, rest @ ..], _) => {
                let part = |index: usize| rest.get(index).copied().unwrap_or_default();
                (regional(method, rest, verb)?, *project, *region, part(1), part(3))
            }
            (method, path, verb) => {
                let (rpc, project, name) = super::estate::route(method, path, verb)?;
                (rpc, project, "", name, "")
            }
        };
        let (project, region, name, group) = (project.into(), region.into(), name.into(), group.into());
        Some(Self { project, region, name, group, ..Self::new(rpc, request) })
    }

    /// The slashes in an object's name must come escaped.
    fn of_storage(request: &Request, path: &str) -> Option<Self> {
        let (rpc, bucket, name) = match (request.method.as_str(), &path.split('/').collect::<Vec<_>>()[..]) {
            ("GET", &[bucket, "o"]) => (Rpc::ListObjects, bucket, ""),
            ("GET", &[bucket, "o", name]) => (Rpc::GetObject, bucket, name),
            _ => return None,
        };
        Some(Self { bucket: decoded(bucket)?, name: decoded(name)?, ..Self::new(rpc, request) })
    }

    fn new(rpc: Rpc, request: &Request) -> Self {
        let pairs = if rpc == Rpc::Token { &request.body[..] } else { request.uri.query().unwrap_or("").as_bytes() };
        let [project, region, name, group, bucket] = Default::default();
        let parameters = url::form_urlencoded::parse(pairs).into_owned().collect();
        let body = serde_json::from_slice(&request.body).unwrap_or_default();
        Self { rpc, project, region, name, group, bucket, parameters, body }
    }

    /// Each call takes a parameter in one place only: the custom verbs in the body, the others in the query.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let found = match self.rpc {
            Rpc::StopCluster | Rpc::StartCluster | Rpc::ResizeNodeGroup | Rpc::SubmitJob => self.body[name].as_str(),
            _ => self.parameters.get(name).map(String::as_str),
        };
        found.filter(|value| !value.is_empty())
    }

    pub fn request_id(&self) -> Result<Option<&str>, Error> {
        let id = self.parameter("requestId");
        let is_plain = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        require(id.is_none_or(|id| is_plain(id) && id.len() <= 40), "Invalid request id.")?;
        Ok(id)
    }

    pub fn logged(&self) -> Value {
        if self.rpc == Rpc::Token {
            return json!({"grant_type": self.parameter("grant_type")});
        }
        let Self { project, region, name, group, parameters, body, .. } = self;
        json!({"project": project, "region": region, "name": name, "group": group, "query": parameters, "body": body})
    }
}

fn decoded(text: &str) -> Option<String> {
    percent_decode_str(text).decode_utf8().ok().map(Into::into)
}

fn regional(method: &str, path: &[&str], verb: &str) -> Option<Rpc> {
    Some(match (method, path, verb) {
        ("POST", ["clusters"], "") => Rpc::CreateCluster,
        ("GET", ["clusters"], "") => Rpc::ListClusters,
        ("GET", ["clusters", _], "") => Rpc::GetCluster,
        ("PATCH", ["clusters", _], "") => Rpc::UpdateCluster,
        ("DELETE", ["clusters", _], "") => Rpc::DeleteCluster,
        ("POST", ["clusters", _], "stop") => Rpc::StopCluster,
        ("POST", ["clusters", _], "start") => Rpc::StartCluster,
        ("POST", ["clusters", _, "nodeGroups", _], "resize") => Rpc::ResizeNodeGroup,
        ("GET", ["operations", _], "") => Rpc::GetOperation,
        ("GET", ["autoscalingPolicies", _], "") => Rpc::GetAutoscalingPolicy,
        ("POST", ["jobs"], "submit") => Rpc::SubmitJob,
        ("GET", ["jobs"], "") => Rpc::ListJobs,
        ("GET", ["jobs", _], "") => Rpc::GetJob,
        ("POST", ["jobs", _], "cancel") => Rpc::CancelJob,
        _ => return None,
    })
}
