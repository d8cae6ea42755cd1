//! The files that a compile read and the headers that it looked for, and what is at those paths now.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::UNIX_EPOCH,
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::{CacheKey, KeyInput, Sha256, key_list};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Layout, Os};

use super::{
    Uncached,
    assembly::AssemblyCheck,
    command_line::CommandLine,
    macros::{Asked, is_made_of},
    scan::Scan,
};
use crate::{paths, protocol::Settings};

/// A file is scanned in memory.
const LARGEST_FILE: usize = 32 << 20;
/// With more names than this, listing a folder is quicker than asking for each name in it.
const FEW_NAMES: usize = 24;
/// Where `NAME.gch` lies, gcc reads that in place of `NAME`, and lists neither it nor the headers inside.
const PRECOMPILED: [&str; 2] = [".gch", ".pch"];
const RECORDING_TIMES: [&str; 5] = ["-lineinfo", "--generate-line-info", "-G", "--device-debug", "-src-in-ptx"];
/// The search for pasted names gives up after this many paths, as it must in a loop of links.
const MOST_PASTED_NAMES: usize = 10_000;
/// A pasted name is followed through this many `..`.
const MOST_STEPS_UP: usize = 4;

/// Paths are as the compiler spelt them, and relative ones start from the call's folder.
///
/// Every name is looked for in every folder of the search path, and beside every file. That is more than any compiler
/// does, so no compiler's order of search has to be known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Inputs {
    /// The source comes first.
    pub(super) files: Vec<String>,
    search_path: BTreeSet<String>,
    names: BTreeSet<String>,
    /// A macro names some header, so any end of a file's path may have been that name.
    has_computed_include: bool,
    /// Macros put some header's name together from these words. gcc does not list such a header if it skips it as a
    /// `#pragma once` copy, and may list it by a link's target, so every file that the words can name counts.
    pieces: BTreeSet<String>,
    /// Whether the object holds its files' times, as nvcc's line information does.
    records_times: bool,
}

impl Inputs {
    /// Reads the files that a compile listed, and also returns what they ask `__has_include`.
    ///
    /// `survey` keeps the digests of the very bytes that were read.
    pub(super) fn of(
        files: Vec<String>,
        search_path: BTreeSet<String>,
        line: &CommandLine,
        assembly: &AssemblyCheck,
        survey: &mut Survey,
    ) -> Result<(Self, BTreeSet<Asked>), Uncached> {
        let mut scan = Scan::new(survey.command.env.non_empty("SOURCE_DATE_EPOCH").is_none(), assembly);
        scan.read(line.macros().as_bytes(), true).map_err(|what| Uncached(format!("a `-D` flag has {what}")))?;
        for file in &files {
            let (path, name) = (survey.whole(file), survey.name_of(file));
            if !survey.is_file(&path)
                || ["/dev/", "/proc/"].iter().any(|start| path.starts_with(start) && !path.starts_with("/dev/shm/"))
            {
                return Uncached::because(format!("`{name}` is not a plain file"));
            }
            let bytes = files::read_up_to(&path, LARGEST_FILE)?;
            if bytes.len() > LARGEST_FILE {
                return Uncached::because(format!("`{name}` is too large to scan"));
            }
            scan.read(&bytes, survey.settings.is_projects(survey.plain(file).as_ref()))
                .map_err(|what| Uncached(format!("`{name}` has {what}")))?;
            survey.digests.insert(path, Some(Sha256::of(bytes)));
        }
        scan.finish()?;
        if scan.may_hide_directive() {
            assembly.run()?;
        }
        let (names, has_computed_include) = (scan.names, !scan.computed_includes.is_empty());
        let spelt = names.iter().map(String::as_str).chain(line.forced_includes());
        let mut names: BTreeSet<String> = spelt.map(|name| survey.folded(name)).collect();
        // No directive names gcc's own `stdc-predef.h`, nor a header whose directive the scan has missed.
        let explained: BTreeSet<String> =
            names.iter().filter_map(|name| Some(ends_of(name).next()?.to_owned())).collect();
        for file in files.iter().skip(1).map(|file| survey.folded(file)) {
            if ends_of(&file).next().is_some_and(|last| !explained.contains(last)) {
                names.extend(ends_of(&file).map(Into::into));
            }
        }
        let mut search_path = search_path;
        search_path.extend(line.forced_includes().next().map(|_| ".".to_owned()));
        let pieces = scan.pieces.iter().map(|piece| survey.folded(piece)).collect();
        let records_times = line.words().any(|word| RECORDING_TIMES.contains(&word));
        Ok((Self { files, search_path, names, has_computed_include, pieces, records_times }, scan.asked))
    }

    pub(super) fn digest(&self) -> Sha256 {
        key_list![
            &self.files,
            KeyInput::list(&self.search_path),
            KeyInput::list(&self.names),
            self.has_computed_include,
            KeyInput::list(&self.pieces),
            self.records_times
        ]
        .digest()
    }
}

/// `c`, `b/c` and `a/b/c` for `a/b/c`.
fn ends_of(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([path])
}

/// Looks at the files of one call, and reads each once.
pub(super) struct Survey<'a> {
    settings: &'a Settings,
    command: &'a Invocation,
    digests: BTreeMap<String, Option<Sha256>>,
    /// The size of each file that was looked at and is there.
    sizes: BTreeMap<String, u64>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(settings: &'a Settings, command: &'a Invocation) -> Self {
        Self { settings, command, digests: BTreeMap::new(), sizes: BTreeMap::new() }
    }

    /// The state of the inputs, in named parts. Fails if a file is gone, or a precompiled header is there.
    pub(super) fn state(&mut self, inputs: &Inputs) -> Result<CacheKey, Uncached> {
        let read: BTreeSet<String> = inputs.files.iter().map(|file| self.whole(file)).collect();
        let mut parts = BTreeMap::<String, Vec<KeyInput>>::new();
        let mut copies = BTreeMap::<Sha256, Vec<&str>>::new();
        for path in &read {
            let digest = self.digest(path).ok_or_else(|| Uncached(format!("`{path}` cannot be read")))?;
            let part = match paths::below(self.settings.os, &self.plain(path), &self.settings.root).split_once('/') {
                Some((Layout::SOURCE, name)) => format!("`{name}`"),
                Some((Layout::PYTHON_HEADERS | Layout::PYTHON, _)) => "Python's headers".to_owned(),
                _ => "headers outside the project".to_owned(),
            };
            parts.entry(part).or_default().push(key_list![self.as_recorded(path), &digest]);
            copies.entry(digest).or_default().push(path);
            if let Some(time) = inputs.records_times.then(|| self.patch_time(path)).flatten() {
                parts
                    .entry("the times of its patched files".to_owned())
                    .or_default()
                    .push(key_list![path, time.to_string()]);
            }
        }
        let sizes: BTreeSet<u64> = read.iter().filter_map(|path| self.sizes.get(path).copied()).collect();
        let present = self.present(inputs)?;
        for path in present.difference(&read) {
            // `#pragma once` skips a copy of a file that was read, and the compiler does not list the copy.
            let may_be_copy = self.sizes.get(path).is_some_and(|size| sizes.contains(size));
            let copied = may_be_copy.then(|| self.digest(path)).flatten().filter(|digest| copies.contains_key(digest));
            let part = format!("the unread header `{}`", self.name_of(&self.as_recorded(path)));
            parts.entry(part).or_default().push(key_list![&copied]);
            copied.into_iter().for_each(|digest| copies.entry(digest).or_default().push(path));
        }
        for times in copies.values().filter_map(|paths| which_share_a_time(paths)) {
            parts.entry("the times of its `#pragma once` headers".to_owned()).or_default().push(times);
        }
        // Compilers drop a folder that is on the search path twice, which can change the order of the rest.
        let mut first_names = BTreeMap::new();
        for folder in &inputs.search_path {
            let Ok(real) = files::canonicalize(self.command.cwd.join(folder)) else { continue };
            let first = *first_names.entry(real).or_insert(folder);
            if first != folder {
                parts
                    .entry("the links among its search folders".to_owned())
                    .or_default()
                    .push(key_list![first, folder]);
            }
        }
        let mut state = CacheKey::default();
        parts.into_iter().for_each(|(name, files)| state.add(name, files));
        Ok(state)
    }

    /// Every file that one of the names finds.
    fn present(&mut self, inputs: &Inputs) -> Result<BTreeSet<String>, Uncached> {
        let spelt = inputs.files.iter().filter(|_| inputs.has_computed_include).map(|file| self.folded(file));
        let spelt: Vec<String> = spelt.collect();
        let mut by_start = BTreeMap::<&str, BTreeSet<&str>>::new();
        for name in inputs.names.iter().map(String::as_str).chain(spelt.iter().flat_map(|file| ends_of(file))) {
            let is_absolute = name.starts_with('/') || name.get(1..2) == Some(":");
            let start = if is_absolute { "" } else { name.split('/').next().unwrap_or_default() };
            by_start.entry(start).or_default().insert(name);
        }
        let mut candidates: BTreeSet<String> =
            by_start.remove("").into_iter().flatten().map(|name| self.whole(name)).collect();
        let [searched, beside] = self.folders(inputs);
        let has_pieces = !inputs.pieces.is_empty();
        if has_pieces {
            self.add_pasted(&inputs.pieces, "", &self.starts_in(""), &mut candidates)?;
        }
        for folder in searched.union(&beside) {
            let listed = (has_pieces || by_start.len() > FEW_NAMES).then(|| self.starts_in(folder));
            if let Some(listed) = listed.as_ref().filter(|_| has_pieces) {
                self.add_pasted(&inputs.pieces, folder, listed, &mut candidates)?;
            }
            let names: Vec<&BTreeSet<&str>> = match &listed {
                Some(listed) => listed.iter().filter_map(|start| by_start.get(start.as_str())).collect(),
                None => by_start.values().collect(),
            };
            candidates.extend(names.into_iter().flatten().map(|name| self.whole(&format!("{folder}/{name}"))));
        }
        for path in candidates.iter().filter(|_| self.settings.os == Os::Linux) {
            if let Some(found) =
                PRECOMPILED.map(|ending| format!("{path}{ending}")).iter().find(|path| Utf8Path::new(path).exists())
            {
                return Uncached::because(format!("`{}` is a precompiled header", self.name_of(found)));
            }
        }
        candidates.retain(|path| self.is_file(path));
        Ok(candidates)
    }

    /// Adds the paths below `folder`, whose names are `listed`, that can be put together from `pieces`.
    fn add_pasted(
        &self,
        pieces: &BTreeSet<String>,
        folder: &str,
        listed: &[String],
        found: &mut BTreeSet<String>,
    ) -> Result<(), Uncached> {
        let fitting = |folder: &str, names: &[String]| -> Vec<String> {
            let fits = |name: &&String| match name.as_str() {
                "." => false,
                ".." => pieces.contains("..") && !folder.is_empty() && folder.matches("/..").count() < MOST_STEPS_UP,
                name => is_made_of(name, pieces),
            };
            names.iter().filter(fits).map(|name| format!("{folder}/{name}")).collect()
        };
        let mut pending = fitting(folder, listed);
        for _ in 0..MOST_PASTED_NAMES {
            let Some(path) = pending.pop() else { return Ok(()) };
            if Utf8Path::new(&path).is_dir() {
                pending.extend(fitting(&path, &self.starts_in(&path)));
            } else {
                found.insert(self.whole(&path));
            }
        }
        Uncached::because("a header's name is pasted together from words that fit too many files")
    }

    /// The time of a file that a patch has changed. A file that the build wrote has no fixed time.
    fn patch_time(&self, path: &str) -> Option<u64> {
        let rules = self.settings.rules;
        mtime(path).filter(|time| (rules.patch_time(1)..rules.patch_time(u16::MAX.into())).contains(time))
    }

    /// What a name may start with, to find something in this folder.
    pub(super) fn starts_in(&self, folder: &str) -> Vec<String> {
        let names = Utf8Path::new(&format!("{folder}/")).read_dir_utf8().into_iter().flatten().flatten();
        let start =
            |name: &str| self.folded(PRECOMPILED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name));
        names.map(|entry| start(entry.file_name())).chain([".", ".."].map(Into::into)).collect()
    }

    fn is_file(&mut self, path: &str) -> bool {
        if self.sizes.contains_key(path) {
            return true;
        }
        let Some(file) = std::fs::metadata(path).ok().filter(|file| file.is_file()) else { return false };
        self.sizes.insert(path.to_owned(), file.len());
        true
    }

    fn digest(&mut self, path: &str) -> Option<Sha256> {
        if !self.digests.contains_key(path) {
            let digest = self.is_file(path).then(|| files::digest_file(path).ok()).flatten();
            self.digests.insert(path.to_owned(), digest);
        }
        self.digests.get(path)?.clone()
    }

    /// Every file that was looked at and is there.
    pub(super) fn seen(&self) -> impl Iterator<Item = &str> {
        self.sizes.keys().map(String::as_str)
    }

    /// The folders of the search path, and then those of the files that were read.
    pub(super) fn folders(&self, inputs: &Inputs) -> [BTreeSet<String>; 2] {
        let beside = inputs.files.iter().filter_map(|file| Some(self.whole(file).rsplit_once('/')?.0.to_owned()));
        [inputs.search_path.iter().map(|folder| self.whole(folder)).collect(), beside.collect()]
    }

    pub(super) fn name_of(&self, path: &str) -> String {
        self.settings.name_of(&self.command.cwd, path)
    }

    /// Windows ignores case, and has two separators.
    pub(super) fn folded(&self, path: &str) -> String {
        if self.settings.os == Os::Windows { path.replace('\\', "/").to_lowercase() } else { path.to_owned() }
    }

    /// The absolute path. A `..` stays, because it may follow a link.
    pub(super) fn whole(&self, path: &str) -> String {
        self.folded(self.command.cwd.join(path).components().collect::<Utf8PathBuf>().as_str())
    }

    fn plain(&self, path: &str) -> String {
        paths::absolute(self.settings.os, &self.command.cwd, path)
    }

    /// The path as the shim's prefix maps put it into an object.
    fn as_recorded(&self, path: &str) -> String {
        let mut maps = self.settings.path_maps.iter().rev();
        let mapped = maps.find_map(|(real, fixed)| Some(format!("{fixed}{}", path.strip_prefix(real.as_str())?)));
        self.plain(mapped.as_deref().unwrap_or(path))
    }
}

/// In seconds since 1970.
fn mtime(path: &str) -> Option<u64> {
    Some(std::fs::metadata(path).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

/// gcc takes files with the same text for one `#pragma once` header only if they have the same mtime, to the second.
///
/// Gives each file the position of the first with its time, or `None` if they are all one header or have no such pragma.
fn which_share_a_time(copies: &[&str]) -> Option<KeyInput> {
    let [first, _, ..] = copies else { return None };
    let times: Vec<Option<u64>> = copies.iter().map(|path| mtime(path)).collect();
    let has_pragma = || {
        files::read_up_to(first, LARGEST_FILE)
            .map_or(true, |text| text.len() > LARGEST_FILE || memchr::memmem::find(&text, b"once").is_some())
    };
    let positions = times.iter().map(|time| times.iter().take_while(|other| *other != time).count().to_string());
    (times.iter().any(|time| *time != times[0]) && has_pragma()).then(|| KeyInput::list(positions))
}
