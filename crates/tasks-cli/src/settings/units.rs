//! Numbers, sizes and durations as people write them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{Span, SpanRelativeTo};

/// The longest duration. Adding a longer one to a clock could overflow.
pub(crate) const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(super) fn number(text: &str) -> Result<u64> {
    let number = text.replace('_', "").parse::<u32>().ok().map(u64::from);
    number.with_context(|| format!("{text:?} is not a whole number from 0 to {}", u32::MAX))
}

/// Reads `4096`, `64KiB`, `1.5 GB` or `256M`. As in GNU tools, `KB` is 1,000 and `K` is 1,024.
pub(super) fn size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let factor: Option<u64> = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        "t" | "tib" => Some(1 << 40),
        "kb" => Some(1_000),
        "mb" => Some(1_000_000),
        "gb" => Some(1_000_000_000),
        "tb" => Some(1_000_000_000_000),
        _ => None,
    };
    let amount = digits.trim().replace('_', "").parse::<f64>().ok();
    let bytes = amount.zip(factor).and_then(|(amount, factor)| {
        // `1.024` with no unit is a thousands separator, not a part of a byte.
        let whole = factor > 1 || !digits.contains('.');
        Some(amount * factor as f64).filter(|bytes| whole && (0.0..1e18).contains(bytes))
    });
    let bytes = bytes.with_context(|| format!("{text:?} is not a size such as 4096 or 256MiB"))?;
    Ok(bytes as u64)
}

/// Reads `500ms`, `30s`, `1h 30m` or `7 days`. A number alone is refused, since it has no unit.
pub(crate) fn duration(text: &str) -> Result<Duration> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let span = text.parse::<Span>().ok();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let duration =
        signed.and_then(|signed| Duration::try_from(signed).ok()).with_context(|| {
            format!("{text:?} is not a duration with a unit, such as 500ms, 30s, 10m or 7d")
        })?;
    ensure!(duration <= MAX_DURATION, "{text:?} is over a hundred years");
    Ok(duration)
}

pub(super) fn show_size(bytes: u64) -> String {
    in_largest_unit(bytes, &[(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")], "")
}

pub(super) fn show_duration(duration: Duration) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1_000, "s")];
    in_largest_unit(duration.as_millis() as u64, &units, "ms")
}

fn in_largest_unit(amount: u64, units: &[(u64, &str)], smallest: &str) -> String {
    let fits = units.iter().find(|(factor, _)| amount > 0 && amount.is_multiple_of(*factor));
    let (factor, unit) = fits.copied().unwrap_or((1, smallest));
    format!("{}{unit}", amount / factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_and_decimal_units() {
        let sizes = ["4_096", "64KiB", "256m", "1.5 GB"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [4096, 64 << 10, 256 << 20, 1_500_000_000]);
        for text in ["", "-1", "big", "1,024", "1.024", "12 parsecs", "99999999TiB", "inf"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        let times = ["0", "1.5s", "1h 30m", "7 days"].map(|text| duration(text).unwrap());
        assert_eq!(times, [0, 1_500, 5_400_000, 604_800_000].map(Duration::from_millis));
        for text in ["30", "-5s", "soon", "1 month", "9999 weeks"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
