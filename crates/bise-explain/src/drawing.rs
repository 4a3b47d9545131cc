//! The data flow as SVG: inputs on the left, kernels and scratch fields down the middle, outputs on the right.

use crate::{Explanation, Flow, size};
use bise_ir::FieldId;
use std::collections::BTreeMap;
use svg::node::element::{Path, Rectangle, Style, Text};
use svg::{Document, Node};

const STYLE: &str = "text { font: 12px monospace; fill: #1b2430 } .head { font-weight: bold } \
                     rect { stroke: #5b6b7d; fill: #fff } .page { stroke: none } .kernel { fill: #dceafa } \
                     .scratch { fill: #fde8c8 } path { fill: none; stroke: #3b73b5; opacity: 0.55 } \
                     .gather { stroke: #c2571a; stroke-dasharray: 6 3 }";
const CHARACTER: f64 = 7.3;
const LINE: f64 = 16.0;
const PADDING: f64 = 8.0;
/// Between two columns, for the curves.
const GAP: f64 = 150.0;
const TOP: f64 = 72.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Input(FieldId),
    Kernel(usize),
    Scratch(FieldId),
    Output(FieldId),
}

#[derive(Clone, Copy)]
struct Frame {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Explanation {
    pub fn svg(&self) -> String {
        let (mut edges, mut columns) = (Vec::new(), [const { Vec::new() }; 3]);
        for (number, kernel) in self.kernels.iter().enumerate() {
            let is_scratch = |field| field >= self.plan.first_scratch;
            columns[1].push(Item::Kernel(number));
            for (&field, &flow) in &kernel.traffic.reads {
                let from = if is_scratch(field) { Item::Scratch(field) } else { Item::Input(field) };
                edges.push((from, Item::Kernel(number), flow));
            }
            for (&field, &flow) in &kernel.traffic.writes {
                let to = if is_scratch(field) { Item::Scratch(field) } else { Item::Output(field) };
                edges.push((Item::Kernel(number), to, flow));
                if is_scratch(field) && !columns[1].contains(&to) {
                    columns[1].push(to);
                }
            }
        }
        // Fields stand beside their kernels, the largest first.
        let mut order = edges.clone();
        order.sort_by_key(|&(from, to, flow)| (if matches!(from, Item::Kernel(_)) { from } else { to }, !flow.bytes));
        for item in order.into_iter().flat_map(|(from, to, _)| [from, to]) {
            match item {
                Item::Input(_) if !columns[0].contains(&item) => columns[0].push(item),
                Item::Output(_) if !columns[2].contains(&item) => columns[2].push(item),
                _ => {}
            }
        }
        self.draw(&columns, &edges)
    }

    fn label(&self, item: Item, edges: &[(Item, Item, Flow)]) -> Vec<String> {
        let flows = edges.iter().filter(|&&(from, to, _)| from == item || to == item);
        let bytes = size(flows.map(|(.., flow)| flow.bytes).max().unwrap_or(0));
        let named = |field| format!("{}: {bytes}", self.plan.program.field(field).name);
        match item {
            Item::Input(field) | Item::Output(field) => vec![named(field)],
            Item::Scratch(field) => {
                let origin = self.plan.stored.get(&field).and_then(|&node| self.plan.program.graph.origin(node));
                [named(field)].into_iter().chain(origin.map(str::to_owned)).collect()
            }
            Item::Kernel(number) => {
                let (kernel, explained) = (&self.plan.kernels[number], &self.kernels[number]);
                let head = [format!("kernel {number}: {}", size(explained.traffic.total())), self.plan.region(kernel)];
                head.into_iter().chain(self.resources(kernel, explained)).collect()
            }
        }
    }

    fn draw(&self, columns: &[Vec<Item>; 3], edges: &[(Item, Item, Flow)]) -> String {
        let labels =
            columns.each_ref().map(|items| items.iter().map(|&item| self.label(item, edges)).collect::<Vec<_>>());
        let height = |label: &Vec<String>| LINE * label.len() as f64 + PADDING / 2.0;
        let width = |lines: &mut dyn Iterator<Item = &String>| {
            CHARACTER * lines.map(|line| line.chars().count()).max().unwrap_or(0) as f64 + 2.0 * PADDING
        };
        let needed =
            |(column, gap): (&Vec<Vec<String>>, f64)| column.iter().map(|label| height(label) + gap).sum::<f64>();
        let tallest = labels.iter().zip([4.0, 36.0, 4.0]).map(needed).fold(0.0, f64::max);

        let (mut frames, mut boxes, mut left) = (BTreeMap::new(), Vec::<Box<dyn Node>>::new(), PADDING);
        for (items, labels) in columns.iter().zip(&labels) {
            let (right, gap) =
                (left + width(&mut labels.iter().flatten()), (tallest - needed((labels, 0.0))) / items.len() as f64);
            let mut top = TOP + gap / 2.0;
            for (&item, label) in items.iter().zip(labels) {
                let class = match item {
                    Item::Kernel(_) => "kernel",
                    Item::Scratch(_) => "scratch",
                    _ => "field",
                };
                let frame = Frame { left, right, top: top.round(), bottom: top.round() + height(label) };
                boxes.push(Box::new(rectangle(frame, class)));
                for (row, line) in label.iter().enumerate() {
                    let is_head = row == 0 && class == "kernel";
                    boxes.push(Box::new(text(line, left + PADDING, frame.top + LINE * row as f64, is_head)));
                }
                frames.insert(item, frame);
                top += height(label) + gap;
            }
            left = right + GAP;
        }

        let legend = "Thicker lines carry more bytes. Dashed ones are read in other columns too.".to_owned();
        let heads = [self.plan.program.name.clone(), self.against_floor(), legend];
        let (right, bottom) = ((left - GAP + PADDING).max(width(&mut heads.iter())).ceil(), TOP + tallest + PADDING);
        let mut document =
            Document::new().set("viewBox", (0, 0, right, bottom)).set("width", right).set("height", bottom);
        document.append(Style::new(STYLE));
        document.append(rectangle(Frame { left: 0.0, right, top: 0.0, bottom }, "page"));
        for (row, line) in heads.iter().enumerate() {
            document.append(text(line, PADDING, PADDING + LINE * row as f64, row == 0));
        }
        let most = edges.iter().map(|(.., flow)| flow.bytes).max().unwrap_or(0).max(1);
        for (from, to, flow) in edges {
            let (Some(&start), Some(&end)) = (frames.get(from), frames.get(to)) else { continue };
            let is_next = columns[1].windows(2).any(|pair| pair == [*from, *to]);
            let thickness = format!("{:.1}", 0.7 + 3.3 * flow.bytes as f64 / most as f64);
            let path = Path::new().set("d", curve(start, end, is_next)).set("stroke-width", thickness);
            document.append(if flow.is_gathered { path.set("class", "gather") } else { path });
        }
        boxes.into_iter().for_each(|node| document.append(node));
        document.to_string()
    }
}

fn rectangle(frame: Frame, class: &str) -> Rectangle {
    let placed = Rectangle::new().set("x", frame.left.round()).set("y", frame.top).set("class", class).set("rx", 3);
    placed.set("width", (frame.right - frame.left).round()).set("height", frame.bottom - frame.top)
}

fn text(line: &str, x: f64, top: f64, is_head: bool) -> Text {
    let text = Text::new(line.replace(char::is_control, " ")).set("x", x.round()).set("y", top + LINE - 2.0);
    if is_head { text.set("class", "head") } else { text }
}

/// To the next box below a straight line, to a later one an arc at the side, and to another column an S.
fn curve(from: Frame, to: Frame, is_next: bool) -> String {
    let [start, end] = [from, to].map(|frame| (frame.top + frame.bottom) / 2.0);
    let (x, bend) = (from.right, from.right + GAP / 2.0);
    if is_next {
        format!("M{:.0} {} V{}", (from.left + from.right) / 2.0, from.bottom, to.top)
    } else {
        let last = if from.left == to.left { to.right } else { to.left };
        format!("M{x:.0} {start} C{bend:.0} {start} {bend:.0} {end} {last:.0} {end}")
    }
}
