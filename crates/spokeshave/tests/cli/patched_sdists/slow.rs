//! The comparison, which downloads and builds each sdist twice.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
};

use camino::Utf8Path;

use crate::{
    everyday::fixtures::names_in,
    support::{PYTHON, PYTHON_PROGRAM, Shop, output, wheel_of},
};

const MARK: &str = "mark-of-the-oracles-patch";
/// What spokeshave adds to `.dist-info`, besides the licences that the backend left out.
const ADDED: [&str; 2] = ["spokeshave.json", "sboms/spokeshave.cdx.json"];

struct Sdist<'a> {
    name: &'a str,
    version: &'a str,
    sha256: &'a str,
    file: &'a str,
}

/// Lines for the end of a file, which leave [`MARK`] in whatever is made from it.
fn addition(file: &str) -> String {
    let constant = format!("__attribute__((used, visibility(\"default\"))) char oracle_mark[] = \"{MARK}\";");
    match file.trim_end_matches(".in").rsplit('.').next() {
        Some("c") => format!("\n{constant}\n"),
        Some("pyx") => format!("\ncdef extern from *:\n    '''\n    {constant}\n    '''\n"),
        _ => format!("\n# {MARK}\n"),
    }
}

/// Unpacks the sdist, writes the patch with `diff`, applies it with `patch`, and has pip build the wheel.
fn by_hand(shop: &Shop, Sdist { name, version, sha256, file }: &Sdist) -> Members {
    let sh = |script: &str| output(shop.command("sh").args(["-ec", script]));
    shop.write("sdist.txt", format!("{name}=={version} --hash=sha256:{sha256}")).write("addition", addition(file));
    sh(&format!("{PYTHON_PROGRAM} -m pip download -q --no-deps --no-binary {name} -r sdist.txt -d sdist"));
    sh(&format!("mkdir -p a patches/{name}; tar xf sdist/* -C a --strip-components 1; cp -a a b"));
    sh(&format!(
        "test -f a/{file}; cat addition >> b/{file}; diff -u a/{file} b/{file} > patches/{name}/mark.patch || :"
    ));
    sh(&format!("patch -p1 -d a < patches/{name}/mark.patch; {PYTHON_PROGRAM} -m pip wheel -q --no-deps -w pip ./a"));
    members(&shop.root.join("pip").join(&names_in(&shop.root.join("pip"))[0]))
}

/// The contents by name, with the version taken out of the names of `.dist-info` and `.data`.
type Members = BTreeMap<String, Vec<u8>>;

fn members(wheel: &Utf8Path) -> Members {
    let mut archive = zip::ZipArchive::new(fs::File::open(wheel).unwrap()).unwrap();
    let mut found = Members::new();
    for index in 0..archive.len() {
        let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let start = [".dist-info/", ".data/"].iter().find_map(|folder| name.find(folder)).unwrap_or(0);
        found.extend((!name.ends_with('/')).then(|| (name[start..].to_owned(), bytes)));
    }
    found
}

fn marked(members: &Members) -> BTreeSet<&String> {
    let has_mark = |bytes: &[u8]| bytes.windows(MARK.len()).any(|part| part == MARK.as_bytes());
    members.iter().filter(|(_, bytes)| has_mark(bytes)).map(|(name, _)| name).collect()
}

/// Every way in which the two wheels disagree.
fn differences(ours: &Members, pips: &Members) -> Vec<String> {
    let is_added = |name: &str| {
        name.strip_prefix(".dist-info/").is_some_and(|name| ADDED.contains(&name) || name.starts_with("licenses/"))
    };
    // Compiled and generated files hold the build's path, and the metadata our version.
    let may_differ = |name: &str| {
        name.starts_with(".dist-info/") || matches!(Utf8Path::new(name).extension(), Some("so" | "c" | "cpp"))
    };
    let extra = ours.keys().filter(|name| !pips.contains_key(*name) && !is_added(name));
    let mut found = Vec::from_iter(extra.map(|name| format!("only ours has `{name}`")));
    found.extend(pips.iter().filter_map(|(name, bytes)| match ours.get(name) {
        // A licence of an older backend is moved to where PEP 639 wants it.
        None if ours.get(&name.replace(".dist-info/", ".dist-info/licenses/")) == Some(bytes) => None,
        None => Some(format!("only pip's has `{name}`")),
        Some(own) => (own != bytes && !may_differ(name)).then(|| format!("`{name}` differs")),
    }));
    let [own, expected] = [ours, pips].map(marked);
    if own != expected || expected.is_empty() {
        found.push(format!("the patch shows in {own:?} of ours, and in {expected:?} of pip's"));
    }
    found
}

fn compare(sdist: &Sdist) -> Vec<String> {
    let (shop, Sdist { name, version, sha256, .. }) = (Shop::new(), sdist);
    let pips = by_hand(&shop, sdist);
    let recipe = format!(
        "package = {{ name = '{name}', version = '{version}' }}\nmatrix = {{ os = 'linux', python = '{}' }}\n\
         source = {{ pypi = '{name}=={version}', sha256 = '{sha256}', patches = 'mark.patch' }}",
        *PYTHON
    );
    let run = shop.recipe(name, &recipe).run(&format!("build --json --recipe {name}"));
    match run.code {
        Some(0) => differences(&members(wheel_of(&run.cells()[0])), &pips),
        _ => vec![run.stderr],
    }
}

#[test]
#[ignore = "suite: slow"]
fn twenty_patched_sdists_give_the_wheels_that_patch_and_pip_do() {
    let lines = Vec::from_iter(include_str!("sdists.txt").lines().filter(|line| !line.starts_with('#')));
    assert_eq!(lines.len(), 20);
    let mut faults = Vec::new();
    for line in lines {
        let [name, version, sha256, file] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        // One sdist that pip cannot build must not hide the others' results.
        let found = std::panic::catch_unwind(|| compare(&Sdist { name, version, sha256, file }));
        let found = found.unwrap_or_else(|_| vec!["the build by hand failed; see above".to_owned()]);
        faults.extend(found.iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
