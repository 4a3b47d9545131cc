//! Long chains of one kind of link: the planned code grows as the program does, or the program is refused at once.

use bise_ir::Result;
use bise_plan::{Machine, Schedule};

const HEAD: &str = "program chain
axis Cell
axis K vertical
field table int32 [Cell 0..20000] slots 2
field offset int32 [Cell 0..20000, K 0..80]
field in float64 [Cell 0..20000, K -9000..9000]
field weight float64 [Cell 0..20000, K -9000..9000]
field out float64 [Cell 0..20000, K 0..80]
%x = load in
%w = load weight
%zero = const float64 0
%first = load table 0
%second = load table 1
%k = index K
%offset = load offset
%up = minus %k, %offset
%down = plus %k, %offset
";
const STORE: &str = "statement\nstore out [Cell 0..20000, K 0..80] %x\n";

/// Each link makes an `%a` and a `%b` of `%x`, and their sum is the next `%x`. `@` is the link's number.
const POINTWISE: &str = "%a = abs %x\n%b = minus %w, %x\n";
const REGIONS: &str = "%a = region K @ %x, %w\n%b = region Cell @ %w, %x\n";
const SHIFTS: &str = "%a = shift K 1 %x\n%b = shift K -1 %x\n";
const GATHERS: &str = "%a = at Cell %first, %x\n%b = at Cell %second, %x\n";
const INCREMENTS: &str = "%y = multiplies %x, %w\n%a = at Cell %first, %y\n%b = abs %x\n";
const OFFSETS: &str = "%a = at K %up, %x\n%b = at K %down, %x\n";
const SCANS: &str = "%carry = carry 0 float64
%step = plus %carry, %x
scan down K 0..80 forward from %zero step %step
%a = state down
%step = plus %carry, %a
scan up K 0..80 backward from %zero step %step
%b = state up
";

/// The instructions in all kernels. The planner recurses, so it runs on a large stack, as the runtime has it do.
fn instructions(link: &str, links: usize) -> Result<usize> {
    let body: String = (0..links).map(|number| link.replace('@', &number.to_string()) + "%x = plus %a, %b\n").collect();
    let program = bise_ir::parse(&[HEAD, &body, STORE].concat())?;
    let thread = std::thread::Builder::new().stack_size(1 << 28);
    let plan =
        thread.spawn(|| bise_plan::plan(program, &Machine::H100, Schedule::default())).unwrap().join().unwrap()?;
    Ok(plan.kernels.iter().flat_map(|kernel| kernel.pieces()).map(|(_, piece)| piece.body.insts.len()).sum())
}

#[test]
fn a_chain_four_times_as_long_has_at_most_five_times_the_code() {
    let statements = format!("{STORE}%a = load out\n%b = minus %w, %a\n");
    for link in [POINTWISE, REGIONS, SHIFTS, GATHERS, INCREMENTS, SCANS, &statements] {
        let (short, long) = (instructions(link, 150).unwrap(), instructions(link, 600).unwrap());
        assert!(short >= 150 && long <= 5 * short, "{short}, then {long} instructions for\n{link}");
    }
}

#[test]
fn a_chain_of_thirty_thousand_operations_is_planned() {
    assert!(instructions(POINTWISE, 10_000).unwrap() >= 30_000);
}

#[test]
fn programs_past_the_limit_are_refused_by_name() {
    // A value that depends on its level's number has no bounds, so it cannot be stored for reads at computed levels.
    for (link, links) in [(OFFSETS, 40), (POINTWISE, 70_000)] {
        let fault = instructions(link, links).unwrap_err().0;
        assert!(fault.starts_with("'chain' has more than 200000 operations"), "{fault}");
    }
}
