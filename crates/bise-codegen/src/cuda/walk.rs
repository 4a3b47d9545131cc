//! A stage whose levels are independent. Each thread walks a run of them in one column.

use crate::signature::c_type;
use crate::writer::Writer;
use bise_plan::{Ahead, Body, Form, Listing, Loop, Part, Piece, Place, Setup, ValueId};

pub struct Walker<'a>(&'a Setup, &'a [Piece]);

impl<'a> Walker<'a> {
    pub fn prologue(part: &'a Part) -> Self {
        Self(&part.setups[0], &part.prologue)
    }

    pub fn main(part: &'a Part) -> Self {
        Self(&part.setups[part.sweeps.len() + 1], &part.main)
    }

    pub fn walk(&self, w: &mut Writer) {
        for piece in self.1 {
            let Form::Walk { share, .. } = &piece.runs.form else { unreachable!("threads walk here") };
            let [start, end] = w.bounds("level", piece.levels);
            w.block("", |w| {
                if let Some(share) = share {
                    let first_row = w.signature.integer("row", share.first_row);
                    let run = w.signature.integer("run", share.run);
                    w.line(format!("const int from = {start} + (row - {first_row}) * {run}, to = from + {run};"));
                }
                w.line(format!("const int first = BISE_MAX(from, {start}), end = BISE_MIN(to, {end});"));
                w.block("if (first < end)", |w| self.cases(w, piece));
            });
        }
        w.known.clear();
        w.hints.clear();
    }

    fn cases(&self, w: &mut Writer, piece: &Piece) {
        let Some(quick) = &piece.runs.first_case else { return self.levels(w, piece) };
        w.line("int done = first;");
        w.block("", |w| self.levels(w, quick));
        w.block("if (done < end)", |w| {
            w.line("const int first = done;");
            self.levels(w, piece);
        });
    }

    /// The levels from `first` to `end`.
    fn levels(&self, w: &mut Writer, Piece { levels, body, runs }: &Piece) {
        let Form::Walk { unroll, ahead, .. } = &runs.form else { unreachable!("threads walk here") };
        let (listing, is_loop) = (&runs.listing, levels.len() > 1);
        let hints = if is_loop { &self.0.hints } else { &self.0.hints_at_ends };
        w.known.clone_from(&runs.known);
        w.hints.clone_from(hints);
        w.values(body, listing.once.iter().copied());
        if !ahead.loads.is_empty() {
            ahead.loads.iter().for_each(|id| w.line(format!("{} ahead{};", c_type(body.ty(*id)), id.0)));
            w.block("", |w| load_ahead(w, body, listing, &ahead.loads, "first"));
        }
        if !listing.carried.is_empty() {
            listing.carried.iter().for_each(|(id, _)| w.line(format!("{} walked{};", c_type(body.ty(*id)), id.0)));
            w.hints.clone_from(&self.0.hints_at_ends);
            w.block("", |w| {
                w.line(format!("const int {} = first;", w.level()));
                w.entries(body, &listing.first);
                listing.carried.iter().for_each(|(id, _)| w.line(format!("walked{0} = v{0};", id.0)));
            });
            w.hints.clone_from(hints);
        }
        w.line(format!("#pragma unroll {unroll}"));
        w.block(w.level_loop("first", if is_loop { "end" } else { "first + 1" }, true), |w| {
            level(w, body, runs, ahead)
        });
    }
}

fn level(w: &mut Writer, body: &Body, runs: &Loop, ahead: &Ahead) {
    let listing = &runs.listing;
    if let Some(loads) = &runs.prefetched {
        w.line(format!("const int later = {} + {};", w.level(), if ahead.loads.is_empty() { 1 } else { 2 }));
        w.block("if (later < end)", |w| {
            w.line(format!("const int {} = later;", w.level()));
            w.prefetch(body, loads, "BISE_PREFETCH(");
        });
    }
    let take = |w: &mut Writer, id: ValueId, from: &str| {
        w.line(format!("const {} v{1} = {from}{1};", c_type(body.ty(id)), id.0));
    };
    listing.carried.iter().for_each(|&(id, _)| take(w, id, "walked"));
    ahead.loads.iter().for_each(|&id| take(w, id, "ahead"));
    let (before, after) = listing.each_level.split_at(ahead.after);
    w.entries(body, before);
    if !ahead.loads.is_empty() {
        w.line(format!("const int next = {} + 1;", w.level()));
        w.block("if (next < end)", |w| load_ahead(w, body, listing, &ahead.loads, "next"));
    }
    w.entries(body, after);
    w.writes(body);
    if body.writes[0].place == Place::Stop {
        w.line("++done;");
    }
    listing.carried.iter().for_each(|(id, next)| w.line(format!("walked{} = v{};", id.0, next.0)));
}

fn load_ahead(w: &mut Writer, body: &Body, listing: &Listing, loads: &[ValueId], level: &str) {
    w.line(format!("const int {} = {level};", w.level()));
    w.values(body, body.needed_for(loads.iter().copied()).into_iter().filter(|id| !listing.once.contains(id)));
    loads.iter().for_each(|id| w.line(format!("ahead{0} = v{0};", id.0)));
}
