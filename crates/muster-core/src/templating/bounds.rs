//! Validates template parameters and their values.

use regex::Regex;
use serde_json::{Number, Value};

use crate::{
    model::{Issue, Parameter, ParameterType, ParameterValue, REDACTED, path},
    schema::{Shape, Tree, read, references},
};

/// Validates and normalises a parameter's bounds and default. The paths of errors are relative to the parameter.
pub fn settle(parameter: &mut Parameter) -> Vec<Issue> {
    if parameter.label.is_empty() {
        parameter.label = parameter.name.clone();
    }
    for bound in [&mut parameter.min, &mut parameter.max].into_iter().flatten() {
        *bound = tidy(bound);
    }
    parameter.choices.iter_mut().for_each(|choice| *choice = choice.trim().into());

    let mut errors = misplaced(parameter);
    if let Err(fault) = shape(parameter) {
        errors.push(fault);
    }
    if !errors.is_empty() {
        return errors;
    }
    for (index, choice) in parameter.choices.iter().enumerate() {
        let fault = match accept(parameter, choice) {
            _ if choice.is_empty() => "must not be blank".into(),
            Ok(first) if first != **choice || parameter.choices[..index].contains(choice) => "is given twice".into(),
            Ok(_) => continue,
            Err(why) => why,
        };
        errors.push(Issue::new(path::item("choices", index), fault));
    }
    match parameter.default.as_ref().map(|default| accept(parameter, &default.to_string())) {
        Some(Ok(value)) => parameter.default = Some(ParameterValue(value)),
        Some(Err(why)) => errors.push(Issue::new("default", why)),
        None => {}
    }
    errors
}

/// Parses `text` as a value of the parameter, within its bounds.
pub(super) fn accept(parameter: &Parameter, text: &str) -> Result<Value, String> {
    let text = text.trim();
    if text.contains(char::is_control) {
        return Err("must be one line, without control characters".into());
    }
    // In a document this would stand for a stored secret.
    if text == REDACTED {
        return Err(format!("cannot be `{REDACTED}`"));
    }
    if text.contains(references::OPENING) {
        return Err("cannot refer to a secret".into());
    }
    let (value, mut issues) = read(&shape(parameter).map_err(|fault| fault.to_string())?, &Tree::text(text));
    match (issues.errors.pop(), value) {
        (Some(fault), _) => Err(fault.message),
        (None, Value::Number(number)) => Ok(tidy(&number).into()),
        (None, value) => Ok(value),
    }
}

/// The parameter's bounds, choices or booleans, each with the field that allows the value. Empty for a string.
pub fn extremes(parameter: &Parameter) -> Vec<(String, Value)> {
    let bounds = [("min", &parameter.min), ("max", &parameter.max)];
    let bounds = bounds.into_iter().filter_map(|(name, bound)| Some((name.to_owned(), bound.clone()?.into())));
    let choices = parameter.choices.iter().enumerate();
    let choices = choices.map(|(index, choice)| (path::item("choices", index), choice.as_str().into()));
    let truths = [false, true].into_iter().filter(|_| parameter.value_type == ParameterType::Boolean);
    bounds.chain(choices).chain(truths.map(|truth| ("type".to_owned(), truth.into()))).collect()
}

/// A value that the parameter is known to accept.
pub fn sample(parameter: &Parameter) -> Option<Value> {
    let default = parameter.default.clone().map(|default| default.0);
    default.or_else(|| extremes(parameter).into_iter().next().map(|(_, value)| value))
}

/// Reports bounds that the type requires but lacks, and bounds that do not apply to the type.
fn misplaced(parameter: &Parameter) -> Vec<Issue> {
    let of = parameter.value_type;
    let (is_numeric, is_string) =
        (matches!(of, ParameterType::Integer | ParameterType::Number), of == ParameterType::String);
    let bounds = [
        ("min", parameter.min.is_some(), is_numeric),
        ("max", parameter.max.is_some(), is_numeric),
        ("choices", !parameter.choices.is_empty(), of == ParameterType::Choice),
        ("pattern", parameter.pattern.is_some(), is_string),
        ("max_length", parameter.max_length.is_some(), is_string),
    ];
    let fault = |(name, is_given, belongs): (&str, bool, bool)| match (is_given, belongs) {
        (true, false) => Some(Issue::new(name, format!("does not apply to the type {of}"))),
        (false, true) if !is_string => Some(Issue::new(name, format!("is required for the type {of}"))),
        _ => None,
    };
    bounds.into_iter().filter_map(fault).collect()
}

fn shape(parameter: &Parameter) -> Result<Shape, Issue> {
    let bound = |bound: &Option<Number>, otherwise: f64| bound.as_ref().and_then(Number::as_f64).unwrap_or(otherwise);
    let (min, max) = (bound(&parameter.min, f64::MIN), bound(&parameter.max, f64::MAX));
    match parameter.value_type {
        _ if min > max => Err(Issue::new("max", "must not be below `min`")),
        ParameterType::Integer if min.fract() != 0.0 => Err(Issue::new("min", "expected a whole number")),
        ParameterType::Integer if max.fract() != 0.0 => Err(Issue::new("max", "expected a whole number")),
        ParameterType::Integer => Ok(Shape::Integer(min as i64..=max as i64)),
        ParameterType::Number => Ok(Shape::Number(min..=max)),
        ParameterType::Boolean => Ok(Shape::Boolean),
        ParameterType::Choice => Ok(Shape::Choice(parameter.choices.clone())),
        ParameterType::String => {
            let pattern = parameter.pattern.as_deref().map(anchored).transpose()?;
            Ok(Shape::Text { max_length: parameter.longest(), pattern })
        }
    }
}

fn anchored(pattern: &str) -> Result<(Regex, String), Issue> {
    // Compile the pattern alone first. Otherwise `a)|(b` would be accepted, and would escape the anchors.
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z"))).map_err(|error| {
        let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
        Issue::new("pattern", format!("is not a usable regular expression: {cause}"))
    })?;
    Ok((whole, format!("text that matches `{pattern}`")))
}

/// `2` for `2.0`.
fn tidy(number: &Number) -> Number {
    number.as_f64().filter(|it| it.fract() == 0.0).map_or_else(|| number.clone(), |whole| (whole as i64).into())
}
