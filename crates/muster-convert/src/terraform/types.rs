//! A variable's `type`, which converts its value and fills in optional attributes.

use hcl::edit::expr::{Expression, FuncCall};

use super::graph::{Graph, Scope};
use crate::{
    limits::{Evaluated, wrong},
    value::{Entries, Val},
};

pub fn is_text(wanted: &Expression) -> bool {
    wanted.as_variable().map(|it| it.as_str()).or(wanted.as_str()) == Some("string")
}

impl Graph<'_> {
    pub fn converted(&self, value: Val, wanted: &Expression) -> Evaluated {
        self.inputs.budget.spend(0)?;
        match (&value, wanted) {
            (Val::Null | Val::Unknown(_) | Val::Instance(_), _) => Ok(value),
            (_, Expression::Variable(name)) => match name.as_str() {
                "string" => value.as_text().map(Val::text),
                "number" => value.as_number().map(Val::Number),
                "bool" => value.as_bool().map(Val::Bool),
                _ => Ok(value),
            },
            (_, Expression::FuncCall(call)) => self.as_collection(value, call),
            _ => Ok(value),
        }
    }

    fn as_collection(&self, value: Val, wanted: &FuncCall) -> Evaluated {
        let Some(inner) = wanted.args.get(0) else { return Ok(value) };
        let items =
            || value.as_list()?.iter().map(|it| self.converted(it.clone(), inner)).collect::<Evaluated<Vec<_>>>();
        match (wanted.name.name.as_str(), inner) {
            ("list", _) => Ok(Val::list(items()?)),
            ("set", _) => Ok(Val::set(items()?)),
            ("optional", _) => self.converted(value, inner),
            ("map", _) => {
                let entry = |(key, it): (&String, &Val)| Ok((key.clone(), self.converted(it.clone(), inner)?));
                Ok(Val::map(value.as_map()?.iter().map(entry).collect::<Evaluated<Entries>>()?))
            }
            ("object", Expression::Object(attributes)) => {
                let mut entries = Entries::new();
                for (key, wanted) in attributes {
                    let name = key
                        .as_ident()
                        .map(|it| it.as_str())
                        .or(key.as_expr().and_then(Expression::as_str))
                        .unwrap_or_default();
                    let optional = wanted.expr().as_func_call().filter(|it| it.name.name.as_str() == "optional");
                    let given = match (value.as_map()?.get(name), optional) {
                        (None | Some(Val::Null), Some(optional)) => {
                            optional.args.get(1).map_or(Ok(Val::Null), |it| self.evaluate(it, &Scope::default()))?
                        }
                        (given, _) => {
                            given.cloned().ok_or_else(|| wrong(format!("the attribute `{name}` is required")))?
                        }
                    };
                    entries.insert(name.into(), self.converted(given, wanted.expr())?);
                }
                Ok(Val::map(entries))
            }
            _ => Ok(value),
        }
    }
}
