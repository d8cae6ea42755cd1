//! Drops run-time search paths into the build machine. Stripping them later would be too late for the build id.

use camino::Utf8Path;

use super::arguments::Argument;

const OPTIONS: [&str; 3] = ["-rpath", "--rpath", "-R"];

/// Paths below `root` stay: they are the same everywhere, CMake expects to find them, and normalising removes them.
pub(crate) fn drop_outside(arguments: Vec<Argument>, root: &Utf8Path) -> Vec<Argument> {
    let kept = |paths: &str| {
        // CMake pads a path with colons when it will replace it at install time, and fails if it is not as it wrote it.
        if paths.ends_with(':') {
            return Some(format!("-rpath={paths}"));
        }
        let paths: Vec<&str> =
            paths.split(':').filter(|path| !path.starts_with('/') || Utf8Path::new(path).starts_with(root)).collect();
        (!paths.is_empty()).then(|| format!("-rpath={}", paths.join(":")))
    };
    // An option and its path may arrive in two arguments.
    let mut expects_path = false;
    let mut filter = |word: &str| {
        if std::mem::take(&mut expects_path) {
            return kept(word);
        }
        expects_path = OPTIONS.contains(&word);
        match ["-rpath=", "--rpath=", "-R"].iter().find_map(|start| word.strip_prefix(start)) {
            _ if expects_path => None,
            Some(paths) => kept(paths),
            None => Some(word.to_owned()),
        }
    };
    let rewrite = |argument| match argument {
        Argument::Flag(flag) if flag.starts_with("-Wl,") => {
            let words: Vec<String> = flag.split(',').skip(1).filter_map(&mut filter).collect();
            (!words.is_empty()).then(|| Argument::Flag(format!("-Wl,{}", words.join(","))))
        }
        Argument::Pair(name, word) if name == "-Xlinker" => filter(&word).map(|word| Argument::Pair(name, word)),
        Argument::Pair(name, paths) if name == "-rpath" => {
            kept(&paths).map(|word| Argument::Pair("-Xlinker".into(), word))
        }
        other => Some(other),
    };
    arguments.into_iter().filter_map(rewrite).collect()
}
