//! Starting a program in a new pane: make it behind a gate, set it up, store its pin, let it run.

use super::caller::Caller;
use super::gate::{self, Gate};
use super::last_output::{self, Setup};
use super::log::Log;
use super::maker::Maker;
use super::newcomer::{Newcomer, discard};
use super::place::Place;
use super::program::{Launch, Program};
use crate::identity::{Pin, tag};
use crate::limits;
use crate::proof::{Client, Demand, Prover, Result, Script};
use crate::tmux::Command;
use crate::tmux::option::OWNER;
use crate::tmux::rows::release;

/// If an attached terminal would make a new window narrower or lower than this, the window gets
/// `USUAL_SIZE`.
const SMALLEST_USABLE: (u32, u32) = (40, 10);
const USUAL_SIZE: (u32, u32) = (80, 24);

/// The arguments of a spawn.
#[derive(Clone, Debug, Default)]
pub struct Spawn {
    /// What the pane runs.
    pub program: Program,
    /// Where the pane goes.
    pub place: Place,
    /// The pane's owner.
    pub owner: Option<String>,
    /// The pane's key, and the environment variable that exports it.
    pub key: Option<(String, String)>,
    /// Keep the pane on screen when its program ends.
    pub remain_on_exit: bool,
    /// Lines of history, for this pane alone.
    pub history_limit: Option<u32>,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
}

/// Starts a pane, and a session and a server if need be. Returns once its program runs.
pub fn spawn(client: &Client, spawn: &Spawn, caller: Caller<'_>) -> Result<Pin> {
    let Spawn { place, owner, key, witnesses, .. } = spawn;
    owner.iter().try_for_each(|owner| limits::name("owner", owner))?;
    place.check()?;
    let mut program = spawn.program.clone();
    program.cwd.get_or_insert(".".into());
    key.iter().for_each(|(key, variable)| program.export_key(key, variable));
    let launch = Launch::new(&program, &caller.variables)?;
    let log = program.log.as_deref().map(Log::open).transpose()?;
    client.settings.address.make_directory()?;
    let gate = Gate::new(&launch, &client.settings.address.directory())?;

    let maker = Maker {
        client,
        place,
        witnesses,
        history_limit: spawn.history_limit,
        warn: caller.warn,
        deadline: client.deadline().into(),
    };
    let made = maker.make(&gate)?;

    let id = made.id;
    let Setup { commands: mut setup, parent } = match spawn.remain_on_exit || log.is_some() {
        true => last_output::keep(&made, log.is_some(), caller.parent.as_deref())?,
        false => Setup::default(),
    };
    setup.extend(log.iter().flat_map(|log| [log.pipe(id), log.tag(id)]));
    if made.in_new_session {
        setup.push(Command::new("set-environment").arg("-u").target(id).arg(gate::VARIABLE));
    }
    let is_tiny = made.size.0 < SMALLEST_USABLE.0 || made.size.1 < SMALLEST_USABLE.1;
    if let Some((columns, rows)) =
        place.size.or((is_tiny && place.split.is_none()).then_some(USUAL_SIZE))
    {
        // `resize-window` fixes the size for good. These options keep it only until somebody
        // attaches.
        let option = |flags| Command::new("set-option").arg(flags).target(id);
        setup.extend([
            Command::new("resize-window")
                .target(id)
                .args([format!("-x{columns}"), format!("-y{rows}")]),
            option("-w").args(["aggressive-resize", "on"]),
            option("-wu").arg("window-size"),
        ]);
    }
    if spawn.remain_on_exit {
        setup.push(Command::new("set-option").arg("-p").target(id).args(["remain-on-exit", "on"]));
    }
    if release(&made.version)? >= (3, 8) {
        setup.push(tag::record_occupants()?);
    }
    setup.extend(program.key_tag(id, key.as_ref()));
    // The owner is set last, because each guard expects the pane to have no owner yet. The tag also
    // keeps the pid of a dead pane, which tmux 3.8 forgets.
    if owner.is_some() || spawn.remain_on_exit {
        setup.push(tag::set(OWNER, id, owner.as_deref().as_slice()));
    }
    start(&maker.prover(), &made, Setup { commands: setup, parent }, owner.clone(), gate, caller)
}

/// Sets up a pane that waits at `gate`, stores its pin and lets it run. After an error the pane is
/// removed.
pub(super) fn start(
    prover: &Prover<'_>,
    newcomer: &Newcomer,
    setup: Setup,
    owner: Option<String>,
    gate: Gate<'_>,
    caller: Caller<'_>,
) -> Result<Pin> {
    let (client, waiting) = (prover.client, &newcomer.pin);
    if !setup.commands.is_empty() {
        let bound = prover.bind(waiting, &[], Demand::LIVE)?;
        let mut script = Script::new()?;
        for action in &setup.commands {
            script.guarded(&bound.guard(), std::slice::from_ref(action), &[])?;
        }
        prover.act(&bound, script)?;
    }
    let pin = Pin { owner, ..waiting.clone() };
    if let Err(error) = (caller.store)(&pin) {
        // The gate would remove the pane too, but only after the caller has moved on.
        discard(&Prover::new(client, 1), &pin)?;
        return Err(error);
    }
    gate.open(newcomer, &setup.parent, client.deadline())?;
    Ok(pin)
}
