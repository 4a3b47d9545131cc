//! Cuts a kernel's points into parts and pieces, so that no body tests which region it is in.
//!
//! A box is cut wherever a store begins or ends, and at regions' bounds while the budget lasts. Neighbours that
//! come out with equal code are joined again. For the CPU, the levels that read past a field's edge are cut off too.

use crate::context::Copies;
use crate::kernel::points;
use crate::lower::{Lowering, Obstacle, Options, Sources};
use crate::{Body, Inst, Part, Piece, Place, Schedule, Sweep, Target, TileId};
use bise_ir::{Axis, Domain, Node, NodeId, Range, ScanId};
use std::collections::BTreeMap;

/// Each cut makes more code to compile.
const COLUMN_CUTS: usize = 12;
const LEVEL_CUTS: usize = 12;
/// Once a kernel has so many instructions, its other parts select between regions.
const INSTRUCTIONS: usize = 5000;
const VECTOR: i64 = 8;

/// A value that a stage writes.
#[derive(Clone)]
pub struct Root {
    pub place: Place,
    pub value: NodeId,
    pub domain: Domain,
}

impl Root {
    pub fn levels(&self, level: Option<Axis>) -> Range {
        level.map_or(Range::point(0), |level| self.domain.range(level))
    }
}

/// A bound of `limits` that lies strictly inside `range`.
fn bound_inside(range: Range, limits: Range) -> Option<i64> {
    [limits.start, limits.end].into_iter().find(|&bound| range.start < bound && bound < range.end)
}

pub fn run(sources: &Sources, roots: &[Root], schedule: &Schedule, target: Target) -> Result<Vec<Part>, Copies> {
    let columns_of =
        |root: &Root| sources.level.map_or_else(|| root.domain.clone(), |level| root.domain.without(level));
    let mut pending: Vec<_> = roots.iter().map(columns_of).reduce(|a, b| a.hull(&b)).into_iter().collect();
    let (mut parts, mut cuts) = (Vec::<Part>::new(), 0);
    while let Some(columns) = pending.pop() {
        let roots: Vec<_> = roots.iter().filter(|root| root.domain.meets(&columns)).cloned().collect();
        let edge = roots.iter().find_map(|root| {
            columns.iter().find_map(|(axis, range)| Some((axis, bound_inside(range, root.domain.range(axis))?)))
        });
        let size: usize = parts.iter().flat_map(Part::pieces).map(|piece| piece.body.insts.len()).sum();
        let cut_levels = schedule.split_regions != 0 && size < INSTRUCTIONS;
        let options = Options {
            read_tiles: true,
            cut_levels,
            cut_edges: cut_levels && target == Target::Cpu,
            cut_columns: cut_levels && cuts < COLUMN_CUTS,
        };
        let lowered = match edge {
            _ if roots.is_empty() => continue,
            Some((axis, at)) => Err(Obstacle::Cut(axis, at)),
            None => part(sources, &roots, &columns, options),
        };
        match lowered {
            Ok(part) => match parts.last_mut().and_then(|last| Some((joined(last, &part)?, last))) {
                Some((columns, last)) => last.columns = columns,
                None => parts.push(part),
            },
            Err(Obstacle::Cut(axis, at)) => {
                cuts += usize::from(edge.is_none());
                let (low, high) = columns.range(axis).split(at);
                pending.extend([columns.with(axis, high), columns.with(axis, low)]);
            }
            Err(Obstacle::Scan(scan)) => return Err(Copies { in_scratch: [scan].into(), ..Copies::default() }),
        }
    }
    Ok(parts)
}

/// The columns of both parts, if they form a box and have the same code.
fn joined(a: &Part, b: &Part) -> Option<Domain> {
    let both = a.columns.hull(&b.columns);
    let same = a.main == b.main && a.sweeps == b.sweeps && a.prologue == b.prologue;
    (same && both.volume() == a.columns.volume() + b.columns.volume()).then_some(both)
}

/// Lowers the stages last to first, so that each fills just the levels of tiles that are read.
fn part(sources: &Sources, roots: &[Root], columns: &Domain, options: Options) -> Result<Part, Obstacle> {
    let graph = &sources.program.graph;
    let mut needed: BTreeMap<NodeId, Range> = BTreeMap::new();
    let note_reads = |needed: &mut BTreeMap<NodeId, Range>, pieces: &[Piece]| {
        for piece in pieces {
            for inst in &piece.body.insts {
                if let &Inst::Tile { tile, level } = inst {
                    let read = piece.body.interval(level, &points(columns, sources.level, piece.levels));
                    needed.entry(NodeId(tile.0)).and_modify(|known| *known = known.hull(read)).or_insert(read);
                }
            }
        }
    };
    let root = |place, value, levels| Root { place, value, domain: points(columns, sources.level, levels) };
    let scan_of = |id: NodeId| -> Option<(ScanId, u32)> {
        if let Node::Scan(scan, component) = graph[id] { Some((scan, component)) } else { None }
    };

    let main = pieces(sources, roots, columns, options)?;
    note_reads(&mut needed, &main);
    let mut sweeps = Vec::new();
    while let Some((last, _)) = needed.keys().filter_map(|&id| scan_of(id)).max() {
        let scan = graph.scan(last);
        let carries = (0..).zip(&scan.steps).map(|(component, &step)| root(Place::Carry(component), step, scan.range));
        let mut roots: Vec<_> = carries.collect();
        needed.retain(|&id, _| {
            let Some((_, component)) = scan_of(id).filter(|&(scan, _)| scan == last) else { return true };
            roots.push(root(Place::Tile(TileId(id.0)), scan.steps[component as usize], scan.range));
            false
        });
        // A sweep's vectors run across columns.
        let pieces = pieces(sources, &roots, columns, Options { cut_edges: false, ..options })?;
        note_reads(&mut needed, &pieces);
        sweeps.insert(0, Sweep { forward: scan.forward, inits: scan.inits.clone(), pieces });
    }
    let inputs: Vec<_> = needed.iter().map(|(&id, &levels)| root(Place::Tile(TileId(id.0)), id, levels)).collect();
    let prologue = pieces(sources, &inputs, columns, Options { read_tiles: false, ..options })?;
    Ok(Part { columns: columns.clone(), prologue, sweeps, main, ..Part::default() })
}

/// Where the levels begin or end that clamp none of their neighbours, if those fill a vector. A clamped level is not
/// contiguous with the next, so it keeps a whole loop from being vectorised.
fn edge(body: &Body, level: Axis, levels: Range) -> Option<i64> {
    let inner = body.insts.iter().fold(levels, |inner, inst| match *inst {
        Inst::Clamp { value, range, .. } => match body[value] {
            Inst::Coord { axis, offset } if axis == level => inner.intersect(range.shifted(-offset)),
            _ => inner,
        },
        _ => inner,
    });
    bound_inside(levels, inner).filter(|_| inner.len() >= VECTOR)
}

/// One stage's pieces, by rising level.
fn pieces(sources: &Sources, roots: &[Root], columns: &Domain, options: Options) -> Result<Vec<Piece>, Obstacle> {
    let levels_of = |root: &Root| root.levels(sources.level);
    let mut pending: Vec<_> = roots.iter().map(levels_of).reduce(Range::hull).into_iter().collect();
    let (mut pieces, mut cuts) = (Vec::<Piece>::new(), 0);
    while let Some(levels) = pending.pop() {
        let roots = || roots.iter().filter(|root| !levels_of(root).intersect(levels).is_empty());
        let mut cut = roots().find_map(|root| bound_inside(levels, levels_of(root)));
        if cut.is_none() && roots().next().is_some() {
            let domain = points(columns, sources.level, levels);
            let options = Options { cut_levels: options.cut_levels && cuts < LEVEL_CUTS, ..options };
            let mut lowering = Lowering::new(sources, &domain, options);
            match roots().try_for_each(|root| lowering.write(root.place, root.value)) {
                Ok(()) => {
                    let body = lowering.finish();
                    cut = sources.level.filter(|_| options.cut_edges).and_then(|level| edge(&body, level, levels));
                    match pieces.last_mut().filter(|last| last.levels.end == levels.start && last.body == body) {
                        _ if cut.is_some() => {}
                        Some(last) => last.levels.end = levels.end,
                        None => pieces.push(Piece { levels, body, ..Piece::default() }),
                    }
                }
                Err(Obstacle::Cut(axis, at)) if Some(axis) == sources.level => (cut, cuts) = (Some(at), cuts + 1),
                Err(obstacle) => return Err(obstacle),
            }
        }
        pending.extend(cut.map(|at| levels.split(at)).into_iter().flat_map(|(low, high)| [high, low]));
    }
    Ok(pieces)
}
