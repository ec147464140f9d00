//! Derives a new user's name from the provider's claims.

use muster_core::model::RESERVED_NAMES;

/// Leaves room for a number within the 50 characters of a name.
const LONGEST_STEM: usize = 44;
const FALLBACK: &str = "user";

const PLAIN_SPELLINGS: [(&str, &str); 20] = [
    ("àáâãäåāăą", "a"),
    ("çćč", "c"),
    ("ďđð", "d"),
    ("èéêëēėęě", "e"),
    ("ğģ", "g"),
    ("ìíîïīįı", "i"),
    ("ķ", "k"),
    ("łľļ", "l"),
    ("ñńňņ", "n"),
    ("òóôõöøōő", "o"),
    ("ř", "r"),
    ("śšşș", "s"),
    ("ťţț", "t"),
    ("ùúûüūůűų", "u"),
    ("ýÿ", "y"),
    ("źżž", "z"),
    ("æ", "ae"),
    ("œ", "oe"),
    ("ß", "ss"),
    ("þ", "th"),
];

/// Uses the first claim that is not empty after normalizing.
pub fn derive<'a>(claims: impl IntoIterator<Item = &'a str>) -> String {
    let mut name = claims.into_iter().map(plain).find(|name| !name.is_empty()).unwrap_or_else(|| FALLBACK.into());
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        name = format!("{FALLBACK}-{name}");
    }
    name.truncate(LONGEST_STEM);
    name
}

/// `stem` if that name is free, and otherwise `stem` with the lowest number that makes it unique.
pub fn free(stem: &str, taken: &[String]) -> String {
    let (mut name, mut number) = (stem.to_owned(), 1);
    while RESERVED_NAMES.contains(&&*name) || taken.contains(&name) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// Strips the domain from `ada@example.com` or `CORP\ada`, and keeps only characters that are valid in a name.
fn plain(claim: &str) -> String {
    let local = claim.split('@').next().and_then(|local| local.rsplit('\\').next()).unwrap_or_default();
    let mut name = String::new();
    for letter in local.to_lowercase().chars() {
        match letter {
            'a'..='z' | '0'..='9' | '.' | '_' | '-' => name.push(letter),
            ' ' if !name.ends_with('.') => name.push('.'),
            _ => name.extend(PLAIN_SPELLINGS.iter().find(|(all, _)| all.contains(letter)).map(|(_, plain)| *plain)),
        }
    }
    name.trim_matches(['.', '_', '-']).into()
}

#[cfg(test)]
mod tests {
    use muster_core::{
        model::UserRequest,
        schema::{Tree, read_as},
    };
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_is_as_close_to_the_claim_as_the_rule_allows() {
        assert_eq!(derive(["Ada.Lovelace@corp.example"]), "ada.lovelace");
        assert_eq!(derive(["CORP\\Ada"]), "ada");
        assert_eq!(derive(["Émilie  du Châtelet"]), "emilie.du.chatelet");
        assert_eq!(derive(["4711"]), "user-4711");
        assert_eq!(derive(["王 贞仪", "zhenyi@corp.example"]), "zhenyi");
        assert_eq!(derive(["王贞仪"]), "user");
    }

    #[test]
    fn a_name_that_is_taken_or_reserved_gets_a_number() {
        assert_eq!(free("ada", &["adam".into()]), "ada");
        assert_eq!(free("ada", &["ada".into(), "ada-2".into()]), "ada-3");
        assert_eq!(free("muster", &[]), "muster-2");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_claim_gives_a_valid_name(claim in "[ -~ßİé王]{0,120}") {
            let stem = derive([claim.as_str()]);
            let name = free(&stem, std::slice::from_ref(&stem));
            prop_assert!(read_as::<UserRequest>(&Tree::from_pairs([("name".into(), name)])).is_ok());
        }
    }
}
