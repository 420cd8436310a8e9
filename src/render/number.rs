//! Numbers as tables show them.

/// What stands in place of an interval that cannot be had.
pub const TOO_FEW_ITEMS: &str = "too few items";

pub fn percent(share: f64, decimals: usize) -> String {
    format!("{:.decimals$}%", 100.0 * share)
}

/// About four significant digits of a number that is not negative.
pub fn significant(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        ..1e-3 => format!("{value:.2e}"),
        ..0.1 => format!("{value:.5}"),
        ..10.0 => format!("{value:.4}"),
        ..1e6 => format!("{value:.2}"),
        _ => format!("{value:.2e}"),
    }
}

/// A broken model's perplexity has dozens of digits.
pub fn score(value: f64) -> String {
    if value < 1e6 {
        format!("{value:.3}")
    } else {
        format!("{value:.2e}")
    }
}

/// The interval of a score, or the reason that it has none.
pub fn score_range(interval: Option<[f64; 2]>) -> String {
    interval.map_or(TOO_FEW_ITEMS.into(), |[low, high]| {
        format!("{} to {}", score(low), score(high))
    })
}

/// A limit, as messages state it.
pub fn size(bytes: u64) -> String {
    match bytes {
        _ if bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
        _ if bytes.is_multiple_of(1 << 10) => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

/// An amount of memory or disk.
pub fn approximate_size(bytes: u64) -> String {
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, bits)| bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.2} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}
