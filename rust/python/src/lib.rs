//! `paneproof._native`: translates between Python and the core, and decides nothing.
//!
//! `python/paneproof/_native.pyi` documents this interface.

mod client;
mod convert;
mod error;
mod follow;
mod slots;
mod snapshot;
mod watch;

// Naming the crate is what makes this library export the C interface too.
use paneproof as _;

#[pyo3::pymodule]
mod _native {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::OsStrExt;

    use paneproof_core::process::{self, Process, Stored};
    use paneproof_core::tmux::{Address, quote};
    use paneproof_core::{Pin, limits};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::client::Client;
    #[pymodule_export]
    use crate::convert::{Origin, build_panes_as};
    use crate::convert::{PinArgument, PinParts, pin_parts};
    #[pymodule_export]
    use crate::error::on_failure;
    use crate::error::{Raise, detached};
    #[pymodule_export]
    use crate::follow::{Aliases, Inventory};
    #[pymodule_export]
    use crate::snapshot::{Snapshot, Starting};
    #[pymodule_export]
    use crate::watch::Watcher;

    #[pymodule_export]
    const VERSION: &str = paneproof_core::VERSION;
    #[pymodule_export]
    const MOST_WITNESSES: usize = limits::WITNESSES;

    #[pyfunction]
    fn pin_text(pin: PinArgument) -> String {
        pin.0.to_string()
    }

    #[pyfunction]
    fn pin_place(pin: PinArgument, default_socket: OsString) -> String {
        pin.0.place(default_socket.into())
    }

    #[pyfunction]
    fn parse_pin(py: Python<'_>, text: &str, or_id: bool) -> PyResult<PinParts> {
        if or_id { Pin::from_text_or_id(text) } else { text.parse() }.map(pin_parts).raise(py)
    }

    #[pyfunction]
    fn socket_path(py: Python<'_>, name: Option<OsString>) -> PyResult<OsString> {
        Ok(Address::find(None, name.as_deref()).raise(py)?.path().into())
    }

    #[pyfunction]
    fn check_name(py: Python<'_>, what: &str, text: &str) -> PyResult<()> {
        limits::name(what, text).raise(py)
    }

    #[pyfunction]
    fn token(text: &[u8]) -> String {
        quote::token(text)
    }

    #[pyfunction]
    fn stamp(py: Python<'_>, path: &[u8]) -> Option<(u64, i64, i64)> {
        py.detach(|| paneproof_core::stamp(OsStr::from_bytes(path).as_ref()))
    }

    #[pyfunction]
    fn this_process() -> PyResult<String> {
        Ok(Process::current()?.store())
    }

    #[pyfunction]
    fn pinned_process(pin: PinArgument) -> Option<String> {
        pin.0.process().map(Process::store)
    }

    #[pyfunction]
    fn has_ended(py: Python<'_>, process: &str) -> PyResult<bool> {
        crate::convert::stored(process).map(Stored::has_ended).raise(py)
    }

    #[pyfunction]
    fn process_table(py: Python<'_>, whole: bool) -> PyResult<Vec<(u32, u32, u64)>> {
        let table = detached(py, || Ok(process::table(|pid| whole || process::has_session(pid))?))?;
        Ok(table.iter().map(|entry| (entry.pid, entry.parent, entry.ticks)).collect())
    }
}
