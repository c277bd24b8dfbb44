//! Replacing a pane's occupant, and keeping its owner and key.

use super::gate::{Gate, Launch, Program};
use super::place::hold_new;
use super::spawn::{Store, key_tag};
use crate::bound::{Demand, Held, Prover};
use crate::guard::Script;
use crate::tmux::request::Command;
use crate::{Client, Pin, Result, tag};

impl Client {
    /// The full pin of a pane that is live or dead.
    pub fn freeze(&self, pin: &Pin) -> Result<Pin> {
        Ok(Prover::new(self, 1).hold(pin, Demand::LIVE_OR_DEAD)?.pin)
    }

    /// Runs `program` in the place of a live or dead occupant, which is only hung up on.
    pub fn respawn(
        &self,
        pin: &Pin,
        program: &Program,
        witnesses: &[Pin],
        store: Store<'_>,
    ) -> Result<Pin> {
        let prover = Prover::new(self, 1);
        let (bound, [key]) =
            prover.facts(pin, witnesses, [&format!("#{{{}}}", tag::KEY)], Demand::LIVE_OR_DEAD)?;
        let Held { pin, id, server, .. } = &bound.target;
        let key = tag::key(&key, *id, pin.kernel_pid().unwrap_or(0));

        let mut program = program.clone();
        if let Some((key, variable)) =
            key.clone().filter(|(_, name)| program.env.iter().all(|(given, _)| given != name))
        {
            program.env.push((variable, Some(key.into())));
        }
        let launch = Launch::new(&program)?;
        let gate = Gate::new(&launch, self.settings.address.folder())?;

        // `respawn-pane` has no hook, so the tag is bound to our own newcomer and to no other.
        let mut script = Script::new()?;
        let read_tag = script.nonce.frame(&[&format!("#{{{}}}", tag::OWNER)]);
        let action = [
            gate.behind(Command::new("respawn-pane").arg("-k").target(id)),
            tag::set(tag::OWNER, *id, pin.owner.as_deref().as_slice()),
            Command::new("display-message").arg("-p").target(id).arg(read_tag),
        ];
        script.guarded(&bound.guard(), &action, &[])?;
        let printed = prover.act(&bound, script)?;
        let newcomer =
            hold_new(&prover, &printed, Some(server)).map_err(crate::Error::unconfirmed)?;
        let setup: Vec<_> = key.iter().map(|key| key_tag(*id, key)).collect();
        self.start(&prover, &newcomer.pin, &setup, pin.owner.clone(), gate, store)
    }
}
