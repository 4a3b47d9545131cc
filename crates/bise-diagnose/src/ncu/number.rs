//! Numbers and units as Nsight Compute prints them in any locale, and as spreadsheets save them again.
//!
//! Each number is read by itself, because one export mixes conventions: in German, `2048.000000` stands beside `16.896`
//! and `5.088,97`.

#[derive(Debug, PartialEq)]
pub enum Number {
    Plain(f64),
    /// One point or comma before three digits, such as `1.234`: this value, or a thousand times as much.
    Ambiguous(f64),
    Absent,
    Malformed,
}

pub fn parse(text: &str) -> Number {
    // A metric with instances lists them in brackets after the total.
    let text = text.split('(').next().unwrap_or(text).trim().trim_end_matches('%');
    if !text.contains(|letter: char| letter.is_ascii_digit()) {
        return Number::Absent;
    }
    let is_grouping = |letter: char| letter.is_whitespace() || "'’ʼ\u{66c}\u{fffd}".contains(letter);
    let compact = text.trim().replace(is_grouping, "").replace('\u{66b}', ".");
    let value = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite() && *value >= 0.0);
    let Some(at) = compact.rfind(['.', ',']) else {
        return value(&compact).map_or(Number::Malformed, Number::Plain);
    };
    let (whole, mark, last) = (&compact[..at], &compact[at..=at], &compact[at + 1..]);
    let mut groups = whole.split(['.', ',']).skip(1);
    // Groups of two are Indian, groups of four Chinese.
    if !groups.all(|group| (2..=4).contains(&group.len())) {
        return Number::Malformed;
    }
    let digits = whole.replace(['.', ','], "");
    let may_be_group = last.len() == 3 && last.bytes().all(|byte| byte.is_ascii_digit());
    if whole.contains(mark) {
        return value(&(digits + last)).filter(|_| last.len() >= 3).map_or(Number::Malformed, Number::Plain);
    }
    let is_ambiguous = may_be_group && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    value(&format!("{digits}.{last}"))
        .map_or(Number::Malformed, if is_ambiguous { Number::Ambiguous } else { Number::Plain })
}

/// A count, in any locale. `1.000` is a thousand, unless one is nearer to what is expected.
pub fn whole(text: &str, expected: u64) -> Option<u64> {
    let candidates = match parse(text) {
        Number::Plain(value) => [value; 2],
        Number::Ambiguous(value) => [value, (value * 1e3).round()],
        Number::Absent | Number::Malformed => return None,
    };
    let whole = candidates.into_iter().filter(|value| value.fract() == 0.0).map(|value| value as u64);
    whole.min_by_key(|value| value.abs_diff(expected))
}

/// What a unit such as `Gbyte/s`, `usecond` or `cycle/nsecond` is in bytes, seconds and plain counts.
pub fn scale(unit: &str) -> Option<f64> {
    match unit.trim().split_once('/') {
        Some((above, below)) => Some(simple_scale(above)? / simple_scale(below)?),
        None => simple_scale(unit.trim()),
    }
}

fn simple_scale(unit: &str) -> Option<f64> {
    // Latin-1's µ comes as U+FFFD.
    const TIMES: [(&str, f64); 8] =
        [("", 1.0), ("m", 1e-3), ("u", 1e-6), ("µ", 1e-6), ("μ", 1e-6), ("\u{fffd}", 1e-6), ("n", 1e-9), ("p", 1e-12)];
    const SIZES: [(&str, f64); 5] = [("", 1.0), ("k", 1e3), ("m", 1e6), ("g", 1e9), ("t", 1e12)];
    const BINARY: [(&str, f64); 3] = [("ki", 1024.0), ("mi", 1048576.0), ("gi", 1073741824.0)];
    const COUNTED: &[&str] = &[
        "",
        "%",
        "b",
        "block",
        "byte",
        "cycle",
        "hz",
        "inst",
        "register",
        "request",
        "sector",
        "thread",
        "warp",
        "wavefront",
    ];
    let unit = unit.to_lowercase();
    let find = |prefixes: &[(&str, f64)], is_base: &dyn Fn(&str) -> bool| {
        prefixes.iter().find(|(prefix, _)| unit.strip_prefix(prefix).is_some_and(is_base)).map(|found| found.1)
    };
    let is_counted = |base: &str| base == "sm" || COUNTED.contains(&base.strip_suffix('s').unwrap_or(base));
    let is_time = |base: &str| ["s", "sec", "second", "seconds"].contains(&base);
    find(&TIMES, &is_time).or_else(|| find(&SIZES, &is_counted)).or_else(|| find(&BINARY, &is_counted))
}

#[cfg(test)]
mod tests {
    use super::{Number::*, *};

    #[test]
    fn every_locale_gives_the_same_number() {
        for text in ["1,051,565.81", "1.051.565,81", "1\u{202f}051\u{202f}565,81", "1’051’565.81", "10,51,565.81"] {
            assert_eq!(parse(text), Plain(1051565.81), "{text}");
        }
        for text in ["23,592,960", "23.592.960", "23 592 960", "23592960.000000", "2,359296E+07", "23592960 (1; 2)"] {
            assert_eq!(parse(text), Plain(23592960.0), "{text}");
        }
    }

    #[test]
    fn only_one_mark_before_three_digits_is_ambiguous() {
        assert_eq!(["177,195", "1.234"].map(parse), [Ambiguous(177.195), Ambiguous(1.234)]);
        assert_eq!(["0,123", "1234.567", "1 234,567"].map(parse), [Plain(0.123), Plain(1234.567), Plain(1234.567)]);
        assert_eq!(["", "n/a", "no data", "nan"].map(parse), [Absent, Absent, Absent, Absent]);
        assert_eq!(["1.2.3", "12x", "-5", "1e999"].map(parse), [Malformed, Malformed, Malformed, Malformed]);
    }

    #[test]
    fn units_scale_to_bytes_and_seconds() {
        let units = ["ms", "usecond", "Mhz", "Tbyte/s", "Kbyte/block", "sectors", "SM", "%", ""];
        assert_eq!(units.map(scale), [1e-3, 1e-6, 1e6, 1e12, 1e3, 1.0, 1.0, 1.0, 1.0].map(Some));
        assert_eq!(scale("cycle/nsecond").map(f64::round), Some(1e9));
        assert_eq!(scale("fortnight"), None);
    }
}
