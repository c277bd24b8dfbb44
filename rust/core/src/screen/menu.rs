//! Menus: a column of items, with a marker before the one that Enter would choose.
//!
//! Each row is parsed as an [`Item`], and there are two standards of evidence. [`is_item`] only
//! prevents a key press, so it accepts anything that looks like a menu. [`Menu::parse`] permits a
//! key press, so it demands a whole menu as agents draw one, with the line that says which keys it
//! takes.

use super::view::indented;

/// What menus draw before the chosen item. Editors draw the same before their input.
pub(crate) const MARKERS: [char; 6] = ['>', '❯', '›', '»', '▶', '→'];
/// The markers that ordinary text does not begin with.
const SURE_MARKERS: [char; 2] = ['❯', '›'];
/// What may stand before a label in a menu without numbers.
const PADDING: [char; 2] = [' ', '✔'];
const BOXES: [&str; 2] = ["[ ] ", "[✔] "];
const KEYS: [&str; 2] = ["esc", "enter"];
const ACTIONS: [&str; 7] = ["cancel", "confirm", "select", "continue", "submit", "exit", "quit"];

/// One row, parsed as if it were in a menu.
struct Item<'a> {
    /// The spaces and the frame before the marker, or before the text if there is no marker.
    margin: &'a str,
    marker: Option<char>,
    /// The spaces and the frame between the marker and the text.
    gap: &'a str,
    text: &'a str,
}

impl<'a> Item<'a> {
    fn parse(row: &'a str) -> Self {
        let split = |text: &'a str| text.split_at(text.len() - indented(text).1.len());
        let (margin, rest) = split(row);
        let marker = rest.chars().next().filter(|it| MARKERS.contains(it));
        let (gap, text) = split(&rest[marker.map_or(0, char::len_utf8)..]);
        Self { margin, marker, gap, text }
    }

    /// The column at which its text starts.
    fn column(&self) -> usize {
        self.margin.chars().chain(self.marker).chain(self.gap.chars()).count()
    }

    fn has_sure_marker(&self) -> bool {
        self.marker.is_some_and(|it| SURE_MARKERS.contains(&it))
            && self.margin.chars().all(|it| matches!(it, ' ' | '│'))
    }

    /// The number and the label of a row such as `❯ 1. Yes`.
    fn numbered(&self) -> Option<(usize, &'a str)> {
        let is_edge = |it: char| it.is_whitespace() || it == '│';
        let (digit, label) = self.text.split_once(". ")?;
        let is_item = self.margin.chars().all(is_edge)
            && self.marker.is_none_or(|it| SURE_MARKERS.contains(&it))
            && self.gap.trim().is_empty()
            && digit.len() == 1
            && label.starts_with(|it: char| !it.is_whitespace());
        Some((digit.parse().ok().filter(|_| is_item)?, label.trim_end_matches(is_edge)))
    }
}

/// The lowest row that starts with a marker.
pub(crate) fn lowest_marked_row(rows: &[String]) -> Option<usize> {
    rows.iter().rposition(|row| Item::parse(row).marker.is_some())
}

/// Whether `row` has a marker, and either has an aligned item above or below it, or has a question
/// just above it.
pub(crate) fn is_item(rows: &[String], row: usize) -> bool {
    let item = Item::parse(&rows[row]);
    let is_in_line = |other: usize| {
        rows.get(other).map(|it| Item::parse(it)).is_some_and(|other| {
            other.marker.is_none()
                && other.column() == item.column()
                && other.text.starts_with(char::is_alphanumeric)
        })
    };
    let above = row.wrapping_sub(1);
    let is_asked = rows.get(above).is_some_and(|it| it.trim_end().ends_with('?'));
    // The gap is empty unless the row has a marker.
    !item.gap.is_empty()
        && !item.text.is_empty()
        && (is_in_line(row + 1) || is_in_line(above) || is_asked)
}

/// A menu that is waiting for a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Menu {
    /// The text of each item, from the top.
    pub labels: Vec<String>,
    /// The row of the first item.
    pub first_row: usize,
    /// The number of the item that Enter would choose, from 1.
    pub marked: usize,
    /// Whether the keys 1, 2 and so on choose the items.
    pub has_keys: bool,
}

impl Menu {
    /// Finds the menu in `rows`. Only the lowest marker counts, because an input has the same
    /// marker and is drawn below any old menu.
    pub(super) fn parse(rows: &[String]) -> Option<Self> {
        let items: Vec<_> = rows.iter().map(|row| Item::parse(row)).collect();
        let marked = items.iter().rposition(Item::has_sure_marker)?;
        if let Some(menu) = Self::with_boxes(rows, &items[marked], marked) {
            return Some(menu);
        }
        if !names_a_key(&rows[marked + 1..].join(" ")) {
            return None;
        }
        match items[marked].numbered() {
            Some((number, _)) => Self::with_keys(&items, marked, number),
            None => Self::without_keys(rows, &items[marked], marked),
        }
    }

    fn with_keys(items: &[Item<'_>], marked_row: usize, marked: usize) -> Option<Self> {
        let is_first = |item: &Item<'_>| matches!(item.numbered(), Some((1, _)));
        let first_row = items[..=marked_row].iter().rposition(is_first)?;
        let mut labels = Vec::new();
        for (number, label) in items[first_row..].iter().filter_map(Item::numbered) {
            if number == labels.len() + 1 {
                labels.push(label.into());
            }
        }
        Some(Self { labels, first_row, marked, has_keys: true })
    }

    /// Parses a menu of checkboxes, whose last item is the button that confirms them.
    fn with_boxes(rows: &[String], item: &Item<'_>, marked_row: usize) -> Option<Self> {
        let footer = rows.iter().rfind(|row| !row.is_empty())?.to_lowercase();
        if item.margin != "  " || !footer.starts_with("  space to select") {
            return None;
        }
        let label = |row: usize| rows[row].trim_start_matches([' ', '❯']).trim_end();
        let is_box = |row: &usize| BOXES.iter().any(|it| label(*row).starts_with(it));
        let above = (0..marked_row).rev().take_while(is_box).count();
        let goes_on = |row: &usize| is_box(row) && !label(row + 1).is_empty();
        let below = (marked_row..rows.len() - 1).take_while(goes_on).count();
        let first_row = marked_row - above;
        let labels = (first_row..=marked_row + below).map(|row| label(row).into()).collect();
        Some(Self { labels, first_row, marked: above + 1, has_keys: false })
    }

    /// Parses a menu without numbers. Its marker is indented, unlike an input's, and its labels are
    /// aligned.
    fn without_keys(rows: &[String], item: &Item<'_>, marked_row: usize) -> Option<Self> {
        let padding = |text: &str| text.chars().take_while(|it| PADDING.contains(it)).count();
        let rest = rows[marked_row][item.margin.len()..].strip_prefix(SURE_MARKERS)?;
        let is_indented = !item.margin.is_empty() && item.margin.trim().is_empty();
        if !(is_indented && rest.starts_with(' ') && !item.text.is_empty()) {
            return None;
        }
        let column = item.margin.len() + 1 + padding(rest);
        let is_in_line = |row: &&String| padding(row) == column;
        let above = rows[..marked_row].iter().rev().take_while(is_in_line).count();
        let below = rows[marked_row + 1..].iter().take_while(is_in_line).count();
        let first_row = marked_row - above;
        let label = |row: &String| String::from_iter(row.chars().skip(column)).trim().into();
        let labels = rows[first_row..=marked_row + below].iter().map(label).collect();
        Some(Self { labels, first_row, marked: above + 1, has_keys: false })
    }
}

/// Whether `text` says what a key does, as in "Esc to cancel".
fn names_a_key(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|it: char| !(it.is_alphanumeric() || it == '_'));
    words.any(|word| KEYS.contains(&word))
        && words.any(|word| ACTIONS.iter().any(|action| word.starts_with(action)))
}
