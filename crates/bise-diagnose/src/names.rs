//! The names of kernels and functions: shortened for people, and matched against what people type.

use bise_report::words::listed;
use cpp_demangle::{DemangleOptions, DemangleWrite, Symbol};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::fmt;

/// A symbol's references to its own parts can unfold without bound.
const LONGEST_DEMANGLED: usize = 1 << 16;

struct Bounded(String);

impl DemangleWrite for Bounded {
    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > LONGEST_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

pub fn demangled(symbol: &str) -> String {
    // Separate compilation puts a prefix before the names of static functions.
    let start = if symbol.starts_with("__nv_static_") { symbol.find("__Z").map_or(0, |at| at + 1) } else { 0 };
    let mangled = Some(&symbol[start..]).filter(|name| name.starts_with("_Z"));
    let plain = mangled.and_then(|name| {
        let mut plain = Bounded(String::new());
        Symbol::new(name).ok()?.structured_demangle(&mut plain, &DemangleOptions::new()).ok().map(|()| plain.0)
    });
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

/// A label for each name. Long instances of one template keep the words of their arguments that not all of them have.
pub fn labels<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let names = Vec::from_iter(names.into_iter().map(short));
    let mut alike = IndexMap::<String, IndexSet<&str>>::new();
    for name in &names {
        alike.entry(label(name)).or_default().insert(name);
    }
    let mut found = IndexMap::new();
    for (common, instances) in alike {
        let labels = if instances.len() == 1 { vec![common] } else { told_apart(&instances) };
        found.extend(instances.into_iter().zip(labels));
    }
    names.iter().map(|name| found[name].clone()).collect()
}

pub const MOST_NAMED: usize = 12;

/// A list for a message, cut short if it is long.
pub fn some_of(all: impl IntoIterator<Item = String>) -> String {
    listed(all.into_iter().zip(0..=MOST_NAMED).map(|(name, at)| if at < MOST_NAMED { name } else { "more".into() }))
}

fn told_apart(instances: &IndexSet<&str>) -> Vec<String> {
    let template = |name| without_last_group(name, '<', '>');
    let words = |name| IndexSet::<_>::from_iter(str::split(&name[template(name).len()..], |c| !is_word(c)));
    let counts = instances.iter().copied().flat_map(words).counts();
    let labels = IndexSet::<_>::from_iter(instances.iter().map(|&name| {
        let own = words(name).into_iter().filter(|word| !word.is_empty() && counts[word] < instances.len());
        format!("{}<…{}>", template(name), String::from_iter(own.flat_map(|word| [word, "…"])))
    }));
    // Only the order of their words may differ, and as a pattern, a label without any would select them all.
    let are_distinct = labels.len() == instances.len() && !labels.iter().any(|label| label.ends_with("<…>"));
    if are_distinct { Vec::from_iter(labels) } else { instances.iter().map(|name| name.to_string()).collect() }
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// With constants spelt alike and without spaces. The source has `f<32, true>` where releases of Nsight Compute print
/// `f<(int)32, (bool)1>`, `f<int=32, bool=1>` or `f<32, 1>`, and a symbol gives `f<32u, true>`.
fn canonical(name: &str) -> String {
    let argument = |text: &str| {
        let (text, end) = text.split_at(text.trim_end_matches(['<', ',', '>']).len());
        let has_type = text.trim_start().starts_with('(') || text.contains('=');
        let value = if has_type { text.rsplit([')', '=']).next().unwrap_or(text) } else { text }.trim();
        let number = value.trim_end_matches(['u', 'l', 'U', 'L']);
        match value {
            "true" => format!("1{end}"),
            "false" => format!("0{end}"),
            _ if number.parse::<i128>().is_ok() => format!("{number}{end}"),
            _ => text.replace(' ', "") + end,
        }
    };
    let name = name.replace("(anonymous namespace)", "<unnamed>");
    name.split_inclusive(['<', ',', '>']).map(argument).collect()
}

/// How well a pattern fits a name: lower is better. A pattern that fits one name exactly selects no other.
pub fn fit(pattern: &str, name: &str) -> Option<usize> {
    let holds = |name: &str, pattern: &str| {
        let (name, pattern) = (name.to_lowercase(), pattern.to_lowercase());
        pattern.split(['*', '…']).try_fold(name.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
    };
    let exact = [name, short(name), bare(name)].iter().position(|form| *form == pattern && !pattern.is_empty());
    if exact.is_some() || !pattern.contains(['<', ',']) {
        return exact.or_else(|| holds(name, pattern).then_some(4));
    }
    let (spelt, wanted) = (canonical(short(name)), canonical(short(pattern)));
    let is_instance = spelt.strip_suffix(&wanted).is_some_and(|scope| scope.is_empty() || scope.ends_with(':'));
    if is_instance && short(pattern).ends_with('>') && !pattern.ends_with(')') {
        return Some(3);
    }
    (holds(name, pattern) || holds(&canonical(name), &canonical(pattern))).then_some(4)
}

#[test]
fn names_lose_their_decoration_step_by_step() {
    let name = demangled("_ZN5model7columnsILi1EEEvPKdPd");
    assert_eq!([short(&name), bare(&name)], ["model::columns<1>", "columns"]);
    assert_eq!(short("void f<(int)1>(void (*)(int))"), "f<(int)1>");
    assert_eq!(demangled("i"), "i");
    let fits = ["model::columns<1>", "columns", "MODEL*col", "rows"].map(|pattern| fit(pattern, &name));
    assert_eq!(fits, [Some(1), Some(2), Some(4), None]);
}

#[test]
fn a_template_fits_however_its_constants_are_spelt() {
    for name in ["f<(int)32, (bool)1>", "f<int=32, bool=1>", "f<32, 1>", "m::f<32u, true>", "f<(unsigned int)32, 1>"] {
        let name = format!("void {name}(double *)");
        let fits = ["f<32, true>", "f<32,1>", "f<32", "f<32, false>", "f<3, true>"].map(|each| fit(each, &name));
        assert_eq!(fits.map(|fit| fit.is_some()), [true, true, true, false, false], "{name}");
    }
    assert!(fit("f<1>", "void f<(int)1>()") < fit("f<1>", "void half<(int)1>()"));
}

#[test]
fn long_instances_keep_what_tells_them_apart() {
    let names = |all: [&str; 2]| all.map(|own| format!("void each<lib::{}<(int)4>, {own}>(T1)", "Shape".repeat(20)));
    let [a, b] = names(["m::Div<double>", "m::Rot<double>"]);
    assert_eq!(labels([&*a, &b, &a, "k(int)"]), ["each<…Div…>", "each<…Rot…>", "each<…Div…>", "k"]);
    assert_eq!(labels([&*a]), ["each<…>"]);
    assert_eq!([&a, &b].map(|name| fit("each<…Div…>", name).is_some()), [true, false]);
    let [a, b] = names(["A, B", "B, A"]);
    assert_eq!(labels([&*a, &b]), [short(&a), short(&b)]);
}
