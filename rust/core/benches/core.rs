//! The pure hot paths, and the process table.

use std::hint::black_box;

use criterion::Criterion;
use paneproof_core::aliases::Terminal;
use paneproof_core::os;
use paneproof_core::tmux::rows::{Query, Scope};
use paneproof_core::tmux::{Nonce, Reply};
use paneproof_core::{aliases, watcher};

const PANES: u32 = 1000;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();

    let query = Query { nonce: Nonce("0123456789abcdef".into()), scope: Scope::All, fields: &[] };
    let rows = (0..PANES).map(|n| format!("%{n} {0} $0 @{n} 1:%{n}:{0}:team open", n + 100));
    let lines = rows.chain(["tmux 3.4 1 1 done".into()]);
    let output = lines.flat_map(|line| (query.nonce.frame(&[&line]) + "\n").into_bytes()).collect();
    let reply = Reply { output, errors: Vec::new() };
    criterion
        .bench_function("parse 1,000 rows", |b| b.iter(|| query.parse(black_box(&reply)).unwrap()));

    criterion.bench_function("read the process table", |b| b.iter(|| os::table(|_| true).unwrap()));

    let old = query.parse(&reply).unwrap().rows;
    let mut new = old.clone();
    new[500].pid = 1;
    criterion.bench_function("diff 1,000 rows", |b| {
        b.iter(|| assert_eq!(watcher::diff(&old, &new).len(), 1))
    });

    let key = |prefix, n| Some(format!("{prefix}{n}"));
    let terminal = |n| Terminal {
        id: format!("t{n}"),
        exported: key("a", n),
        shown: key("b", n),
        connected: true,
    };
    let terminals: Vec<_> = (0..PANES).map(terminal).collect();
    let mut aliases = aliases::Aliases::default();
    aliases.sync(&[], &terminals).unwrap();
    let mut moved = [terminal(500)];
    criterion.bench_function("follow one of 1,000 terminals", |b| {
        b.iter(|| {
            moved[0].shown =
                if moved[0].shown == key("b", 500) { key("c", 500) } else { key("b", 500) };
            assert_eq!(aliases.sync(&["t500"], &moved).unwrap().moves.len(), 1)
        })
    });

    criterion.final_summary();
}
