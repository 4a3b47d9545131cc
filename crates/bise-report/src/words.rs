//! Lists in a sentence, and others' text made safe to show.

use itertools::Itertools;

/// Without the empty parts.
pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).join(separator)
}

/// "a, b and c".
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    match &items.into_iter().map(|item| item.to_string()).collect_vec()[..] {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        items => items.concat(),
    }
}

/// "a, b and 3 more".
pub fn first_few(items: impl IntoIterator<Item = String>, count: usize) -> String {
    let mut items = items.into_iter();
    let first = joined(items.by_ref().take(count), ", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// The notes whose conditions hold.
pub fn applying<const N: usize>(notes: [(bool, &str); N]) -> Vec<String> {
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
}

pub fn or_blank<T>(value: Option<T>, format: impl FnOnce(T) -> String) -> String {
    value.map(format).unwrap_or_default()
}

pub fn capitalized(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

/// Without the characters that would move a terminal's cursor.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Printable, and cut short after so many characters.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| printable(text), |(end, _)| printable(&text[..end]) + "…")
}

pub(crate) fn markdown(text: &str) -> String {
    let letters: Vec<_> = printable(text).trim().chars().collect();
    let is_word = |at: usize| letters.get(at).is_some_and(|letter| letter.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        match letter {
            '_' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => escaped.push('_'),
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            // On a pull request these would notify a user, or link an issue.
            '@' | '#' => escaped.extend(['\\', letter, '\u{2060}']),
            '-' | '+' if at == 0 => escaped.extend(['\\', letter]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '>' | '~' | '$' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped
}
