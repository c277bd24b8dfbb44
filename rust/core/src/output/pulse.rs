//! A few facts that change whenever a pane is written to. They are polled when the kernel cannot
//! report writes.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::screen::Shape;
use crate::text::number;

/// The format that a [`Pulse`] is parsed from. It tests `pane_id` first, because tmux 3.2 crashes
/// on the `window_activity` of a missing target.
pub(crate) const FORMAT: &str = "#{history_size} #{cursor_x} #{cursor_y} #{pane_dead} \
    #{?pane_id,#{window_activity},} #{window_panes} #{pane_tty}";
/// The tag of an occupant that does not exit before tmux has read all of its output.
pub(crate) const DRAINED: &str = "@paneproof-drained";
/// The format with the further facts that a [`Shape`] needs.
pub(crate) const GRID: &str = "#{history_limit} #{pane_width} #{pane_height} #{alternate_on} \
    #{cursor_flag} #{m:3.2*,#{version}} \
    #{&&:#{!=:#{pane_dead_status}#{pane_dead_signal},},#{!=:#{remain-on-exit-format},}}";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pulse {
    /// The history's length, the cursor's column and row, and whether the terminal is closed.
    place: [u32; 4],
    /// The second in which the pane's window last had output.
    activity: u64,
    is_alone: bool,
    /// The pulse was taken within that second, so a later redraw may leave it unchanged.
    pub is_fresh: bool,
    pub terminal: PathBuf,
}

impl Pulse {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let [history, x, y, dead, activity, panes, terminal] =
            *text.splitn(7, |&byte| byte == b' ').collect::<Vec<_>>()
        else {
            return None;
        };
        let activity = number(activity)?;
        Some(Self {
            place: [number(history)?, number(x)?, number(y)?, number(dead)?],
            activity,
            is_alone: panes == b"1",
            is_fresh: UNIX_EPOCH
                .elapsed()
                .is_ok_and(|now| now.as_millis() <= u128::from(activity) * 1000 + 1050),
            terminal: str::from_utf8(terminal).ok()?.into(),
        })
    }

    pub fn shape(&self, grid: &[u8], is_drained: bool) -> Option<Shape> {
        let grid = grid.split(|&byte| byte == b' ').map(number).collect::<Option<Vec<u32>>>()?;
        let (
            [limit, width, height, alternate, cursor, is_old, has_notice],
            [history, cursor_x, cursor_y, dead],
        ) = (grid.try_into().ok()?, self.place);
        let (is_alternate, is_closed) = (alternate == 1, dead == 1);
        Some(Shape {
            shows_cursor: cursor == 1,
            pads_rows: is_old == 1,
            is_drained,
            has_notice: has_notice == 1,
            history,
            limit,
            width,
            height,
            cursor_x,
            cursor_y,
            is_alternate,
            is_closed,
        })
    }

    pub fn history(&self) -> u32 {
        self.place[0]
    }

    pub fn is_blank(&self) -> bool {
        self.place == [0; 4]
    }

    /// Whether the pane itself was surely written to since `before`.
    pub fn has_moved_from(&self, before: &Self) -> bool {
        self.place[..3] != before.place[..3] || (self.is_alone && self.activity != before.activity)
    }

    /// Whether the pane, or another pane of its window, may have been written to since `before`.
    /// Also true if the terminal has closed since.
    pub fn may_differ_from(&self, before: &Self) -> bool {
        (self.place, self.activity) != (before.place, before.activity)
            || (before.is_fresh && !self.is_fresh)
    }
}
