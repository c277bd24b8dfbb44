//! Bindings for reading an agent's screen.

use paneproof_core::{output, screen};
use pyo3::prelude::*;

use crate::arguments::{InputStyle, PinArgument};
use crate::client::Client;
use crate::error::detached;

/// A menu's labels, the row of its first item, the marked item's number, and whether items have
/// keys.
type MenuParts = (Vec<String>, usize, usize, bool);

#[pyfunction]
pub fn read_screen(
    py: Python<'_>,
    client: &Client,
    pin: PinArgument,
    style: &InputStyle,
) -> PyResult<(Vec<String>, Option<MenuParts>, Option<String>)> {
    let screen::AgentScreen { rows, menu, draft } =
        detached(py, || output::read_screen(&client.core, &pin.0, &style.0))?;
    Ok((rows, menu.map(|it| (it.labels, it.first_row, it.marked, it.has_keys)), draft))
}
