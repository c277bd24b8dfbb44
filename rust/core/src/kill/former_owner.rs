//! Whether an occupant whose pane has closed was claimed by somebody else before that.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::identity::{ClaimRecord, Pin};
use crate::proof::{self, Prover, Result};

/// Whether the occupant of `pin` was taken from its owner, or that cannot be ruled out.
pub(super) fn has_lost(prover: &Prover<'_>, pin: &Pin) -> bool {
    let address = &prover.client.settings.address;
    let mut directories = Vec::new();
    if address.has_hard_links() {
        // Only the server can say which of the names is its own.
        let Ok(Some(directory)) = servers_directory(prover) else { return true };
        directories.push(directory);
    }
    // Up to 0.4, a claim through a symbolic link left its record beside that link.
    directories.extend([address.directory(), address.given_directory().into()]);
    ClaimRecord::shows_loss_of(pin, &directories)
}

/// Asks the server in which directory it made its socket. Every claim is recorded there, whichever
/// path to the socket the claimer used. Returns `None` if that path does not exist from here.
pub(crate) fn servers_directory(prover: &Prover<'_>) -> Result<Option<PathBuf>> {
    let listed = prover.client.list(&proof::fields(&["#{socket_path}"])?, prover.deadline)?;
    let socket = listed.panes().first().map(|it| Path::new(OsStr::from_bytes(&it.row.fields[0])));
    let real = socket.filter(|it| it.is_absolute()).and_then(|it| it.canonicalize().ok());
    Ok(real.and_then(|it| it.parent().map(Path::to_path_buf)))
}
