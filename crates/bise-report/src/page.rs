//! Paragraphs, lists and tables in a row, as plain text or as Markdown. A part without content is left out.

use crate::Table;
use crate::words::{markdown, printable};
use std::fmt;
use textwrap::{Options, WordSplitter};

const WIDTH: usize = 100;
/// Keeps a number and its unit on one line.
const TIE: &str = "\u{a0}";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Style {
    #[default]
    Text,
    Markdown,
}

#[derive(Default)]
pub struct Page {
    style: Style,
    lines: Vec<String>,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { style, lines: vec![] }
    }

    pub fn heading(&mut self, text: &str) {
        self.part([self.marked("### ", text)]);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.part([self.marked("", text)]);
    }

    /// Goes on with the last part.
    pub fn line(&mut self, text: &str) {
        self.lines.push(self.marked("", text));
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        self.part(Vec::from_iter(items.into_iter().map(|item| self.marked("- ", item.as_ref()))));
    }

    /// Sentences under a heading.
    pub fn section(&mut self, heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.heading(heading);
            self.bullets(items);
        }
    }

    /// Goes on with the last part, in indented and wrapped sentences.
    pub fn bullets(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        let options = Options::new(WIDTH).initial_indent("  - ").subsequent_indent("    ");
        let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
        for item in items {
            let tied =
                item.as_ref().replace(" %", &format!("{TIE}%")).replace("--section ", &format!("--section{TIE}"));
            textwrap::wrap(&tied, &options).iter().for_each(|line| self.line(&line.replace(TIE, " ")));
        }
    }

    pub fn table(&mut self, table: &Table) {
        match self.style {
            _ if table.is_empty() => {}
            Style::Text => self.part(table.text(true)),
            Style::Markdown => self.part(table.markdown()),
        }
    }

    /// Goes on with the last part, in an indented table of plain text.
    pub fn inset(&mut self, table: &Table) {
        table.text(false).iter().for_each(|line| self.line(&format!("  {line}")));
    }

    /// A table that Markdown shows only on request.
    pub fn folded(&mut self, summary: &str, table: &Table) {
        let is_folded = self.style == Style::Markdown && !table.is_empty();
        self.part(is_folded.then(|| format!("<details>{}", maud::html!(summary { (summary) }).0)));
        self.table(table);
        self.part(is_folded.then(|| "</details>".to_owned()));
    }

    /// Sets the lines off from what is there by an empty one.
    fn part(&mut self, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().skip_while(String::is_empty).peekable();
        if lines.peek().is_some() && !self.lines.is_empty() {
            self.lines.push(String::new());
        }
        self.lines.extend(lines);
    }

    /// `mark` is Markdown's, for the start of the line.
    fn marked(&self, mark: &str, text: &str) -> String {
        match self.style {
            Style::Text => printable(text),
            Style::Markdown => format!("{mark}{}", markdown(text)),
        }
    }
}

impl fmt::Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}
