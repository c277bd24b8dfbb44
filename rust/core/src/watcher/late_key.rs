//! Decides what to report when a pane gets its key tag after it was first listed.
//!
//! That happens when a listing comes between the creation of a pane and its tagging, and when
//! `ensure` adopts a pane. Until there is a tag, a caller who asks for the pane's key gets the one
//! in its process's environment. So the caller may have the key already, and the tag is no change.

use super::diff::Kind;
use super::tracker::Event;
use crate::identity::program::{KEY_VARIABLE, exported};

/// Corrects a `changed` event in which a key tag appears. Returns false if it should be dropped.
pub(super) fn reconcile(event: &mut Event) -> bool {
    let (Kind::Changed, Some(before), Some(pane)) = (event.kind, &event.before, &event.pane) else {
        return true;
    };
    let (None, Some(key)) = (&before.row.key, &pane.row.key) else { return true };
    let earlier_key = match before.process() {
        Ok(Some(process)) if !before.origin.has_given_no_key() => {
            exported(process, KEY_VARIABLE).flatten()
        }
        _ => None,
    };
    event.had_no_key = earlier_key.is_none();
    earlier_key.as_ref() != Some(key)
        || (&before.row.owner, &before.row.fields) != (&pane.row.owner, &pane.row.fields)
}
