//! Starting a program in a new pane: make it behind a gate, set it up, store its pin, let it run.

use super::gate::{self, Gate, Launch, Program};
use super::place::{Maker, Place};
use crate::bound::{Demand, Prover};
use crate::error::passing_host;
use crate::guard::Script;
use crate::tmux::request::Command;
use crate::tmux::rows::PaneId;
use crate::{Client, Pin, Result, limits, tag};

/// Called with a new pin before its program runs. After an error the program never does.
pub type Store<'a> = &'a mut dyn FnMut(&Pin) -> Result<()>;

/// Everything about a new pane.
#[derive(Clone, Debug, Default)]
pub struct Spawn {
    /// What it runs.
    pub program: Program,
    /// Where it goes.
    pub place: Place,
    /// Its owner.
    pub owner: Option<String>,
    /// Its key, and the variable that exports it.
    pub key: Option<(String, String)>,
    /// Keep it on screen when its program ends.
    pub remain_on_exit: bool,
    /// Lines of history, for this pane alone.
    pub history_limit: Option<u32>,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
}

impl Client {
    /// Starts a pane, and a session and a server if need be. Returns once its program runs.
    pub fn spawn(&self, spawn: &Spawn, store: Store<'_>) -> Result<Pin> {
        let Spawn { place, owner, key, witnesses, .. } = spawn;
        owner.iter().try_for_each(|owner| limits::name("owner", owner))?;
        place.check()?;
        let mut program = spawn.program.clone();
        program.cwd.get_or_insert(".".into());
        program.env.extend(key.iter().map(|(key, variable)| (variable.clone(), Some(key.into()))));
        let launch = Launch::new(&program)?;
        self.settings.address.make_folder()?;
        let gate = Gate::new(&launch, self.settings.address.folder())?;

        let prover = Prover::new(self, 1);
        let maker = Maker {
            client: self,
            prover: &prover,
            place,
            witnesses,
            history_limit: spawn.history_limit,
        };
        let made = maker.make(&gate)?;

        let id = made.held.id;
        let mut setup = Vec::new();
        if made.in_new_session {
            setup.push(Command::new("set-environment").arg("-u").target(id).arg(gate::VARIABLE));
        }
        if let Some((columns, rows)) = place.size {
            let size = ["-x".into(), columns.to_string(), "-y".into(), rows.to_string()];
            setup.push(Command::new("resize-window").target(id).args(size));
        }
        if spawn.remain_on_exit {
            setup.push(
                Command::new("set-option").arg("-p").target(id).args(["remain-on-exit", "on"]),
            );
        }
        setup.extend(key.iter().map(|key| key_tag(id, key)));
        // Last, because each guard expects the pane to have no owner yet.
        setup.extend(owner.iter().map(|owner| tag::set(tag::OWNER, id, &[owner])));
        self.start(&prover, &made.held.pin, &setup, owner.clone(), gate, store)
    }

    /// Takes a pane that waits at `gate` through `setup` and `store`, or else removes it.
    pub(super) fn start(
        &self,
        prover: &Prover<'_>,
        waiting: &Pin,
        setup: &[Command],
        owner: Option<String>,
        gate: Gate<'_>,
        store: Store<'_>,
    ) -> Result<Pin> {
        if !setup.is_empty() {
            let bound = prover.bind(waiting, &[], Demand::LIVE)?;
            let mut script = Script::new()?;
            for action in setup {
                script.guarded(&bound.guard(), std::slice::from_ref(action), &[])?;
            }
            prover.act(&bound, script)?;
        }
        let pin = Pin { owner, ..waiting.clone() };
        if let Err(error) = store(&pin) {
            // The gate would see to this too, but only after the caller has moved on.
            self.discard(&Prover::new(self, 1), &pin)?;
            return Err(error);
        }
        gate.open(&pin, self.deadline())?;
        Ok(pin)
    }

    /// Tries to remove a pane that is still at its gate.
    pub(super) fn discard(&self, prover: &Prover<'_>, pin: &Pin) -> Result<()> {
        let kill = |bound: crate::bound::Bound| {
            prover.act_once(&bound, &[super::kill_pane::action(&bound)])
        };
        passing_host(prover.bind(pin, &[], Demand::LIVE).and_then(kill)).map(drop)
    }
}

pub(super) fn key_tag(id: PaneId, (key, variable): &(String, String)) -> Command {
    tag::set(tag::KEY, id, &[key, variable])
}
