//! Replacing a pane's occupant, and keeping its owner and key.

use std::time::Duration;

use super::caller::Caller;
use super::gate::Gate;
use super::log::Log;
use super::newcomer::check_new;
use super::program::{Launch, Program};
use super::start::start;
use crate::family::Reach;
use crate::identity::{Founder, Pin, tag};
use crate::kill::{Job, earlier_founders, vacate};
use crate::limits;
use crate::panes::carried;
use crate::proof::{Bound, Checked, Client, Demand, Error, Prover, Refusal, Result, Script};
use crate::tmux::Command;
use crate::tmux::option::OWNER;

/// Everything about a newcomer.
#[derive(Clone, Debug, Default)]
pub struct Respawn {
    /// What it runs.
    pub program: Program,
    /// End the old family first, with this grace. Otherwise the old process is only hung up on.
    pub reap: Option<Duration>,
    /// Where the old family cannot be seen, hang up on it rather than refuse.
    pub may_only_hang_up: bool,
    /// Pins that must be live.
    pub witnesses: Vec<Pin>,
}

/// Runs a program in the place of a live or dead occupant.
pub fn respawn(client: &Client, pin: &Pin, respawn: &Respawn, caller: Caller<'_>) -> Result<Pin> {
    let prover = Prover::new(client, 1);
    let tags = [tag::KEY, tag::EARLIER].map(tag::format);
    let (bound, [key, _]) =
        prover.facts(pin, &respawn.witnesses, [&tags[0], &tags[1]], Demand::LIVE_OR_DEAD)?;
    let Checked { pin, id, pane, .. } = &bound.target;
    let pane = pane.as_ref().expect("tmux was asked");
    let carried = carried(pane, &key)?;
    let key = tag::key(&key, *id, pin.kernel_pid().unwrap_or(0));

    let mut program = respawn.program.clone();
    if let Some((key, variable)) =
        carried.filter(|(_, name)| program.env.iter().all(|(given, _)| given != name.as_str()))
    {
        program.export_key(&key, &variable);
    }
    let launch = Launch::new(&program, &caller.variables)?;
    let log = program.log.as_deref().map(Log::open).transpose()?;
    let gate = Gate::new(&launch, &client.settings.address.folder())?;

    // The next kill reaps what these occupants have left.
    let earlier = earlier_founders(pane, 1);
    let earlier = Founder::of(pin).into_iter().chain(earlier).take(limits::EARLIER_OCCUPANTS);
    let earlier: Vec<_> = earlier.map(|founder| founder.to_string()).collect();
    let mut setup =
        vec![tag::set(tag::EARLIER, *id, &Vec::from_iter(earlier.iter().map(|it| &**it)))];
    setup.extend(program.key_tag(*id, key.as_ref()));
    setup.extend(log.map(|log| log.command(*id)));

    let is_hopeless = respawn.may_only_hang_up && bound.target.server.visible().is_none();
    let Some(grace) = respawn.reap.filter(|_| !is_hopeless) else {
        return replace(&prover, &bound, gate, &setup, caller);
    };
    setup.push(reap(&prover, &bound, grace)?);
    let prover = Prover::new(client, 1);
    let replaced = prover.bind(pin, &[], Demand::LIVE_OR_DEAD.proven());
    replaced
        .and_then(|bound| replace(&prover, &bound, gate, &setup, caller))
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
    setup: &[Command],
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

    // The tags of the old occupant's killers would pile up, unless the newcomer has one already.
    let stale = format!("#{{?#{{m:* 1:#D:#{{pane_pid}}:*,{0}}},{0},}}", tag::format(tag::KILL));
    let forget = Command::new("set-option").arg("-pF").target(id).arg(tag::KILL).arg(stale);
    let setup = &[setup, &[forget]].concat();
    check_new(prover, &printed, Some(server))
        .and_then(|new| start(prover.client, prover, &new, setup, pin.owner.clone(), gate, caller))
        .map_err(|error| error.after(&format!("the occupant of {} was replaced", pin.label())))
}
