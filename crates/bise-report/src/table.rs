//! Rows under headings, as plain text, Markdown or HTML. A column without any content is left out.

use crate::words::{clipped, markdown};
use comfy_table::{CellAlignment, ColumnConstraint, TableStyle, Width};
use maud::{Markup, Render, html};

/// A longer cell goes on in the next line, so that one long name does not pad every row.
const WIDEST: u16 = 200;
/// The time to wrap a cell grows with the square of its length.
const LONGEST_CELL: usize = 10_000;

/// A heading that starts with `>` marks a column of numbers, which is aligned to the right.
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Adds a row whose cells are of any types that can be displayed.
#[macro_export]
macro_rules! row {
    ($table:expr, $($cell:expr),+ $(,)?) => { $table.add([$($cell.to_string()),+]) };
}

struct Column<'a> {
    at: usize,
    heading: &'a str,
    is_numeric: bool,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { headings: headings.into_iter().map(|heading| heading.to_string()).collect(), rows: vec![] }
    }

    /// The cells that a row lacks at its end are empty.
    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().chain(std::iter::repeat(String::new())).take(self.headings.len()).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let used = self.headings.iter().enumerate().filter(|(at, _)| self.rows.iter().any(|row| !row[*at].is_empty()));
        used.map(|(at, text)| Column { at, heading: text.trim_start_matches('>'), is_numeric: text.starts_with('>') })
    }

    /// Its lines, without one of headings if those are all empty.
    pub(crate) fn text(&self, is_ruled: bool) -> Vec<String> {
        let columns = Vec::from_iter(self.columns());
        let mut table = comfy_table::Table::new();
        table.load_style(TableStyle::new());
        if columns.iter().any(|column| !column.heading.is_empty()) {
            table.set_header(columns.iter().map(|column| clipped(column.heading, LONGEST_CELL)));
        }
        table.add_rows(self.rows.iter().map(|row| columns.iter().map(|column| clipped(&row[column.at], LONGEST_CELL))));
        if is_ruled {
            let rule = table.column_max_content_widths().into_iter().map(|width| "-".repeat(width.min(WIDEST).into()));
            let headings = table.header().into_iter().flat_map(|row| row.cell_iter()).map(|cell| cell.content());
            let ruled = Vec::from_iter(headings.zip(rule).map(|(heading, rule)| format!("{heading}\n{rule}")));
            table.set_header(ruled);
        }
        for (laid_out, column) in table.column_iter_mut().zip(&columns) {
            laid_out.set_padding((0, 2)).set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(WIDEST + 2)));
            laid_out.set_cell_alignment(if column.is_numeric { CellAlignment::Right } else { CellAlignment::Left });
        }
        table.lines().collect()
    }

    /// Its lines. They have no padding, since a comment on a pull request is limited in length.
    pub(crate) fn markdown(&self) -> Vec<String> {
        let columns = Vec::from_iter(self.columns());
        let line =
            |cell: &dyn Fn(&Column) -> String| format!("| {} |", Vec::from_iter(columns.iter().map(cell)).join(" | "));
        let headings = line(&|column| markdown(column.heading));
        let rule = line(&|column| if column.is_numeric { "--:" } else { "---" }.into());
        let rows = self.rows.iter().map(|row| line(&|column| markdown(&row[column.at])));
        [headings, rule].into_iter().chain(rows).collect()
    }
}

/// The content of an HTML `table`, in which a cell of numbers has the class `n`.
impl Render for Table {
    fn render(&self) -> Markup {
        let columns = Vec::from_iter(self.columns());
        html! {
            thead { tr { @for column in &columns { th.n[column.is_numeric] { (column.heading) } } } }
            tbody {
                @for row in &self.rows {
                    tr { @for column in &columns { td.n[column.is_numeric] { (row[column.at]) } } }
                }
            }
        }
    }
}
