//! The record of the latest command in a pane, by which any process can wait for its end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use super::quoting::end_mark;
use crate::identity::side_file::{SideFile, Use};
use crate::identity::{Pin, tag};
use crate::os::Process;
use crate::output::pipe;
use crate::proof::{Client, Demand, Prover, Result, Script};
use crate::tmux::{Command, PaneId, option};

pub(super) const TAG: &str = "@paneproof-command";
/// A line that has had no effect for this long is no longer on its way to the shell.
const SLOWEST_PASSAGE: Duration = Duration::from_secs(1);
/// No shell prints this many bytes as it takes a command.
const LONGEST_ECHO: u64 = 4 << 20;

/// A command that has been entered, and may have ended.
#[derive(Clone, Debug)]
pub struct RunningCommand {
    /// The full pin of its pane's occupant.
    pub pin: Pin,
    /// What its two marks hold.
    pub nonce: String,
    /// The place in the pane's output just before it.
    pub mark: String,
    /// Counts the commands of this occupant.
    pub(super) serial: u32,
    /// The pid of its shell, or of the relay before that; 0 if that cannot be seen.
    pub reader: u32,
    /// That process is the pane's program, so the pane ends with its status.
    pub ends_pane: bool,
    /// The name of its shell.
    pub shell: String,
    /// The prompt at which it was entered, without spaces.
    pub(super) prompt: String,
    /// It has the word `exec`, and so may put another shell in the place of its own.
    pub(super) may_exec: bool,
    /// Its output goes to a file. It does not if a user's `pipe-pane` was in the way.
    pub(super) has_file: bool,
    pub(super) pipe_reader: OnceLock<Process>,
}

impl RunningCommand {
    /// That of a live or dead occupant, if it has had one.
    pub fn latest(client: &Client, pin: &Pin) -> Result<Option<Self>> {
        let (bound, [value]) =
            Prover::new(client, 1).facts(pin, &[], [&tag::format(TAG)], Demand::LIVE_OR_DEAD)?;
        Ok(Self::parse(&value, &bound.target.pin))
    }

    /// Reads the value of its tag, which counts only for the occupant that it names.
    pub fn parse(value: &[u8], pin: &Pin) -> Option<Self> {
        let parts = option::parts(value, pin.target().ok()?, pin.kernel_pid()?)?;
        let [serial, nonce, reader, shell, prompt, flags, mark] = parts.try_into().ok()?;
        Some(Self {
            pin: pin.clone(),
            nonce,
            mark,
            serial: serial.parse().ok()?,
            reader: reader.parse().ok()?,
            shell,
            prompt,
            ends_pane: flags.contains('p') || pin.kernel_pid() == reader.parse().ok(),
            may_exec: flags.contains('x'),
            has_file: flags.contains('f'),
            pipe_reader: OnceLock::new(),
        })
    }

    /// The value of its tag.
    pub fn value(&self) -> String {
        let flags = [(self.may_exec, 'x'), (self.has_file, 'f'), (self.ends_pane, 'p')]
            .into_iter()
            .filter(|it| it.0);
        let flags: String = flags.map(|(_, letter)| letter).collect();
        let (serial, reader) = (self.serial.to_string(), self.reader.to_string());
        let parts = [&serial, &self.nonce, &reader, &self.shell, &self.prompt, &flags, &self.mark];
        option::value(
            &self.pin.pane_id,
            self.pin.kernel_pid().unwrap_or(0),
            &parts.map(String::as_str),
        )
    }

    pub(super) fn tagging(&self, id: PaneId) -> Command {
        Command::new("set-option").arg("-p").target(id).arg(TAG).arg(self.value())
    }

    pub(super) fn side_file(&self, client: &Client) -> Option<SideFile> {
        let file =
            SideFile::of(&self.pin, &client.settings.address.folder(), Use::Output(self.serial));
        file.filter(|_| self.has_file)
    }

    /// The file that gets all that the pane prints from the command's start.
    pub fn file(&self, client: &Client) -> Option<PathBuf> {
        self.side_file(client).map(|file| file.path().into())
    }

    /// Whether a pipe of ours is open on the pane. It asks only the kernel.
    pub fn is_being_copied(&self) -> bool {
        if let Some(known) = self.pipe_reader.get() {
            return known.surely_runs();
        }
        let place = self.pin.seal.zip(self.pin.target().ok()).filter(|_| self.has_file);
        let found = place.and_then(|(seal, id)| pipe::own_reader(&seal.server, id));
        found.is_some_and(|process| self.pipe_reader.set(process).is_ok())
    }

    /// Closes the pane's pipe, unless that is a user's or a later command's by now.
    pub fn stop_copying(&self, client: &Client) -> Result<()> {
        if !self.is_being_copied() {
            return Ok(());
        }
        let prover = Prover::new(client, 1);
        let bound = prover.bind(&self.pin, &[], Demand::LIVE)?;
        let start = option::value(
            bound.target.id,
            self.pin.kernel_pid().unwrap_or(0),
            &[&self.serial.to_string()],
        );
        let is_latest = format!("#{{m:{start}:*,{}}}", tag::format(TAG));
        let mut script = Script::new()?;
        script.guarded(
            &bound.guard().require(&is_latest, "1"),
            &[pipe::close(bound.target.id)],
            &[],
        )?;
        prover.act(&bound, script).map(drop)
    }

    /// Whether `output` has the mark that the shell prints just before it runs the command.
    pub(super) fn begins_in(&self, output: &[u8]) -> bool {
        memchr::memmem::find(output, format!("pp{}", self.nonce).as_bytes()).is_some()
    }

    /// Whether its line has just been entered, and the shell has yet to start on it.
    ///
    /// Until that line has passed through tmux and the terminal, the kernel shows an idle shell.
    pub(super) fn is_on_its_way(&self, client: &Client) -> bool {
        let Some(file) = self.file(client) else { return false };
        let may_be_only_echo = std::fs::metadata(&file).is_ok_and(|it| {
            let age = it.modified().ok().and_then(|time| time.elapsed().ok());
            it.len() < LONGEST_ECHO && age.is_some_and(|age| age < SLOWEST_PASSAGE)
        });
        may_be_only_echo && std::fs::read(file).is_ok_and(|output| !self.begins_in(&output))
    }

    /// The continuation prompt that the shell gave with its status. `None` if it has given none.
    pub(super) fn reported_continuation(&self, client: &Client) -> Option<String> {
        let mut file = File::open(self.file(client)?).ok()?;
        _ = file.seek(SeekFrom::End(-(64 << 10)));
        let mut tail = Vec::new();
        file.read_to_end(&mut tail).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let (_, line) = tail.rsplit_once(&end_mark(&self.nonce))?;
        Some(line.lines().next()?.split_once(' ')?.1.into())
    }
}
