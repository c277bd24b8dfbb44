//! Wraps Python callables as the callbacks that the core takes.

use std::sync::Arc;

use paneproof_core::identity::{Pane, Pin};
use paneproof_core::kill::{self, Begun};
use paneproof_core::proof::Result;
use paneproof_core::wait::Matcher;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::classes::fields;
use crate::error::attached;
use crate::values::{self, Panes};

pub fn store(store: Option<Py<PyAny>>) -> impl FnMut(&Pin) -> Result<()> {
    move |pin| {
        let call = |store: &Py<PyAny>| attached(|py| store.call1(py, (values::pin(py, pin)?,)));
        store.iter().try_for_each(|store| call(store).map(drop))
    }
}

pub fn authorize(authorize: Py<PyAny>) -> impl FnMut(&Pane) -> Result<bool> {
    move |pane| {
        attached(|py| authorize.bind(py).call1((Panes::new(py, &[]).build(pane)?,))?.extract())
    }
}

pub fn readiness(is_ready: Py<PyAny>) -> impl FnMut(&[u8]) -> Result<bool> {
    move |screen| attached(|py| is_ready.bind(py).call1((values::text(py, screen)?,))?.is_truthy())
}

/// Returns a matcher that accepts rows if any of `searches` finds something in them.
///
/// The matcher also accepts rows if a search raises or the interpreter has shut down, so that the
/// wait wakes and meets the problem itself.
pub fn matcher(searches: Vec<Py<PyAny>>) -> Matcher {
    Arc::new(move |rows| {
        let finds = |py: Python<'_>| {
            let Ok(rows) = values::text(py, rows) else { return true };
            searches.iter().any(|it| !it.call1(py, (&rows,)).is_ok_and(|found| found.is_none(py)))
        };
        Python::try_attach(finds).unwrap_or(true)
    })
}

pub struct Journal(pub Py<PyAny>);

fn begun(py: Python<'_>, jobs: Vec<Begun>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let job = |Begun { index, members }| {
        let members: Vec<_> = members.into_iter().map(|member| member.store()).collect();
        Ok(fields!(py, index = index, members = members))
    };
    jobs.into_iter().map(job).collect()
}

impl kill::Journal for Journal {
    fn begin(&mut self, jobs: Vec<Begun>) -> Result<Vec<usize>> {
        attached(|py| self.0.bind(py).call_method1("begin", (begun(py, jobs)?,))?.extract())
    }

    fn extend(&mut self, jobs: Vec<Begun>) -> Result<()> {
        attached(|py| self.0.bind(py).call_method1("extend", (begun(py, jobs)?,)).map(drop))
    }
}
