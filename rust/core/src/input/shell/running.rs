//! The record of the latest command in a pane, by which any process can wait for its end.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

use super::dash::Prompts;
use super::quoting::end_mark;
use crate::identity::side_file::{SideFile, Use};
use crate::identity::{Pin, tag};
use crate::output::{self, pipe};
use crate::proof::{Client, Demand, Prover, Result, Script};
use crate::tmux::option;

pub(super) const TAG: &str = "@paneproof-command";
/// An entered line reaches the shell within this time.
const SLOWEST_PASSAGE: Duration = Duration::from_secs(1);
/// A shell echoes fewer bytes than this while it takes a command.
const LONGEST_ECHO: u64 = 4 << 20;

/// A command that has been entered, and may have ended.
#[derive(Clone, Debug)]
pub struct RunningCommand {
    /// The full pin of the pane's occupant.
    pub pin: Pin,
    /// The random word in the command's two marks.
    pub nonce: String,
    /// The place in the pane's output just before the command.
    pub mark: String,
    /// Counts the commands of this occupant.
    pub(super) serial: u32,
    /// The pid of the command's shell, or of the relay in front of it; 0 if that cannot be seen.
    pub reader: u32,
    /// The reader is the pane's program, so the pane ends with the reader's exit status.
    pub ends_pane: bool,
    /// The name of the shell.
    pub shell: String,
    /// The prompt at which the command was entered, without spaces.
    pub(super) prompt: String,
    /// The command uses `exec` or `exit`, so another shell may show the next prompt.
    pub(super) may_exec: bool,
    /// The output is copied to a file. This is false if, say, a user's `pipe-pane` was in the way.
    pub(super) has_file: bool,
}

impl RunningCommand {
    /// Returns the latest command of a live or dead occupant, if it has had one.
    pub fn latest(client: &Client, pin: &Pin) -> Result<Option<Self>> {
        let (bound, [value]) =
            Prover::new(client, 1).facts(pin, &[], [&tag::format(TAG)], Demand::LIVE_OR_DEAD)?;
        Ok(Self::parse(&value, &bound.target.pin))
    }

    /// Parses the value of the command's tag. Returns `None` if it names another occupant.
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
        })
    }

    /// Returns the value of the command's tag.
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

    pub(super) fn side_file(&self, client: &Client) -> Option<SideFile> {
        let file =
            SideFile::of(&self.pin, &client.settings.address.directory(), Use::Output(self.serial));
        file.filter(|_| self.has_file)
    }

    /// Returns the file that gets everything the pane prints from the command's start.
    pub fn file(&self, client: &Client) -> Option<PathBuf> {
        self.side_file(client).map(|file| file.path().into())
    }

    /// Asks the kernel whether a pipe of ours is open on the pane.
    pub fn is_being_copied(&self) -> bool {
        let place = self.pin.seal.zip(self.pin.target().ok()).filter(|_| self.has_file);
        place.is_some_and(|(seal, id)| pipe::own_reader(&seal.server, id).is_some())
    }

    /// Closes the pane's pipe, unless that is a user's or a later command's by now.
    pub fn stop_copying(&self, client: &Client) -> Result<()> {
        if !self.is_being_copied() {
            return Ok(());
        }
        let prover = Prover::new(client, 1);
        let bound = prover.bind(&self.pin, &[], Demand::LIVE)?;
        let is_latest = format!("#{{m:*:{}:*,{}}}", self.nonce, tag::format(TAG));
        let mut script = Script::new()?;
        script.guarded(
            &bound.guard().require(&is_latest, "1"),
            &[pipe::close(bound.target.id)],
            &[],
        )?;
        prover.act(&bound, script).map(drop)
    }

    /// Whether `output` has the mark that the shell prints just before it runs the command.
    fn begins_in(&self, output: &[u8]) -> bool {
        memchr::memmem::find(output, format!("pp{}", self.nonce).as_bytes()).is_some()
    }

    /// Whether the command has just been entered, and the shell has yet to start on it.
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

    /// Whether the shell has started the command. Until then its editor may still be reading the
    /// line.
    pub(super) fn has_begun(&self, client: &Client) -> Result<bool> {
        let reading = output::read(client, &self.pin, Some(&self.mark.parse()?))?;
        let is_in_copy = |file| std::fs::read(file).is_ok_and(|it| self.begins_in(&it));
        Ok(self.begins_in(&reading.text) || self.file(client).map_or(reading.is_lost, is_in_copy))
    }

    /// Returns what follows the end mark on its line, from the output file or else from the screen.
    pub(super) fn ending(&self, client: &Client) -> Option<String> {
        let find = |output: Vec<u8>| {
            let output = String::from_utf8_lossy(&output);
            Some(output.rsplit_once(&end_mark(&self.nonce))?.1.lines().next()?.into())
        };
        let copied = self.file(client).and_then(|path| {
            let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
            _ = file.seek(SeekFrom::End(-(64 << 10)));
            file.read_to_end(&mut tail).ok().and_then(|_| find(tail))
        });
        copied.or_else(|| {
            find(output::read(client, &self.pin, Some(&self.mark.parse().ok()?)).ok()?.text)
        })
    }

    /// The prompts that a shell without an editor has printed with its status.
    pub(super) fn reported_prompts(&self, client: &Client) -> Option<Prompts> {
        let ending = self.ending(client)?;
        let (main, continuation) = ending.split_once(&self.nonce)?.1.split_once(&self.nonce)?;
        Some(Prompts { main: main.into(), continuation: continuation.into() })
    }
}
