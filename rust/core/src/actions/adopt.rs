//! Taking up a pane that already carries a key.

use super::spawn::key_tag;
use crate::bound::{Demand, Prover};
use crate::{Client, Pin, Result};

impl Client {
    /// The live pane that carries `key`, a key and its variable, if there is one.
    ///
    /// It is tagged with the key, so that a respawn keeps it, and claimed if it has no owner.
    pub fn adopt(
        &self,
        key: &(String, String),
        owner: Option<&str>,
        witnesses: &[Pin],
    ) -> Result<Option<Pin>> {
        let Some((pin, is_tagged)) = self.carrier(&key.0, &key.1, owner)? else { return Ok(None) };
        let prover = Prover::new(self, 1);
        let bound = prover.bind(&pin, witnesses, Demand::LIVE.proven())?;
        if !is_tagged {
            prover.act_once(&bound, &[key_tag(bound.target.id, key)])?;
        }
        match owner {
            Some(_) if pin.owner.is_none() => self.claim(&pin, owner, witnesses).map(Some),
            _ => Ok(Some(pin)),
        }
    }
}
