//! Bindings for running a tmux command as the binary would, with no guard.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use paneproof_core::os::seconds;
use paneproof_core::tmux::{Demands, Input, Launch, Progress, Run, Streams};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{check_signals, detached};

#[pyclass(module = "paneproof._native")]
pub struct TmuxRun(Run<'static>);

#[derive(FromPyObject)]
enum Source {
    Descriptor(RawFd),
    Bytes(PyBackedBytes),
}

#[allow(unsafe_code, reason = "Python names a descriptor by its number")]
fn borrowed(descriptor: RawFd) -> PyResult<BorrowedFd<'static>> {
    let descriptor = u32::try_from(descriptor)?.cast_signed();
    // SAFETY: it is not -1, and the Python caller keeps it open for as long as it is used.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) })
}

pub fn copy_of(descriptor: RawFd) -> PyResult<OwnedFd> {
    Ok(borrowed(descriptor)?.try_clone_to_owned()?)
}

#[pymethods]
impl TmuxRun {
    #[staticmethod]
    fn prepare(
        py: Python<'_>,
        arguments: Vec<Vec<u8>>,
        variables: Option<Vec<Vec<u8>>>,
        directory: Option<PathBuf>,
        programs: Option<Vec<PathBuf>>,
    ) -> Option<Self> {
        let pair =
            |(name, value): (OsString, OsString)| [name.into_vec(), value.into_vec()].join(&b'=');
        let variables = variables.unwrap_or_else(|| std::env::vars_os().map(pair).collect());
        let launch = Launch { arguments: &arguments, variables, directory: directory.as_deref() };
        let demands = programs.as_deref().map_or(Demands::Loose, Demands::Exact);
        py.detach(|| launch.prepare(&demands)).map(Self)
    }

    fn start(
        &mut self,
        input: Source,
        output: Option<RawFd>,
        errors: Option<RawFd>,
        are_merged: bool,
    ) -> PyResult<()> {
        let outputs = [output.map(borrowed).transpose()?, errors.map(borrowed).transpose()?];
        let input = match input {
            Source::Descriptor(file) => Input::File(borrowed(file)?),
            Source::Bytes(bytes) => Input::Bytes(bytes.to_vec()),
        };
        self.0.start(Streams { input, outputs, are_merged });
        Ok(())
    }

    fn start_in_memory(&mut self, input: Vec<u8>) {
        let (input, outputs) = (Input::Bytes(input), [None, None]);
        self.0.start(Streams { input, outputs, are_merged: false });
    }

    fn awaited_connection(&self) -> Option<(RawFd, bool)> {
        self.0.awaited_connection().map(|(file, is_writing)| (file.as_raw_fd(), is_writing))
    }

    fn advance(
        &mut self,
        py: Python<'_>,
        timeout: f64,
        is_last: bool,
    ) -> PyResult<(bool, Option<i32>)> {
        let advance =
            || Ok(self.0.advance(seconds("timeout", timeout)?, is_last, check_signals)?);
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
