//! pip's settings, from its variables and files. They count whether or not the Python on PATH has pip.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Env, Host, Invocation};
use spokeshave_recipe::Os;

/// Of these sections, a later one wins.
const SECTIONS: [&str; 2] = ["global", "install"];

/// Keys and values, in the file's order.
type Section<'a> = Vec<(&'a str, String)>;

/// Each setting by its key, such as `index-url`. The error names a file that cannot be read.
pub(super) fn read(host: &Host, spare_python: Option<&Utf8PathBuf>) -> Result<BTreeMap<String, String>, String> {
    let mut texts = Vec::new();
    for file in files(host, prefix_of_python(host, spare_python)) {
        texts.extend(fs_err::read(&file).ok().map(|bytes| (file, encoding_rs::UTF_8.decode(&bytes).0.into_owned())));
    }
    merge(&texts, &host.env)
}

fn merge(files: &[(Utf8PathBuf, String)], env: &Env) -> Result<BTreeMap<String, String>, String> {
    let mut sections = SECTIONS.map(|_| BTreeMap::new());
    for (file, text) in files {
        let parsed = sections_of(text).map_err(|line| format!("line {line} of `{file}` is no section or setting"))?;
        for (section, settings) in SECTIONS.iter().zip(&mut sections) {
            // Each section of a file starts with what its `[DEFAULT]` has.
            let entries =
                parsed.get(*section).into_iter().flat_map(|own| parsed.get("DEFAULT").into_iter().flatten().chain(own));
            settings.extend(entries.map(|(key, value)| (as_key(key), value.clone())));
        }
    }
    let variables = env.iter().filter_map(|(name, value)| Some((as_key(name.strip_prefix("PIP_")?), value.to_owned())));
    let all = sections.into_iter().flatten().chain(variables).map(|(key, value)| (key, value.trim().to_owned()));
    Ok(all.filter(|(_, value)| !value.is_empty()).collect())
}

/// Reads INI as Python does. The crate `configparser` takes an indented `[::1]` for a section.
/// The error is a line's number.
fn sections_of(text: &str) -> Result<BTreeMap<&str, Section<'_>>, usize> {
    let (mut sections, mut section, mut indent_of_key) = (BTreeMap::<_, Section>::new(), None, usize::MAX);
    for (line, number) in text.lines().zip(1_usize..) {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let header = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')).filter(|_| indent <= indent_of_key);
        if let Some((name, _)) = header {
            (section, indent_of_key) = (Some(name), usize::MAX);
            sections.entry(name).or_default();
            continue;
        }
        let settings = section.and_then(|name| sections.get_mut(name)).ok_or(number)?;
        if let Some((_, value)) = settings.last_mut().filter(|_| indent > indent_of_key) {
            *value += &format!("\n{line}");
        } else {
            let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
            settings.push((key.trim_end(), value.to_owned()));
            indent_of_key = indent;
        }
    }
    Ok(sections)
}

fn as_key(name: &str) -> String {
    let key = name.trim_start_matches("--").to_lowercase().replace('_', "-");
    // Of the options that we read, only this one has two names.
    if key == "pypi-url" { "index-url".to_owned() } else { key }
}

/// In pip's order: the system's, the user's, the environment's, and that of `PIP_CONFIG_FILE`.
pub(super) fn files(host: &Host, prefixes: impl IntoIterator<Item = Utf8PathBuf>) -> Vec<Utf8PathBuf> {
    let (env, named) = (&host.env, host.env.non_empty("PIP_CONFIG_FILE"));
    if named.is_some_and(|file| ["/dev/null", "nul"].contains(&file)) {
        return Vec::new();
    }
    let below = |variable: &str, rest: &str| env.non_empty(variable).map(|folder| Utf8Path::new(folder).join(rest));
    let (name, mut folders, own) = match Os::NATIVE {
        Os::Windows => (
            "pip.ini",
            Vec::from_iter(below("PROGRAMDATA", "pip")),
            [below("USERPROFILE", "pip"), below("APPDATA", "pip")],
        ),
        Os::Linux => {
            let shared = env.non_empty("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':');
            let shared = shared.map(|folder| Utf8Path::new(folder).join("pip")).chain(["/etc".into()]);
            let own = [below("HOME", ".pip"), below("XDG_CONFIG_HOME", "pip").or(below("HOME", ".config/pip"))];
            ("pip.conf", shared.collect(), own)
        }
    };
    let named = named.map(|file| host.cwd.join(file)).filter(|file| file.exists());
    folders.extend(own.into_iter().flatten().filter(|_| named.is_none()));
    folders.into_iter().chain(prefixes).map(|folder| folder.join(name)).chain(named).collect()
}

pub(super) fn prefix_of_python(host: &Host, spare_python: Option<&Utf8PathBuf>) -> Option<Utf8PathBuf> {
    let on_path = ["python3", "python", "py"].into_iter().filter_map(|name| host.env.which(name));
    let ask = ["-I", "-X", "utf8", "-c", "import sys; print(sys.prefix)"];
    let mut pythons = on_path.chain(spare_python.cloned());
    pythons.find_map(|python| Invocation::new(python, &host.env, &host.cwd).args(ask).read().ok()).map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_found_under_each_spelling_that_pip_takes() {
        for (text, is_read) in [
            ("[DEFAULT]\nindex-url = i\n[global]\ntimeout = 5", true),
            ("[DEFAULT]\nindex-url = i\n[global]\n", true),
            ("[DEFAULT]\nindex-url = other\n[global]\nindex-url = i", true),
            ("[global]\npypi_url = i", true),
            ("[DEFAULT]\nindex-url = i", false),
            ("[global]\ntrusted-host =\n  [::1]\n\n  # A comment\n  a.test\nindex-url = i", true),
            ("  [global] ; A comment\n  timeout = 5\n  Index-URL: i", true),
            ("[global]\ntimeout = 5\n  index-url = i", false),
            ("[Global]\nindex-url = i", false),
            ("[default]\nindex-url = i\n[global]", false),
        ] {
            let found = merge(&[("pip.conf".into(), text.to_owned())], &Env::case_sensitive()).unwrap();
            assert_eq!(found.get("index-url").map(String::as_str), is_read.then_some("i"), "{text}");
        }
    }

    #[test]
    fn variables_beat_the_install_section_which_beats_any_files_global_one() {
        let first =
            "[install]\r\nindex-url = http://i.test/a#b;c\r\n[global]\r\ncert: C:\\new\\ca.pem\r\nno_index = no";
        let second =
            "# A comment\n[global]\nindex-url = http://g.test\nextra-index-url =\n  http://a.test\n  http://b.test\n";
        let mut env = Env::case_sensitive();
        env.set("PIP_NO_INDEX", "1");
        let found = merge(&[first, second].map(|text| ("pip.conf".into(), text.to_owned())), &env).unwrap();
        let expected = [
            ("cert", r"C:\new\ca.pem"),
            ("extra-index-url", "http://a.test\nhttp://b.test"),
            ("index-url", "http://i.test/a#b;c"),
            ("no-index", "1"),
        ];
        assert_eq!(found, expected.map(|(key, value)| (key.to_owned(), value.to_owned())).into());
        assert!(merge(&[("pip.conf".into(), "[global\n".to_owned())], &env).unwrap_err().contains("pip.conf"));
    }
}
