//! One piece of one column, where a column's levels are contiguous.
//!
//! The levels go in chunks of one vector. A chunk is straight-line vector code, and starts to fetch the same levels
//! of the column that comes next.

use super::lanes::Lanes;
use super::{spelled, vector_loop};
use crate::signature::stored_type;
use crate::writer::Writer;
use bise_plan::{Body, Entry, Form, Inst, Listing, Piece, Place, ValueId};

pub fn piece(w: &mut Writer, piece: &Piece) {
    let Some(quick) = &piece.runs.first_case else { return in_chunks(w, piece) };
    let ty = if quick.body.is_narrow(w.kernel.level) { "int" } else { "long long" };
    let lanes = if quick.runs.form == Form::Points { "1" } else { "2 * BISE_LANES" };
    w.line(format!("{ty} stopped[{lanes}] = {{0}};"));
    w.block("", |w| in_chunks(w, quick));
    w.known.clear();
    w.line(format!("for (int step = 1; step < {lanes}; ++step) stopped[0] |= stopped[step];"));
    w.block("if (stopped[0])", |w| in_chunks(w, piece));
}

fn in_chunks(w: &mut Writer, piece: &Piece) {
    let Piece { levels, body, runs } = piece;
    let (level, [start, end]) = (w.kernel.level, w.bounds("level", *levels));
    let whole = &runs.listing;
    let scalar_loop = |w: &mut Writer, start: &str| {
        w.block(w.level_loop(start, &end, true), |w| {
            if body.writes[0].place == Place::Stop {
                w.line("const int step = 0;");
            }
            w.entries(body, &whole.each_level);
            w.writes(body);
        });
    };
    let (width, can_repeat, usual) = match runs.form {
        Form::Lanes { width, repeats } => (width, repeats, whole),
        Form::Chunks { width, repeats, ref hopeful } => (width, repeats, hopeful),
        _ => {
            w.known.clone_from(&runs.known);
            w.values(body, whole.once.iter().copied());
            return scalar_loop(w, &start);
        }
    };
    let chunk = spelled(width);
    let rows = runs.prefetched.as_ref().map_or(0, |loads| coming_rows(w, body, loads, &start));
    w.known.clone_from(&runs.known);
    let point = format!("const long long {} = from + step;", w.level());
    let chunks = |w: &mut Writer, rows: usize, inside: &dyn Fn(&mut Writer)| {
        let more = if can_repeat { format!("done < {end}") } else { format!("done + {chunk} <= {end}") };
        w.block(format!("for (done = {start}; {more}; done += {chunk})"), |w| {
            // The last chunk may compute some levels again.
            w.line(format!("const long long from = BISE_MIN(done, {end} - {chunk});"));
            // Half a cache line's levels fetch half the rows.
            for (turn, rows) in [(0, 0..rows / 2), (4, rows / 2..rows)].into_iter().filter(|(_, rows)| !rows.is_empty())
            {
                w.block(format!("if ({chunk} >= 8 || ((done - {start}) & 4) == {turn})"), |w| {
                    rows.for_each(|row| w.line(format!("__builtin_prefetch(row{row} + (done - {start}));")));
                });
            }
            inside(w);
        });
    };
    let straight = |w: &mut Writer, listing: &Listing, inside: &dyn Fn(&mut Writer)| {
        let head = format!("for (long long step = 0; step < {chunk}; ++step)");
        vector_loop(w, (body, &listing.once), level, &head, "step", |w| {
            w.line(&point);
            inside(w);
            w.writes(body);
        });
    };
    w.line("long long done;");
    w.values(body, usual.once.iter().copied());
    if let Form::Lanes { .. } = runs.form {
        let lanes = Lanes::new(piece, level, width);
        chunks(w, rows, &|w| lanes.write(w, &point));
    } else {
        let hopeful = |w: &mut Writer| {
            chunks(w, rows, &|w| {
                straight(w, usual, &|w| usual.each_level.iter().for_each(|step| without_branch(w, body, step)))
            });
        };
        if usual.has_branches() {
            w.block("if (!branching)", |w| {
                w.line(format!("{} rare[{chunk}] = {{0}};", if body.is_narrow(level) { "int" } else { "long long" }));
                hopeful(w);
                w.line(format!("for (int step = 0; step < {chunk}; ++step) branching |= rare[step];"));
            });
            w.block("if (branching)", |w| {
                w.values(body, whole.once.iter().copied());
                chunks(w, rows, &|w| straight(w, whole, &|w| w.entries(body, &whole.each_level)));
            });
        } else {
            hopeful(w);
        }
    }
    if !can_repeat {
        scalar_loop(w, "done");
    }
}

/// Takes a branch not to run, and notes in `rare` if it should.
fn without_branch(w: &mut Writer, body: &Body, entry: &Entry) {
    match entry {
        Entry::Value(id) => w.value(body, *id),
        Entry::Branch(branch) => {
            let tests = w.tests(body, &branch.tests);
            w.line(format!("rare[step] = {tests} ? 1 : rare[step];"));
            w.declare_results(body, branch, &branch.merges);
        }
    }
}

/// Declares pointers to what the piece reads and writes in the column `coming`, and returns their number.
fn coming_rows(w: &mut Writer, body: &Body, loads: &[ValueId], start: &str) -> usize {
    let (program, mut rows) = (&w.plan.program, Vec::new());
    for &load in loads {
        let Inst::Load { field, slot, ref coords } = body[load] else { continue };
        rows.push((field, slot, coords.iter().map(|&coord| w.operand(body, coord)).collect::<Vec<_>>()));
    }
    for write in &body.writes {
        let Place::Field(field, slot) = write.place else { continue };
        if w.staged.contains(&(field, slot)) {
            continue;
        }
        rows.push((field, slot, program.field(field).dims.iter().map(|dim| w.coord(Some(dim.axis), "")).collect()));
    }
    for (number, (field, ..)) in rows.iter().enumerate() {
        w.line(format!("const {} *row{number};", stored_type(program.field(*field).ty)));
    }
    w.block("", |w| {
        w.line(format!("const int {} = coming, {} = {start};", w.lane(), w.level()));
        w.values(body, body.needed_for(loads.iter().flat_map(|&load| body[load].operands())));
        for (number, (field, slot, coords)) in rows.iter().enumerate() {
            let element = w.element(*field, *slot, coords);
            w.line(format!("row{number} = &{element};"));
        }
    });
    rows.len()
}
