use bise_explain::{Explanation, SourceLines};
use bise_plan::{Machine, Schedule};

#[test]
fn a_computed_offset_counts_as_in_the_floor() {
    let text = "program p\naxis Cell\naxis K vertical\nfield a float64 [Cell 0..10, K 0..80]\n\
                field by int32 [Cell 0..10, K 0..80]\nfield out float64 [Cell 0..10, K 0..80]\n\
                %a = load a\n%by = load by\n%k = index K\n%level = plus %k, %by\n%moved = at K %level, %a\n\
                statement\nstore out [Cell 0..10, K 78..80] %moved\n";
    let (program, lines) = (bise_ir::parse(text).unwrap(), SourceLines::default());
    let found =
        Explanation::new(program, lines, &Machine::X86, None, Schedule::default(), &Default::default()).unwrap();
    assert_eq!((found.bytes(), found.floor), (20 * (8 + 4 + 8), 20 * (8 + 4 + 8)));
}
