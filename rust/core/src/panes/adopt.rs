//! Adopting a pane that already carries a key.

use super::claim::{claim, unless_killed};
use super::key::find_by_key;
use crate::identity::{Pin, tag};
use crate::proof::{Client, Demand, Prover, Result};

/// Returns the live pane that carries `key`, as a tag or in the environment variable `variable`.
///
/// The pane is tagged with the key, so that a respawn keeps the key, and is claimed for `owner` if
/// it has no owner. `program` is what the caller would start if no pane is found.
pub fn adopt(
    client: &Client,
    key: &str,
    variable: &str,
    owner: Option<&str>,
    program: Option<&str>,
    witnesses: &[Pin],
) -> Result<Option<Pin>> {
    let Some((pin, is_tagged)) = find_by_key(client, key, variable, owner, program)? else {
        return Ok(None);
    };
    let prover = Prover::new(client, 1);
    let bound = prover.bind(&pin, witnesses, Demand::LIVE)?;
    let tagging = (!is_tagged).then(|| tag::set(tag::KEY, bound.target.id, &[key, variable]));
    unless_killed(&prover, &bound, tagging.as_slice())?;
    match owner {
        Some(_) if pin.owner.is_none() => claim(client, &pin, owner, witnesses).map(Some),
        _ => Ok(Some(pin)),
    }
}
