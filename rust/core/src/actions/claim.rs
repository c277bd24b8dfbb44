//! Setting a pane's owner, by compare and set.

use crate::bound::{Demand, Prover};
use crate::{Change, Client, Error, Pin, Proof, Result, limits, tag};

impl Client {
    /// Gives the occupant to `owner`, or to nobody. A pin that names no owner must have none.
    pub fn claim(&self, pin: &Pin, owner: Option<&str>, witnesses: &[Pin]) -> Result<Pin> {
        owner.map_or(Ok(()), |owner| limits::name("owner", owner))?;
        let prover = Prover::new(self, 1);
        let bound = prover.bind(pin, witnesses, Demand::LIVE)?;
        if let Some(pane) = bound.target.pane.clone().filter(|pane| pane.row.owner != pin.owner) {
            return Err(Error::unproven(pin, Proof::Changed(Change::Owner, pane)));
        }
        prover.act_once(&bound, &[tag::set(tag::OWNER, bound.target.id, owner.as_slice())])?;
        Ok(Pin { owner: owner.map(String::from), ..bound.target.pin })
    }
}
