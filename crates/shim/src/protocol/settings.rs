//! What the pipeline tells its shims, in a file at the build's root.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::CacheKey;
use spokeshave_recipe::{FlagRule, Layout, Os, PythonVersion, Rules, TargetSet, Tool};

use super::{sampling::Sampling, sharing::ShardFiles};
use crate::paths;

const FILE: &str = "shim.json";

/// All that a shim knows of its build.
#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    #[serde(with = "rules_by_number")]
    pub rules: &'static Rules,
    pub os: Os,
    /// The build's root, as the build sees it.
    pub root: Utf8PathBuf,
    pub tools: Vec<Tool>,
    pub python: PythonVersion,
    pub python_headers: Utf8PathBuf,
    /// Folders of this machine, and the fixed names that they get in compiled files.
    pub path_maps: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    pub targets: TargetSet,
    pub torch: Option<String>,
    /// Set where nvcc has no `--frandom-seed`. The file holds [`Settings::SEED_HEADER`].
    pub seed_header: Option<Utf8PathBuf>,
    pub flag_rules: Vec<FlagRule>,
    pub budget: Budget,
    /// How a compiler says that it ran out of memory.
    pub out_of_memory: Vec<ErrorSigns>,
    /// The folder that holds what each compile took last time.
    pub history: Utf8PathBuf,
    /// `None` when no object is to be reused.
    pub caching: Option<Caching>,
    /// Set when the build only fills the shared cache.
    pub shard: Option<ShardFiles>,
    /// Set when the build only lists its compiles, and makes a few.
    pub sampling: Option<Sampling>,
}

/// The cores and memory that all compiles of a run share.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Budget {
    /// The folder that holds the queue of compiles.
    pub queue: Utf8PathBuf,
    pub jobs: usize,
    /// In bytes.
    pub memory: u64,
}

/// How a build's objects are cached.
#[derive(Debug, Serialize, Deserialize)]
pub struct Caching {
    /// The recipe's folder in the store.
    pub local: Place,
    pub shared: Option<Place>,
    /// A folder of the run, for the locks that keep two cells from compiling one object at the same time.
    pub locks: Utf8PathBuf,
    /// The inputs that all of the cell's objects have in their key.
    pub common_key: CacheKey,
    /// Variables that only tell the project its targets or its number of jobs, each with its value.
    pub project_variables: Vec<(String, String)>,
}

/// Where a recipe's objects are kept.
#[derive(Debug, Serialize, Deserialize)]
pub enum Place {
    Folder(Utf8PathBuf),
    Server(Server),
}

/// A server that ccache speaks to for us.
#[derive(Debug, Serialize, Deserialize)]
pub struct Server {
    pub ccache: Utf8PathBuf,
    /// The value of `CCACHE_REMOTE_STORAGE`.
    pub address: String,
    /// Keeps recipes apart.
    pub namespace: String,
}

impl Server {
    /// Where, below the build's root, the shim is installed as the compiler that ccache calls.
    pub const STUB_COMPILER: &str = "obj/stager";
}

/// Text that identifies one kind of error in a program's output.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ErrorSigns {
    /// Any of these within a line.
    pub signs: Vec<String>,
    /// Any of these as a whole line.
    pub lines: Vec<String>,
}

impl ErrorSigns {
    pub fn matches(&self, line: &str) -> bool {
        self.signs.iter().any(|sign| line.contains(sign)) || self.lines.iter().any(|whole| whole == line.trim())
    }
}

impl Settings {
    /// Where, below the build's root, the shim is installed as the program that CMake starts its compilers with.
    pub const LAUNCHER: &str = "obj/launcher";

    /// nvcc names a file's anonymous namespace after its first external definition, and after the process id if it has
    /// none. This gives each file one.
    pub const SEED_HEADER: &str =
        "#ifdef __CUDACC__\n__attribute__((visibility(\"hidden\"))) char SPOKESHAVE_SEED = 0;\n#endif\n";

    pub(crate) fn read(root: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&fs_err::read(root.join(FILE)).ok()?).ok()
    }

    /// `root` is the build's root as this process sees it.
    pub fn write(&self, root: &Utf8Path) -> std::io::Result<()> {
        fs_err::write(root.join(FILE), serde_json::to_vec(self)?)
    }

    /// A path from `/`-separated parts below the build's root.
    pub(crate) fn path(&self, relative: &str) -> Utf8PathBuf {
        self.os.join(&self.root, relative)
    }

    /// The folder of the shims' working files.
    pub(crate) fn scratch(&self) -> Utf8PathBuf {
        self.path(Layout::SCRATCH)
    }

    /// Whether `path` is in one of the folders that the project's build writes to.
    pub(crate) fn is_projects(&self, path: &Utf8Path) -> bool {
        [Layout::SOURCE, Layout::TEMP, Layout::HOME].iter().any(|top| path.starts_with(self.path(top)))
    }

    /// The compiler that the shim at `path` stands in for.
    pub(crate) fn tool_at(&self, path: &Utf8Path) -> Option<&Tool> {
        let at = paths::below(self.os, path.as_str(), &self.root);
        self.tools.iter().find(|tool| tool.at.eq_ignore_ascii_case(&at))
    }

    /// The name of a file in `cwd` below the source's top, the same for every Python.
    pub(crate) fn name_of(&self, cwd: &Utf8Path, file: &str) -> String {
        let versioned = [format!("cpython-3{}", self.python.minor), self.python.tag(), format!("-{}", self.python)];
        let name = paths::below(self.os, &paths::absolute(self.os, cwd, file), &self.path(Layout::SOURCE));
        versioned.iter().fold(name, |name, version| name.replace(version, ""))
    }

    pub(crate) fn path_map_flags(&self) -> impl Iterator<Item = String> {
        self.path_maps.iter().map(|(real, fixed)| format!("-ffile-prefix-map={real}={fixed}"))
    }
}

mod rules_by_number {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use spokeshave_recipe::Rules;

    pub(super) fn serialize<S: Serializer>(rules: &&Rules, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(rules.number)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static Rules, D::Error> {
        Rules::numbered(u32::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
