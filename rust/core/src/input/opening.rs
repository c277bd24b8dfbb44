//! Whether a screen shows an empty input, into which a prompt may be pasted. No I/O.

use std::time::{Duration, Instant};

use super::delivery_tag::DeliveryTag;
use crate::proof::Result;
use crate::screen::editor::{EditorInput, Layout};
use crate::screen::view::{View, normalized};

/// How long a program may take to draw its first prompt, or to show a paste that was just sent.
pub(super) const SLOW_DRAWING: Duration = Duration::from_secs(1);
/// How long a program may pause while it draws its prompt. Python with `-u` draws it a character at
/// a time.
const STUTTER: Duration = Duration::from_millis(250);

/// Searches the text of a screen, or of one row, for the caller's `ready` pattern.
pub type Readiness<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool>;

/// What a screen allows, before the paste.
pub(super) enum Opening {
    Empty(EditorInput),
    /// An earlier call has pasted this very text, and pressed no Enter.
    Pasted(DeliveryTag),
    /// An earlier call has left another text, which this many Backspaces erase.
    LeftOver(usize),
    Closed(&'static str),
}

/// Judges the screens of one `submit`, with its caller's `ready` pattern if there is one.
pub(super) struct InputJudge<'a> {
    pub is_ready: Option<Readiness<'a>>,
    pub has_many_lines: bool,
    /// The row and column of an editor's cursor, and when it was first seen there.
    pub cursor: Option<((usize, usize), Instant)>,
}

impl InputJudge<'_> {
    /// Returns how long the cursor has stayed in its place while a line editor had the terminal.
    pub fn stillness(&mut self, view: &View) -> Duration {
        let place = (view.row, view.column);
        self.cursor.take_if(|(earlier, _)| *earlier != place || !view.is_editing);
        self.cursor.get_or_insert_with(|| (place, Instant::now())).1.elapsed()
    }

    /// Returns the input if it is empty, and otherwise the reason not to paste.
    pub fn empty_input(
        &mut self,
        view: &View,
        screen: &[u8],
        stillness: Duration,
    ) -> Result<std::result::Result<EditorInput, &'static str>> {
        let is_blank = (0..view.rows.len()).all(|row| view.is_blank(row));
        let (before, _) = view.at_cursor();
        let is_vouched = match &mut self.is_ready {
            Some(is_ready) => match is_ready(screen)? {
                true if normalized(&before).is_empty() => is_blank || view.is_alternate,
                true => is_ready(before.as_bytes())?,
                false => return Ok(Err("the pattern in ready is not on its screen")),
            },
            None if is_blank && stillness < SLOW_DRAWING => return Ok(Err("it has drawn nothing")),
            None => false,
        };
        // Most prompts end in a space, and those need no wait.
        let may_grow = before.ends_with(|it: char| !it.is_whitespace());
        Ok(EditorInput::empty_in(view, is_vouched).and_then(|input| {
            if input.layout == Layout::Plain && may_grow && !is_vouched && stillness < STUTTER {
                return Err("its prompt may be half drawn");
            }
            if input.prompt.is_empty() && self.is_ready.is_none() && self.has_many_lines {
                return Err(
                    "it shows no prompt, and might take a line's end for Enter; give ready",
                );
            }
            Ok(input)
        }))
    }
}
