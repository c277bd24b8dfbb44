//! `paneproof._native`: translates between Python and the core, and decides nothing.
//!
//! `python/paneproof/_native.pyi` documents this interface.

mod aliases;
mod arguments;
mod callbacks;
mod classes;
mod client;
mod error;
mod failure;
mod finally;
mod hub;
mod input;
mod jsonc;
mod observer;
mod process;
mod screen;
mod slots;
mod snapshot;
mod unguarded;
mod values;
mod wakeup;
mod watcher;

// Naming the crate is what makes this library export the C interface too.
use paneproof as _;

// The watchers and stores above this module rely on the GIL, so a free-threaded Python enables it.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::OsStrExt;

    use paneproof_core::family::Reach;
    use paneproof_core::identity::{Founder, Pin};
    use paneproof_core::os::{self, Process, Stored};
    use paneproof_core::tmux::{Address, Settings, quote};
    use paneproof_core::{kill, limits, panes, proof};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::aliases::Aliases;
    use crate::arguments::{Fields, PinArgument, stored};
    #[pymodule_export]
    use crate::arguments::{InputLock, InputStyle};
    #[pymodule_export]
    use crate::classes::register;
    #[pymodule_export]
    use crate::client::Client;
    use crate::error::{INTERRUPT, Raise, detached};
    #[pymodule_export]
    use crate::finally::Finally;
    #[pymodule_export]
    use crate::hub::{FileWatch, Hub, WakeupPipe};
    #[pymodule_export]
    use crate::input::RunningCommand;
    #[pymodule_export]
    use crate::jsonc::{with_value, without_comments};
    #[pymodule_export]
    use crate::observer::Observer;
    #[pymodule_export]
    use crate::process::{SystemProcess, end_with_parent, peer_of};
    #[pymodule_export]
    use crate::screen::read_screen;
    #[pymodule_export]
    use crate::snapshot::{Inventory, Snapshot};
    #[pymodule_export]
    use crate::unguarded::TmuxRun;
    #[pymodule_export]
    use crate::values::Origin;
    use crate::values::{self, Value};
    #[pymodule_export]
    use crate::wakeup::Wakeup;
    #[pymodule_export]
    use crate::watcher::{Watcher, changes};

    #[pymodule_export]
    const VERSION: &str = paneproof_core::VERSION;
    #[pymodule_export]
    const MOST_WITNESSES: usize = limits::WITNESSES;
    #[pymodule_export]
    const KEY_VARIABLE: &str = paneproof_core::identity::KEY_VARIABLE;
    #[pymodule_export]
    const LONG_BURST: usize = paneproof_core::output::LONG_BURST;
    #[pymodule_export]
    const MOST_EARLIER: usize = limits::EARLIER_OCCUPANTS;

    #[pyfunction]
    fn pin_text(pin: PinArgument) -> String {
        pin.0.to_string()
    }

    #[pyfunction]
    fn debt_row_key(pin: PinArgument, default_socket: OsString) -> String {
        pin.0.place(default_socket.into())
    }

    #[pyfunction]
    #[pyo3(signature = (text, *, or_id))]
    fn parse_pin<'py>(py: Python<'py>, text: &str, or_id: bool) -> Value<'py> {
        values::pin(py, &if or_id { Pin::from_text_or_id(text) } else { text.parse() }.raise(py)?)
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
    fn seconds(py: Python<'_>, what: &str, value: Option<f64>) -> PyResult<f64> {
        let value = value.unwrap_or(f64::INFINITY);
        os::seconds(what, value).map(|_| value).raise(py)
    }

    #[pyfunction]
    fn token(text: &[u8]) -> String {
        quote::token(text)
    }

    #[pyfunction]
    fn stamp(py: Python<'_>, path: &[u8]) -> Option<(u64, i64, i64)> {
        py.detach(|| os::stamp(OsStr::from_bytes(path).as_ref()))
    }

    #[pyfunction]
    fn set_interrupt(check: Option<Py<PyAny>>) {
        INTERRUPT.set(check);
    }

    #[pyfunction]
    fn this_process() -> PyResult<String> {
        Ok(Process::current()?.store())
    }

    #[pyfunction]
    fn founder(pin: PinArgument) -> Option<String> {
        Founder::of(&pin.0).map(|founder| founder.to_string())
    }

    #[pyfunction]
    #[pyo3(signature = (*, reap, daemons))]
    fn check_reap_options(py: Python<'_>, reap: bool, daemons: bool) -> PyResult<()> {
        Reach::new(reap, daemons).map(drop).raise(py)
    }

    /// Returns the key of the caller's own pane. This is for hooks, which have no time to import
    /// the API's classes.
    #[pyfunction]
    fn own_key(py: Python<'_>, timeout: f64) -> Option<String> {
        py.detach(|| {
            let settings =
                Settings::new(Address::find(None, None).ok()?, os::seconds("", timeout).ok()?);
            let client = panes::nearest(&proof::Client::new(settings).ok()?).ok()?;
            panes::key_of(&client, &panes::whoami(&client).ok()??.pin().ok()?).ok()
        })
    }

    #[pyfunction]
    fn check_formats(py: Python<'_>, fields: Fields) -> PyResult<()> {
        fields.formats.iter().try_for_each(|it| quote::field(it).map(drop)).raise(py)
    }

    #[pyfunction]
    fn is_ok(status: &str, reason: Option<&str>, has_survivors: bool) -> bool {
        kill::is_ok(status, reason, has_survivors)
    }

    #[pyfunction]
    fn has_client_in(py: Python<'_>, pin: &str) -> bool {
        py.detach(|| pin.parse().is_ok_and(|pin| panes::has_client_in(&pin).unwrap_or(false)))
    }

    #[pyfunction]
    fn has_ended(py: Python<'_>, process: &str) -> PyResult<bool> {
        stored(process).map(Stored::has_ended).raise(py)
    }

    #[pyfunction]
    fn process_table(py: Python<'_>, whole: bool) -> PyResult<Vec<(u32, u32, u64)>> {
        let table = detached(py, || Ok(os::table(|pid| whole || os::has_session(pid))?))?;
        Ok(table.iter().map(|entry| (entry.pid, entry.parent, entry.ticks)).collect())
    }
}
