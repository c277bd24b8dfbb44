//! The files that are kept for occupants beside their server's socket, and their removal.
//!
//! Each is named `.paneproof-USE-SERVERPID-STARTED-PANE-PID`. Its first line is `1 realm REALM -`,
//! which says in which host, boot and pid namespace those pids are valid.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::pin::Pin;
use crate::os::{self, Distance, Process, Realm};
use crate::tmux::{Address, PaneId};

const PREFIX: &str = ".paneproof-";
/// The outputs of this many commands are kept, since a caller may read one after the next has
/// begun.
pub(crate) const OUTPUTS: u32 = 4;
/// One pane in this many also sweeps away the files of its own server's past occupants.
const SWEEPING_PANES: u32 = 16;
/// How long a file is kept for an ended occupant while the server runs, since the server may still
/// show the dead pane.
const KEPT_FOR_DEAD_PANE: Duration = Duration::from_secs(3600);

/// What a file holds.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Claims,
    /// What the command with this serial number printed.
    Output(u32),
}

pub(crate) struct SideFile {
    path: PathBuf,
    realm: Realm,
    /// The server's pid, and the pane's number.
    server: u32,
    pane: u32,
}

fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

impl SideFile {
    /// Returns the file for a full pin. `directory` is the directory of its server's socket.
    pub fn of(pin: &Pin, directory: &Path, purpose: Use) -> Option<Self> {
        let (server, pane, pid) = (pin.seal?.server, pin.target().ok()?.0, pin.kernel_pid()?);
        let purpose = match purpose {
            Use::Claims => "claims".into(),
            Use::Output(serial) => format!("output{}", serial % OUTPUTS),
        };
        let name = format!("{PREFIX}{purpose}-{}-{}-{pane}-{pid}", server.pid, server.started);
        // The pids of a hidden server belong to no realm that is known.
        let realm = if server.birth.is_some() { server.realm } else { Realm::UNKNOWN };
        Some(Self { path: directory.join(name), realm, server: server.pid, pane })
    }

    /// Returns the pane whose claims are in the file with this name, if it is a claim record.
    pub fn claimed_pane(name: &OsStr) -> Option<PaneId> {
        let name = name.to_str().filter(|it| it.starts_with(&format!("{PREFIX}claims-")))?;
        numbers_in(name).map(|(_, pane, _)| PaneId(pane))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn read(&self) -> io::Result<String> {
        io::read_to_string(open(&self.path, File::options().read(true))?)
    }

    /// Appends `text`, and creates the file if need be. Creating one also sweeps the directory of
    /// files that are no longer needed.
    pub fn append(&self, text: &str) -> io::Result<()> {
        // In a directory such as /tmp, Linux may refuse to "create" another user's existing file.
        let mut file = open(&self.path, File::options().append(true))
            .or_else(|_| open(&self.path, File::options().append(true).create(true)))?;
        if file.metadata()?.len() > 0 {
            return file.write_all(text.as_bytes());
        }
        file.write_all(format!("{}{text}", self.heading()).as_bytes())?;
        let skipped = Some(self.server).filter(|_| !self.pane.is_multiple_of(SWEEPING_PANES));
        self.path.parent().inspect(|directory| sweep(directory, skipped));
        Ok(())
    }

    /// Replaces the file with a new one that holds only the heading. A reader of the old file is
    /// not disturbed.
    pub fn renew(&self) -> io::Result<()> {
        if fs::remove_file(&self.path).is_err() {
            return self.append("");
        }
        let mut file = open(&self.path, File::options().append(true).create_new(true))?;
        file.write_all(self.heading().as_bytes())
    }

    /// Gives those who may use `socket`, and no others, access to a file that this user has just
    /// made.
    pub fn share_like(&self, socket: &Path) -> io::Result<()> {
        let (file, socket) = (open(&self.path, File::options().read(true))?, socket.metadata()?);
        // Somebody may have put a hard link to another file in its place.
        if file.metadata()?.nlink() != 1 {
            return Ok(());
        }
        let has_group = fchown(&file, Some(socket.uid()), Some(socket.gid()))
            .or_else(|_| fchown(&file, None, Some(socket.gid())))
            .is_ok();
        let allowed = |write: u32| if socket.mode() & write == 0 { 0 } else { write | write << 1 };
        let group = if has_group { allowed(0o020) } else { 0 };
        // Permissions for others do not apply to the file's group, so the group gets them too.
        let everybody = allowed(0o002) | allowed(0o002) << 3;
        file.set_permissions(fs::Permissions::from_mode(0o600 | group | everybody))
    }

    fn heading(&self) -> String {
        format!("1 realm {} -\n", self.realm)
    }

    /// Removes all of an occupant's files. Call this once none of its processes runs.
    pub fn remove_all(pin: &Pin, directory: &Path) {
        let uses = (0..OUTPUTS).map(Use::Output).chain([Use::Claims]);
        for file in uses.filter_map(|purpose| Self::of(pin, directory, purpose)) {
            _ = fs::remove_file(file.path);
        }
    }
}

/// Removes the files of occupants that have left nothing running. The files of `skipped_server` are
/// left alone.
pub(crate) fn sweep(directory: &Path, skipped_server: Option<u32>) {
    let mut heirs = None;
    for item in fs::read_dir(directory).into_iter().flatten().flatten() {
        let Some((server, pane, pid)) = item.file_name().to_str().and_then(numbers_in) else {
            continue;
        };
        if Some(server) == skipped_server {
            continue;
        }
        let has_ended = |pid| matches!(Process::at(pid), Ok(None));
        let age = || item.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_useless = match realm_of(&item.path()).distance(Realm::here()) {
            Distance::Elsewhere => false,
            Distance::EarlierBoot => true,
            Distance::Here => {
                has_ended(pid)
                    && (has_ended(server) || age().is_some_and(|it| it > KEPT_FOR_DEAD_PANE))
                    && heirs.get_or_insert_with(all_heirs).as_ref().is_ok_and(|heirs| {
                        !heirs.iter().any(|it| it.session == pid || it.pane == Some((server, pane)))
                    })
            }
        };
        if is_useless {
            _ = fs::remove_file(item.path());
        }
    }
}

/// The server's pid, the pane's number and the occupant's pid in a file's name.
fn numbers_in(name: &str) -> Option<(u32, u32, u32)> {
    let [_, server, _, pane, pid] = *Vec::from_iter(name.strip_prefix(PREFIX)?.split('-')) else {
        return None;
    };
    Some((server.parse().ok()?, pane.parse().ok()?, pid.parse().ok()?))
}

/// Reads the realm in a file's heading. A file from version 0.3 has none, and counts as belonging
/// to this realm.
fn realm_of(path: &Path) -> Realm {
    let mut line = String::new();
    let file = open(path, File::options().read(true));
    if file.and_then(|it| BufReader::new(it.take(128)).read_line(&mut line)).is_err() {
        return Realm::UNKNOWN;
    }
    match *Vec::from_iter(line.split(' ')) {
        ["1", "realm", realm, _] => Realm::parse(realm).unwrap_or(Realm::UNKNOWN),
        _ => Realm::here(),
    }
}

/// The facts that may tie a running process to an occupant that has ended.
struct Heir {
    session: u32,
    /// The server's pid and the pane's number in the process's environment.
    pane: Option<(u32, u32)>,
}

fn all_heirs() -> io::Result<Vec<Heir>> {
    let running = os::table(os::has_session)?.into_iter().filter(|entry| !entry.ended);
    let heir = |entry: os::Entry| {
        let variables = os::environment(entry.pid).ok().flatten().unwrap_or_default();
        let pane = Address::pane_in(&variables).map(|(server, id)| (server, id.0));
        Heir { session: entry.session, pane }
    };
    Ok(running.map(heir).collect())
}
