//! The system's C and C++ compilers on Linux.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{KeyInput, Sha256, key_list};
use spokeshave_host::{Env, Host, Invocation, files, folder_state, parallel};
use spokeshave_recipe::{CellPlan, Identity, Layout, ToolKind};

use super::names::{driver_in, is_compiler};
use crate::{
    banner,
    build_env::BuildEnv,
    error::{Result, ToolchainError},
    probe_cache, recorded,
};

const C_NAMES: [&str; 2] = ["gcc", "cc"];
const CXX_NAMES: [&str; 2] = ["g++", "c++"];

/// The compilers on PATH. The identities also cover the linker and libc.
#[derive(Debug, Clone)]
pub(crate) struct Gcc {
    c: Utf8PathBuf,
    cxx: Option<Utf8PathBuf>,
    pub(crate) identities: Vec<Identity>,
}

impl Gcc {
    /// Only a build of kernels for torch is known beforehand to need C++.
    pub(crate) fn missing(host: &Host, plan: &CellPlan) -> Option<ToolchainError> {
        let needs_cxx = plan.cell.torch.is_some() && plan.compiles_kernels();
        let needed = [("C", C_NAMES)].into_iter().chain(needs_cxx.then_some(("C++", CXX_NAMES)));
        let mut absent = needed.filter(|(_, names)| on_path(&host.env, names).is_empty());
        absent.next().map(|(language, names)| none_on_path(language, names))
    }

    pub(crate) fn find(host: &Host, wanted: &[Identity]) -> Result<Self> {
        let choose = |name: &str, programs: [&str; 2]| {
            let recorded = recorded::named(wanted, name).and_then(|tool| recorded_on_path(&host.env, programs, tool));
            recorded.or_else(|| on_path(&host.env, &programs).into_iter().next())
        };
        let recorded_c = recorded::named(wanted, "cc");
        let c = choose("cc", C_NAMES).ok_or_else(|| {
            let none = || none_on_path("C", C_NAMES);
            recorded_c.and_then(|tool| recorded::lacks(std::slice::from_ref(tool), &[])).unwrap_or_else(none)
        })?;
        // If the recorded build had no C++ compiler, hide ours: a build script may act differently when it finds one.
        let had_none = recorded_c.is_some() && recorded::named(wanted, "c++").is_none();
        let cxx = choose("c++", CXX_NAMES).filter(|_| !had_none);
        let mut env = Env::case_sensitive();
        env.set("PATH", format!("{}:/usr/bin:/bin", c.parent().unwrap_or(&c)));
        let ask = |program: &Utf8Path, question: &str| Invocation::new(program, &env, "/").arg(question).read();

        let of_compiler = |name, program: &Utf8Path| {
            let key = key_of_systems_driver(name, program);
            if let Some(known) = key.as_ref().and_then(|key| probe_cache::read(host, key)) {
                return Ok(known);
            }
            let identity = banner::identity(name, &ask(program, "--version")?, Some(program))?;
            key.inspect(|key| probe_cache::write(host, key, &identity, Vec::new()));
            Ok::<_, ToolchainError>(identity)
        };
        let of_others = || {
            let questions = [("ld", "ld", "--version"), ("libc", "getconf", "GNU_LIBC_VERSION")].into_iter();
            let banners = questions
                .filter_map(|(name, program, question)| Some((name, ask(&env.which(program)?, question).ok()?)));
            banners.map(|(name, banner)| banner::identity(name, &banner, None)).collect::<Result<Vec<_>>>()
        };
        // A run with nothing to do spends most of its time here.
        let identities = std::thread::scope(|scope| {
            let others = scope.spawn(of_others);
            let mut identities = vec![of_compiler("cc", &c)?];
            identities.extend(cxx.as_deref().map(|cxx| of_compiler("c++", cxx)).transpose()?);
            identities.extend(parallel::result_of(others)?);
            Ok::<_, ToolchainError>(identities)
        })?;
        Ok(Self { c, cxx, identities })
    }

    pub(crate) fn programs(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        [&self.c].into_iter().chain(&self.cxx)
    }

    /// The other compilers in the folder that this one adds to a build's PATH.
    pub(crate) fn neighbours(&self) -> Vec<Utf8PathBuf> {
        let entries = own_folder(&self.c).into_iter().flat_map(Utf8Path::read_dir_utf8).flatten().flatten();
        let drivers = entries.filter(|entry| driver_in(entry.file_name()).is_some());
        drivers.map(camino::Utf8DirEntry::into_path).filter(|path| self.programs().all(|own| own != path)).collect()
    }

    /// Without a compiler the shim still takes these names, so that the system's is never used by accident.
    pub(crate) fn activate(found: Option<&Self>, build: &mut BuildEnv, layout: &Layout) {
        let c = found.map(|found| found.c.as_path());
        Self::put_behind_shim(c, found.and_then(|found| found.cxx.as_deref()), build, layout);
    }

    pub(crate) fn put_behind_shim(c: Option<&Utf8Path>, cxx: Option<&Utf8Path>, build: &mut BuildEnv, layout: &Layout) {
        if let Some(folder) = c.and_then(own_folder) {
            build.env.prepend_path("PATH", folder);
        }
        let names =
            [("CC", c, ["cc", "x86_64-linux-gnu-gcc", "gcc"]), ("CXX", cxx, ["c++", "x86_64-linux-gnu-g++", "g++"])];
        for (variable, real, names) in names {
            for name in names {
                let called = build.add_tool(layout, format!("{}/{name}", Layout::SHIMS), ToolKind::Gcc, real);
                build.env.set(variable, called);
            }
        }
    }
}

/// The system's own driver has the same identity for as long as its file keeps its stamp. A script or a wrapper may not.
fn key_of_systems_driver(name: &str, program: &Utf8Path) -> Option<Sha256> {
    let real = files::canonicalize(program).ok().filter(|real| real.parent() == Some("/usr/bin".into()))?;
    driver_in(real.file_name()?)?;
    files::read_up_to(&real, 4).ok().filter(|start| start.starts_with(b"\x7fELF"))?;
    let stamp = KeyInput::list(folder_state(&real).into_values());
    Some(key_list!["compiler", name, program.as_str(), stamp].digest())
}

/// The compiler's folder, unless every build's PATH has it.
fn own_folder(compiler: &Utf8Path) -> Option<&Utf8Path> {
    compiler.parent().filter(|folder| !["/usr/bin", "/bin"].contains(&folder.as_str()))
}

fn none_on_path(language: &str, [one, other]: [&str; 2]) -> ToolchainError {
    let what = format!("no {language} compiler was found: neither `{one}` nor `{other}` is on PATH");
    ToolchainError::missing(what, "install gcc and g++ (on Debian and Ubuntu, `build-essential`)")
}

/// The recorded compiler under any of its names, such as `gcc-12`, in any folder of PATH.
fn recorded_on_path(env: &Env, programs: [&str; 2], wanted: &Identity) -> Option<Utf8PathBuf> {
    let major: String = wanted.version.chars().take_while(char::is_ascii_digit).collect();
    let numbered = format!("{}-{major}", programs[0]);
    let mut clean = Env::case_sensitive();
    clean.set("PATH", "/usr/bin:/bin");
    let identify = |program: Utf8PathBuf| {
        let banner = Invocation::new(&program, &clean, "/").arg("--version").read().ok()?;
        Some((banner::identity(&wanted.name, &banner, Some(&program)).ok()?, program))
    };
    recorded::closest(wanted, on_path(env, &[programs[0], programs[1], &numbered]).into_iter().filter_map(identify))
}

/// Every program of these names on PATH.
fn on_path(env: &Env, names: &[&str]) -> Vec<Utf8PathBuf> {
    let folders = || env.get("PATH").unwrap_or_default().split(':').filter(|folder| folder.starts_with('/'));
    let candidates = names.iter().flat_map(|name| folders().map(move |folder| Utf8Path::new(folder).join(name)));
    candidates.filter(|path| is_compiler(path)).collect()
}
