//! Bindings for inspecting a process on this host, which the code that finds agents needs.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use paneproof_core::os::{self, Process};
use pyo3::prelude::*;

use crate::unguarded::copy_of;

#[pyfunction]
pub fn peer_of(socket: RawFd) -> PyResult<(u32, u32)> {
    Ok(os::peer_of(copy_of(socket)?.as_fd())?)
}

#[pyfunction]
pub fn end_with_parent() {
    os::end_with_parent();
}

#[pyclass(frozen, eq, hash, module = "paneproof._native")]
#[derive(PartialEq, Eq, Hash)]
pub struct SystemProcess(Process);

#[pymethods]
impl SystemProcess {
    #[staticmethod]
    fn at(pid: u32) -> Option<Self> {
        Process::at(pid).ok()?.map(Self)
    }

    #[getter]
    fn pid(&self) -> u32 {
        self.0.pid()
    }

    #[getter]
    fn start_ticks(&self) -> u64 {
        self.0.start_ticks()
    }

    fn started_at(&self) -> f64 {
        self.0.started_at().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
    }

    fn runs(&self) -> bool {
        self.0.surely_runs()
    }

    fn parent(&self) -> Option<Self> {
        self.0.parent().map(Self)
    }

    fn children(&self) -> Vec<Self> {
        self.0.children().into_iter().map(Self).collect()
    }

    fn name(&self) -> OsString {
        OsString::from_vec(self.0.name().unwrap_or_default())
    }

    fn argv(&self) -> Vec<OsString> {
        self.0.argv().into_iter().map(OsString::from_vec).collect()
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        self.0.variable(name).map(OsString::from_vec)
    }

    fn variables(&self) -> Option<HashMap<OsString, OsString>> {
        let split = |mut pair: Vec<u8>| {
            let value = pair.split_off(pair.iter().position(|byte| *byte == b'=')? + 1);
            pair.pop();
            Some((OsString::from_vec(pair), OsString::from_vec(value)))
        };
        Some(self.0.variables()?.into_iter().filter_map(split).collect())
    }

    fn executable(&self) -> Option<PathBuf> {
        self.0.executable()
    }

    fn working_directory(&self) -> Option<PathBuf> {
        self.0.working_directory()
    }

    fn standard_input(&self) -> Option<PathBuf> {
        self.0.standard_input()
    }

    fn open_files(&self) -> Vec<OsString> {
        self.0.open_files().into_iter().map(OsString::from).collect()
    }

    fn foreground_leader(&self) -> Option<Self> {
        self.0.foreground_leader().map(Self)
    }
}
