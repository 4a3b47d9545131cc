//! Each optimisation, on a small program from `programs/`, with its switch on and off. The tests count launches,
//! loads and scratch bytes. `bise-fuzz` runs the same programs against the interpreter.

use bise_plan::{Entry, Form, Inst, Machine, Plan, Schedule};

const BOTH: [&Machine; 2] = [&Machine::X86, &Machine::H100];

fn text(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/programs/{name}.ir", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn plan_text(text: &str, machine: &Machine, schedule: &str) -> Plan {
    bise_plan::plan(bise_ir::parse(text).unwrap(), machine, Schedule::default().changed(schedule).unwrap()).unwrap()
}

fn plan(name: &str, machine: &Machine, schedule: &str) -> Plan {
    plan_text(&text(name), machine, schedule)
}

/// The elements of a field that all kernels together read, as if nothing were carried, lazy or cached.
fn reads(plan: &Plan, name: &str) -> i64 {
    let pieces = plan.kernels.iter().flat_map(|kernel| kernel.pieces());
    let count = |(part, piece): (&bise_plan::Part, &bise_plan::Piece)| {
        let is_read =
            |inst: &&Inst| matches!(inst, Inst::Load { field, .. } if plan.program.field(*field).name == name);
        piece.body.insts.iter().filter(is_read).count() as i64 * part.columns.volume() * piece.levels.len()
    };
    pieces.map(count).sum()
}

fn writes(plan: &Plan) -> i64 {
    plan.kernels.iter().flat_map(|kernel| kernel.all_writes()).map(|write| write.domain.volume()).sum()
}

/// For a plan of one piece: the loads that a GPU thread makes at each level, and those that it makes in a branch.
fn loads_at_each_level(plan: &Plan) -> (usize, usize) {
    let [kernel] = &plan.kernels[..] else { panic!("more than one kernel:\n{plan}") };
    let [(_, piece)] = kernel.pieces().collect::<Vec<_>>()[..] else { panic!("more than one piece:\n{plan}") };
    let is_load = |step: &&Entry| matches!(step, Entry::Value(id) if matches!(piece.body[*id], Inst::Load { .. }));
    let steps = &piece.runs.listing.each_level;
    let branches =
        steps.iter().flat_map(|step| if let Entry::Branch(branch) = step { &branch.entries[..] } else { &[] });
    (steps.iter().filter(is_load).count(), branches.filter(is_load).count())
}

#[test]
fn fused_statements_take_one_launch_and_read_nothing_back() {
    for machine in BOTH {
        let counts = |plan: Plan| (plan.kernels.len(), reads(&plan, "a"), reads(&plan, "b"), plan.scratch_bytes);
        assert_eq!(counts(plan("two_statements", machine, "")), (1, 480, 0, 0));
        assert_eq!(counts(plan("two_statements", machine, "fuse_statements=0")), (2, 960, 480, 0));
    }
}

#[test]
fn stores_that_change_nothing_are_dropped() {
    for machine in BOTH {
        let counts = |plan: Plan| (writes(&plan), reads(&plan, "out"));
        assert_eq!(counts(plan("unchanged_rows", machine, "")), (120, 0));
        assert_eq!(counts(plan("unchanged_rows", machine, "drop_unchanged=0")), (480, 360));
        let only_a_copy = text("unchanged_rows").replace("region Cell 10", "region Cell 0");
        assert_eq!(plan_text(&only_a_copy, machine, "").kernels.len(), 0);
    }
}

#[test]
fn each_region_reads_only_its_own_inputs() {
    for machine in BOTH {
        let counts = |plan: Plan| (plan.kernels.len(), ["top", "boundary", "interior"].map(|name| reads(&plan, name)));
        assert_eq!(counts(plan("regions", machine, "")), (1, [40, 4 * 11, 36 * 11]));
        assert_eq!(counts(plan("regions", machine, "split_regions=0")), (1, [480; 3]));
    }
}

#[test]
fn boundary_rows_cost_no_launch() {
    for machine in BOTH {
        let counts = |plan: Plan| (plan.kernels.len(), reads(&plan, "a"), reads(&plan, "tendency"), writes(&plan));
        assert_eq!(counts(plan("boundary_rows", machine, "")), (1, 480, 36, 480 + 31 * 11));
        assert_eq!(counts(plan("boundary_rows", machine, "fuse_statements=0")), (3, 480 + 31 * 11, 36, 480 + 31 * 11));
    }
}

#[test]
fn values_are_inlined_across_vertical_shifts() {
    for machine in BOTH {
        let inlined = plan("vertical_difference", machine, "");
        assert_eq!((inlined.kernels.len(), inlined.scratch_bytes), (1, 0));
        let stored = plan("vertical_difference", machine, "copies=1");
        assert_eq!((stored.kernels.len(), reads(&stored, "a")), (2, 40 * 13));
        assert!(stored.scratch_bytes >= 8 * 40 * 13);
    }
}

#[test]
fn a_thread_that_walks_a_column_loads_each_level_once() {
    assert_eq!(loads_at_each_level(&plan("vertical_difference", &Machine::H100, "")), (2, 0));
    assert_eq!(loads_at_each_level(&plan("vertical_difference", &Machine::H100, "walk_columns=0")), (4, 0));
}

#[test]
fn cheap_values_are_inlined_across_gathers() {
    for machine in BOTH {
        let inlined = plan("cheap_gather", machine, "");
        assert_eq!((inlined.kernels.len(), reads(&inlined, "a"), inlined.scratch_bytes), (1, 2 * 60 * 12, 0));
        for schedule in ["inline_gathers=0", "flip=1"] {
            let stored = plan("cheap_gather", machine, schedule);
            assert_eq!((stored.kernels.len(), reads(&stored, "a")), (2, 480));
            assert!(stored.scratch_bytes >= 8 * 480);
        }
    }
}

#[test]
fn costly_values_are_stored_before_they_are_gathered() {
    let costly = format!("%square = multiplies %a, %a\n{}", "%square = power %square, %a\n".repeat(30));
    let large = text("cheap_gather").replace("0..40", "0..400000").replace("0..60", "0..600000");
    for machine in BOTH {
        let plan = plan_text(&large.replace("%square = multiplies %a, %a\n", &costly), machine, "");
        assert_eq!((plan.kernels.len(), reads(&plan, "a")), (2, 400_000 * 12));
    }
}

#[test]
fn a_thread_loads_its_neighbours_once_for_all_its_levels() {
    assert_eq!(loads_at_each_level(&plan("cheap_gather", &Machine::H100, "")), (2, 0));
}

#[test]
fn loads_of_a_rare_branch_are_lazy() {
    assert_eq!(loads_at_each_level(&plan("rare_branch", &Machine::H100, "")), (2, 2));
    assert_eq!(loads_at_each_level(&plan("rare_branch", &Machine::H100, "lazy_loads=0")), (4, 0));
}

#[test]
fn a_solver_is_one_kernel_without_scratch_from_40_to_191_levels() {
    for levels in 40..=191 {
        for machine in BOTH {
            let plan = plan_text(&text("solver").replace("..80", &format!("..{levels}")), machine, "");
            assert_eq!((plan.kernels.len(), plan.scratch_bytes, writes(&plan)), (1, 0, 2 * 40 * levels), "{plan}");
            // An A100's block can have 163 KiB.
            assert!(!machine.is_gpu() || plan.kernels[0].shape.tile_bytes <= 163 * 1024, "{plan}");
        }
    }
}

#[test]
fn a_block_takes_many_levels_where_most_loads_are_at_computed_levels() {
    let rows = |uses: &str| {
        let fields = ["a float64", "b float64", "c float64", "by int32", "out float64"];
        let fields = fields.map(|field| format!("field {field} [Cell 0..9000 *1, K 0..80 *9000]\n")).concat();
        let text = format!(
            "program p\naxis Cell\naxis K vertical\n{fields}%a = load a\n%b = load b\n%c = load c\n%by = load by\n\
             %k = index K\n%to = plus %k, %by\n%ab = plus %a, %b\n{uses}\nstatement\nstore out [Cell 0..9000, K 0..80] %out\n"
        );
        plan_text(&text, &Machine::H100, "").kernels[0].shape.rows
    };
    assert_eq!(rows("%all = plus %ab, %c\n%out = at K %to, %all"), 16);
    assert_eq!(rows("%far = at K %to, %c\n%out = plus %ab, %far"), 1);
}

#[test]
fn without_fusion_each_scan_has_a_launch_and_scratch() {
    for machine in BOTH {
        let plan = plan("solver", machine, "fuse_scans=0");
        assert_eq!(plan.kernels.len(), 3);
        assert!(plan.scratch_bytes >= 3 * 8 * 40 * 80);
    }
}

#[test]
fn a_solver_keeps_what_it_needs_again_after_the_sweeps() {
    for machine in BOTH {
        assert_eq!(reads(&plan("solver", machine, ""), "a"), 40 * 80);
        // What the sweeps need is in a tile anyway, so this needs a value that they do not.
        let other = text("solver").replace("%divergence, %off", "%divergence, %a");
        assert_eq!(reads(&plan_text(&other, machine, ""), "a"), 40 * 80);
        assert_eq!(reads(&plan_text(&other, machine, "keep=0"), "a"), 2 * 40 * 80);
    }
}

#[test]
fn columns_too_tall_for_shared_memory_still_take_one_launch() {
    let plan = plan_text(&text("solver").replace("..80", "..20000"), &Machine::H100, "");
    assert_eq!(plan.kernels.len(), 1);
    assert!(plan.kernels[0].shape.spilled_tiles.is_some());
    assert!(plan.scratch_bytes >= 2 * 8 * 40 * 20000);
}

#[test]
fn an_update_from_the_own_column_needs_no_scratch() {
    for machine in BOTH {
        let plan = plan("vertical_update", machine, "");
        assert_eq!((plan.kernels.len(), plan.scratch_bytes), (1, 0));
    }
}

#[test]
fn copies_that_are_never_alive_together_share_scratch() {
    for machine in BOTH {
        let plan = plan("gathered_update", machine, "");
        assert_eq!((plan.kernels.len(), plan.scratch_bytes), (4, 8 * 64 * 12));
    }
}

#[test]
fn large_light_regions_are_launched_apart_from_heavy_ones() {
    let large = text("light_and_heavy").replace("40", "400000").replace("480", "4800000");
    let points = |plan: Plan| plan.kernels.iter().map(|kernel| kernel.points()).collect::<Vec<_>>();
    assert_eq!(points(plan_text(&large, &Machine::H100, "")), [800_000, 4_000_000]);
    assert_eq!(points(plan_text(&large, &Machine::H100, "separate_light=0")), [4_800_000]);
    assert_eq!(points(plan_text(&large, &Machine::X86, "")), [4_800_000]);
    assert_eq!(points(plan("light_and_heavy", &Machine::H100, "")), [480]);
}

#[test]
fn only_a_programs_later_gpu_kernels_start_early() {
    let early = |plan: Plan| plan.kernels.iter().map(|kernel| kernel.shape.starts_early).collect::<Vec<_>>();
    assert_eq!(early(plan("two_statements", &Machine::H100, "fuse_statements=0")), [false, true]);
    assert_eq!(early(plan("two_statements", &Machine::H100, "fuse_statements=0,overlap=0")), [false, false]);
    assert_eq!(early(plan("two_statements", &Machine::X86, "fuse_statements=0")), [false, false]);
}

#[test]
fn a_kernel_that_starts_early_distrusts_what_shares_memory_with_earlier_outputs() {
    let shared = text("two_statements").replace("%a = load a", "overlap a b\n%a = load a");
    let plan = plan_text(&shared, &Machine::H100, "fuse_statements=0");
    let pending = &plan.kernels[plan.kernels.len() - 1].awaited;
    let is_pending = |name| pending.iter().any(|&field| plan.program.field(field).name == name);
    assert_eq!(["a", "b", "c"].map(is_pending), [true, true, false]);
}

/// A polynomial whose coefficients are the same at all levels.
fn with_coefficients(count: usize) -> String {
    let fields = ["a", "b", "c"].map(|name| format!("field {name} float64 [Cell 0..40, K 0..12]\n")).concat();
    let term = |n| format!("%w{n} = load w {n}\n%p{n} = multiplies %s{n}, %a\n%s{} = plus %p{n}, %w{n}\n", n + 1);
    format!(
        "program polynomial\naxis Cell\naxis K vertical\n{fields}field w float64 [Cell 0..300000 *1] slots {count} *300000\n\
         %a = load a\n%s0 = load b\n{}statement\nstore c [Cell 0..40, K 0..12] %s{count}\n",
        String::from_iter((0..count).map(term))
    )
}

#[test]
fn heavy_kernels_get_long_runs_only_where_their_blocks_fill_the_waves() {
    let layers = |columns: i64, registers, multiprocessors, schedule| {
        let sized = with_coefficients(8).replace("0..40", &format!("0..{columns}")).replace("0..12", "0..80");
        let plan = plan_text(&sized, &Machine::H100, schedule);
        let shape = plan.kernels[0].tighter(registers, &Machine { multiprocessors, ..plan.machine }, &plan.schedule)?;
        shape.run.filter(|&run| run >= 20).map(|run| (80 + run - 1) / run)
    };
    assert_eq!(layers(60_000, 120, 132, ""), Some(1));
    assert_eq!(layers(40_000, 120, 132, ""), Some(3));
    assert_eq!(layers(50_000, 120, 108, ""), Some(1));
    assert_eq!(layers(50_000, 120, 132, ""), None);
    assert_eq!(layers(300_000, 120, 132, ""), None);
    assert_eq!(layers(60_000, 64, 132, ""), None);
    assert_eq!(layers(60_000, 120, 132, "fit_waves=0"), None);

    let few =
        plan_text(&with_coefficients(2).replace("0..40", "0..60000").replace("0..12", "0..80"), &Machine::H100, "");
    assert!(few.kernels[0].tighter(120, &few.machine, &few.schedule).is_some_and(|shape| shape.run < Some(20)));
}

#[test]
fn the_cpu_streams_large_outputs_that_it_does_not_read() {
    let streamed = |text: &str, cells: i64, schedule| {
        let sized = text.replace("Cell 0..40, K 0..12]\n", &format!("Cell 0..{cells} *80, K 0..80 *1]\n"));
        let plan =
            plan_text(&sized.replace("0..40, K 0..12", &format!("0..{cells}, K 0..80")), &Machine::X86, schedule);
        let outputs = &plan.kernels[0].parts[0].setups[1].streamed;
        outputs.iter().map(|output| plan.program.field(output.field).name.clone()).collect::<Vec<_>>()
    };
    let program = text("two_statements");
    assert_eq!(streamed(&program, 10_000, ""), ["b", "c"]);
    assert_eq!(streamed(&program.replace("store c", "store a"), 10_000, ""), ["b"]);
    assert!(streamed(&program, 1000, "").is_empty());
    assert!(streamed(&program, 10_000, "cache_hints=0").is_empty());
}

#[test]
fn lines_that_two_warps_write_stay_in_the_cache() {
    let hints = |stride: i64| {
        let laid_out = format!("Cell 0..60000 *1, K 0..80 *{stride}]\n");
        let sized = with_coefficients(8).replace("Cell 0..40, K 0..12]\n", &laid_out);
        let plan = plan_text(&sized.replace("0..40, K 0..12", "0..60000, K 0..80"), &Machine::H100, "");
        let hints = plan.kernels[0].shape.hints;
        let has_long_runs =
            plan.kernels[0].tighter(120, &plan.machine, &plan.schedule).is_some_and(|shape| shape.run == Some(80));
        [hints.last_use, hints.put_away, has_long_runs]
    };
    assert_eq!((hints(60_000), hints(60_001)), ([true; 3], [false; 3]));
}

#[test]
fn a_few_ragged_outputs_leave_the_aligned_ones_their_hints() {
    let declare = |name, stride| format!("field {name} float64 [Cell 0..60000 *1, K 0..80 *{stride}]\n");
    let fields = [("a", 60_001), ("b", 60_000), ("c", 60_001), ("d", 60_000), ("e", 60_000)];
    let stores = ["c", "d", "e"].map(|name| format!("store {name} [Cell 0..60000, K 0..80] %sum\n")).concat();
    let text = format!(
        "program mixed\naxis Cell\naxis K vertical\n{}%a = load a\n%b = load b\n%sum = plus %a, %b\nstatement\n{stores}",
        fields.map(|(name, stride)| declare(name, stride)).concat()
    );
    let plan = plan_text(&text, &Machine::H100, "");
    let (kernel, name) = (&plan.kernels[0], |field| plan.program.field(field).name.as_str());
    let last_uses = kernel.parts[0].setups[1].hints.iter().filter(|(_, hint)| **hint == bise_plan::Hint::LastUse);
    assert_eq!(Vec::from_iter(last_uses.map(|(&field, _)| name(field))), ["b"]);
    let put_away = kernel.all_writes().into_iter().filter(|write| kernel.may_evict(&plan, write.field));
    assert_eq!(Vec::from_iter(put_away.map(|write| name(write.field))), ["d", "e"]);
    assert!(kernel.shape.hints.put_away && !kernel.shape.shares_lines);
}

#[test]
fn the_first_case_of_a_switch_loads_only_what_it_needs() {
    let loads = |text: &str, schedule| {
        let plan = plan_text(text, &Machine::H100, schedule);
        let piece = &plan.kernels[0].parts[0].main[0];
        (piece.body.loads(), piece.runs.first_case.as_ref().map(|quick| quick.body.loads()))
    };
    let program = text("crossed_levels");
    assert_eq!(loads(&program, ""), (8, Some(4)));
    assert_eq!(loads(&program, "first_case=0"), (8, None));
    // Nothing says that any other number is mostly zero.
    assert_eq!(loads(&program.replace("floor", "abs"), ""), (8, None));
}

#[test]
fn only_the_upwind_neighbour_is_gathered() {
    let loads = |schedule| loads_at_each_level(&plan("upwind", &Machine::H100, schedule));
    assert_eq!([loads(""), loads("merge_arms=0")], [(7, 1), (13, 2)]);
    assert_eq!(
        reads(&plan("upwind", &Machine::X86, ""), "q"),
        reads(&plan("upwind", &Machine::X86, "merge_arms=0"), "q")
    );
}

#[test]
fn the_cpu_runs_a_first_case_only_where_it_can_write_the_piece_again() {
    let has_first_case = |text: &str| {
        let plan = plan_text(text, &Machine::X86, "");
        plan.kernels[0].pieces().any(|(_, piece)| piece.runs.first_case.is_some())
    };
    let levels_inside =
        |text: String, end: &str| text.replace(&format!(", K 0..{end}]\n"), &format!(" *17, K 0..{end} *1]\n"));
    let program = ["12", "13", "17"].into_iter().fold(text("crossed_levels"), levels_inside);
    assert!(has_first_case(&program));
    let (head, value) = program.trim_end().rsplit_once(' ').unwrap();
    let update = head.replace("statement", &format!("%old = load out\n%new = plus %old, {value}\nstatement"));
    assert!(!has_first_case(&format!("{update} %new")));
}

#[test]
fn a_solver_whose_tiles_leave_room_for_two_blocks_gets_one_of_twice_the_width() {
    let shape = |levels: i64, machine| {
        let sized = text("solver").replace("0..40", "0..50000").replace("..80", &format!("..{levels}"));
        let shape = plan_text(&sized, machine, "").kernels[0].shape;
        (shape.columns, shape.rows, shape.resident, shape.spilled_tiles.is_some())
    };
    assert_eq!(shape(80, &Machine::H100), (16, 12, 2, false));
    assert_eq!(shape(240, &Machine::H100), (32, 12, 1, false));
    assert_eq!(shape(240, &Machine::A100), (8, 24, 2, false));
}

#[test]
fn a_solver_loads_its_next_level_while_it_computes() {
    let loads = |schedule| {
        let plan = plan("solver", &Machine::H100, schedule);
        let piece = &plan.kernels[0].parts[0].prologue[0];
        let Form::Walk { ahead, .. } = &piece.runs.form else { panic!("no walk:\n{plan}") };
        let is_load = |entry: &&Entry| matches!(entry, Entry::Value(id) if piece.body[*id].is_load());
        (ahead.loads.len(), piece.runs.listing.each_level.iter().filter(is_load).count())
    };
    assert_eq!([loads(""), loads("load_ahead=0")], [(3, 0), (0, 3)]);
}

#[test]
fn blocks_with_sweeps_start_out_of_step_if_few_fit_and_many_follow() {
    let stagger = |columns: u32, levels: u32, schedule| {
        let program = text("solver").replace("0..40", &format!("0..{columns}")).replace("..80", &format!("..{levels}"));
        let stagger = plan_text(&program, &Machine::H100, schedule).kernels[0].shape.stagger;
        stagger.map(|stagger| (stagger.blocks, stagger.nanoseconds / 1000))
    };
    // A wave of 132 blocks moves 5 fields of 32 columns and 240 levels, at 2,400 bytes in a nanosecond.
    assert_eq!(stagger(30_000, 240, ""), Some((132, 16)));
    assert_eq!([stagger(3000, 240, ""), stagger(30_000, 80, "")], [Some((0, 0)); 2]);
    assert_eq!(stagger(30_000, 240, "stagger=0"), None);
}

#[test]
fn a_region_that_switches_a_condition_off_drops_what_it_guards() {
    let program = "program p\naxis Cell\naxis K vertical\nfield mask bool [Cell 0..40]
        field a float64 [Cell 0..40, K 0..12]\nfield b float64 [Cell 0..40, K 0..12]
        field out float64 [Cell 0..40, K 0..12]
        %mask = load mask\n%a = load a\n%b = load b\n%no = const bool false\n%yes = const bool true
        %low = region K 4 %no, %yes\n%both = and_ %mask, %low\n%out = select %both, %a, %b
        statement\nstore out [Cell 0..40, K 0..12] %out";
    for machine in BOTH {
        assert_eq!(reads(&plan_text(program, machine, ""), "a"), 40 * 8);
    }
}

#[test]
fn the_cpu_keeps_reads_past_a_field_s_edge_out_of_its_long_loop() {
    let program = "program p\naxis Cell\naxis K vertical\nfield a float64 [Cell 0..40, K 0..30]
        field k int32 [K 0..30]\nfield out float64 [Cell 0..40, K 0..30]
        %a = load a\n%k = load k\n%three = const int32 3\n%low = less %k, %three
        %up = shift K -2 %a\n%down = shift K 3 %a\n%out = select %low, %down, %up
        statement\nstore out [Cell 0..40, K 0..30] %out";
    let levels = |machine| {
        let plan = plan_text(program, machine, "");
        plan.kernels[0].pieces().map(|(_, piece)| piece.levels.start).collect::<Vec<_>>()
    };
    assert_eq!(BOTH.map(levels), [vec![0, 2, 27], vec![0]]);
}
