//! Pages of a catalog that never changes, so that a token can be a position.

/// The page and the next one's token, or `None` for a token that was never given out.
pub fn page<'a, T>(all: &'a [T], token: Option<&str>, size: usize) -> Option<(&'a [T], Option<String>)> {
    let start = token.map_or(Ok(0), str::parse::<usize>).ok()?;
    let rest = all.get(start..)?;
    let shown = &rest[..size.max(1).min(rest.len())];
    Some((shown, (shown.len() < rest.len()).then(|| (start + shown.len()).to_string())))
}
