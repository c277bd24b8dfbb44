//! An agent's screen, parsed from one capture.

use super::draft::InputStyle;
use super::menu::Menu;
use super::styled::{self, StyledRow};

/// What an agent's pane shows at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentScreen {
    /// The text of each row, without the spaces at its end.
    pub rows: Vec<String>,
    /// The menu that is waiting for a key.
    pub menu: Option<Menu>,
    /// The text in the input, without its hints. `None` if no input is visible.
    pub draft: Option<String>,
}

impl AgentScreen {
    /// Parses the output of `capture-pane -e`.
    pub fn parse(capture: &str, style: &InputStyle) -> Self {
        let styled = styled::rows(capture);
        let rows: Vec<_> = styled.iter().map(StyledRow::text).collect();
        let menu = Menu::parse(&rows);
        // If no horizontal lines enclose the input, its marker looks the same as a menu's.
        let is_hidden = menu.is_some() && style.rule.is_none();
        Self { draft: style.draft_in(&styled).filter(|_| !is_hidden), rows, menu }
    }
}
