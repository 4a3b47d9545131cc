//! Numbers for people: three or four digits and a unit.

pub fn seconds(value: f64) -> String {
    scaled(value, &[(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")])
}

pub fn bytes(value: f64) -> String {
    scaled(value, &[(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")])
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// "1 run", "2 runs".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    format!("{count} {noun}{}", if count.to_string() == "1" { "" } else { "s" })
}

/// A count that is a mean, with a decimal unless it is whole.
pub fn mean(count: f64) -> String {
    // Adding zero turns an empty sum, which is -0, into 0.
    if count.fract() == 0.0 { format!("{}", count + 0.0) } else { format!("{count:.1}") }
}

/// A count that may run into millions.
pub fn count(value: f64) -> String {
    match value {
        999.95e6.. => format!("{:.2} G", value / 1e9),
        1e6.. => format!("{:.1} M", value / 1e6),
        _ => format!("{value:.0}"),
    }
}

/// Of a value that is a percentage already.
pub fn percentage(value: f64) -> String {
    if value > 0.0 && value < 9.95 { format!("{value:.1} %") } else { format!("{value:.0} %") }
}

/// A share as a percentage, with a decimal only where it is small.
pub fn percent(share: f64) -> String {
    let number = format!("{:.*}", usize::from(share.abs() < 0.0995), 100.0 * share);
    format!("{} %", number.trim_end_matches(".0"))
}

pub fn factor(ratio: f64) -> String {
    format!("{ratio:.*}×", if ratio < 9.995 { 2 } else { usize::from(ratio < 99.95) })
}

fn scaled(value: f64, units: &[(f64, &str)]) -> String {
    let fitting = units.iter().find(|(size, _)| value.abs() >= size * 0.9995 || (value == 0.0 && *size == 1.0));
    let (size, unit) = fitting.unwrap_or(&units[units.len() - 1]);
    let value = value / size;
    let decimals = match value.abs() {
        size if size == 0.0 || size >= 999.95 || *unit == "B" => 0,
        99.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {unit}")
}

#[test]
fn units_follow_the_size() {
    assert_eq!(
        [0.0, 0.11028, 0.010851, 9.9999e-4, 1657.0].map(seconds),
        ["0 s", "110.3 ms", "10.85 ms", "1.00 ms", "1657 s"]
    );
    assert_eq!([12.0, 4.56e9].map(bytes), ["12 B", "4.56 GB"]);
}
