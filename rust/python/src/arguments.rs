//! Converts the API's values and options into the core's.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use paneproof_core::family::Reach;
use paneproof_core::identity::{Founder, Pin, Seal};
use paneproof_core::input::{self, Brackets, Typing};
use paneproof_core::kill::{Debt, Job};
use paneproof_core::os::{Stored, seconds};
use paneproof_core::proof::{Error, Result};
use paneproof_core::screen;
use paneproof_core::spawn::{Place, Program, Respawn, Spawn};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

/// A `paneproof.Pin`.
pub struct PinArgument(pub Pin);

impl FromPyObject<'_, '_> for PinArgument {
    type Error = PyErr;

    fn extract(pin: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let py = pin.py();
        let seal = pin.getattr(intern!(py, "_seal"))?;
        let seal = seal.extract::<Option<&str>>()?.map(|seal| {
            Seal::parse(seal).ok_or_else(|| PyValueError::new_err("the pin's seal is damaged"))
        });
        let socket: Option<OsString> = pin.getattr(intern!(py, "socket_path"))?.extract()?;
        Ok(Self(Pin {
            pane_id: pin
                .getattr(intern!(py, "pane_id"))?
                .cast::<PyString>()?
                .to_string_lossy()
                .into(),
            pid: pin.getattr(intern!(py, "pid"))?.extract()?,
            owner: pin.getattr(intern!(py, "owner"))?.extract()?,
            socket: socket.map(PathBuf::from),
            seal: seal.transpose()?,
        }))
    }
}

pub fn pins(arguments: Vec<PinArgument>) -> Vec<Pin> {
    arguments.into_iter().map(|argument| argument.0).collect()
}

pub fn stored(process: &str) -> Result<Stored> {
    Stored::parse(process)
        .ok_or_else(|| Error::Invalid(format!("{process:?} is no stored process")))
}

/// The names of a caller's fields, and their formats.
#[derive(Clone, Default)]
pub struct Fields {
    pub names: Arc<[Py<PyString>]>,
    pub formats: Arc<[String]>,
}

impl FromPyObject<'_, '_> for Fields {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let given = given.cast::<PyDict>()?;
        let (names, formats): (Vec<_>, Vec<_>) =
            (given.keys().extract()?, given.values().extract()?);
        Ok(Self { names: names.into(), formats: formats.into() })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct JobOptions {
    pin: PinArgument,
    witnesses: Vec<PinArgument>,
    reap: bool,
    daemons: bool,
    #[pyo3(default)]
    allow_self: bool,
    #[pyo3(default)]
    members: Vec<String>,
    #[pyo3(default)]
    earlier: Vec<String>,
    #[pyo3(default)]
    is_replay: bool,
    #[pyo3(default)]
    is_disowned: bool,
    #[pyo3(default)]
    command: Option<String>,
}

impl TryFrom<JobOptions> for Job {
    type Error = Error;

    fn try_from(given: JobOptions) -> Result<Self> {
        let founder = |text: &String| {
            Founder::parse(text).ok_or_else(|| Error::Invalid(format!("{text:?} is no occupant")))
        };
        Ok(Self {
            pin: given.pin.0,
            witnesses: pins(given.witnesses),
            reach: Reach::new(given.reap, given.daemons)?,
            allow_self: given.allow_self,
            is_disowned: given.is_disowned,
            members: given.members.iter().map(|member| stored(member)).collect::<Result<_>>()?,
            earlier: given.earlier.iter().map(founder).collect::<Result<_>>()?,
            debt: given.is_replay.then_some(Debt { command: given.command }),
        })
    }
}

/// A path whose leading `~` has been expanded. That happens here, on the host that uses the path.
struct UserPath(PathBuf);

impl FromPyObject<'_, '_> for UserPath {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        given.py().import("os.path")?.call_method1("expanduser", (given,))?.extract().map(Self)
    }
}

/// Extracts options that hold a [`UserPath`], and raises the error of a field as it is.
///
/// Expanding a path runs Python code, in which a signal handler may raise. A derived extraction
/// would turn that exception, even a `KeyboardInterrupt`, into the cause of a `TypeError`.
pub fn with_paths<'py, T>(given: &Bound<'py, PyAny>) -> PyResult<T>
where
    T: for<'a> FromPyObject<'a, 'py, Error = PyErr>,
{
    let py = given.py();
    given.extract().map_err(|mut error: PyErr| {
        while let Some(cause) = error.cause(py).filter(|_| error.is_instance_of::<PyTypeError>(py))
        {
            error = cause;
        }
        error
    })
}

/// A program, whose path is a [`UserPath`], and its arguments, which are only text.
struct Argv(Vec<OsString>);

impl FromPyObject<'_, '_> for Argv {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let mut words: Vec<OsString> = given.extract()?;
        if let Some(program) = words.first_mut() {
            *program = given.get_item(0)?.extract::<UserPath>()?.0.into();
        }
        Ok(Self(words))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ProgramOptions {
    argv: Option<Argv>,
    env: Vec<(OsString, Option<OsString>)>,
    clear_env: bool,
    cwd: Option<UserPath>,
    log: Option<UserPath>,
}

impl From<ProgramOptions> for Program {
    fn from(ProgramOptions { argv, env, clear_env, cwd, log }: ProgramOptions) -> Self {
        let (argv, cwd, log) = (argv.map(|it| it.0), cwd.map(|it| it.0), log.map(|it| it.0));
        Self { argv, env, clear_env, cwd, log }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SpawnOptions {
    program: ProgramOptions,
    owner: Option<String>,
    key: Option<(String, String)>,
    remain_on_exit: bool,
    history_limit: Option<u32>,
    session: Option<String>,
    new_session: Option<bool>,
    window_name: Option<String>,
    size: Option<(u32, u32)>,
    split: Option<PinArgument>,
    direction: String,
    full: bool,
    length: Option<String>,
    witnesses: Vec<PinArgument>,
}

impl From<SpawnOptions> for Spawn {
    fn from(given: SpawnOptions) -> Self {
        let SpawnOptions {
            session, new_session, window_name, size, direction, full, length, ..
        } = given;
        let split = given.split.map(|pin| pin.0);
        Self {
            program: given.program.into(),
            place: Place {
                session,
                new_session,
                window_name,
                size,
                split,
                direction,
                is_full: full,
                length,
            },
            owner: given.owner,
            key: given.key,
            remain_on_exit: given.remain_on_exit,
            history_limit: given.history_limit,
            witnesses: pins(given.witnesses),
        }
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct RespawnOptions {
    program: ProgramOptions,
    reap: Option<bool>,
    grace: f64,
    witnesses: Vec<PinArgument>,
}

impl TryFrom<RespawnOptions> for Respawn {
    type Error = Error;

    fn try_from(given: RespawnOptions) -> Result<Self> {
        let reap = given.reap.unwrap_or(true).then_some(seconds("grace", given.grace)?);
        let may_only_hang_up = given.reap.is_none();
        Ok(Self {
            program: given.program.into(),
            reap,
            may_only_hang_up,
            witnesses: pins(given.witnesses),
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TypingOptions {
    #[pyo3(default)]
    pause: Option<f64>,
    #[pyo3(default)]
    bracketed: bool,
    #[pyo3(default)]
    always_bracketed: bool,
    #[pyo3(default)]
    strips_controls: bool,
    expected: Vec<String>,
    witnesses: Vec<PinArgument>,
}

impl TryFrom<TypingOptions> for Typing {
    type Error = Error;

    fn try_from(given: TypingOptions) -> Result<Self> {
        Ok(Self {
            pause: given.pause.map(|pause| seconds("the pause", pause)).transpose()?,
            brackets: match (given.always_bracketed, given.bracketed) {
                (true, _) => Brackets::Always,
                (false, true) => Brackets::IfAsked,
                (false, false) => Brackets::Never,
            },
            strips_controls: given.strips_controls,
            expected: given.expected,
            witnesses: pins(given.witnesses),
            lock: None,
        })
    }
}

impl TypingOptions {
    /// Returns the options for a call that types under `lock`, or takes its own lock if that is
    /// `None`.
    pub fn under(self, lock: Option<&InputLock>) -> Result<Typing> {
        let not_held = || Error::Invalid("nothing was typed: the input lock is not held".into());
        let lock = lock.map(|it| it.slot().clone().ok_or_else(not_held)).transpose()?;
        Ok(Typing { lock, ..self.try_into()? })
    }
}

/// A pane's input lock, until it is closed. Its Python methods are in `input`.
#[pyclass(frozen, module = "paneproof._native")]
pub struct InputLock(pub Mutex<Option<input::InputLock>>);

impl InputLock {
    pub fn slot(&self) -> MutexGuard<'_, Option<input::InputLock>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pyclass(frozen, module = "paneproof._native")]
pub struct InputStyle(pub screen::InputStyle);

#[pymethods]
impl InputStyle {
    #[new]
    #[pyo3(signature = (
        *, marker, mode_markers="", rule=None, hints=vec![], always_hints=false,
        startup_notices=vec![]
    ))]
    fn new(
        marker: char,
        mode_markers: &str,
        rule: Option<char>,
        hints: Vec<(String, String)>,
        always_hints: bool,
        startup_notices: Vec<String>,
    ) -> Self {
        let mode_markers = mode_markers.chars().collect();
        Self(screen::InputStyle {
            marker,
            mode_markers,
            rule,
            hints,
            always_hints,
            startup_notices,
        })
    }
}
