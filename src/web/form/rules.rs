//! Fits a form to a team's rules, so that it leads to a document which passes them.

use super::{Form, Widget, as_typed};
use crate::{
    model::path,
    policy::{Demand, Rulebook},
};

impl Form {
    pub fn obey(&mut self, rules: &Rulebook) {
        for (name, demand, default) in rules.on_controls() {
            if matches!(demand, Demand::Forbidden) {
                for sections in [&mut self.basic, &mut self.advanced] {
                    let is_forbidden = |control: &str| path::is_within(control, &name);
                    sections.iter_mut().for_each(|section| section.controls.retain(|it| !is_forbidden(&it.name)));
                    sections.retain(|section| !section.controls.is_empty());
                }
            }
            let Some(control) = self.controls().find(|control| control.name == name) else { continue };
            if let Some(default) = default {
                (control.placeholder, control.required) = (as_typed(default), false);
            }
            match demand {
                Demand::Fixed(value) => (control.value, control.is_fixed) = (as_typed(value), true),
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
