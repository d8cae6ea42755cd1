//! Keeps objects in ccache, keyed on the contents of every file that they were made from.
//!
//! ccache never sees a real command line, since it gives up on many of nvcc's and clang-cl's, and never preprocesses,
//! which covers one GPU target only. It is shown a plain call in depend mode that carries our key, and whose compiler
//! is this program: that fails when nothing is staged, which makes the call a look-up, and else hands over the object
//! that the real compiler made.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::Sha256;

use super::depfile;
use crate::Result;

/// Where this program stands in for a compiler, below the build's root.
pub(super) const STAGER: &str = "obj/stager";
const PRODUCTS: [&str; 2] = ["unit.o", "unit.d"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ccache {
    pub(crate) program: Utf8PathBuf,
    pub(crate) folder: Utf8PathBuf,
    /// More of its settings, by the end of their variables' names.
    pub(crate) settings: Vec<(String, String)>,
}

/// One object's place in the cache.
pub(super) struct Slot {
    call: Invocation,
}

impl Ccache {
    /// `scratch` is an empty folder whose path follows from the key alone.
    pub(super) fn slot(&self, env: &Env, stager: &Utf8Path, scratch: &Utf8Path, source: &str, key: &Sha256) -> Slot {
        let [object, depfile] = PRODUCTS;
        let mut call = Invocation::new(&self.program, env, scratch).arg(stager).arg(format!("-DKEY={key}"));
        call = call.args(["-MD", "-MF", depfile, "-o", object, "-x", "c++", "-c", source]);
        let settings = [
            ("DIR", self.folder.as_str()),
            ("TEMPDIR", scratch.as_str()),
            ("CONFIGPATH", "none"),
            ("DEPEND", "1"),
            ("COMPILERTYPE", "other"),
            ("COMPILERCHECK", "none"),
            ("NOHASHDIR", "1"),
            ("NOINODECACHE", "1"),
            ("NOSTATS", "1"),
            // `cache --prune` sets the limit. ccache's own would evict a long build's first objects before its end.
            ("MAXSIZE", "0"),
            // Cloning an environment touches each header's ctime, and the clock's macros are fixed.
            ("SLOPPINESS", "include_file_ctime,include_file_mtime,time_macros"),
        ];
        let more = self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Slot {
            call: settings
                .into_iter()
                .chain(more)
                .fold(call, |call, (name, value)| call.env(&format!("CCACHE_{name}"), value)),
        }
    }
}

impl Slot {
    /// Writes the kept object to `object`, and returns what it was made from. A broken cache is an empty one.
    pub(super) fn restore(&self, object: &Utf8Path) -> Result<Option<Vec<String>>> {
        let [kept, depfile] = PRODUCTS.map(|name| self.call.cwd.join(name));
        if !self.is_filled() || !kept.is_file() {
            return Ok(None);
        }
        fs_err::copy(&kept, object)?;
        Ok(Some(depfile::parse(&fs_err::read_to_string(depfile)?)))
    }

    pub(super) fn is_filled(&self) -> bool {
        self.call.output().is_ok_and(|output| output.success())
    }

    pub(super) fn keep(&self, object: &Utf8Path, made_from: &[String]) -> Result<()> {
        let [staged, depfile] = PRODUCTS.map(|name| staged(&self.call.cwd, name));
        files::link_or_copy(object, staged)?;
        fs_err::write(depfile, depfile::write(PRODUCTS[0], made_from))?;
        // The object is made, so a cache that refuses it stops nothing.
        let _ = self.call.output();
        PRODUCTS.iter().try_for_each(|name| Ok(files::remove_tree(self::staged(&self.call.cwd, name))?))
    }
}

fn staged(scratch: &Utf8Path, name: &str) -> Utf8PathBuf {
    scratch.join(format!("staged-{name}"))
}

/// The stand-in compiler. Returns its exit code.
pub(super) fn hand_over(scratch: &Utf8Path, args: &[String]) -> i32 {
    // ccache falls back on the preprocessor for a file that it cannot key by its dependencies. Such a file is not kept.
    let preprocesses = args.iter().any(|word| word == "-E");
    i32::from(
        preprocesses || !PRODUCTS.iter().all(|name| fs_err::rename(staged(scratch, name), scratch.join(name)).is_ok()),
    )
}
