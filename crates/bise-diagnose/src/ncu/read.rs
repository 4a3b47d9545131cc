//! Reads an export launch by launch, in bounded memory, whichever page and form it has.
//!
//! Lines that belong to no export, such as the program's own output, are skipped. Exports may follow each other.

use super::builder::Builder;
use super::csv::Sheet;
use super::launch::Launch;
use super::text;
use bise_ir::{Error, Result, error, refuse};
use bise_perf::lines::Lines;
use std::io::BufRead;

type Accept<'a> = &'a mut dyn FnMut(Launch) -> Result<()>;

/// Returns the first error that `ncu` printed, if any.
pub fn read(source: impl BufRead, accept: Accept) -> Result<Option<String>> {
    let mut lines = Lines::new(source);
    let mut builder = Builder::default();
    let [hint, complaint] =
        walk(&mut lines, &mut builder, accept).map_err(|fault| error!("line {}: {fault}", lines.number))?;
    match complaint.clone().or(hint) {
        _ if builder.has_metrics || builder.has_failures => Ok(complaint),
        Some(said) if builder.started > 0 && complaint.is_some() => refuse!("profiling failed: {said}"),
        _ if lines.all_blank => refuse!("the file is empty"),
        _ if builder.started > 0 => {
            refuse!("no metric here is of use; profile with `--set full`, and check that the file is not cut off")
        }
        Some(hint) => refuse!("no kernel is profiled here: {hint}"),
        None => refuse!(
            "this is no export of Nsight Compute; expected is the output of `ncu`, `ncu --csv` or `ncu --csv --page \
             raw`, or a .ncu-rep file"
        ),
    }
}

/// Returns a hint at why the text may hold no launch, and `ncu`'s first error.
fn walk(lines: &mut Lines<impl BufRead>, builder: &mut Builder, accept: Accept) -> Result<[Option<String>; 2]> {
    let (mut hint, mut complaint) = (None, None);
    let (mut line, mut sheet, mut printout) = (String::new(), None::<Sheet>, text::Printout::default());
    while lines.read(&mut line).map_err(Error)? {
        if let Some(header) = Sheet::from_header(&line) {
            printout.finish(builder)?;
            builder.finish()?;
            sheet.replace(header).as_ref().map_or(Ok(()), Sheet::finish)?;
            hint.get_or_insert_with(|| "the export is cut off after its header".into());
        } else if line.starts_with("==") {
            for (start, said) in [("==ERROR==", &mut complaint), ("==WARNING==", &mut hint)] {
                if line.starts_with(start) {
                    said.get_or_insert_with(|| format!("ncu said '{line:.300}'"));
                }
            }
        } else if !sheet.as_mut().map_or(Ok(false), |sheet| sheet.read(&mut line, lines, builder))? {
            printout.read(&line, builder)?;
            if builder.started == 0 && line.contains("ptxas info") {
                hint.get_or_insert_with(|| "this is a compiler's log, which `bise occupancy` reads".into());
            } else if builder.started == 0 && line.starts_with("\"ID\",") {
                hint.get_or_insert_with(|| "the header is cut off, or lacks the kernel's name or the metrics".into());
            }
        }
        builder.closed.drain(..).try_for_each(&mut *accept)?;
    }
    sheet.as_ref().map_or(Ok(()), Sheet::finish)?;
    printout.finish(builder)?;
    builder.finish()?;
    builder.closed.drain(..).try_for_each(accept).map(|()| [hint, complaint])
}
