//! Finding panes by their names.

use crate::identity::Snapshot;
use crate::proof::{self, Client, Result};
use crate::tmux::quote;
use crate::tmux::rows::Scope;

/// Whether the name that tmux has `stored` is `name`. tmux stores most names with backslash
/// escapes, and some as they were given.
pub(crate) fn is_named(stored: &[u8], name: &str) -> bool {
    stored == name.as_bytes() || quote::unescape(stored) == name.as_bytes()
}

/// Lists each pane that has exactly these session, window and owner names once, with `fields`.
pub fn find(
    client: &Client,
    session: Option<&str>,
    window: Option<&str>,
    owner: Option<&str>,
    fields: &[String],
) -> Result<Snapshot> {
    let wanted = [("#{session_name}", session), ("#{window_name}", window)];
    let (formats, names): (Vec<_>, Vec<_>) =
        wanted.into_iter().filter_map(|(format, name)| Some((format, name?))).unzip();
    let asked = [proof::fields(fields)?, proof::fields(&formats)?].concat();
    let mut listing = client.ask(Scope::All, &asked, client.deadline())?;
    listing.rows.retain_mut(|row| {
        let stored = row.fields.split_off(fields.len());
        stored.iter().zip(&names).all(|(stored, name)| is_named(stored, name))
            && owner.is_none_or(|owner| row.owner.as_deref() == Some(owner))
    });
    Ok(Snapshot::new(listing.origin, listing.rows)?)
}
