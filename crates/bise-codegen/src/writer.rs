//! What CUDA and C share: lines, names and addresses.

use crate::expression::Helpers;
use crate::signature::{Argument, Signature, identifier, stored_type};
use bise_ir::{Axis, FieldId, Range, Ty};
use bise_plan::{Hint, Kernel, Part, Plan, Rolling, Target, TileId, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

pub struct Writer<'a> {
    pub plan: &'a Plan,
    pub kernel: &'a Kernel,
    pub signature: Signature,
    pub helpers: Helpers,
    pub text: String,
    /// What follows the name of a carry. The CPU has one for each column of a block, and a rolling part for each sweep.
    pub carry_suffix: String,
    /// The stage that is being written, in a part whose tiles are registers.
    pub rolling: Option<(&'a Rolling, usize)>,
    /// The results of branches, which are declared before them.
    pub declared: FxHashSet<ValueId>,
    /// Selects that are yet to be written, and the result of a branch that each one equals.
    pub merged: FxHashMap<ValueId, ValueId>,
    /// Whether each load starts to fetch its element at the level `next`.
    pub fetches_next: bool,
    /// Whether a rare case raises `doubt`, in place of being handled.
    pub speculates: bool,
    pub hints: BTreeMap<FieldId, Hint>,
    written: Vec<FieldId>,
    /// The fields and slots whose stores go to the arrays `staged0`, `staged1` and so on.
    pub staged: Vec<(FieldId, u32)>,
    /// Values that are written as something else than their names.
    pub spelled: FxHashMap<ValueId, String>,
    /// What the names of values start with.
    pub prefix: char,
    /// For values of the body that is being written, the equal ones that the part has computed already.
    pub known: Vec<Option<ValueId>>,
    tiles: Vec<Ty>,
    /// The number of the part that is being written.
    part: usize,
    depth: usize,
    pub origin: Option<&'a str>,
}

/// A user's text in a `//` comment. A backslash at the end would swallow the next line.
pub fn comment(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || " .,:_-[]".contains(c) { c } else { '_' }).collect()
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan, kernel: &'a Kernel) -> Self {
        let written: Vec<_> = kernel.all_writes().iter().map(|write| write.field).collect();
        let (signature, helpers, text, hints, tiles) = Default::default();
        Self {
            plan,
            kernel,
            signature,
            helpers,
            text,
            carry_suffix: String::new(),
            rolling: None,
            declared: FxHashSet::default(),
            merged: FxHashMap::default(),
            fetches_next: false,
            speculates: false,
            prefix: 'v',
            known: Vec::new(),
            spelled: FxHashMap::default(),
            hints,
            written,
            staged: Vec::new(),
            tiles,
            part: 0,
            depth: 1,
            origin: None,
        }
    }

    /// It says which program this is, and on which axes its region lies.
    pub fn kernel_name(&self, number: usize) -> String {
        let (program, kernel) = (&self.plan.program, self.kernel);
        let columns = kernel.parts.first().map(|part| part.columns.axes()).unwrap_or_default();
        let axes = columns.iter().chain(kernel.level).map(|axis| format!("_{}", identifier(program.axis_name(axis))));
        format!("bise_{}_k{number}{}", identifier(&program.name), axes.collect::<String>())
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line.as_ref(), "\n"]));
    }

    /// Writes `head {`, the lines of `inside`, and `}`.
    pub fn block(&mut self, head: impl AsRef<str>, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line("}");
    }

    /// The variable that holds the point's coordinate on an axis. The name has no underscore, unlike a parameter's.
    pub fn coord(&self, axis: Option<Axis>, missing: &str) -> String {
        let name = |axis: Axis| identifier(self.plan.program.axis_name(axis)).replace('_', "");
        axis.map_or_else(|| missing.to_owned(), |axis| format!("i{}{}", axis.0, name(axis)))
    }

    pub fn lane(&self) -> String {
        self.coord(self.kernel.lane, "iLane")
    }

    pub fn level(&self) -> String {
        self.coord(self.kernel.level, "iLevel")
    }

    /// The parameters for a range's start and end.
    pub fn bounds(&mut self, role: &str, range: Range) -> [String; 2] {
        [range.start, range.end].map(|bound| self.signature.integer(role, bound))
    }

    /// Writes the code for each part under a test of `block`, which then counts from the part's first block.
    pub fn parts(&mut self, mut write: impl FnMut(&mut Self, &'a Part)) {
        let (kernel, mut first) = (self.kernel, 0);
        for (number, part) in kernel.parts.iter().enumerate() {
            let blocks = Range::new(first, first + kernel.blocks(part).total);
            (first, self.part) = (blocks.end, number);
            let head = match (number == 0, number + 1 == kernel.parts.len()) {
                (true, true) => String::new(),
                (false, true) => "else".to_owned(),
                (is_first, false) => {
                    let end = self.signature.integer("blocks", blocks.end);
                    format!("{}if (block < {end})", if is_first { "" } else { "else " })
                }
            };
            self.block(head, |w| {
                if number > 0 {
                    let start = w.signature.integer("blocks", blocks.start);
                    w.line(format!("block -= {start};"));
                }
                write(w, part);
            });
        }
    }

    /// Takes the fastest-changing digit, in base `count`, off `block`.
    pub fn split_block(&mut self, name: &str, role: &str, count: i64) {
        if !self.kernel.shape.divides_by_products {
            let count = self.signature.integer(role, count);
            self.line(format!("const int {name} = block % {count};"));
            return self.line(format!("block /= {count};"));
        }
        // This product is exact below 2³¹.
        let shift = 31 + (count.max(1) as u64).next_power_of_two().ilog2();
        let factor = (1u128 << shift).div_ceil(count.max(1) as u128);
        // Named after the part, so that the text does not depend on which of these happen to be equal.
        let mut parameter = |what: &str, value: i64| {
            self.signature.name(&format!("{role}{what}{}", self.part), Argument::Integer(value), "unsigned")
        };
        let (factor, shift, count) =
            (parameter("_factor", factor as i64), parameter("_shift", shift.into()), parameter("", count));
        self.line(format!("const unsigned {name}Rest = (unsigned long long)block * {factor} >> {shift};"));
        self.line(format!("const int {name} = block - {name}Rest * {count};"));
        self.line(format!("block = {name}Rest;"));
    }

    /// Declares the coordinates on the axes besides lane and level, from what is left of `block`.
    pub fn outer_coords(&mut self, part: &Part) {
        for (axis, range) in self.kernel.outer_axes(part) {
            let (name, start) = (self.coord(Some(axis), ""), self.signature.integer("outer_start", range.start));
            self.split_block(&format!("{name}Entry"), "outer_count", range.len());
            self.line(format!("const int {name} = {start} + {name}Entry;"));
        }
    }

    /// Declares the part's tiles in `memory`, each `size` times eight bytes after the one before.
    pub fn declare_tiles(&mut self, part: &Part, memory: &str, size: &str) {
        self.tiles.clone_from(&part.tiles);
        for (number, &ty) in part.tiles.iter().enumerate() {
            let ty = stored_type(ty);
            self.line(format!("{ty} *const tile{number} = ({ty} *)({memory} + {number} * {size});"));
        }
    }

    pub fn pointer(&mut self, id: FieldId, is_written: bool) -> String {
        let field = self.plan.program.field(id);
        let ty = format!("{}{} *", if is_written { "" } else { "const " }, stored_type(field.ty));
        self.signature.name(&field.name, Argument::Field(id), &ty)
    }

    /// On a GPU, fields with equal strides share them, so that their offsets are computed once.
    fn stride(&mut self, field: FieldId, along: &str, stride: i64) -> String {
        let program = &self.plan.program;
        let role = match self.plan.machine.target() {
            Target::Cpu => format!("{}_{along}_stride", program.field(field).name),
            Target::Gpu => {
                let others = program.field(field).dims.iter().map(|dim| program.axis_name(dim.axis));
                format!("{}_{along}_stride", others.filter(|&name| name != along).collect::<Vec<_>>().join("_"))
            }
        };
        let ty = if self.kernel.shape.wide_offsets { "long long" } else { "unsigned" };
        self.signature.name(role.trim_start_matches('_'), Argument::Integer(stride), ty)
    }

    /// Narrow offsets are computed unsigned: that keeps the compiler from holding a 64-bit address for each field.
    pub fn element(&mut self, id: FieldId, slot: u32, coords: &[String]) -> String {
        let (program, mut terms) = (&self.plan.program, Vec::new());
        let field = program.field(id);
        for (dim, coord) in field.dims.iter().zip(coords) {
            terms.push(match dim.stride {
                1 => coord.clone(),
                stride => format!("{coord} * {}", self.stride(id, program.axis_name(dim.axis), stride)),
            });
        }
        match (slot, field.slots.stride) {
            (0, _) if !terms.is_empty() => {}
            (0, _) | (_, 1) => terms.push(slot.to_string()),
            (_, stride) => terms.push(format!("{slot} * {}", self.stride(id, "slot", stride))),
        }
        let pointer = self.pointer(id, self.written.contains(&id));
        match self.kernel.shape.wide_offsets {
            true => format!("{pointer}[0ll + {}]", terms.join(" + ")),
            false => format!("{pointer}[(int)({})]", terms.join(" + ")),
        }
    }

    pub fn own_element(&mut self, field: FieldId, slot: u32) -> String {
        let coords: Vec<_> =
            self.plan.program.field(field).dims.iter().map(|dim| self.coord(Some(dim.axis), "")).collect();
        self.element(field, slot, &coords)
    }

    /// Needs `column`, the place in the block, and `base`, the part's first level. `level` is `offset` above the point's.
    pub fn tile(&mut self, tile: TileId, level: &str, offset: i64) -> String {
        if let Some((rolling, stage)) = self.rolling {
            return format!("tile{}at{}", tile.0, rolling.place(tile, stage, offset));
        }
        match self.kernel.shape.levels_inside {
            true => format!("tile{}[column * height + ({level} - base)]", tile.0),
            // The tiles' rows for one level lie together, so that the distance between any two is a constant.
            false => {
                let row = self.kernel.shape.columns as usize * self.tiles.len() * 8 / self.tiles[tile.index()].bytes();
                format!("tile{}[({level} - base) * {row} + column]", tile.0)
            }
        }
    }

    /// The head of a loop over the levels from `start` to `end`.
    pub fn level_loop(&self, start: &str, end: &str, forward: bool) -> String {
        let k = self.level();
        match forward {
            true => format!("for (int {k} = {start}; {k} < {end}; ++{k})"),
            false => format!("for (int {k} = {end} - 1; {k} >= {start}; --{k})"),
        }
    }

    /// The macros and functions that the statements use.
    pub fn definitions(&self) -> String {
        let macros = "#define BISE_MIN(a, b) ((a) < (b) ? (a) : (b))\n#define BISE_MAX(a, b) ((a) > (b) ? (a) : (b))\n\
                      #define BISE_CLAMP(at, first, last) BISE_MAX(BISE_MIN(at, last), first)\n";
        [macros].into_iter().chain(self.helpers.iter().map(String::as_str)).collect()
    }
}
