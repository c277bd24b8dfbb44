//! The Unix sockets that a process holds.

/// Each socket goes by a number that is unique among those that are open.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sockets {
    /// All the sockets that the process holds.
    pub open: Vec<u64>,
    /// The sockets on which it takes connections.
    pub listening: Vec<u64>,
    /// For each connection that it has accepted, the client's socket if the kernel names it.
    pub clients: Vec<Option<u64>>,
}
