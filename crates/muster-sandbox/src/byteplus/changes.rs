//! Changes to an existing cluster, through Cloud Control or through the control API.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{
    cluster::{Cluster, RELEASE_TIME, Release},
    group::{CHANGE_TIME, Group, Shape},
    protocol::{Error, read},
    task::{Failure, Work},
};
use crate::{clock::Moment, cloud::ControlError};

const BRIEFLY: Duration = Duration::from_secs(1);
/// A read never shows these, so a patch cannot `replace` them.
const WRITE_ONLY: &[&str] = &["/TargetDiskSize", "/ChargePreConfig"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    op: String,
    path: String,
    value: Value,
}

fn edits(patch: &Value) -> Result<Vec<Edit>, Error> {
    let edits: Vec<Edit> = read(patch)?;
    let applies = |edit: &Edit| edit.op == "add" || (edit.op == "replace" && !WRITE_ONLY.contains(&edit.path.as_str()));
    match edits.iter().find(|edit| !applies(edit)) {
        Some(Edit { op, path, .. }) => Err(Error::invalid(format!("Cannot {op} {path}."))),
        None => Ok(edits),
    }
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Intervention {
    Resize { group: String, count: u32 },
    EditGroup { group: String, property: String, value: Value },
    DeleteGroup { group: String },
    Rename { name: String },
    Terminate {},
    Tag { key: String, value: Option<String> },
    Lock {},
    Unlock {},
    Conflict { times: u32 },
}

impl Cluster {
    /// Whether a new task fails with a conflict: the cluster is changing, or a test has injected conflicts.
    pub fn is_in_conflict(&mut self, now: Moment) -> bool {
        let was_ordered = self.conflicts > 0;
        self.conflicts = self.conflicts.saturating_sub(1);
        was_ordered || !matches!(self.state(now), "RUNNING" | "FAILED")
    }

    pub fn patch(&mut self, patch: &Value) -> Result<Work, Error> {
        for Edit { path, value, .. } in edits(patch)? {
            match path.as_str() {
                "/ClusterName" => self.settings["ClusterName"] = read::<String>(&value)?.into(),
                "/Tags" => self.retag(&value)?,
                _ => return Err(Error::invalid(format!("{path} cannot be updated."))),
            }
        }
        Ok(Work::on(&self.id, Duration::ZERO))
    }

    pub fn delete(&mut self, now: Moment) -> Work {
        if self.locked {
            return Work::failing(Some(&self.id), BRIEFLY, Failure::of_emr("The cluster is locked."));
        }
        self.release = Some(Release { done_at: now.simulated + RELEASE_TIME, stays_visible: false });
        Work::on(&self.id, RELEASE_TIME)
    }

    pub fn add_group(&mut self, target: &Value, now: Moment) -> Result<Work, Error> {
        let shape = Shape::read(target, &["ClusterId", "ChargePreConfig", "ApplicationLayouts"])?;
        shape.charge_type.as_ref().ok_or_else(|| Error::missing("ChargeType"))?;
        let group = Group::new(self.admit(shape, now)?, now, CHANGE_TIME);
        if let Some(failure) = group.shape.shortage() {
            return Ok(Work::failing(None, BRIEFLY, failure));
        }
        let work = Work::on(&format!("{}|{}", self.id, group.id), CHANGE_TIME);
        self.groups.push(group);
        Ok(work)
    }

    /// Patches the group that `identifier` names, or deletes it if there is no patch.
    pub fn change_group(&mut self, identifier: &str, patch: Option<&Value>, now: Moment) -> Result<Work, Error> {
        let position = self.position_of(identifier, now)?;
        let group = &mut self.groups[position];
        let failing = |failure| Ok(Work::failing(Some(identifier), BRIEFLY, failure));
        if group.is_busy(now) {
            return failing(Failure::conflict());
        }
        let Some(patch) = patch else {
            if group.shape.node_group_type != "TASK" {
                return failing(Failure::of_emr("Only TASK groups can be deleted."));
            }
            group.leave(now);
            return Ok(Work::on(identifier, CHANGE_TIME));
        };
        let (mut shape, mut state) = (group.shape.clone(), None);
        for Edit { path, value, .. } in edits(patch)? {
            let (patched, meanwhile) = shape.patched(&path, &value)?;
            (shape, state) = (patched, meanwhile.or(state));
        }
        if let Some(failure) = shape.shortage() {
            return failing(failure);
        }
        if let Some(state) = state {
            group.begin(state, now);
        }
        group.shape = shape;
        Ok(Work::on(identifier, state.map_or(Duration::ZERO, |_| CHANGE_TIME)))
    }

    pub fn position_of(&self, identifier: &str, now: Moment) -> Result<usize, Error> {
        let found = self.groups_at(now).find(|(_, group)| identifier == format!("{}|{}", self.id, group.id));
        found.map(|(position, _)| position).ok_or_else(|| Error::not_found(identifier))
    }

    pub fn intervene(&mut self, intervention: Intervention, now: Moment) -> Result<(), ControlError> {
        if self.release.is_some() {
            return Err(ControlError::Conflict(format!("{} has been released", self.id)));
        }
        match intervention {
            Intervention::Resize { group, count } => self.edit_group(&group, "NodeCount", &count.into(), now)?,
            Intervention::EditGroup { group, property, value } => self.edit_group(&group, &property, &value, now)?,
            Intervention::DeleteGroup { group } => match self.group_called(&group, now)? {
                group if group.shape.node_group_type == "TASK" => group.leave(now),
                _ => return Err(ControlError::invalid("only TASK groups can be deleted")),
            },
            Intervention::Rename { name } => self.settings["ClusterName"] = name.into(),
            Intervention::Terminate {} => {
                self.release = Some(Release { done_at: now.simulated + RELEASE_TIME, stays_visible: true });
            }
            Intervention::Tag { key, value: Some(value) } => _ = self.tags.insert(key, value),
            Intervention::Tag { key, value: None } => _ = self.tags.remove(&key),
            Intervention::Lock {} => self.locked = true,
            Intervention::Unlock {} => self.locked = false,
            Intervention::Conflict { times } => self.conflicts = times,
        }
        Ok(())
    }

    fn group_called(&mut self, name: &str, now: Moment) -> Result<&mut Group, ControlError> {
        let found = self.groups.iter_mut().find(|group| group.exists(now) && group.shape.node_group_name == name);
        found.ok_or_else(|| ControlError::NotFound(format!("no group is called {name}")))
    }

    fn edit_group(&mut self, name: &str, property: &str, value: &Value, now: Moment) -> Result<(), ControlError> {
        let group = self.group_called(name, now)?;
        let patched = group.shape.patched(&format!("/{property}"), value);
        let (shape, state) = patched.map_err(|error| ControlError::invalid(error.message))?;
        if let Some(state) = state {
            group.begin(state, now);
        }
        group.shape = shape;
        Ok(())
    }
}
