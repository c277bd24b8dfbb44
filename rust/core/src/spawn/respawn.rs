//! Replacing a pane's occupant, and keeping its owner and key.

use std::time::Duration;

use super::caller::Caller;
use super::gate::Gate;
use super::last_output::{self, Setup};
use super::log::{self, Log};
use super::newcomer::{Newcomer, check_new};
use super::program::{Launch, Program};
use super::start::start;
use crate::family::Reach;
use crate::identity::{Founder, Pin, tag};
use crate::kill::{Job, earlier_founders, vacate};
use crate::limits;
use crate::output::pulse;
use crate::panes::carried;
use crate::proof::{Bound, Checked, Client, Demand, Error, Prover, Refusal, Result, Script};
use crate::tmux::Command;
use crate::tmux::option::{self, OWNER};

/// The arguments of a respawn.
#[derive(Clone, Debug, Default)]
pub struct Respawn {
    /// What the pane runs next.
    pub program: Program,
    /// End the old family first, with this grace period. With `None`, the old process only gets
    /// tmux's hang-up.
    pub reap: Option<Duration>,
    /// Where the old family cannot be seen, hang up on it rather than refuse.
    pub may_only_hang_up: bool,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
}

/// Runs a program in the place of a live or dead occupant.
pub fn respawn(client: &Client, pin: &Pin, respawn: &Respawn, caller: Caller<'_>) -> Result<Pin> {
    let prover = Prover::new(client, 1);
    let formats = [tag::KEY, tag::EARLIER, log::TAG, pulse::DRAINED, "pane_pipe"].map(tag::format);
    let formats = formats.each_ref().map(String::as_str);
    let (bound, [key, _, old_log, drained, piped]) =
        prover.facts(pin, &respawn.witnesses, formats, Demand::LIVE_OR_DEAD)?;
    let Checked { pin, id, pane, .. } = &bound.target;
    let pane = pane.as_ref().expect("tmux was asked");
    let carried = carried(pane, &key)?;
    let old_pid = pin.kernel_pid().unwrap_or(0);
    let key = tag::key(&key, *id, old_pid);

    let mut program = respawn.program.clone();
    if let Some((key, variable)) =
        carried.filter(|(_, name)| program.env.iter().all(|(given, _)| given != name.as_str()))
    {
        program.export_key(&key, &variable);
    }
    let launch = Launch::new(&program, &caller.variables)?;
    let log = program.log.as_deref().map(Log::open).transpose()?;
    let gate = Gate::new(&launch, &client.settings.address.directory())?;

    // The next kill reaps what these occupants have left.
    let earlier = earlier_founders(pane, 1);
    let earlier = Founder::of(pin).into_iter().chain(earlier).take(limits::EARLIER_OCCUPANTS);
    let earlier: Vec<_> = earlier.map(|founder| founder.to_string()).collect();
    let mut commands =
        vec![tag::set(tag::EARLIER, *id, &Vec::from_iter(earlier.iter().map(|it| &**it)))];
    commands.extend(program.key_tag(*id, key.as_ref()));

    // The old log continues unless somebody has closed its pipe. From 3.8 on, tmux also closes the
    // pipe when the pane dies, which does not count.
    let is_new_log = log.is_some();
    let was_logging = piped == b"1" || pane.is_dead();
    let log = log.or(Log::from_tag(&old_log, *id, old_pid).filter(|_| was_logging));
    let keeps_last_output = log.is_some() || option::text(&drained, *id, old_pid).is_some();
    let parent = caller.parent.clone();
    let setup = |new: &Newcomer, restore: Option<Command>| {
        let mut setup = match keeps_last_output {
            true => last_output::keep(new, log.is_some(), parent.as_deref())?,
            false => Setup::default(),
        };
        setup.commands.extend(commands.iter().cloned().chain(restore));
        if let Some(log) = &log {
            setup.commands.extend((is_new_log || !new.is_piped).then(|| log.pipe(*id)));
            setup.commands.push(log.tag(*id));
        }
        Ok(setup)
    };

    let cannot_reap = respawn.may_only_hang_up && bound.target.server.visible().is_none();
    let Some(grace) = respawn.reap.filter(|_| !cannot_reap) else {
        return replace(&prover, &bound, gate, |new| setup(new, None), caller);
    };
    let restore = reap(&prover, &bound, grace)?;
    let prover = Prover::new(client, 1);
    let replaced = prover.bind(pin, &[], Demand::LIVE_OR_DEAD.proven());
    replaced
        .and_then(|bound| replace(&prover, &bound, gate, |new| setup(new, Some(restore)), caller))
        .map_err(|error| error.after(&format!("the family of {} was ended", pin.label())))
}

/// Ends the family and keeps the pane. Returns the command that restores its `remain-on-exit`.
fn reap(prover: &Prover<'_>, bound: &Bound, grace: Duration) -> Result<Command> {
    let Checked { pin, id, server, .. } = &bound.target;
    if server.visible().is_none() {
        let why = "its processes cannot be seen from here, so none can be reaped; give reap=False";
        return Err(Error::refused(Refusal::NotReady, pin, why));
    }
    let option = |name, flags| Command::new(name).arg(flags).target(id).arg("remain-on-exit");
    let shown = prover.act_once(bound, &[option("show-options", "-pq")])?;
    let own = shown.split(|&byte| byte == b'\n').find_map(|it| it.strip_prefix(b"remain-on-exit "));
    let (pin, witnesses) = (pin.clone(), bound.witness_pins());
    let (label, job) =
        (pin.label(), Job { pin, witnesses, reach: Reach::Family, ..Job::default() });
    let outcome = vacate(prover.client, job, grace)?;
    let restore = option("set-option", if own.is_some() { "-p" } else { "-pu" }).args(own);
    if outcome.is_ok() {
        return Ok(restore);
    }
    _ = Prover::new(prover.client, 1).act_once(bound, &[restore]);
    Err(Error::OutcomeUnknown(format!(
        "the family of {label} was signalled, but has the survivors {:?}, so no newcomer was \
         started; end those, or respawn with reap=False",
        outcome.remains.survivors
    )))
}

fn replace(
    prover: &Prover<'_>,
    bound: &Bound,
    gate: Gate<'_>,
    setup: impl FnOnce(&Newcomer) -> Result<Setup>,
    caller: Caller<'_>,
) -> Result<Pin> {
    let Checked { pin, id, server, .. } = &bound.target;
    // `respawn-pane` has no hook, so the tag is bound to our own newcomer and to no other.
    let mut script = Script::new()?;
    let read_tag = script.nonce.frame(&[&tag::format(OWNER)]);
    let action = [
        gate.behind(Command::new("respawn-pane").arg("-k").target(id)),
        tag::set(OWNER, *id, pin.owner.as_deref().as_slice()),
        Command::new("display-message").arg("-p").target(id).arg(read_tag),
    ];
    script.guarded(&bound.guard(), &action, &[])?;
    let printed = prover.act(bound, script)?;

    // Clear the kill tag, so that old occupants' killers do not pile up in it. Keep it if the new
    // occupant already has a killer.
    let stale = format!("#{{?#{{m:* 1:#D:#{{pane_pid}}:*,{0}}},{0},}}", tag::format(tag::KILL));
    let forget = Command::new("set-option").arg("-pF").target(id).arg(tag::KILL).arg(stale);
    check_new(prover, &printed, Some(server))
        .and_then(|new| {
            let mut setup = setup(&new)?;
            setup.commands.push(forget);
            start(prover, &new, setup, pin.owner.clone(), gate, caller)
        })
        .map_err(|error| error.after(&format!("the occupant of {} was replaced", pin.label())))
}
