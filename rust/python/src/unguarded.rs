//! A tmux command as the binary would run it.

use std::ffi::OsString;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use paneproof_core::os::seconds;
use paneproof_core::tmux::{Demands, Input, Launch, Progress, Run, Streams};
use pyo3::prelude::*;

use crate::error::{check_signals, detached};

#[pyclass(module = "paneproof._native")]
pub struct TmuxRun(Run);

#[allow(unsafe_code, reason = "Python names a descriptor by its number")]
pub fn copy_of(descriptor: RawFd) -> PyResult<OwnedFd> {
    let descriptor = u32::try_from(descriptor)?.cast_signed();
    // SAFETY: it is not -1, and is used only to be duplicated, which fails if it is not open.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?)
}

#[pymethods]
impl TmuxRun {
    #[staticmethod]
    fn prepare(
        py: Python<'_>,
        arguments: Vec<Vec<u8>>,
        variables: Option<Vec<Vec<u8>>>,
        folder: Option<PathBuf>,
        programs: Option<Vec<PathBuf>>,
    ) -> Option<Self> {
        let pair =
            |(name, value): (OsString, OsString)| [name.into_vec(), value.into_vec()].join(&b'=');
        let variables = variables.unwrap_or_else(|| std::env::vars_os().map(pair).collect());
        let launch = Launch { arguments: &arguments, variables, folder: folder.as_deref() };
        let demands = programs.as_deref().map_or(Demands::Loose, Demands::Exact);
        py.detach(|| launch.prepare(&demands)).map(Self)
    }

    fn start(&mut self, input: RawFd, output: RawFd, errors: RawFd) -> PyResult<()> {
        let outputs = [Some(copy_of(output)?), Some(copy_of(errors)?)];
        let input = Input::File(copy_of(input)?);
        self.0.start(Streams { input, outputs, are_merged: output == errors });
        Ok(())
    }

    fn start_in_memory(&mut self, input: Vec<u8>) {
        let (input, outputs) = (Input::Bytes(input), [None, None]);
        self.0.start(Streams { input, outputs, are_merged: false });
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        timeout: f64,
        is_patient: bool,
    ) -> PyResult<(bool, Option<i32>)> {
        let advance =
            || Ok(self.0.advance(seconds("timeout", timeout)?, is_patient, check_signals)?);
        Ok(match detached(py, advance)? {
            Progress::Running => (true, None),
            Progress::Ended(status) => (true, Some(status)),
            Progress::NotRun => (false, None),
        })
    }

    fn printed(&mut self) -> (Vec<u8>, Vec<u8>) {
        let reply = self.0.printed();
        (reply.output, reply.errors)
    }

    fn stop(&mut self) {
        self.0.stop();
    }
}
