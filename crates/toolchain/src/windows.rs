//! The variables that programs on Windows need, without any that the user added.

use camino::Utf8PathBuf;
use spokeshave_host::Env;
use spokeshave_recipe::Layout;

use crate::error::Result;

/// The variables that name Windows' own folders. Without them sockets, cmd and vswhere fail in odd ways.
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

/// A build's profile folders are below the build path, because compilers fail on spaces and accents in a user's name.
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

#[cfg(test)]
mod tests {
    use spokeshave_host::files;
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
