//! The interpreter is the oracle of all other tests, so these compare it with values that are written out.

use bise_ir::interpret::{self, Memory};
use bise_ir::{FieldId, Ty, Value};

const HEAD: &str = "axis K vertical
field a int32 [K -1..3]
field at int32 [K -1..3]
%a = load a
%at = load at
%zero = const int32 0
%carry = carry 0 int32
";

struct Fields([[i32; 4]; 2]);

impl Memory for Fields {
    fn read(&self, field: FieldId, offset: i64) -> Value {
        Value::from_int(Ty::I32, self.0[field.index()][offset as usize].into())
    }

    fn write(&mut self, field: FieldId, offset: i64, value: Value) {
        self.0[field.index()][offset as usize] = value.int() as i32;
    }
}

/// `a` after these lines, separated by `;`, and a store of `%x`. It starts as 1, 20, 300, 4000.
fn result(lines: &str) -> [i32; 4] {
    let program = bise_ir::parse(&format!("{HEAD}{}\nstatement\nstore a [K -1..3] %x", lines.replace(';', "\n")));
    let mut fields = Fields([[1, 20, 300, 4000], [2, 0, i32::MIN, i32::MAX]]);
    interpret::run(&program.unwrap(), &[], &mut fields);
    fields.0[0]
}

#[test]
fn reads_see_the_values_from_before_the_statement_and_stop_at_the_edge() {
    assert_eq!(result("%x = shift K -1 %a"), [1, 1, 20, 300]);
    assert_eq!(result("%x = shift K 2 %a"), [300, 4000, 4000, 4000]);
}

#[test]
fn a_later_statement_sees_the_stores_of_an_earlier_one() {
    assert_eq!(result("statement; store a [K 0..2] %zero; %x = shift K 1 %a"), [0, 0, 4000, 4000]);
}

#[test]
fn indices_and_regions_count_from_the_origin() {
    assert_eq!(result("%x = index K"), [-1, 0, 1, 2]);
    assert_eq!(result("%x = region K 1 %zero, %a"), [0, 0, 300, 4000]);
    assert_eq!(result("%y = region K 1 %zero, %a; %x = shift K 1 %y"), [0, 300, 4000, 4000]);
}

#[test]
fn a_bad_index_reads_the_nearest_point_even_when_shifted() {
    assert_eq!(result("%x = at K %at, %a"), [4000, 20, 1, 4000]);
    assert_eq!(result("%y = shift K 1 %a; %x = at K %at, %y"), [4000, 300, 1, 4000]);
    assert_eq!(result("%y = shift K -1 %a; %x = at K %at, %y"), [300, 1, 1, 4000]);
    assert_eq!(result("%y = at K %at, %a; %x = shift K 1 %y"), [20, 1, 4000, 4000]);
}

#[test]
fn scans_run_over_their_range_in_their_direction() {
    let sums = |how| result(&format!("%sum = plus %carry, %a; scan s K {how} from %zero step %sum; %x = state s"));
    assert_eq!(sums("-1..3 forward"), [1, 21, 321, 4321]);
    assert_eq!(sums("-1..3 backward"), [4321, 4320, 4300, 4000]);
    assert_eq!(sums("0..2 forward"), [20, 20, 320, 320]);
    assert_eq!(sums("0..0 forward"), [0; 4]);
}

#[test]
fn all_components_of_a_step_see_the_state_before_it() {
    let delayed = "scan s K -1..3 forward from %zero, %zero step %a, %carry; %x = state s 1";
    assert_eq!(result(delayed), [0, 1, 20, 300]);
}
