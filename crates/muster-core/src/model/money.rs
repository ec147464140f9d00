//! Amounts of US dollars.

/// Rounds to a millionth, to remove floating-point error.
pub fn rounded(amount: f64) -> f64 {
    // Adding zero turns the `-0.0` of an empty sum into `0.0`.
    (amount * 1e6).round() / 1e6 + 0.0
}

/// Formats a price or a rate: `$1,234.50`, or `$0.048` where rounding to cents would lose too much.
pub fn dollars(amount: impl std::borrow::Borrow<f64>) -> String {
    let amount = rounded(*amount.borrow());
    let fine = format!("${amount:.3}");
    if amount >= 1.0 || fine.ends_with('0') { in_cents(amount) } else { fine }
}

/// Formats an amount spent: always to the cent, and as `<$0.01` if it would round to zero.
pub fn dollars_spent(amount: impl std::borrow::Borrow<f64>) -> String {
    let amount = rounded(*amount.borrow());
    if amount > 0.0 && amount < 0.005 { "<$0.01".into() } else { in_cents(amount) }
}

fn in_cents(amount: f64) -> String {
    let mut text = format!("${amount:.2}");
    for place in (2..text.find('.').unwrap_or(0)).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_people_write_them() {
        assert_eq!(
            [0.24 * 3.0, 0.048, 999.0, 1234567.5, -0.0].map(dollars),
            ["$0.72", "$0.048", "$999.00", "$1,234,567.50", "$0.00"]
        );
        assert_eq!([0.603, 0.001, 0.0, 1234.5].map(dollars_spent), ["$0.60", "<$0.01", "$0.00", "$1,234.50"]);
        assert_eq!(rounded(0.1 + 0.2), 0.3);
    }
}
