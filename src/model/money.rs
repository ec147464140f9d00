//! Amounts of US dollars.

/// To a millionth, which takes off what adding binary fractions leaves behind.
pub fn rounded(amount: f64) -> f64 {
    // Adding zero turns the `-0.0` of an empty sum into `0.0`.
    (amount * 1e6).round() / 1e6 + 0.0
}

/// `$1,234.50`, and `$0.048` for a small amount that cents would blur.
pub fn dollars(amount: impl std::borrow::Borrow<f64>) -> String {
    let amount = rounded(*amount.borrow());
    let fine = format!("${amount:.3}");
    let mut text = if amount >= 1.0 || fine.ends_with('0') { format!("${amount:.2}") } else { fine };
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
        assert_eq!(rounded(0.1 + 0.2), 0.3);
    }
}
