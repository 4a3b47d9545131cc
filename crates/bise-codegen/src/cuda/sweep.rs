//! A scan, which one thread runs for each column.

use crate::signature::c_type;
use crate::writer::Writer;
use bise_plan::{Form, Piece, Sweep};

pub fn sweep(w: &mut Writer, sweep: &Sweep) {
    for (component, &init) in sweep.inits.iter().enumerate() {
        let (ty, start) = (c_type(w.plan.program.graph.ty(init)), w.uniform(init));
        w.line(format!("{ty} carry{component} = {start};"));
    }
    sweep.in_order().into_iter().for_each(|piece| w.block("", |w| sweep_piece(w, piece, sweep.forward)));
}

fn sweep_piece(w: &mut Writer, Piece { levels, body, runs }: &Piece, forward: bool) {
    let listing = &runs.listing;
    let [start, end] = w.bounds("level", *levels);
    let at_step = |w: &mut Writer, step: &str| {
        let level = if forward { format!("{start} + {step}") } else { format!("{end} - 1 - ({step})") };
        w.line(format!("const int {} = {level};", w.level()));
    };
    w.values(body, listing.once.iter().copied());
    w.line("int done = 0;");
    if let Form::Batches { inputs, steps: batch } = &runs.form {
        let varying = body.varying(w.kernel.level);
        let each_step = |w: &mut Writer, inside: &dyn Fn(&mut Writer)| {
            w.line("#pragma unroll");
            w.block(format!("for (int step = 0; step < {batch}; ++step)"), |w| {
                at_step(w, "done + step");
                inside(w);
            });
        };
        w.line("#pragma unroll 1");
        w.block(format!("for (; done + {batch} <= {end} - {start}; done += {batch})"), |w| {
            inputs.iter().for_each(|id| w.line(format!("{} input{}[{batch}];", c_type(body.ty(*id)), id.0)));
            each_step(w, &|w| {
                w.values(body, body.needed_for(inputs.iter().copied()).into_iter().filter(|id| varying[id.index()]));
                inputs.iter().for_each(|id| w.line(format!("input{0}[step] = v{0};", id.0)));
            });
            each_step(w, &|w| {
                inputs
                    .iter()
                    .for_each(|id| w.line(format!("const {} v{1} = input{1}[step];", c_type(body.ty(*id)), id.0)));
                w.values(body, body.values().filter(|id| varying[id.index()] && !inputs.contains(id)));
                w.writes(body);
            });
        });
    }
    w.line("#pragma unroll 1");
    w.block(format!("for (; done < {end} - {start}; ++done)"), |w| {
        at_step(w, "done");
        w.entries(body, &listing.each_level);
        w.writes(body);
    });
}
