//! The text form, and what the parser, the verifier and the range check refuse.

use bise_ir::{demand, parse};

const EVERY_CONSTRUCT: &str = include_str!("every_construct.ir");

const HEAD: &str = "axis Cell
axis K vertical
field a float64 [Cell 0..4, K 0..3]
field n int32 [Cell 0..4, K 0..3]
field flat float64 [Cell 0..4]
%a = load a
%n = load n
%one = const float64 1
%carry = carry 0 float64
";

/// The error for a program with these lines, separated by `;`. Unless they store something, `%x` goes to `a`.
fn refusal(lines: &str) -> String {
    let store = if lines.contains("store") { "" } else { "statement\nstore a [Cell 0..4, K 0..3] %x" };
    let program = parse(&format!("{HEAD}{}\n{store}", lines.replace(';', "\n")));
    program.and_then(|program| demand::check_ranges(&program)).map_or_else(|fault| fault.0, |()| "accepted".into())
}

fn assert_refusals(cases: &[(&str, &str)]) {
    for (lines, expected) in cases {
        assert_eq!(refusal(lines), *expected, "{lines}");
    }
}

#[test]
fn a_program_prints_as_it_was_written() {
    assert_eq!(parse(EVERY_CONSTRUCT).unwrap().to_string(), EVERY_CONSTRUCT);
}

#[test]
fn comments_blank_lines_and_windows_line_ends_change_nothing() {
    let typed = format!("\u{feff}{}", EVERY_CONSTRUCT.replace('\n', " \t# a note\r\n\r\n").replace(',', " "));
    assert_eq!(parse(&typed).unwrap().to_string(), EVERY_CONSTRUCT);
}

#[test]
fn a_field_without_strides_has_its_first_axis_fastest() {
    let printed = parse("axis I\naxis J\nfield f int8 [J 2..5, I 0..4] slots 2").unwrap().to_string();
    assert!(printed.contains("field f int8 [J 2..5 *1, I 0..4 *3] slots 2 *12\n"), "{printed}");
}

#[test]
fn the_parser_names_the_line_and_the_word() {
    assert_refusals(&[
        ("%x = plus %a", "line 10: the line ends too early"),
        ("%x = plus %a, %later", "line 10: expected an earlier value, found '%later'"),
        ("%x = neg %a, %a", "line 10: '%a' is left over"),
        ("%x = frobnicate %a", "line 10: 'frobnicate' is not an operation"),
        ("%x = load b", "line 10: expected a field, found 'b'"),
        ("%x = shift L 1 %a", "line 10: expected an axis, found 'L'"),
        ("%x = const float16 1", "line 10: expected a type, found 'float16'"),
        ("field b float64 [K 0-3]", "line 10: expected a range, found '0-3'"),
        ("store a [Cell 0..4, K 0..3] %a", "line 10: a store needs a statement"),
        ("scan s K 0..3 forward from %one step %a; %x = state s 1", "line 11: the scan has no component 1"),
        ("return %a", "line 10: a line cannot start with 'return'"),
    ]);
}

#[test]
fn the_verifier_refuses_each_broken_invariant() {
    assert_refusals(&[
        ("%x = neg %a", "accepted"),
        ("field b int8 [K 0..1, K 0..1]; %x = neg %a", "'b' has the same axis twice"),
        (
            "field b int8 [K 0..2000000000]; %x = neg %a",
            "'b' covers K 0..2000000000, but coordinates must be within ±2^30",
        ),
        ("%x = load a 1", "a load of slot 1 does not match 'a'"),
        ("%x = not_ %a", "'not_' does not take float64"),
        ("%x = plus %a, %n", "'plus' does not take float64 and int32"),
        ("%x = xor_ %a, %a", "'xor_' does not take float64 and float64"),
        ("%x = select %n, %a, %one", "a condition is int32"),
        ("%x = region K 1 %a, %n", "one branch is float64 and the other int32"),
        ("%x = at K %a, %a", "an index is float64"),
        ("%x = shift K 536870912 %a", "a shift by 536870912 is too far"),
        ("%x = plus %a, %carry", "the value for 'a' uses a scan's state outside the scan"),
        ("%y = plus %a, %carry; %x = shift K 1 %y", "a scan's state is read at another point"),
        ("scan s K 0..3 forward from %a step %a; %x = state s", "a scan starts from a field"),
        ("scan s K 0..3 forward from %one step %n; %x = state s", "a scan's step does not have the types of its start"),
        (
            "%y = carry 1 float64; scan s K 0..3 forward from %one step %y; %x = state s",
            "a scan's step does not have the types of its start",
        ),
        ("%x = neg %n", "slot 0 of 'a' (float64) cannot hold int32"),
        ("statement; store a [Cell 0..4] %one", "'a' covers [Cell 0..4, K 0..3] and cannot be written on [Cell 0..4]"),
        ("statement; store flat [Cell 2..2] %one", "'flat' covers [Cell 0..4] and cannot be written on [Cell 2..2]"),
        ("statement; store flat [Cell 0..4] %a", "the value for 'flat' varies along 'K', which 'flat' lacks"),
    ]);
}

#[test]
fn the_range_check_refuses_what_is_certainly_outside() {
    assert_refusals(&[
        ("statement; store flat [Cell 0..5] %one", "'flat' is written at Cell 0..5, but covers only Cell 0..4"),
        ("%x = shift K -1 %a", "'a' is read at K -1..2, but covers only K 0..3"),
        ("%y = shift K -1 %a; %x = region K 1 %one, %y", "accepted"),
        ("%y = shift K -2 %a; %x = region K 1 %one, %y", "'a' is read at K -1..1, but covers only K 0..3"),
        ("%y = shift K -1 %a; %c = less %a, %one; %x = select %c, %one, %y", "accepted"),
        ("%x = at K %n, %a", "accepted"),
        ("scan s K 0..4 forward from %one step %a; %x = state s", "'a' is read at K 0..4, but covers only K 0..3"),
    ]);
}

#[test]
fn a_text_past_a_limit_is_refused() {
    let scalars = |count| (0..count).map(|number| format!("scalar s{number} int32\n")).collect::<String>();
    assert!(bise_ir::parse(&scalars(4096)).is_ok());
    assert!(bise_ir::parse(&scalars(4097)).unwrap_err().0.contains("line 4097: there are more than 4096"));
    assert!(bise_ir::parse(&" ".repeat((16 << 20) + 1)).unwrap_err().0.contains("the limit is 16 MiB"));
}

#[test]
fn source_lines_are_read_and_printed_only_on_request() {
    let plain = "program p\naxis I\nfield a float64 [I 0..4 *1]\n%0 = load a\n%1 = neg %0\n%2 = neg %1\n%3 = neg %2\n\
                 statement\n  store a [I 0..4] %3\n";
    let located = plain.replace("neg %0", "neg %0  #@ my file.py:3").replace("neg %2", "neg %2  #@ ");
    let program = bise_ir::parse(&located).unwrap();
    let origins = [0, 1, 2, 3].map(|id| program.graph.origin(bise_ir::NodeId(id)));
    assert_eq!(origins, [None, Some("my file.py:3"), Some("my file.py:3"), None]);
    assert_eq!((program.to_string(), format!("{program:#}")), (plain.to_owned(), located));
}
