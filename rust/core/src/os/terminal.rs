//! What the kernel knows of a pane's terminal and tmux does not say.

use std::path::Path;

use rustix::fs::{Mode, OFlags, open};
use rustix::termios::{InputModes, LocalModes, SpecialCodeIndex, tcgetattr};

/// The most bytes of one line that a terminal in canonical mode keeps, not counting the newline.
pub(crate) const LONGEST_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// The code of a special key that is switched off.
const DISABLED: u8 = libc::_POSIX_VDISABLE;

/// A terminal's state at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TerminalState {
    /// The kernel collects the terminal's input in lines.
    pub is_canonical: bool,
    /// The kernel, and not the program, shows what is typed.
    pub echoes: bool,
    /// The kernel turns Ctrl-C into a signal. A relay such as ssh passes it on instead.
    pub makes_signals: bool,
    /// The kernel collects and shows a line, and answers Ctrl-R itself by printing it again.
    pub reprints: bool,
    /// The modes are those of a shell's line editor, which also takes over Enter or Ctrl-V.
    /// `read -n` and `stty` leave those two keys alone.
    pub has_editor: bool,
    /// Some input has yet to be read.
    pub has_unread: bool,
}

impl TerminalState {
    pub fn of(path: &Path) -> Option<Self> {
        // The terminal is open only for an instant, since tmux notices an exit by its last close.
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let terminal = open(path, flags, Mode::empty()).ok()?;
        let settings = tcgetattr(&terminal).ok()?;
        let (modes, quote_key) =
            (settings.local_modes, settings.special_codes[SpecialCodeIndex::VLNEXT]);
        let keeps_keys = settings.input_modes.contains(InputModes::ICRNL) && quote_key != DISABLED;
        Some(Self {
            is_canonical: modes.contains(LocalModes::ICANON),
            echoes: modes.contains(LocalModes::ECHO),
            makes_signals: modes.contains(LocalModes::ISIG),
            reprints: modes.contains(LocalModes::ICANON | LocalModes::ECHO | LocalModes::IEXTEN)
                && settings.special_codes[SpecialCodeIndex::VREPRINT] == b'\x12',
            has_editor: !modes.intersects(LocalModes::ICANON | LocalModes::ECHO) && !keeps_keys,
            has_unread: rustix::io::ioctl_fionread(&terminal).ok()? > 0,
        })
    }
}
