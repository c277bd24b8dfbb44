//! The files of a process, from `/proc`.

use std::path::PathBuf;

pub(crate) fn working_directory(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub(crate) fn descriptors(pid: u32) -> Vec<i32> {
    let listed = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    listed.filter_map(|item| item.file_name().to_str()?.parse().ok()).collect()
}

/// Returns the path of an open file, or `None` if it has no path, such as a pipe.
pub(crate) fn open_file(pid: u32, descriptor: i32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok().filter(|it| it.is_absolute())
}

/// Returns a path to the file that `pid` runs, which stays valid even if that file is replaced.
pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    Some(format!("/proc/{pid}/exe").into())
}
