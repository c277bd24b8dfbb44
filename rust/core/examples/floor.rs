//! The benchmark's floor: a bare client that sends paneproof's request and discards the reply.
//!
//! Run as `floor SOCKET`. For each line of input, `all` or a pane id, it makes one request and
//! prints the nanoseconds that took and the bytes that came back.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use paneproof_core::tmux::rows::{Query, Scope};
use paneproof_core::tmux::wire::Conversation;
use paneproof_core::tmux::{Nonce, PaneId};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let socket = std::env::args_os().nth(1).ok_or("usage: floor SOCKET")?;
    let mut buffer = vec![0; 16 << 20];
    for line in io::stdin().lines() {
        let scope = PaneId::parse(line?.as_bytes()).map_or(Scope::All, Scope::One);
        let query = Query { nonce: Nonce("0123456789abcdef".into()), scope, fields: &[] };
        let (request, end) = (Conversation::new(&query.argv()?, b"", 0).outgoing, query.end());

        let start = Instant::now();
        let (mut stream, mut length) = (UnixStream::connect(&socket)?, 0usize);
        stream.write_all(&request)?;
        while memchr::memmem::find(&buffer[length.saturating_sub(64)..length], end.as_bytes())
            .is_none()
        {
            length += Some(stream.read(&mut buffer[length..])?)
                .filter(|&read| read > 0)
                .ok_or("cut short")?;
        }
        drop(stream);
        println!("{} {length}", start.elapsed().as_nanos());
    }
    Ok(())
}
