//! A stage whose levels are independent. Each thread walks a run of them in one column.

use crate::signature::c_type;
use crate::writer::Writer;
use bise_plan::{Body, Form, Part, Piece, Place, Setup, ValueId};

pub struct Walker<'a>(&'a Setup, &'a [Piece]);

impl<'a> Walker<'a> {
    pub fn prologue(part: &'a Part) -> Self {
        Self(&part.setups[0], &part.prologue)
    }

    pub fn main(part: &'a Part) -> Self {
        Self(&part.setups[part.sweeps.len() + 1], &part.main)
    }

    pub fn walk(&self, w: &mut Writer) {
        w.hints.clone_from(&self.0.hints);
        self.each_piece(w, |w, piece, unroll, _| {
            let Some(quick) = &piece.runs.first_case else { return walk(w, piece, unroll) };
            w.line("int done = first;");
            w.known.clone_from(&quick.runs.known);
            w.block("", |w| walk(w, quick, unroll));
            w.known.clone_from(&piece.runs.known);
            w.block("if (done < end)", |w| {
                w.line("const int first = done;");
                walk(w, piece, unroll);
            });
        });
        w.hints.clear();
    }

    /// Starts to fetch what each thread reads first.
    pub fn prefetch_first_levels(&self, w: &mut Writer) {
        self.each_piece(w, |w, piece, _, first_loads| prefetch(w, &piece.body, first_loads, "first"));
    }

    /// Writes `inside` for each piece, for the threads that have its levels from `first` to `end`.
    fn each_piece(&self, w: &mut Writer, inside: impl Fn(&mut Writer, &Piece, i64, &[ValueId])) {
        for piece in self.1 {
            let Form::Walk { share, unroll, first_loads } = &piece.runs.form else { unreachable!("threads walk here") };
            w.known.clone_from(&piece.runs.known);
            let [start, end] = w.bounds("level", piece.levels);
            w.block("", |w| {
                if let Some(share) = share {
                    let first_row = w.signature.integer("row", share.first_row);
                    let run = w.signature.integer("run", share.run);
                    w.line(format!("const int from = {start} + (row - {first_row}) * {run}, to = from + {run};"));
                }
                w.line(format!("const int first = BISE_MAX(from, {start}), end = BISE_MIN(to, {end});"));
                w.block("if (first < end)", |w| inside(w, piece, *unroll, first_loads));
            });
        }
        w.known.clear();
    }
}

fn prefetch(w: &mut Writer, body: &Body, loads: &[ValueId], level: &str) {
    w.line(format!("const int {} = {level};", w.level()));
    w.prefetch(body, loads, "BISE_PREFETCH(");
}

fn walk(w: &mut Writer, Piece { levels, body, runs }: &Piece, unroll: i64) {
    let listing = &runs.listing;
    w.values(body, listing.once.iter().copied());
    if !listing.carried.is_empty() {
        listing.carried.iter().for_each(|(id, _)| w.line(format!("{} walked{};", c_type(body.ty(*id)), id.0)));
        w.block("", |w| {
            w.line(format!("const int {} = first;", w.level()));
            w.values(body, listing.first.iter().copied());
            listing.carried.iter().for_each(|(id, _)| w.line(format!("walked{0} = v{0};", id.0)));
        });
    }
    w.line(format!("#pragma unroll {unroll}"));
    w.block(w.level_loop("first", if levels.len() > 1 { "end" } else { "first + 1" }, true), |w| {
        if let Some(loads) = &runs.prefetched {
            w.line(format!("const int next = {} + 1;", w.level()));
            w.block("if (next < end)", |w| prefetch(w, body, loads, "next"));
        }
        for (id, _) in &listing.carried {
            w.line(format!("const {} v{1} = walked{1};", c_type(body.ty(*id)), id.0));
        }
        w.entries(body, &listing.each_level);
        w.writes(body);
        if body.writes[0].place == Place::Stop {
            w.line("++done;");
        }
        listing.carried.iter().for_each(|(id, next)| w.line(format!("walked{} = v{};", id.0, next.0)));
    });
}
