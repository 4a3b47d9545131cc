//! Reads kernels, functions and their resources from a cubin, an ELF file with NVIDIA's records in `.nv.info`.

use super::{Function, Kernel, MOST_FUNCTIONS, Module, RESERVED_SHARED, leading_number, spills};
use bise_ir::{Result, error, refuse};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as Le, SectionIndex};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

const CUDA_MACHINE: [u8; 2] = [190, 0];
const FATBIN: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
/// In a symbol's `st_other`.
const ENTRY: u8 = 0x10;

/// Sections and names may overlap, and each kernel has a copy of its callees. So many bytes may come of that.
const MOST_UNFOLDED: usize = 1_000_000_000;

// The records of use.
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const REGISTER_LIMIT: u8 = 0x1b;
const REGISTER_COUNT: u8 = 0x2f;
const API_VERSION: u8 = 0x37;
const BARRIERS: u8 = 0x4c;
const ANNOTATIONS: u8 = 0x55;
const SPILL_ANNOTATION: u32 = 1;
const FIRST_ANNOTATING_VERSION: u32 = 128;

/// Whether a file that starts so is a cubin. Other binaries are refused with a way to get one.
pub fn recognize(start: &[u8]) -> Result<bool> {
    let is_elf = start.starts_with(&elf::ELFMAG);
    if is_elf && start.get(18..20).is_none_or(|machine| machine == CUDA_MACHINE) {
        return Ok(true);
    }
    if is_elf || start.starts_with(&FATBIN) || start.starts_with(b"!<arch>") {
        refuse!("this is host code or a fat binary, not a cubin; extract its cubins with `cuobjdump -xelf all`");
    }
    Ok(false)
}

/// The kind and the words of each record. A record has a format, a kind, and two bytes of value or length.
fn records(mut data: &[u8]) -> Vec<(u8, Vec<u32>)> {
    let mut found = Vec::new();
    while let Some((&[format, kind, low, high], rest)) = data.split_first_chunk() {
        let value = u16::from_le_bytes([low, high]);
        let Some((body, rest)) = rest.split_at_checked(if format == 4 { value.into() } else { 0 }) else { break };
        found.push((kind, if format == 4 { words(body) } else { vec![value.into()] }));
        data = rest;
    }
    found
}

fn words(data: &[u8]) -> Vec<u32> {
    data.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

fn damaged(fault: object::Error) -> bise_ir::Error {
    error!("the cubin is cut off or damaged ({fault})")
}

/// The accesses in a range of addresses.
fn within<'a>(all: &'a [spills::Access], range: &Range<u64>) -> &'a [spills::Access] {
    let rest = &all[all.partition_point(|each| each.address < range.start)..];
    &rest[..rest.partition_point(|each| each.address < range.end)]
}

struct Cubin<'a> {
    unfolded: Cell<usize>,
    data: &'a [u8],
    sections: SectionTable<'a, FileHeader64<Le>>,
    by_name: FxHashMap<&'a [u8], &'a elf::SectionHeader64<Le>>,
}

struct Symbol {
    function: Function,
    section: SectionIndex,
    start: u64,
    is_kernel: bool,
}

impl Cubin<'_> {
    fn unfold(&self, bytes: usize) -> Result<()> {
        self.unfolded.set(self.unfolded.get() + bytes);
        if self.unfolded.get() > MOST_UNFOLDED {
            refuse!("the cubin's code, names and calls exceed the limit of 1 GB; give that of one source file");
        }
        Ok(())
    }

    fn contents(&self, section: &elf::SectionHeader64<Le>) -> Result<&[u8]> {
        let data = section.data(Le, self.data).map_err(damaged)?;
        self.unfold(data.len()).map(|()| data)
    }

    fn section(&self, name: &str) -> Result<&[u8]> {
        self.by_name.get(name.as_bytes()).map_or(Ok(&[]), |section| self.contents(section))
    }

    fn header(&self, index: SectionIndex) -> Result<&elf::SectionHeader64<Le>> {
        self.sections.section(index).map_err(damaged)
    }

    /// The records of the function that a section of code is named after.
    fn records_of(&self, code: SectionIndex) -> Result<Vec<(u8, Vec<u32>)>> {
        let name = String::from_utf8_lossy(self.sections.section_name(Le, self.header(code)?).map_err(damaged)?);
        self.unfold(name.len())?;
        Ok(records(self.section(&name.replacen(".text", ".nv.info", 1))?))
    }

    /// The functions that are defined here, and the symbols of the device runtime's function that launches kernels.
    fn symbols(&self) -> Result<(IndexMap<u32, Symbol>, FxHashSet<u32>)> {
        let table = self.sections.symbols(Le, self.data, elf::SHT_SYMTAB).map_err(damaged)?;
        let (mut found, mut launchers) = (IndexMap::new(), FxHashSet::default());
        for (index, symbol) in table.enumerate().filter(|(_, symbol)| symbol.st_type() == elf::STT_FUNC) {
            let name = String::from_utf8_lossy(table.symbol_name(Le, symbol).map_err(damaged)?);
            launchers.extend(name.contains("LaunchDevice").then_some(index.0 as u32));
            let function = Function::named(&name);
            self.unfold(function.bytes())?;
            if let Some(section) = table.symbol_section(Le, symbol, index).map_err(damaged)? {
                let (start, is_kernel) = (symbol.st_value(Le), symbol.st_other() & ENTRY != 0);
                found.insert(index.0 as u32, Symbol { function, section, start, is_kernel });
            }
            if found.len() > MOST_FUNCTIONS {
                refuse!("the cubin exceeds the limit of {MOST_FUNCTIONS} functions; give that of one source file");
            }
        }
        Ok((found, launchers))
    }

    /// A section holds one function, then its private copies of those that it calls. `members` are their symbols.
    fn add_spills(&self, section: SectionIndex, members: &[u32], symbols: &mut IndexMap<u32, Symbol>) -> Result<()> {
        let (code, records) = (self.contents(self.header(section)?)?, self.records_of(section)?);
        let is_annotated = records
            .iter()
            .any(|(kind, value)| *kind == API_VERSION && value.first() >= Some(&FIRST_ANNOTATING_VERSION));
        let annotations =
            records.iter().filter(|record| record.0 == ANNOTATIONS).flat_map(|record| record.1.as_chunks().0);
        let marked: FxHashSet<_> =
            annotations.filter(|[kind, _]| *kind == SPILL_ANNOTATION).map(|[_, at]| u64::from(*at)).collect();
        let accesses = spills::accesses(code);
        // A kernel and its private copies share one frame, so one of them may load what another has stored.
        let estimated = spills::among(&accesses, None, false);
        let starts = members.iter().map(|index| symbols[index].start).sorted().collect_vec();
        for index in members {
            let Symbol { function, start, is_kernel, .. } = &mut symbols[index];
            let next = starts.get(starts.partition_point(|other| other <= start));
            let own = *start..next.map_or(code.len() as u64, |next| *next);
            let instructions = code.get(own.start as usize..own.end as usize).unwrap_or(&[]);
            function.spills = match is_annotated {
                true => spills::among(within(&accesses, &own), Some(&marked), *is_kernel),
                false => within(&estimated, &own).to_vec(),
            };
            // Only a second symbol for the same code adds to the section's bytes.
            let is_alias = starts.get(starts.partition_point(|other| other < start) + 1) == Some(&own.start);
            self.unfold(if is_alias { code.len() } else { 0 })?;
            let of_kind = |is_store| function.spills.iter().filter(move |access| access.is_store == is_store);
            let bytes = |is_store| Some(of_kind(is_store).map(|access| access.bytes).sum());
            (function.spill_stores, function.spill_loads) = (bytes(true), bytes(false));
            let unmarked = of_kind(true).filter(|access| !marked.contains(&access.address));
            function.saved_for_caller = is_annotated.then(|| unmarked.map(|access| access.bytes).sum());
            function.spills_are_estimated = !is_annotated && !function.spills.is_empty();
            if own.start > 0 {
                // The record of a private copy repeats its kernel's frame.
                function.stack = Some(spills::frame(instructions));
            }
        }
        Ok(())
    }

    /// Each caller's callees. The pairs follow the first marker.
    fn call_graph(&self) -> Result<HashMap<u32, Vec<u32>>> {
        let words = words(self.section(".nv.callgraph")?);
        Ok(words.into_iter().tuples().skip(1).take_while(|(caller, _)| *caller != 0).into_group_map())
    }

    /// The limits on the command lines that the cubin records (CUDA 13 and later).
    fn file_limits(&self) -> Result<FxHashSet<u32>> {
        let commands = String::from_utf8_lossy(self.section(".note.nv.tkinfo")?);
        let values = commands.split("-maxrregcount").skip(1).map(|rest| rest.trim_start_matches([' ', '=']));
        Ok(values.filter_map(leading_number).collect())
    }
}

pub fn read(data: &[u8]) -> Result<Module> {
    if data.get(4) == Some(&elf::ELFCLASS32) {
        refuse!("this is an old cubin with 32-bit addresses, which is not read; give the log of `ptxas -v`");
    }
    let module = parse(data)?;
    if module.kernels.is_empty() && module.functions.is_empty() {
        refuse!("the cubin holds no kernel and no function");
    }
    if let Some(kernel) = module.kernels.iter().find(|kernel| kernel.launch_registers == 0) {
        let (target, name) = (kernel.capability.unwrap_or(0), kernel.own.label());
        refuse!("the cubin, for sm_{target}, has no register count for {name}; give the log of `ptxas -v`");
    }
    Ok(module)
}

fn parse(data: &[u8]) -> Result<Module> {
    let header = FileHeader64::<Le>::parse(data).map_err(damaged)?;
    // These come last in the file.
    header.program_headers(Le, data).map_err(damaged)?;
    let sections = header.sections(Le, data).map_err(damaged)?;
    let mut cubin = Cubin { unfolded: Cell::new(0), data, sections, by_name: FxHashMap::default() };
    for section in sections.iter() {
        let name = sections.section_name(Le, section).map_err(damaged)?;
        cubin.unfold(name.len())?;
        cubin.by_name.insert(name, section);
    }
    let flags = header.e_flags(Le);
    let capability = if header.e_ident().abi_version >= 8 { flags >> 8 & 0xff } else { flags & 0xff };
    let is_linked = header.e_type(Le) != elf::ET_REL;

    let general = records(cubin.section(".nv.info")?);
    let general: FxHashMap<_, _> =
        general.iter().filter_map(|(kind, value)| Some(((*kind, *value.first()?), *value.get(1)?))).collect();
    let (mut symbols, launchers) = cubin.symbols()?;
    let mut by_section = IndexMap::<_, Vec<_>>::new();
    for (index, symbol) in &mut symbols {
        by_section.entry(symbol.section).or_default().push(*index);
        // Early releases keep the count in the top byte of a field of the code's section.
        let early =
            Some(cubin.header(symbol.section)?.sh_info(Le) >> 24).filter(|count| *count > 0 && symbol.is_kernel);
        symbol.function.registers = general.get(&(REGISTER_COUNT, *index)).copied().or(early);
        symbol.function.stack = general.get(&(FRAME_SIZE, *index)).copied();
    }
    for (section, members) in by_section.iter().filter(|_| capability >= 70) {
        cubin.add_spills(*section, members, &mut symbols)?;
    }

    let (graph, file_limits) = (cubin.call_graph()?, cubin.file_limits()?);
    let (mut kernels, mut own_limits, mut called) = (Vec::new(), Vec::new(), FxHashSet::default());
    for (index, symbol) in symbols.iter().filter(|(_, symbol)| symbol.is_kernel) {
        let (mut reached, mut entered, mut next) = (IndexSet::from([*index]), FxHashSet::default(), 0);
        while let Some(&caller) = reached.get_index(next) {
            let (found, callees) = (symbols.get(&caller), graph.get(&caller).map_or(&[][..], Vec::as_slice));
            cubin.unfold(size_of_val(callees) + found.map_or(0, |found| found.function.bytes()))?;
            reached.extend(callees);
            let section = found.map(|found| found.section).filter(|section| entered.insert(*section));
            reached.extend(section.into_iter().flat_map(|section| &by_section[&section]));
            next += 1;
        }
        let callees: Vec<_> =
            reached.iter().skip(1).filter_map(|callee| Some(symbols.get(callee)?.function.clone())).collect();
        let records = cubin.records_of(symbol.section)?;
        let record = |wanted| records.iter().find(|record| record.0 == wanted).map(|record| &record.1);
        let first = |wanted| record(wanted)?.first().copied();
        let shared = cubin.by_name.get(format!(".nv.shared.{}", symbol.function.symbol).as_bytes());
        let reserved = if is_linked && capability >= 90 { RESERVED_SHARED } else { 0 };
        let most_threads = record(MAX_THREADS)
            .or(record(REQUIRED_THREADS))
            .map(|sizes| sizes.iter().fold(1u32, |all, size| all.saturating_mul(*size)));
        let mut own = symbol.function.clone();
        let registers = callees.iter().filter_map(|callee| callee.registers).chain(own.registers).max().unwrap_or(0);
        // Linking overwrites the kernel's own count.
        own.registers = own.registers.filter(|_| !is_linked);
        let limit = first(REGISTER_LIMIT).filter(|limit| *limit < crate::occupancy::MOST_REGISTERS);
        own_limits.push(limit.filter(|_| most_threads.is_none()));
        kernels.push(Kernel {
            own,
            capability: Some(capability),
            launch_registers: registers,
            launch_stack: general.get(&(MIN_STACK_SIZE, *index)).copied().filter(|bytes| *bytes != u32::MAX),
            shared_bytes: shared.map_or(0, |section| section.sh_size(Le) as u32).saturating_sub(reserved),
            // Earlier releases keep the number in the flags of the code's section.
            barriers: first(BARRIERS).unwrap_or((cubin.header(symbol.section)?.sh_flags(Le) >> 20 & 0x1f) as u32),
            most_threads,
            launches_kernels: reached.iter().any(|callee| launchers.contains(callee)),
            is_unlinked: !is_linked && reached.iter().any(|callee| !symbols.contains_key(callee)),
            callees,
            ..Kernel::default()
        });
        called.extend(reached);
    }
    // Without the command line, a limit that several kernels share is taken to be the file's.
    let counts = own_limits.iter().flatten().counts();
    let is_shared = |limit: &u32| counts[limit] > 1;
    let has_command_line = !cubin.section(".note.nv.tkinfo")?.is_empty();
    for (kernel, limit) in kernels.iter_mut().zip(&own_limits) {
        kernel.file_limit =
            limit.filter(|limit| if has_command_line { file_limits.contains(limit) } else { is_shared(limit) });
    }
    let functions =
        symbols.into_iter().filter(|(index, _)| !called.contains(index)).map(|(_, symbol)| symbol.function).collect();
    Ok(Module { kernels, functions, notes: Vec::new() })
}
