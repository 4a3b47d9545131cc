//! A part whose stages take turns level by level, in one thread for each column.

use crate::signature::c_type;
use crate::writer::Writer;
use bise_plan::{Form, Part, Piece, Rolling};

pub fn roll<'a>(w: &mut Writer<'a>, part: &Part, rolling: &'a Rolling) {
    w.column_values(&part.setups[0]);
    for (number, (&ty, window)) in part.tiles.iter().zip(&rolling.windows).enumerate() {
        let places: Vec<_> = (0..window.depth).map(|place| format!("tile{number}at{place} = 0")).collect();
        w.line(format!("{} {};", c_type(ty), places.join(", ")));
    }
    for (stage, sweep) in (1..).zip(&part.sweeps) {
        for (component, &init) in sweep.inits.iter().enumerate() {
            let (ty, start) = (c_type(w.plan.program.graph.ty(init)), w.uniform(init));
            w.line(format!("{ty} carry{component}of{stage} = {start};"));
        }
    }
    let [start, end] = w.bounds("level", part.levels());
    let longest = rolling.leads.iter().max().unwrap_or(&0);
    w.line("#pragma unroll 1");
    w.block(format!("for (int done = -{longest}; done < {end} - {start}; ++done)"), |w| {
        for (stage, pieces) in part.stages().enumerate().filter(|(_, pieces)| !pieces.is_empty()) {
            let level = match rolling.forward {
                true => format!("{start} + done + {}", rolling.leads[stage]),
                false => format!("{end} - 1 - done - {}", rolling.leads[stage]),
            };
            (w.rolling, w.carry_suffix) = (Some((rolling, stage)), format!("of{stage}"));
            w.hints.clone_from(&part.setups[stage].hints);
            w.block("", |w| {
                w.line(format!("const int {} = {level};", w.level()));
                for (number, piece) in pieces.iter().enumerate() {
                    let ([first, end], k) = (w.bounds("level", piece.levels), w.level());
                    let head = format!("{}if ({k} >= {first} && {k} < {end})", if number > 0 { "else " } else { "" });
                    w.known.clone_from(&piece.runs.known);
                    w.block(head, |w| turn(w, piece, [&first, &end], rolling.forward));
                }
            });
        }
        for (number, window) in rolling.windows.iter().enumerate() {
            (1..window.depth)
                .rev()
                .for_each(|place| w.line(format!("tile{number}at{place} = tile{number}at{};", place - 1)));
        }
    });
    w.known.clear();
    w.hints.clear();
    w.rolling = None;
}

/// `first` and `end` bound the piece's levels.
fn turn(w: &mut Writer, Piece { body, runs, .. }: &Piece, [first, end]: [&str; 2], forward: bool) {
    let Form::Turn { fetches_ahead, speculates } = runs.form else { unreachable!("stages take turns here") };
    let listing = &runs.listing;
    w.values(body, listing.once.iter().copied());
    if fetches_ahead {
        let sign = if forward { '+' } else { '-' };
        let ahead = w.kernel.shape.ahead;
        w.line(format!("const int next = BISE_CLAMP({} {sign} {ahead}, {first}, {end} - 1);", w.level()));
        w.fetches_next = true;
    }
    let exact = |w: &mut Writer| {
        w.entries(body, &listing.each_level);
        w.fetches_next = false;
        w.writes(body);
    };
    if !speculates {
        return exact(w);
    }
    w.line("bool doubt = false;");
    w.block("", |w| {
        w.speculates = true;
        w.entries(body, &listing.each_level);
        (w.speculates, w.fetches_next) = (false, false);
        w.block("if (!doubt)", |w| w.writes(body));
    });
    w.block("if (doubt)", exact);
}
