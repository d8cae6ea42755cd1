//! Brings a tool into a sandbox's view wherever it is installed, with all that it loads and runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use object::read::elf::{Dyn, ElfFile64, ProgramHeader};
use object::{Endianness, ReadCache, elf};
use spokeshave_host::{Enclosure, Env, Invocation, Sandbox, files};
use spokeshave_recipe::Os;

use crate::windows;

/// What gcc runs from the folder that the build's PATH has it in.
const BESIDE_A_COMPILER: [&str; 7] = ["as", "ld", "ar", "ranlib", "nm", "strip", "objcopy"];

/// The variables of other people's code outside a build folder. `folder` is its home, and takes its temporary files.
pub fn plain_variables(user: &Env, folder: &Utf8Path) -> Env {
    let mut env = if Os::NATIVE == Os::Windows { windows::system_env(user) } else { Env::native() };
    // The user's Python may need these to start, and an sdist to find the compiler.
    windows::inherit(&mut env, user, &["PATH", "LD_LIBRARY_PATH", "LANG"]);
    for name in ["HOME", "TMPDIR", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA", "APPDATA"] {
        env.set(name, folder.as_str());
    }
    env
}

/// The compilers that code with [`plain_variables`] finds.
pub(crate) fn compilers_on_path(user: &Env) -> Vec<Utf8PathBuf> {
    ["cc", "gcc", "c++", "g++"].into_iter().filter_map(|name| user.which(name)).collect()
}

/// Shows a program with its installation, its interpreter, and the folders in which it looks for libraries.
pub fn show_program(enclosure: &mut Enclosure, program: &Utf8Path) {
    enclosure.show_program(program);
    let Some(real) = outside_the_system(enclosure, program) else { return };
    for path in needs_of(&real).unwrap_or_default() {
        enclosure.show(&path);
        show_targets_of_links(enclosure, &path, 1);
    }
    if let Some(interpreter) = interpreter_of(&real) {
        enclosure.show_program(&interpreter);
    }
}

pub(crate) fn show_compiler(enclosure: &mut Enclosure, compiler: &Utf8Path) {
    show_program(enclosure, compiler);
    for program in programs_beside(compiler) {
        show_program(enclosure, &program);
    }
    if outside_the_system(enclosure, compiler).is_some() {
        for program in programs_behind(compiler) {
            show_program(enclosure, &program);
        }
    }
}

/// The tools in a compiler's folder, which come onto PATH with it even if the compiler is only a link to the system's.
/// The files need not exist.
pub(crate) fn programs_beside(compiler: &Utf8Path) -> Vec<Utf8PathBuf> {
    let folder = compiler.parent().filter(|folder| real_path_apart_from_system(folder).is_some());
    folder.into_iter().flat_map(|folder| BESIDE_A_COMPILER.map(|name| folder.join(name))).collect()
}

/// A compiler, and if it is a script, the one that it starts. That may be anywhere, and only it can say where.
pub(crate) fn programs_behind(compiler: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut env = Env::case_sensitive();
    env.set("PATH", "/usr/bin:/bin");
    let said = interpreter_of(compiler).and_then(|_| Invocation::new(compiler, &env, "/").arg("-v").output().ok());
    let said = said.map(|output| output.stderr_text()).unwrap_or_default();
    let inner = said.lines().filter_map(|line| {
        let of_clang = line.strip_prefix("InstalledDir: ").map(|folder| Utf8Path::new(folder).join("clang"));
        of_clang.or(line.strip_prefix("COLLECT_GCC=").map(Into::into))
    });
    inner.filter(|program| program.is_absolute()).chain([compiler.to_owned()]).collect()
}

/// Shows the folders in which the modules of a folder look for libraries, as Python's `ssl` may for an OpenSSL of its own.
pub(crate) fn show_libraries_of(enclosure: &mut Enclosure, modules: &Utf8Path) {
    // A build has several enclosures, and a Python some seventy modules.
    static KNOWN: Mutex<BTreeMap<Utf8PathBuf, BTreeSet<Utf8PathBuf>>> = Mutex::new(BTreeMap::new());
    if modules.starts_with("/usr/lib") || outside_the_system(enclosure, modules).is_none() {
        return;
    }
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let folders = known.entry(modules.to_owned()).or_insert_with(|| {
        let files = modules.read_dir_utf8().into_iter().flatten().flatten();
        files.filter_map(|module| needs_of(module.path())).flatten().collect()
    });
    for folder in &*folders {
        enclosure.show(folder);
    }
}

/// Shows an SDK's whole folder, and the parts that it has as links to other places.
pub(crate) fn show_sdk(enclosure: &mut Enclosure, root: &Utf8Path) {
    if outside_the_system(enclosure, root).is_some() {
        enclosure.show(root);
        show_targets_of_links(enclosure, root, 2);
    }
}

/// The real path, unless the view has it anyway: among the system's folders, or for want of a sandbox.
fn outside_the_system(enclosure: &Enclosure, path: &Utf8Path) -> Option<Utf8PathBuf> {
    real_path_apart_from_system(path).filter(|_| enclosure.sandbox() != Sandbox::None)
}

fn real_path_apart_from_system(path: &Utf8Path) -> Option<Utf8PathBuf> {
    let is_of_system =
        |real: &Utf8PathBuf| ["/", "/usr", "/usr/local"].contains(&real.as_str()) || real.starts_with("/usr/bin");
    files::canonicalize(path).ok().filter(|real| path.is_absolute() && !is_of_system(real))
}

fn show_targets_of_links(enclosure: &mut Enclosure, folder: &Utf8Path, levels: usize) {
    let Ok(folder) = files::canonicalize(folder) else { return };
    if folder.starts_with("/usr/lib") {
        return;
    }
    let entries = walkdir::WalkDir::new(&folder).max_depth(levels).into_iter().flatten();
    for link in entries.filter(walkdir::DirEntry::path_is_symlink).filter_map(|link| files::utf8(link.into_path()).ok())
    {
        let Some(target) = files::canonicalize(&link).ok().filter(|target| !target.starts_with(&folder)) else {
            continue;
        };
        enclosure.show(&link);
        // A library finds those that it needs beside its real file.
        if let Some(libraries) = target.parent().filter(|parent| parent.ends_with("lib") || parent.ends_with("lib64")) {
            enclosure.show(libraries);
        }
    }
}

/// The program on a script's first line.
pub(crate) fn interpreter_of(script: &Utf8Path) -> Option<Utf8PathBuf> {
    let start = files::read_up_to(script, 256).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).split_whitespace().next()?.into())
}

/// The loader and the run paths of an ELF program.
fn needs_of(program: &Utf8Path) -> Option<Vec<Utf8PathBuf>> {
    let data = ReadCache::new(std::fs::File::open(program).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let (entries, names) = sections.dynamic(endian, &data).ok()??;
    let names = sections.strings(endian, &data, names).ok()?;
    let run_paths = entries.iter().filter(|entry| [elf::DT_RPATH, elf::DT_RUNPATH].contains(&entry.tag(endian)));
    let loader = file.elf_program_headers().iter().find_map(|header| header.interpreter(endian, &data).ok()?);
    let lists = run_paths.filter_map(|entry| entry.string(endian, names).ok()).chain(loader);
    let origin = program.parent()?.as_str();
    let paths = lists.filter_map(|list| str::from_utf8(list).ok()).flat_map(|list| list.split(':'));
    let paths = paths.map(|path| Utf8PathBuf::from(path.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)));
    Some(paths.filter(|path| path.is_absolute()).collect())
}
