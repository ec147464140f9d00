//! The roles that a person's groups grant, and the changes needed to apply them.

use std::collections::BTreeMap;

use muster_core::model::{Role, SignOnSettings};
use serde::Serialize;

use crate::store::identities::HeldRole;

#[derive(Debug)]
pub struct Rights {
    /// By the name of the team.
    roles: BTreeMap<String, Role>,
    admin: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct RoleChange {
    pub team: String,
    pub from: Option<Role>,
    pub to: Option<Role>,
}

#[derive(Debug, Clone, Copy)]
pub enum Admin {
    No,
    ByHand,
    ByGroups { is_last: bool },
}

impl Rights {
    pub fn of(settings: &SignOnSettings, groups: &[String]) -> Self {
        let mut roles = BTreeMap::new();
        for rule in settings.groups.iter().filter(|rule| groups.contains(&rule.group)) {
            let role = roles.entry(rule.team.clone()).or_insert(rule.role);
            *role = rule.role.max(*role);
        }
        Self { roles, admin: settings.admin_groups.iter().any(|group| groups.contains(group)) }
    }

    pub fn is_empty(&self) -> bool {
        self.roles.is_empty() && !self.admin
    }

    /// A role that was given by hand is left as it is.
    pub fn role_changes(&self, held: &[HeldRole]) -> Vec<RoleChange> {
        let moved = held.iter().filter(|held| held.by_groups).map(|held| (&held.team, Some(held.role)));
        let joined = self.roles.keys().filter(|team| held.iter().all(|held| held.team != **team));
        moved
            .chain(joined.map(|team| (team, None)))
            .map(|(team, from)| RoleChange { team: team.clone(), from, to: self.roles.get(team).copied() })
            .filter(|change| change.from != change.to)
            .collect()
    }

    /// The new value of the admin flag, or `None` if it does not change.
    pub fn admin_change(&self, held: Admin) -> Option<bool> {
        match (held, self.admin) {
            (Admin::No, true) | (Admin::ByGroups { is_last: false }, false) => Some(self.admin),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use muster_core::model::Role::*;
    use serde_json::json;

    use super::*;

    fn rights(groups: &[&str]) -> Rights {
        let settings = json!({
            "issuer": "https://example.com", "client_id": "muster", "admin_groups": ["platform"],
            "groups": [
                {"group": "leads", "team": "data", "role": "maintainer"},
                {"group": "staff", "team": "data", "role": "viewer"},
                {"group": "staff", "team": "web", "role": "member"},
            ],
        });
        let groups: Vec<String> = groups.iter().map(ToString::to_string).collect();
        Rights::of(&serde_json::from_value(settings).unwrap(), &groups)
    }

    fn change(team: &str, from: Option<Role>, to: Option<Role>) -> RoleChange {
        RoleChange { team: team.into(), from, to }
    }

    #[test]
    fn the_highest_role_wins_and_groups_match_exactly() {
        let changes = rights(&["staff", "leads"]).role_changes(&[]);
        assert_eq!(changes, [change("data", None, Some(Maintainer)), change("web", None, Some(Member))]);
        assert!(rights(&["Staff", "lead"]).is_empty());
        assert!(!rights(&["platform"]).is_empty());
    }

    #[test]
    fn groups_change_only_the_roles_that_they_gave() {
        let held = [("data", Maintainer, true), ("old", Member, true), ("web", Viewer, false), ("ml", Member, false)];
        let held = held.map(|(team, role, by_groups)| HeldRole { team: team.into(), role, by_groups });
        let left_old = || change("old", Some(Member), None);
        assert_eq!(rights(&["leads"]).role_changes(&held), [left_old()]);
        assert_eq!(
            rights(&["staff"]).role_changes(&held),
            [change("data", Some(Maintainer), Some(Viewer)), left_old()]
        );
    }

    #[test]
    fn groups_demote_neither_an_admin_made_by_hand_nor_the_last() {
        let held = [Admin::No, Admin::ByHand, Admin::ByGroups { is_last: false }, Admin::ByGroups { is_last: true }];
        assert_eq!(held.map(|held| rights(&["platform"]).admin_change(held)), [Some(true), None, None, None]);
        assert_eq!(held.map(|held| rights(&["staff"]).admin_change(held)), [None, None, Some(false), None]);
    }
}
