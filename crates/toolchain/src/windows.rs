//! What every build on Windows starts from: a scrubbed environment, and a Python below the build's root.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, files};

use crate::{Interpreter, Layout, Result, sdk_view::names_in};

/// Where Windows keeps its own things. Without them sockets, cmd and vswhere fail in odd ways.
const OF_THE_MACHINE: [&str; 8] = [
    "SystemDrive",
    "ProgramData",
    "ALLUSERSPROFILE",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "ProgramW6432",
    "CommonProgramFiles",
    "CommonProgramFiles(x86)",
];

/// Windows' own variables and programs, and nothing that the user added. So Git's `link.exe` is not on PATH.
pub(crate) fn system_env(user: &Env) -> Env {
    let root = system_root(user);
    let mut env = Env::case_insensitive();
    inherit(&mut env, user, &OF_THE_MACHINE);
    env.set("SystemRoot", root);
    env.set("windir", root);
    env.set("ComSpec", system_program(user, "cmd"));
    env.set("PATH", format!(r"{root}\System32;{root};{root}\System32\Wbem;{root}\System32\WindowsPowerShell\v1.0"));
    env.set("PATHEXT", ".COM;.EXE;.BAT;.CMD");
    env.set("OS", "Windows_NT");
    env.set("PROCESSOR_ARCHITECTURE", "AMD64");
    // English messages, where that language pack is installed. ninja reads them to find a file's headers.
    env.set("VSLANG", "1033");
    env
}

pub(crate) fn inherit(env: &mut Env, user: &Env, names: &[&str]) {
    names.iter().filter_map(|name| Some((*name, user.non_empty(name)?))).for_each(|(name, value)| env.set(name, value));
}

fn system_root(env: &Env) -> &str {
    env.non_empty("SystemRoot").unwrap_or(r"C:\Windows")
}

pub(crate) fn system_program(env: &Env, name: &str) -> Utf8PathBuf {
    format!(r"{}\System32\{name}.exe", system_root(env)).into()
}

/// The user's folders are below the root, because compilers stumble over spaces and accents in a profile's name.
pub(crate) fn build_env(user: &Env, layout: &Layout) -> Result<Env> {
    let mut env = system_env(user);
    let folders = [
        ("TEMP", Layout::TEMP),
        ("TMP", Layout::TEMP),
        ("USERPROFILE", Layout::HOME),
        ("APPDATA", "home/AppData/Roaming"),
        ("LOCALAPPDATA", "home/AppData/Local"),
    ];
    for (name, folder) in folders {
        fs_err::create_dir_all(layout.outside(folder))?;
        env.set(name, layout.inside(folder));
    }
    env.set("USERNAME", "builder");
    env.set("PIP_CONFIG_FILE", "nul");
    Ok(env)
}

/// Clones the base interpreter below the root, and points the cell's environment at the clone.
///
/// Its path reaches every compile and link, and torch turns the spaces of `C:\Program Files` into backslashes.
pub(crate) fn bring_python(python: &Interpreter, layout: &Layout) -> Result<()> {
    let clone = layout.outside(Layout::PYTHON);
    fs_err::create_dir_all(clone.join("Lib"))?;
    // Programs are copied, because Windows may refuse to remove a link to one that the user is running.
    for name in names_in(&python.prefix)? {
        let from = python.prefix.join(&name);
        if from.extension().is_some_and(|ending| ["exe", "dll", "zip"].contains(&ending)) && from.is_file() {
            fs_err::copy(from, clone.join(name))?;
        }
    }
    // conda keeps the libraries of `ssl`, `zlib` and `ctypes` in the last.
    for folder in ["DLLs", "libs", "Library/bin"].into_iter().filter(|folder| python.prefix.join(folder).is_dir()) {
        files::copy_tree(python.prefix.join(folder), clone.join(folder))?;
    }
    let library = python.prefix.join("Lib");
    for name in names_in(&library)?.iter().filter(|name| !["site-packages", "test", "idlelib"].contains(&name.as_str()))
    {
        let (from, to) = (library.join(name), clone.join("Lib").join(name));
        if from.is_dir() { files::link_tree(from, to)? } else { files::link_or_copy(from, to)? }
    }
    if python.has_headers() {
        files::link_tree(layout.outside(Layout::PYTHON_HEADERS), clone.join("include"))?;
    }

    // Both files are links into the store, so they are replaced and not written to.
    let env = layout.outside(Layout::ENV);
    let settings = rehomed(&fs_err::read_to_string(env.join("pyvenv.cfg"))?, &layout.inside(Layout::PYTHON));
    files::write_atomic(env.join("pyvenv.cfg"), settings.as_bytes())?;
    // uv's own launcher has the base's path built in. CPython's, renamed in 3.13, reads `pyvenv.cfg`.
    let launchers = ["venvlauncher.exe", "python.exe"].map(|name| library.join("venv/scripts/nt").join(name));
    if let Some(launcher) = launchers.iter().find(|launcher| launcher.is_file()) {
        files::copy_atomic(launcher, env.join("Scripts/python.exe"))?;
    }
    Ok(())
}

fn rehomed(settings: &str, home: &Utf8Path) -> String {
    let names_base = |line: &&str| ["home", "executable", "base-"].iter().any(|key| line.starts_with(key));
    let others: String = settings.lines().filter(|line| !names_base(line)).map(|line| format!("{line}\n")).collect();
    format!("home = {home}\n{others}")
}

#[cfg(test)]
mod tests {
    use spokeshave_recipe::Os;

    use super::*;

    /// Wine gives a child `SystemRoot` and `ComSpec` whatever we pass, so only this test would miss them.
    #[test]
    fn a_build_gets_the_systems_variables_and_none_of_the_users() {
        let mut user = Env::case_insensitive();
        let set = [("SYSTEMROOT", r"D:\Win"), ("Path", r"C:\Git\usr\bin"), ("TEMP", r"C:\Zoë B"), ("_CL_", "/Od")];
        set.into_iter().for_each(|(name, value)| user.set(name, value));
        let scratch = tempfile::tempdir().unwrap();
        let outside = files::utf8(scratch.path().into()).unwrap();
        let env = build_env(&user, &Layout { os: Os::Windows, inside: r"C:\r".into(), outside }).unwrap();
        assert_eq!(
            ["systemroot", "COMSPEC", "Temp", "_CL_"].map(|name| env.get(name)),
            [Some(r"D:\Win"), Some(r"D:\Win\System32\cmd.exe"), Some(r"C:\r\tmp"), None]
        );
        assert!(env.get("PATH").unwrap().split(';').all(|folder| folder.starts_with(r"D:\Win")));
    }
}
