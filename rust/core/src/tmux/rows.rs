//! The queries that list panes, and the strict parser of their answers.

use super::option::{self, KEY, OWNER};
use super::pane_id::PaneId;
use super::quote;
use super::request::{Command, Nonce, Reply};
use crate::fault::{self, Unavailable, Why};
use crate::os::Exit;
use crate::text::number;

const OLDEST: (u32, u32) = (3, 2);
/// The last word of the line about the server. That line ends a listing.
const DONE: &str = "done";
/// The last frame of an answer about one pane. In such an answer, the server's line comes first.
const END: &str = "end";

/// What tmux believes of a pane's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The pane's terminal is open.
    Open,
    /// The pane's terminal is closed. The process may still be running.
    Closed,
    /// tmux has collected the process, or the pane never had one.
    Ended(Exit),
}

/// What tmux says of one pane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The pane.
    pub id: PaneId,
    /// The pid of the pane's process, which is stale once that has ended; 0 for an empty pane.
    pub pid: u32,
    /// tmux gave no pid, as 3.8 does for a closed pane. `pid` is then the one that the pane's tag
    /// names or the process table shows, or else 0.
    pub forgot_pid: bool,
    /// What tmux believes of that process.
    pub state: State,
    /// The number of a session that has the pane.
    pub session: u32,
    /// The number of the pane's window.
    pub window: u32,
    /// The owner, if the pane's tag is bound to this occupant.
    pub owner: Option<String>,
    /// The key, if the pane's tag is bound to this occupant.
    pub key: Option<String>,
    /// The value of each format that was asked for.
    pub fields: Vec<Vec<u8>>,
}

/// One complete, well-formed answer.
#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    /// The server's pid, in its own namespace.
    pub pid: u32,
    /// The server's `start_time`.
    pub started: u64,
    /// The server's version, as it gives it.
    pub version: String,
    /// The rows; a linked window's panes come once for each link.
    pub rows: Vec<Row>,
}

/// Which panes a query is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every pane. tmux fails to answer this if there is none.
    All,
    /// The current pane of each session.
    Sessions,
    /// One pane. The fields must not hold `%`, which `display-message` treats as a date format.
    One(PaneId),
}

/// A query about some of the server's panes.
pub struct Query<'a> {
    /// The nonce that frames the answer.
    pub nonce: Nonce,
    /// Which panes to list.
    pub scope: Scope,
    /// Further formats, each from [`quote::field`].
    pub fields: &'a [String],
}

impl Query<'_> {
    /// Returns the arguments that send the query.
    pub fn argv(&self) -> fault::Result<Vec<Vec<u8>>> {
        Command::argv(&self.commands())
    }

    /// Returns the query's two commands: one prints the rows, and one a line about the server.
    ///
    /// The server's line shows that a listing is complete. Printing twice also makes the server
    /// send its output at once, without waiting for the client.
    pub(crate) fn commands(&self) -> Vec<Command> {
        // The state is last, and a conditional, so it comes out blank whenever tmux 3.7 has run
        // out of time anywhere in the row.
        const STATE: &str = "#{?pane_dead,#{pane_dead_status}/#{pane_dead_signal},open}";
        let facts = format!(
            "#D #{{pane_pid}} #{{session_id}} #{{window_id}} #{{{OWNER}}} #{{{KEY}}} {STATE}"
        );
        let parts: Vec<&str> = self.fields.iter().chain([&facts]).map(String::as_str).collect();
        let row = self.nonce.frame(&parts);
        let server =
            self.nonce.print(&format!("tmux #{{version}} #{{pid}} #{{start_time}} {DONE}"));
        match self.scope {
            Scope::All => vec![Command::new("list-panes").args(["-a", "-F"]).arg(row), server],
            Scope::Sessions => vec![Command::new("list-sessions").arg("-F").arg(row), server],
            // The server's line comes first here, so that a hook on `display-message` cannot delay
            // the answer.
            Scope::One(id) => {
                let show = Command::new("display-message").arg("-p").target(id);
                vec![server, show.arg(format!("{row}{}", self.nonce.frame(&[END])))]
            }
        }
    }

    /// The last bytes of a whole answer.
    pub fn end(&self) -> String {
        let last = if matches!(self.scope, Scope::One(_)) { END } else { DONE };
        format!("{last}{}>\n", self.nonce.0)
    }

    /// Removes and returns everything in `reply` that follows this query's answer.
    pub(crate) fn cut_after_answer(&self, reply: &mut Reply) -> Vec<u8> {
        let end = self.end();
        let found = memchr::memmem::find(&reply.output, end.as_bytes());
        found.map(|at| reply.output.split_off(at + end.len())).unwrap_or_default()
    }

    /// Reads the reply. Anything short of a whole answer is an error, never a shorter list.
    pub fn parse(&self, reply: &Reply) -> Result<Answer, Unavailable> {
        let (mut frames, mut parts) = (self.nonce.frames(&reply.output), Vec::new());
        let mut next = |parts: &mut _| frames.next(parts).ok_or_else(|| reply.failure());
        let is_server = |parts: &[&[u8]]| parts.len() == 1 && parts[0].starts_with(b"tmux ");
        next(&mut parts)?;
        let Scope::One(id) = self.scope else {
            let mut rows = Vec::with_capacity(reply.output.len() / 64);
            while !is_server(&parts) {
                rows.push(self.row(&parts));
                next(&mut parts)?;
            }
            let (server, rows) = (server(&parts)?, rows.into_iter().collect::<Option<Vec<_>>>());
            let rows = rows.filter(|rows| !rows.is_empty() || self.scope == Scope::Sessions);
            return Ok(Answer { rows: rows.ok_or_else(|| malformed("row"))?, ..server });
        };

        let mut answer = server(&parts)?;
        next(&mut parts)?;
        if !parts.last().is_some_and(|facts| is_absent(facts, id)) {
            answer
                .rows
                .push(self.row(&parts).filter(|row| row.id == id).ok_or_else(|| malformed("row"))?);
        }
        next(&mut parts)?;
        if parts == [END.as_bytes()] { Ok(answer) } else { Err(malformed("end")) }
    }

    /// Parses a frame, which holds the requested fields and then the standard facts.
    fn row(&self, parts: &[&[u8]]) -> Option<Row> {
        let (facts, fields) = parts.split_last()?;
        row(facts, fields).filter(|_| fields.len() == self.fields.len())
    }
}

/// Whether `facts` show that the pane does not exist. A missing target leaves every fact blank. A
/// pane that was closed in this turn of the server's loop lacks only its session.
fn is_absent(facts: &[u8], id: PaneId) -> bool {
    match facts.splitn(5, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
        [b"", b"", b"", b"", rest] => rest.ends_with(b" open"),
        [pane, _, b"", [b'@', ..], _] => PaneId::parse(pane) == Some(id),
        _ => false,
    }
}

/// Parses the line about the server into an answer with no rows yet.
fn server(parts: &[&[u8]]) -> Result<Answer, Unavailable> {
    let words: Vec<_> = parts.iter().flat_map(|part| part.split(|&byte| byte == b' ')).collect();
    let bad = || malformed("line about the server");
    let words = words.strip_suffix(&[DONE.as_bytes()]).ok_or_else(bad)?;
    let [b"tmux", version, pid, started] = words[..] else { return Err(bad()) };
    release(version)?;
    let (pid, started) = number(pid).zip(number(started)).ok_or_else(bad)?;
    Ok(Answer { pid, started, version: String::from_utf8_lossy(version).into(), rows: Vec::new() })
}

fn row(facts: &[u8], fields: &[&[u8]]) -> Option<Row> {
    let (facts, state) = facts.split_at(memchr::memrchr(b' ', facts)?);
    let mut facts = facts.splitn(5, |&byte| byte == b' ');
    let (id, pid) = (PaneId::parse(facts.next()?)?, facts.next()?);
    let session = number(facts.next()?.strip_prefix(b"$")?)?;
    let window = number(facts.next()?.strip_prefix(b"@")?)?;
    let mut tags = facts.next()?.splitn(2, |&byte| byte == b' ');
    let (tag, forgot_pid) = (tags.next()?, pid.is_empty());
    let pid = match forgot_pid {
        true => option::split(tag).filter(|tag| tag.id == id).map_or(0, |tag| tag.pid),
        false => number(pid)?,
    };
    let state = match &state[1..] {
        b"open" | b"/" if forgot_pid => State::Closed,
        b"open" | b"/" if pid == 0 => State::Ended(Exit::Unknown),
        b"open" => State::Open,
        b"/" => State::Closed,
        [b'/', name @ ..] => State::Ended(signal(name).map_or(Exit::Unknown, Exit::Signal)),
        exited => State::Ended(Exit::Status(number(exited.strip_suffix(b"/")?)?)),
    };
    let owner = option::text(tag, id, pid);
    let key = tags.next().and_then(|tag| option::parts(tag, id, pid)?.into_iter().next());
    let fields = fields.iter().map(|field| quote::unescape(field)).collect();
    Some(Row { id, pid, forgot_pid, state, session, window, owner, key, fields })
}

/// Parses a signal. tmux gives its number, or its name on the BSDs and macOS, where the names below
/// are the signals 1 to 31.
fn signal(text: &[u8]) -> Option<i32> {
    const NAMES: &str = "hup int quit ill trap abrt emt fpe kill bus segv sys pipe alrm term urg \
        stop tstp cont chld ttin ttou io xcpu xfsz vtalrm prof winch info usr1 usr2";
    let mut numbered = NAMES.split(' ').zip(1..);
    number(text).or_else(|| Some(numbered.find(|it| text.eq_ignore_ascii_case(it.0.as_bytes()))?.1))
}

fn malformed(what: &str) -> Unavailable {
    Why::MalformedSnapshot.because(format!("the reply holds a malformed {what}"))
}

/// Parses the release in a version such as `3.3a` or `next-3.8`, and refuses one that is too old.
/// `master` and OpenBSD's versions count as the newest.
pub(crate) fn release(version: &[u8]) -> Result<(u32, u32), Unavailable> {
    let numbered = version.strip_prefix(b"next-").unwrap_or(version);
    let mut numbers = numbered.split(|byte| !byte.is_ascii_digit()).map(number);
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(release) if release < OLDEST => Err(Why::UnsupportedVersion.because(format!(
            "tmux {} is too old; paneproof needs 3.2 or later",
            version.escape_ascii()
        ))),
        release => Ok(release.unwrap_or((u32::MAX, 0))),
    }
}
