//! Why a cluster ends, including the magic values that make it fail to start.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Role;
use super::cluster::Cluster;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Ending {
    UserRequest,
    Idle,
    StepsCompleted,
    StepFailed {
        step: String,
    },
    BootstrapFailed {
        number: usize,
        path: String,
        #[serde(default)]
        instance: String,
    },
    NoCapacity {
        instance_type: String,
        zone: String,
    },
    NoSuchSubnet {
        subnet: String,
    },
}

impl Ending {
    /// What stops the cluster from getting its instances, if anything.
    pub fn of_starting(cluster: &Cluster) -> Option<Self> {
        let network = &cluster.setup.network;
        let subnet_with = |word| network.requested_subnets().find(|subnet| subnet.contains(word));
        if let Some(subnet) = subnet_with("missing") {
            return Some(Self::NoSuchSubnet { subnet: subnet.clone() });
        }
        subnet_with("full")?;
        let pool = cluster.pool(Role::Core).or(cluster.pool(Role::Master))?;
        Some(Self::NoCapacity { instance_type: pool.offer().0.to_owned(), zone: network.zone(&cluster.region) })
    }

    pub fn of_bootstrapping(cluster: &Cluster) -> Option<Self> {
        let mut paths =
            cluster.setup.bootstrap_actions.iter().map(|action| &action.script_bootstrap_action.path).zip(1..);
        let (path, number) = paths.find(|(path, _)| path.contains("fail"))?;
        let instance = cluster.pool(Role::Master)?.nodes.first()?.ec2_id();
        Some(Self::BootstrapFailed { number, path: path.clone(), instance })
    }

    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::UserRequest | Self::Idle | Self::StepsCompleted)
    }

    /// The cluster's `StateChangeReason`.
    pub fn reason(&self) -> Value {
        let code = match self {
            Self::UserRequest | Self::Idle => "USER_REQUEST",
            Self::StepsCompleted => "ALL_STEPS_COMPLETED",
            Self::StepFailed { .. } => "STEP_FAILURE",
            Self::BootstrapFailed { .. } => "BOOTSTRAP_FAILURE",
            Self::NoCapacity { .. } => "INTERNAL_ERROR",
            Self::NoSuchSubnet { .. } => "VALIDATION_ERROR",
        };
        json!({"Code": code, "Message": self.message()})
    }

    /// The cluster's `ErrorDetails`.
    pub fn details(&self) -> Option<Value> {
        let (code, data) = match self {
            Self::BootstrapFailed { number, path, .. } => (
                "BOOTSTRAP_FAILURE_PRIMARY_WITH_NON_ZERO_CODE",
                json!({"bootstrap-action": number.to_string(), "amazon-s3-path": path, "return-code": "1"}),
            ),
            Self::NoCapacity { instance_type, zone } => (
                "INTERNAL_ERROR_EC2_INSUFFICIENT_CAPACITY_AZ",
                json!({"instance-type": instance_type, "availability-zone": zone}),
            ),
            Self::NoSuchSubnet { subnet } => ("VALIDATION_ERROR_SUBNET_NOT_FOUND", json!({"subnet-id": subnet})),
            Self::UserRequest | Self::Idle | Self::StepsCompleted | Self::StepFailed { .. } => return None,
        };
        Some(json!([{"ErrorCode": code, "ErrorData": [data], "ErrorMessage": self.message()}]))
    }

    fn message(&self) -> String {
        match self {
            Self::UserRequest => "Terminated by user request".into(),
            Self::Idle => "Terminated by the auto-termination policy after the cluster was idle".into(),
            Self::StepsCompleted => "Steps completed".into(),
            Self::StepFailed { step } => format!("Shut down as step {step} failed"),
            Self::BootstrapFailed { number, path, instance } => {
                format!(
                    "On the master instance ({instance}), bootstrap action {number} ({path}) returned a non-zero return code"
                )
            }
            Self::NoCapacity { instance_type, zone } => format!(
                "Amazon EC2 has insufficient capacity for {instance_type} in {zone} (InsufficientInstanceCapacity)"
            ),
            Self::NoSuchSubnet { subnet } => format!("The subnet ID '{subnet}' does not exist"),
        }
    }
}
