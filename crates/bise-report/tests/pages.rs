use bise_report::{Page, Style, Table, row};
use maud::Render;

fn sample() -> Table {
    let mut table = Table::new(["name", ">unused", ">µs"]);
    row!(table, "a|<b>\x1b", "", 12.5);
    row!(table, "東京");
    table
}

fn shown(style: Style, table: &Table) -> String {
    let mut page = Page::new(style);
    page.paragraph("");
    page.heading("Times");
    page.table(table);
    page.table(&Table::new(["no rows"]));
    page.to_string()
}

#[test]
fn cells_stay_text_and_empty_parts_are_left_out() {
    assert_eq!(shown(Style::Text, &sample()), "Times\n\nname      µs\n------  ----\na|<b>   12.5\n東京\n");
    assert_eq!(
        shown(Style::Markdown, &sample()),
        "### Times\n\n| name | µs |\n| --- | --: |\n| a\\|&lt;b\\> | 12.5 |\n| 東京 |  |\n"
    );
    assert!(sample().render().0.contains("a|&lt;b&gt;"));
}

#[test]
fn one_long_name_does_not_pad_every_row() {
    let mut table = Table::new(["name", ">calls"]);
    row!(table, "x".repeat(500), 1);
    row!(table, "y".repeat(8_000_000), 2);
    let text = shown(Style::Text, &table);
    assert_eq!(text.lines().map(str::len).max(), Some(207));
    assert_eq!([text.matches('x').count(), text.matches('y').count()], [500, 10_000]);
}
