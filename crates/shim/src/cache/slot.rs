//! One call's place in the cache: looks its object up, and stores it.

use std::{
    fs::File,
    io::{self, Read, Seek},
};

use camino::Utf8Path;
use spokeshave_digest::{CacheKey, Sha256, key_list};
use spokeshave_host::FileLock;

use super::{
    AssemblyCheck, CallKey, Lookups, SearchPath, Uncached, entry,
    inputs::{Inputs, Survey},
    watch::Watch,
};
use crate::{
    compiler::Compiler,
    printed::Printed,
    protocol::{Caching, Place, Settings},
};

/// How many lists of inputs are kept for one call. Each Python and each torch may have its own.
const MOST_LISTS: usize = 24;

/// While this lives, no other cell of the run looks the call up, so it waits for our object and does not compile too.
pub(crate) struct Slot<'a> {
    settings: &'a Settings,
    caching: &'a Caching,
    compiler: &'a Compiler,
    key: CallKey,
    digest: Sha256,
    watch: Watch,
    _turn: FileLock,
}

/// An object that is in the cache now.
pub(crate) struct Stored {
    /// The files that it was made from.
    pub(crate) files: Vec<String>,
    /// The call's key with the state of its inputs, which explains the next miss.
    pub(crate) key: CacheKey,
    name: String,
}

impl<'a> Slot<'a> {
    pub(crate) fn open(settings: &'a Settings, compiler: &'a Compiler, key: CallKey) -> Result<Self, Uncached> {
        let (caching, digest) = (Uncached::if_off(settings)?, key.parts.digest());
        // Another Python's cell has other headers, and need not wait.
        let turn = FileLock::acquire(&caching.locks.join(format!("{}-{}", digest.short(32), settings.python)), &|| ())?;
        Ok(Self { settings, caching, compiler, watch: Watch::since(key.made_at), key, digest, _turn: turn })
    }

    /// Writes the object and puts what its compiler printed into `printed`, if the cache has them.
    pub(crate) fn restore(&self, lookups: &Lookups, object: &Utf8Path, printed: &mut Printed) -> Option<Stored> {
        let mut survey = self.survey();
        self.places().find_map(|place| {
            self.lists(place).into_iter().find_map(|inputs| {
                let stored = self.stored(&inputs, lookups.state(&mut survey, &inputs)?);
                let mut file = self.open_file(place, &stored.name)?;
                unpack(&file, &stored.name, object, printed).inspect_err(|_| printed.clear()).ok()?;
                for name in [&stored.name, &self.lists_name()] {
                    place.mark_used(name);
                }
                // The other place gets it too. If that fails, the object is at hand all the same.
                for other in self.places().filter(|other| !std::ptr::eq(*other, place)) {
                    if !self.has(other, &stored) || !self.lists(other).contains(&inputs) {
                        let _ = self.keep(other, &inputs, &stored, &mut |copy| {
                            file.rewind().and_then(|()| io::copy(&mut file, copy)).map(drop)
                        });
                    }
                }
                Some(stored)
            })
        })
    }

    /// Notes what is in the folders where the build writes and the compiler looks. Call it before the compiler starts.
    pub(crate) fn watch(&mut self, source: &str) {
        let (survey, cwd) = (self.survey(), &self.compiler.command.cwd);
        let searched = SearchPath::InFlags.folders(self.settings, self.compiler, &self.key.line).unwrap_or_default();
        let folders = searched.iter().map(String::as_str).chain(Utf8Path::new(source).parent().map(Utf8Path::as_str));
        for folder in folders.chain(["."]).filter(|folder| self.settings.is_projects(&cwd.join(folder))) {
            self.watch.list(&survey, folder);
        }
    }

    /// Keeps an object that was compiled from `files`.
    pub(crate) fn store(
        &self,
        object: &Utf8Path,
        printed: &mut Printed,
        files: Vec<String>,
        search: &SearchPath,
        assembly: &AssemblyCheck,
    ) -> Result<Stored, Uncached> {
        let mut survey = self.survey();
        let search_path = search.folders(self.settings, self.compiler, &self.key.line)?;
        let (inputs, asked) = Inputs::of(files, search_path, &self.key.line, assembly, &mut survey)?;
        let stored = self.stored(&inputs, survey.state(&inputs)?);
        self.watch.check(&survey, (&inputs, &asked), &self.key.files)?;
        if let Some(program) = self.key.programs.first_change() {
            return Uncached::because(format!("`{program}` changed during the compile"));
        }
        let mut fill = |file: &mut File| pack(file, &stored.name, object, printed);
        let local = self.keep(&self.caching.local, &inputs, &stored, &mut fill);
        // A shared cache that is down must not cost us the local object. A shard asks with `is_shared`.
        self.caching.shared.iter().for_each(|shared| drop(self.keep(shared, &inputs, &stored, &mut fill)));
        local.map(|()| stored)
    }

    pub(crate) fn is_shared(&self, stored: &Stored) -> bool {
        self.caching.shared.as_ref().is_some_and(|shared| self.has(shared, stored))
    }

    fn survey(&self) -> Survey<'a> {
        Survey::new(self.settings, &self.compiler.command)
    }

    fn places(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        [&self.caching.local].into_iter().chain(&self.caching.shared)
    }

    fn open_file(&self, place: &Place, name: &str) -> Option<File> {
        place.open(self.settings, &self.compiler.command.env, name)
    }

    fn has(&self, place: &Place, stored: &Stored) -> bool {
        let file = self.open_file(place, &stored.name);
        file.is_some_and(|file| {
            entry::read(&file, &stored.name).and_then(|mut all| io::copy(&mut all, &mut io::sink())).is_ok()
        })
    }

    fn stored(&self, inputs: &Inputs, state: CacheKey) -> Stored {
        let name = key_list![&self.digest, inputs.digest(), state.digest()].digest();
        Stored { files: inputs.files.clone(), key: state.joined(&self.key.parts), name: format!("{name}.object") }
    }

    fn lists_name(&self) -> String {
        format!("{}.inputs", self.digest)
    }

    /// The newest comes first. A list only says where to look, so a wrong one gives a miss and never a wrong object.
    fn lists(&self, place: &Place) -> Vec<Inputs> {
        let (name, mut text) = (self.lists_name(), Vec::new());
        let read =
            self.open_file(place, &name).and_then(|file| entry::read(&file, &name).ok()?.read_to_end(&mut text).ok());
        read.and_then(|_| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }

    fn keep(&self, place: &Place, inputs: &Inputs, stored: &Stored, fill: entry::Fill) -> Result<(), Uncached> {
        let (env, name) = (&self.compiler.command.env, self.lists_name());
        place.write(self.settings, env, &stored.name, fill)?;
        // Cells of several Pythons add their lists at about the same time.
        let _alone = FileLock::acquire(&self.caching.locks.join(self.digest.short(32)), &|| ())?;
        let earlier = self.lists(place);
        let lists: Vec<&Inputs> =
            [inputs].into_iter().chain(earlier.iter().filter(|other| *other != inputs)).take(MOST_LISTS).collect();
        let text = serde_json::to_vec(&lists).map_err(io::Error::from)?;
        place.write(self.settings, env, &name, &mut |file| {
            entry::write(file, &name, text.len() as u64, &mut text.as_slice())
        })
    }
}

/// An object's file holds the length of what was printed, then that, and then the object.
fn pack(file: &mut File, name: &str, object: &Utf8Path, printed: &mut Printed) -> io::Result<()> {
    let (object, (length, record)) = (fs_err::File::open(object)?, printed.record()?);
    let (total, header) = (size_of::<u64>() as u64 + length + object.metadata()?.len(), length.to_le_bytes());
    entry::write(file, name, total, &mut header.chain(record).chain(object))
}

fn unpack(file: &File, name: &str, object: &Utf8Path, printed: &mut Printed) -> io::Result<()> {
    let (mut contents, mut header) = (entry::read(file, name)?, [0; size_of::<u64>()]);
    contents.read_exact(&mut header)?;
    printed.load(&mut contents.by_ref().take(u64::from_le_bytes(header)))?;
    // The old object may be a link, which a compiler would not write through either.
    let _ = fs_err::remove_file(object);
    let written = io::copy(&mut contents, &mut fs_err::File::create(object)?);
    written.map(drop).inspect_err(|_| drop(fs_err::remove_file(object)))
}
