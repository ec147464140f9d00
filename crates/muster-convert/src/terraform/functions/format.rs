//! `format` and `formatlist`.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    limits::{Evaluated, beyond_muster, room_for, wrong},
    value::Val,
};

pub fn format(template: &str, values: &[Val]) -> Evaluated {
    static VERB: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"%([-+#0 ]*)([0-9]{0,4})(?:\.([0-9]{1,3}))?(?:\[([0-9]{1,3})\])?(.?)").expect("a valid pattern")
    });
    let (mut text, mut end, mut next) = (String::new(), 0, 0);
    for found in VERB.captures_iter(template) {
        text += &template[end..found.get_match().start()];
        end = found.get_match().end();
        let (flags, number) = (&found[1], |group| found.get(group).and_then(|it| it.as_str().parse::<usize>().ok()));
        if &found[5] == "%" {
            text.push('%');
            continue;
        }
        next = number(4).unwrap_or(next + 1);
        let value = values.get(next.wrapping_sub(1)).ok_or_else(|| wrong("there are too few values"))?;
        text += &padded(&spelled(value, &found[5], flags, number(3))?, flags, number(2).unwrap_or(0));
        room_for(text.len())?;
    }
    Ok(Val::text(text + &template[end..]))
}

/// Formats once for each index of the lists in `values`. Values that are not lists are repeated.
pub fn format_list(template: &str, values: &[Val]) -> Evaluated {
    let mut lengths = values.iter().filter_map(|it| it.as_list().ok()).map(<[Val]>::len);
    let (length, mut bytes) = (lengths.next().unwrap_or(1), 0);
    if lengths.any(|other| other != length) {
        return Err(wrong("the lists differ in length"));
    }
    let line = |index: usize| {
        let line = format(
            template,
            &values.iter().map(|it| it.as_list().map_or(it, |all| &all[index]).clone()).collect::<Vec<_>>(),
        )?;
        bytes += line.weight() + template.len() + values.len();
        room_for(bytes).map(|()| line)
    };
    Ok(Val::list((0..length).map(line).collect::<Evaluated<Vec<_>>>()?))
}

fn spelled(value: &Val, verb: &str, flags: &str, precision: Option<usize>) -> Evaluated<String> {
    let whole = || {
        value
            .as_number()
            .ok()
            .filter(|it| it.fract() == 0.0)
            .map(|it| it as i64)
            .ok_or_else(|| wrong("expected a whole number"))
    };
    let sign = if flags.contains('+') && value.as_number().is_ok_and(|it| it >= 0.0) { "+" } else { "" };
    Ok(match verb {
        "s" => value.as_text()?.chars().take(precision.unwrap_or(usize::MAX)).collect(),
        "q" => Val::text(value.as_text()?).to_json().to_string(),
        "v" => value.as_text().ok().filter(|_| !flags.contains('#')).unwrap_or_else(|| value.to_json().to_string()),
        "t" => value.as_bool()?.to_string(),
        "d" => format!("{sign}{}", whole()?),
        "x" => format!("{:x}", whole()?),
        "X" => format!("{:X}", whole()?),
        "f" => format!("{sign}{:.*}", precision.unwrap_or(6), value.as_number()?),
        _ => return Err(beyond_muster()),
    })
}

fn padded(text: &str, flags: &str, width: usize) -> String {
    let missing = width.saturating_sub(text.chars().count());
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    match (flags.contains('-'), flags.contains('0')) {
        (true, _) => format!("{text}{}", " ".repeat(missing)),
        (_, true) => format!("{sign}{}{digits}", "0".repeat(missing)),
        _ => format!("{}{text}", " ".repeat(missing)),
    }
}
