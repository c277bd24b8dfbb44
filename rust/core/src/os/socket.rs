//! The Unix sockets that a process holds.

/// A process's sockets. Each is identified by a number that is unique among open sockets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sockets {
    /// All the sockets that the process holds.
    pub open: Vec<u64>,
    /// The sockets on which the process listens.
    pub listening: Vec<u64>,
    /// For each connection that the process has accepted, the client's socket if the kernel names
    /// it.
    pub clients: Vec<Option<u64>>,
}
