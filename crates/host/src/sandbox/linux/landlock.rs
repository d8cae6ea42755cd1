//! The sandbox `landlock`, for machines that allow no namespace.
//!
//! Landlock forbids every path outside the view. A seccomp filter closes what Landlock leaves open, such as sockets,
//! and hands to the broker the calls whose answer depends on their path.

use std::io::{self, IsTerminal};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::mpsc;

use camino::{Utf8Path, Utf8PathBuf};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::{broker::Broker, filter, privileges, restarts};
use crate::parallel;
use crate::sandbox::view::{Mount, View};

/// Linux 5.19. The first version forbids every rename between folders, which builds need.
const OLDEST: ABI = ABI::V2;
/// The first version that keeps a command from the machine's Unix sockets.
const GUARDS_SOCKETS: ABI = ABI::V9;

pub(super) fn run(view: &View, command: &mut Command) -> io::Result<i32> {
    let requiring =
        |abi| Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::from_all(abi));
    requiring(OLDEST).map_err(|_| io::Error::other("Landlock is off, or the kernel is older than Linux 5.19"))?;
    let gaps =
        filter::Gaps { truncation: requiring(ABI::V3).is_err(), unix_sockets: requiring(GUARDS_SOCKETS).is_err() };
    let rules = rules(view).map_err(io::Error::other)?;
    privileges::give_up()?;
    // The broker knows the command's processes by their descent from this one.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let (sender, listener) = mpsc::channel();
    let broker = Broker::new(view);
    std::thread::spawn(move || listener.recv().map(|listener| broker.serve(&listener)));
    let (to_tracer, to_command) = UnixStream::pair()?;
    // Both restrictions hold for one thread and its children. That thread ends at once, and the broker stays free.
    let start = || {
        rules.restrict_self().map_err(io::Error::other)?;
        sender.send(filter::install(view.has_network, gaps)?).map_err(io::Error::other)?;
        restarts::spawn_traced(command, to_tracer)
    };
    let (traced, child) = std::thread::scope(|scope| {
        let starting = scope.spawn(start);
        (restarts::trace(to_command), parallel::result_of(starting))
    });
    let child = child?;
    traced.and_then(|()| privileges::wait_for(child.cast_signed()))
}

fn rules(view: &View) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(GUARDS_SOCKETS);
    let (read, write) = (AccessFs::from_read(GUARDS_SOCKETS), all & !(AccessFs::MakeBlock | AccessFs::MakeChar));
    let device = AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::ReadDir | AccessFs::IoctlDev;
    let mut granted: Vec<(Utf8PathBuf, BitFlags<AccessFs>)> = vec![("/proc".into(), AccessFs::ReadDir.into())];
    granted.extend(privileges::HARMLESS_DEVICES.map(|path| (path.into(), device)));
    granted.extend(io::stderr().is_terminal().then(|| ("/dev/stderr".into(), device)));
    let hidden = Vec::from_iter(view.mounts.iter().filter(|(_, mount)| **mount == Mount::Empty).map(|(path, _)| path));
    for (path, mount) in &view.mounts {
        match mount {
            Mount::ReadOnly(from) if from == path => granted.extend(around(path, &hidden).map(|path| (path, read))),
            Mount::Writable(from) if from == path => granted.push((path.clone(), write)),
            Mount::Device => granted.push((path.clone(), device)),
            // The broker stands in for the other mounts, as far as it can.
            _ => {}
        }
    }
    let ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(GUARDS_SOCKETS))?.create()?;
    granted
        .into_iter()
        .try_fold(ruleset, |ruleset, (path, access)| ruleset.add_rules(path_beneath_rules([path], access)))
}

/// Paths that together hold all of `path` but the hidden folders, since a rule cannot make an exception.
fn around(path: &Utf8Path, hidden: &[&Utf8PathBuf]) -> std::vec::IntoIter<Utf8PathBuf> {
    if !hidden.iter().any(|folder| folder.starts_with(path)) {
        return vec![path.to_owned()].into_iter();
    }
    let entries = path.read_dir_utf8().into_iter().flatten().flatten().map(camino::Utf8DirEntry::into_path);
    // A rule on a link would be one on its target.
    let entries = entries.filter(|entry| !entry.is_symlink() && !hidden.contains(&entry));
    Vec::from_iter(entries.flat_map(|entry| around(&entry, hidden))).into_iter()
}
