//! The system's own folders and files, which all code may read.

use camino::{Utf8Path, Utf8PathBuf};

/// The folders of an installation prefix that hold software. The others, such as `etc` and `src`, hold a user's files.
const SOFTWARE: &str = "bin sbin include lib lib32 lib64 libx32 libexec x86_64-* compiler_compat pyvenv.cfg";
/// In a prefix of the system's, these are software too. In `~/.local`, `share` holds keyrings.
const ALSO_OF_THE_SYSTEM: &str = "share cuda* nvidia";
/// What the loader, the C library and common tools read in `/etc`. Much else there holds passwords, as `pip.conf` may.
const SETTINGS: &str = "alternatives ld.so.cache ld.so.conf ld.so.conf.d passwd group nsswitch.conf hosts localtime \
    os-release lsb-release redhat-release debian_version services protocols mime.types python3* perl java* clang \
    fonts OpenCL crypto-policies";
const ELSEWHERE: [&str; 7] = [
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/sys",
    "/nix/store",
    "/gnu/store",
    "/run/opengl-driver",
];
const GPU_DEVICES: &str = "nvidia* kfd dri dxg";

/// The entries of `folder` that are among `names`, in which a final `*` stands for any ending.
pub(super) fn entries(folder: &Utf8Path, names: &str) -> Vec<Utf8PathBuf> {
    let is_named = |entry: &camino::Utf8DirEntry| {
        let own = entry.file_name();
        names.split_whitespace().any(|name| name.strip_suffix('*').map_or(name == own, |start| own.starts_with(start)))
    };
    folder.read_dir_utf8().into_iter().flatten().flatten().filter(is_named).map(|entry| entry.into_path()).collect()
}

pub(super) fn software_in(prefix: &Utf8Path) -> Vec<Utf8PathBuf> {
    entries(prefix, SOFTWARE)
}

/// The folders of the system's programs, headers and libraries.
pub fn system_folders() -> Vec<Utf8PathBuf> {
    let mut folders = software_in("/".into());
    for prefix in ["/usr", "/usr/local"] {
        folders.extend(entries(prefix.into(), &format!("{SOFTWARE} {ALSO_OF_THE_SYSTEM}")));
    }
    for file in entries("/etc/ld.so.conf.d".into(), "*") {
        let text = fs_err::read_to_string(file).unwrap_or_default();
        folders.extend(text.lines().filter(|line| line.starts_with('/')).map(|line| line.trim_end().into()));
    }
    folders
}

pub(super) fn readable() -> Vec<Utf8PathBuf> {
    [system_folders(), entries("/etc".into(), SETTINGS), ELSEWHERE.map(Into::into).into()].concat()
}

pub(super) fn gpu_devices() -> Vec<Utf8PathBuf> {
    entries("/dev".into(), GPU_DEVICES)
}
