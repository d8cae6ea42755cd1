//! Keeps objects in ccache, keyed on the contents of every file that they were made from.
//!
//! ccache serves only as a store. It is not given the real command line, since it refuses many of nvcc's and
//! clang-cl's, and its preprocessing would cover only one GPU target. It gets a made-up call in depend mode, with our
//! key as a macro and this program as the compiler. For a look-up that "compiler" just fails. To store an object, it
//! hands over the file that the real compiler made.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Invocation, files};
use spokeshave_recipe::Sha256;

use super::depfile;
use crate::{error::Result, protocol::Ccache};

const PRODUCTS: [&str; 2] = ["unit.o", "unit.d"];

/// One object's place in the cache.
pub(crate) struct Slot {
    call: Invocation,
}

impl Slot {
    /// `scratch` is an empty folder whose path follows from the key alone.
    pub(crate) fn new(
        ccache: &Ccache,
        env: &Env,
        stub_compiler: &Utf8Path,
        scratch: &Utf8Path,
        source: &str,
        key: &Sha256,
    ) -> Self {
        let [object, depfile] = PRODUCTS;
        let mut call = Invocation::new(&ccache.program, env, scratch).arg(stub_compiler).arg(format!("-DKEY={key}"));
        call = call.args(["-MD", "-MF", depfile, "-o", object, "-x", "c++", "-c", source]);
        let settings = [
            ("DIR", ccache.folder.as_str()),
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
        let more = ccache.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        Self {
            call: settings
                .into_iter()
                .chain(more)
                .fold(call, |call, (name, value)| call.env(&format!("CCACHE_{name}"), value)),
        }
    }

    /// Writes the cached object to `object`, and returns the files that it was made from. A broken cache is a miss.
    pub(crate) fn restore(&self, object: &Utf8Path) -> Result<Option<Vec<String>>> {
        let [kept, depfile] = PRODUCTS.map(|name| self.call.cwd.join(name));
        if !self.is_filled() || !kept.is_file() {
            return Ok(None);
        }
        fs_err::copy(&kept, object)?;
        Ok(Some(depfile::parse(&fs_err::read_to_string(depfile)?)))
    }

    pub(crate) fn is_filled(&self) -> bool {
        self.call.output().is_ok_and(|output| output.success())
    }

    pub(crate) fn store(&self, object: &Utf8Path, made_from: &[String]) -> Result<()> {
        let [staged, depfile] = PRODUCTS.map(|name| staged(&self.call.cwd, name));
        files::link_or_copy(object, staged)?;
        fs_err::write(depfile, depfile::write(PRODUCTS[0], made_from))?;
        // The compile has succeeded, so a cache that refuses the object must not fail the build.
        let _ = self.call.output();
        PRODUCTS.iter().try_for_each(|name| Ok(files::remove_tree(self::staged(&self.call.cwd, name))?))
    }
}

fn staged(scratch: &Utf8Path, name: &str) -> Utf8PathBuf {
    scratch.join(format!("staged-{name}"))
}

/// What this program does when ccache calls it as the compiler. Returns the exit code.
pub(crate) fn run_as_stub_compiler(scratch: &Utf8Path, args: &[String]) -> i32 {
    // ccache falls back on the preprocessor for a file that it cannot key by its dependencies. That file is not cached.
    let preprocesses = args.iter().any(|word| word == "-E");
    i32::from(
        preprocesses || !PRODUCTS.iter().all(|name| fs_err::rename(staged(scratch, name), scratch.join(name)).is_ok()),
    )
}
