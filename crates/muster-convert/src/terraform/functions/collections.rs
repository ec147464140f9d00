//! Functions on lists, sets and maps. Each dispatcher returns `None` for a function that it does not implement.

use std::collections::{BTreeSet, HashSet};

use super::Arguments;
use crate::{
    limits::{Evaluated, room_for, wrong},
    terraform::expressions::{derived, number},
    value::{Entries, Val},
};

/// Terraform's own limit.
const MAX_RANGE: usize = 1024;

/// The functions that only count or rearrange items, and so also work on unknown items.
pub(super) fn of_the_shape(name: &str, given: Arguments) -> Evaluated<Option<Val>> {
    let (first, list) = (given.at(0), || given.at(0).as_list());
    Ok(Some(match name {
        "length" => Val::Number(match first {
            Val::Map(entries) => entries.all.len(),
            Val::Text(text) => text.chars().count(),
            _ => list()?.len(),
        } as f64),
        "element" => {
            let count = list()?.len() as f64;
            list()?
                .get(given.at(1).as_number()?.rem_euclid(count) as usize)
                .cloned()
                .ok_or_else(|| wrong("the list is empty"))?
        }
        "one" => match list()? {
            [] => Val::Null,
            [only] => only.clone(),
            _ => return Err(wrong("the list has more than one item")),
        },
        "concat" => Val::list(given.0.iter().map(Val::as_list).collect::<Evaluated<Vec<_>>>()?.concat()),
        "flatten" => flattened(list()?),
        "reverse" => Val::list(list()?.iter().rev().cloned()),
        "slice" => {
            let part = list()?.get(given.at(1).as_index()?..given.at(2).as_index()?);
            Val::list(part.ok_or_else(|| wrong("the range is not within the list"))?.to_vec())
        }
        "chunklist" => {
            let size = Some(given.at(1).as_index()?).filter(|size| *size > 0).unwrap_or(usize::MAX);
            Val::list(list()?.chunks(size).map(|chunk| Val::list(chunk.to_vec())))
        }
        "tolist" | "toset" | "tomap" if *first == Val::Null => Val::Null,
        "tolist" => Val::list(list()?.to_vec()),
        "tomap" => first.as_map().map(|_| first.clone())?,
        "list" => Val::list(given.0.to_vec()),
        "keys" => Val::list(first.as_map()?.keys().map(Val::text)),
        "values" => Val::list(first.as_map()?.values().cloned()),
        "merge" => {
            let maps = given.0.iter().filter(|it| **it != Val::Null).map(Val::as_map).collect::<Evaluated<Vec<_>>>()?;
            Val::map(maps.into_iter().flat_map(Entries::clone))
        }
        "map" => keyed(given.0.iter().step_by(2).zip(given.0.iter().skip(1).step_by(2)))?,
        "zipmap" if list()?.len() != given.at(1).as_list()?.len() => return Err(wrong("the lists differ in length")),
        "zipmap" => keyed(list()?.iter().zip(given.at(1).as_list()?))?,
        _ => return Ok(None),
    }))
}

/// The functions that read the items' values. All items must be known.
pub(super) fn of_the_content(name: &str, given: Arguments) -> Evaluated<Option<Val>> {
    let (list, identity) = (|| given.at(0).as_list(), |it: &Val| it.to_json().to_string());
    let lists = || given.0.iter().map(Val::as_list).collect::<Evaluated<Vec<_>>>();
    let truths = || {
        list()?.iter().map(|it| if *it == Val::Null { Ok(false) } else { it.as_bool() }).collect::<Evaluated<Vec<_>>>()
    };
    Ok(Some(match name {
        "toset" => Val::set(list()?.to_vec()),
        "contains" => Val::Bool(list()?.contains(given.at(1))),
        "index" => Val::Number(
            list()?.iter().position(|it| it == given.at(1)).ok_or_else(|| wrong("it is not in the list"))? as f64,
        ),
        "compact" => {
            let texts =
                list()?.iter().filter(|it| **it != Val::Null).map(Val::as_text).collect::<Evaluated<Vec<_>>>()?;
            Val::list(texts.iter().filter(|text| !text.is_empty()).map(Val::text))
        }
        "distinct" => {
            let mut seen = HashSet::new();
            Val::list(list()?.iter().filter(|it| seen.insert(identity(it))).cloned())
        }
        "sort" => {
            let mut texts = list()?.iter().map(Val::as_text).collect::<Evaluated<Vec<_>>>()?;
            texts.sort();
            Val::list(texts.iter().map(Val::text))
        }
        "sum" => number(list()?.iter().map(Val::as_number).sum::<Evaluated<f64>>()?)?,
        "alltrue" => Val::Bool(!truths()?.contains(&false)),
        "anytrue" => Val::Bool(truths()?.contains(&true)),
        "range" => range(&given.0.iter().map(Val::as_number).collect::<Evaluated<Vec<_>>>()?)?,
        "setunion" => Val::set(lists()?.concat()),
        "setintersection" | "setsubtract" => {
            let others: Vec<BTreeSet<String>> =
                lists()?.iter().skip(1).map(|it| it.iter().map(identity).collect()).collect();
            let stays =
                |it: &&Val| others.iter().all(|other| other.contains(&identity(it)) == (name == "setintersection"));
            Val::set(list()?.iter().filter(stays).cloned())
        }
        "setproduct" => {
            let count = lists()?.iter().fold(1, |count: usize, it| count.saturating_mul(it.len().max(1)));
            room_for(count.saturating_mul(16 * given.0.len()))?;
            let extend = |rows: Vec<Vec<Val>>, items: &[Val]| {
                rows.iter()
                    .flat_map(|row| items.iter().map(|item| [row, std::slice::from_ref(item)].concat()))
                    .collect()
            };
            let rows = lists()?.into_iter().fold(vec![Vec::new()], extend).into_iter().map(Val::list);
            if given.0.iter().any(|it| matches!(it, Val::Set(_))) { Val::set(rows) } else { Val::list(rows) }
        }
        _ => return Ok(None),
    }))
}

/// An unknown item makes the whole result unknown, because it may itself be a list of any length.
fn flattened(items: &[Val]) -> Val {
    let (mut flat, mut open): (Vec<Val>, Vec<&Val>) = (Vec::new(), items.iter().rev().collect());
    while let Some(item) = open.pop() {
        match (item, item.as_list()) {
            (Val::Unknown(_), _) => return derived(item),
            (_, Ok(inner)) => open.extend(inner.iter().rev()),
            (_, Err(_)) => flat.push(item.clone()),
        }
    }
    Val::list(flat)
}

fn keyed<'v>(pairs: impl Iterator<Item = (&'v Val, &'v Val)> + Clone) -> Evaluated {
    if let Some(unknown) = Val::unknown_among(pairs.clone().map(|(key, _)| key)) {
        return Ok(unknown);
    }
    Ok(Val::map(pairs.map(|(key, value)| Ok((key.as_text()?, value.clone()))).collect::<Evaluated<Entries>>()?))
}

fn range(given: &[f64]) -> Evaluated {
    let (start, end, step) = match *given {
        [end] => (0.0, end, if end < 0.0 { -1.0 } else { 1.0 }),
        [start, end] => (start, end, if end < start { -1.0 } else { 1.0 }),
        [start, end, step] if step != 0.0 => (start, end, step),
        _ => return Err(wrong("expected one to three numbers, and a step other than 0")),
    };
    match ((end - start) / step).ceil() as usize {
        count @ ..=MAX_RANGE => Ok(Val::list((0..count).map(|index| Val::Number(start + step * index as f64)))),
        _ => Err(crate::limits::refused(format!("`range` is over the limit of {MAX_RANGE} numbers"))),
    }
}
