//! The names of kernels and functions: shortened for people, and matched against what people type.

use cpp_demangle::{DemangleOptions, Symbol};

pub fn demangled(symbol: &str) -> String {
    // Separate compilation puts a prefix before the names of static functions.
    let start = if symbol.starts_with("__nv_static_") { symbol.find("__Z").map_or(0, |at| at + 1) } else { 0 };
    let mangled = Some(&symbol[start..]).filter(|name| name.starts_with("_Z"));
    let plain = mangled.and_then(|name| Symbol::new(name).ok()?.demangle(&DemangleOptions::new()).ok());
    plain.unwrap_or_else(|| symbol.to_owned())
}

/// Without result type and parameters.
pub fn short(name: &str) -> &str {
    let name = name.strip_prefix("void ").unwrap_or(name);
    without_last_group(name, '(', ')')
}

/// Also without template arguments and namespaces.
fn bare(name: &str) -> &str {
    let name = without_last_group(short(name), '<', '>');
    name.rsplit([':', ' ', '/']).next().unwrap_or(name)
}

fn without_last_group(name: &str, open: char, close: char) -> &str {
    let mut depth = 0;
    for (at, letter) in name.char_indices().rev() {
        depth += i32::from(letter == close) - i32::from(letter == open);
        if depth == 0 {
            return if letter == open && at > 0 { &name[..at] } else { name };
        }
    }
    name
}

/// Short enough for a sentence or a table.
pub fn label(name: &str) -> String {
    const MOST: usize = 72;
    let name = short(name);
    let plain = without_last_group(name, '<', '>');
    if name.len() > MOST && plain != name { format!("{plain}<…>") } else { name.to_owned() }
}

/// How well a pattern fits a name: lower is better. A pattern that fits one name exactly selects no other.
pub fn fit(pattern: &str, name: &str) -> Option<usize> {
    let exact = [name, short(name), bare(name)].iter().position(|form| *form == pattern && !pattern.is_empty());
    exact.or_else(|| {
        let (name, pattern) = (name.to_lowercase(), pattern.to_lowercase());
        let found = pattern.split('*').try_fold(name.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        found.map(|_| 3)
    })
}

#[test]
fn names_lose_their_decoration_step_by_step() {
    let name = demangled("_ZN5model7columnsILi1EEEvPKdPd");
    assert_eq!([short(&name), bare(&name)], ["model::columns<1>", "columns"]);
    assert_eq!(short("void f<(int)1>(void (*)(int))"), "f<(int)1>");
    assert_eq!(demangled("i"), "i");
    let fits = ["model::columns<1>", "columns", "MODEL*col", "rows"].map(|pattern| fit(pattern, &name));
    assert_eq!(fits, [Some(1), Some(2), Some(3), None]);
}
