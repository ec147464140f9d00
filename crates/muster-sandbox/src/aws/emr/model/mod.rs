//! What EMR knows about a cluster, and how that changes with time. Nothing here reads a clock or a request.

pub mod cluster;
pub mod configuration;
pub mod ending;
pub mod hardware;
pub mod logs;
pub mod node;
pub mod policy;
pub mod pool;
pub mod setup;
pub mod step;

use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::clock::Moment;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Role {
    Master,
    Core,
    Task,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Market {
    #[default]
    OnDemand,
    Spot,
}

/// The wall-clock dates in the life of a cluster, pool or node.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Timeline {
    #[serde(rename = "CreationDateTime")]
    pub created: f64,
    #[serde(rename = "ReadyDateTime")]
    pub ready: Option<f64>,
    #[serde(rename = "EndDateTime")]
    pub ended: Option<f64>,
}

impl Timeline {
    pub fn age(&mut self, seconds: f64) {
        [&mut self.created].into_iter().chain(&mut self.ready).chain(&mut self.ended).for_each(|at| *at -= seconds);
    }

    pub fn starting(now: Moment) -> Self {
        Self { created: now.wall, ready: None, ended: None }
    }
}

/// An id in EMR's style, such as `j-2AXXXXXXGAPLF`.
pub fn new_id(prefix: &str) -> String {
    const ALPHABET: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let letter = |byte: &u8| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]);
    format!("{prefix}-{}", Uuid::new_v4().as_bytes()[..13].iter().map(letter).collect::<String>())
}

/// How a state or a role is spelt on the wire.
pub fn wire_name(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().to_owned()
}
