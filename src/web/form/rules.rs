//! Fits a form to a team's rules, so that it leads to a document which passes them.

use muster_core::{
    model::path,
    policy::{Demand, Rulebook},
};

use super::{Form, Widget, as_typed, layout::Section};

impl Form {
    /// A control that already has a value stays visible and editable, because the cluster may be older than the rule.
    pub fn obey(&mut self, rules: &Rulebook) {
        for (name, demand, default) in rules.on_controls() {
            if matches!(demand, Demand::Forbidden) {
                leave_out(&mut self.cards, &name);
                leave_out(&mut self.more, &name);
            }
            let Some(control) = self.control(&name) else { continue };
            if let Some(default) = default {
                (control.placeholder, control.required) = (as_typed(default), false);
            }
            match demand {
                Demand::Fixed(value) if control.value.is_empty() || control.value == as_typed(value) => {
                    (control.value, control.is_fixed) = (as_typed(value), true);
                }
                Demand::Required => control.required = default.is_none(),
                Demand::OneOf(values) if !control.takes_several => {
                    control.widget = Widget::Select(values.iter().map(as_typed).map(|it| (it.clone(), it)).collect());
                }
                _ => {}
            }
            if !matches!(demand, Demand::Nothing) {
                control.help = format!("By the team's policy, it {demand}. {}", control.help);
            }
        }
    }
}

fn leave_out(sections: &mut Vec<Section>, forbidden: &str) {
    for section in sections.iter_mut() {
        section.controls.retain(|it| !path::is_within(&it.name, forbidden) || !it.value.is_empty());
        leave_out(&mut section.sections, forbidden);
    }
    sections.retain(|it| !it.is_empty() && (!path::is_within(&it.path, forbidden) || it.is_open()));
}
