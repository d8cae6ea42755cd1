//! Home folders and credentials in a wheel.

use std::collections::BTreeSet;

use memchr::memmem::Finder;
use spokeshave_recipe::Check;

use super::{
    confidential::{Confidential, Secret},
    findings::{Findings, Maker},
};

/// Tokens with a known prefix: the prefix, and the least number of letters and digits that follow.
const TOKENS: [(&str, usize, &str); 4] = [
    ("ghp_", 36, "a GitHub token"),
    ("ghs_", 36, "a GitHub token"),
    ("github_pat_", 22, "a GitHub token"),
    ("pypi-AgEI", 12, "a PyPI token"),
];
const HOMES: [&str; 4] = ["/home/", "/root/", r"C:\Users\", "C:/Users/"];
/// Where conda-forge builds its compilers. Their static libraries carry debug paths below it into every module.
const CONDA_FORGE_BUILDS: &[u8] = b"/home/conda/feedstock_root/build_artifacts/";
/// The accounts of containers and hosted CI machines, which say nothing about a person.
const BUILD_ACCOUNTS: [&str; 11] = [
    "runner",
    "runneradmin",
    "ContainerAdministrator",
    "VssAdministrator",
    "vsts",
    "appveyor",
    "circleci",
    "travis",
    "buildozer",
    "conda",
    "ci",
];
const LONGEST_USER: usize = 32;

/// What the checks `leaks` and `secrets` search for.
#[derive(Debug, Clone, Default)]
pub struct Secrets {
    pub known: Vec<Secret>,
    /// For a wheel from elsewhere: anyone's home folder in a native module, and any token in any member.
    pub anyones: bool,
    /// For `secrets`. What `known` holds too is left to `leaks`.
    pub confidential: Confidential,
}

/// What was found, in words that do not give a credential away.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Leak {
    Credential(String),
    Home(String),
    /// The home folder of `root` or of a CI account.
    BuildAccount(String),
}

pub(super) struct Scanner<'a> {
    secrets: &'a Secrets,
    known: Vec<Finder<'a>>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, known: secrets.known.iter().map(|secret| Finder::new(&secret.text)).collect() }
    }

    /// How much of one window the next must repeat, so that nothing is missed across their border.
    pub(super) fn overlap(&self) -> usize {
        self.secrets.known.iter().map(|secret| secret.text.len()).fold(64, usize::max) + 2
    }

    pub(super) fn search(&self, window: &[u8], is_native: bool, leaks: &mut BTreeSet<Leak>) {
        let found = self.known.iter().zip(&self.secrets.known).filter(|(finder, secret)| {
            finder.find_iter(window).any(|at| !secret.text.starts_with('/') || starts_path(window, at))
        });
        leaks.extend(found.map(|(_, Secret { description, text })| {
            let kind = if text.ends_with(['/', '\\']) { Leak::Home } else { Leak::Credential };
            kind(description.clone())
        }));
        if !self.secrets.anyones {
            return;
        }
        let after = |start: &'static str| {
            memchr::memmem::find_iter(window, start).map(move |at| (at, &window[at + start.len()..]))
        };
        for (start, length, description) in TOKENS {
            // Words end in `ghs`, as in the long C++ names of SciPy's `highs_`.
            let ends_word = |at: usize| start == "ghs_" && (at == 0 || window[at - 1].is_ascii_lowercase());
            if after(start)
                .filter(|(at, _)| !ends_word(*at))
                .any(|(_, rest)| rest.get(..length).is_some_and(|token| token.iter().all(u8::is_ascii_alphanumeric)))
            {
                leaks.insert(Leak::Credential(description.to_owned()));
            }
        }
        for start in HOMES.into_iter().filter(|_| is_native) {
            let paths = after(start).filter(|(at, _)| starts_path(window, *at) && !is_conda_forges(&window[*at..]));
            let users = paths.filter_map(|(_, rest)| {
                let length = rest.iter().take(LONGEST_USER).position(|byte| b"/\\".contains(byte))?;
                str::from_utf8(&rest[..length])
                    .ok()
                    .filter(|user| !user.is_empty() && user.chars().all(|c| c.is_alphanumeric() || "._- ".contains(c)))
            });
            let named = users.map(|user| {
                let kind =
                    if start == "/root/" || BUILD_ACCOUNTS.contains(&user) { Leak::BuildAccount } else { Leak::Home };
                kind(format!("the home folder `{start}{user}`"))
            });
            // One is enough, and a person's sorts before a build account's.
            leaks.extend(named.min());
        }
    }
}

/// What to call a word that starts as a service's tokens do.
pub fn has_token_prefix(word: &str) -> Option<&'static str> {
    let fits =
        |(start, length, _): &(&str, usize, &str)| word.strip_prefix(start).is_some_and(|rest| rest.len() >= *length);
    TOKENS.into_iter().find(fits).map(|(.., description)| description)
}

/// Whether a path starts at `at`, rather than continuing a longer path or a URL. It may follow `-I` or `-L`. A match at
/// the window's first byte was already judged in the previous window.
fn starts_path(window: &[u8], at: usize) -> bool {
    at > 0 && (!window[at - 1].is_ascii_alphanumeric() || matches!(window[..at], [.., b'-', b'I' | b'L']))
}

/// A path that the window's end cuts short counts too: the next window has all of it, and decides.
fn is_conda_forges(path: &[u8]) -> bool {
    path.starts_with(CONDA_FORGE_BUILDS) || CONDA_FORGE_BUILDS.starts_with(path)
}

pub(super) fn judge<'a>(
    by_member: impl Iterator<Item = (&'a str, &'a BTreeSet<Leak>)>,
    secrets: &Secrets,
    maker: Maker,
) -> Check {
    let mut findings = Findings::default();
    for (name, leak) in by_member.flat_map(|(name, leaks)| leaks.iter().map(move |leak| (name, leak))) {
        match leak {
            Leak::Credential(what) => {
                let cure = maker.cure(
                    "revoke that credential, and patch the project so that it records no variable of the machine",
                    "if it is real, its owner must revoke it: tell the wheel's publisher",
                );
                findings.fault(format!("`{name}` holds {what}"), cure);
            }
            Leak::BuildAccount(_) if maker == Maker::Other => {}
            Leak::Home(what) | Leak::BuildAccount(what) => {
                let cure = maker.cure(
                    "patch the project so that it records no path of the machine",
                    "that shows who built it, and does no harm unless the code reads files from there",
                );
                findings.add(maker.blemish(), format!("`{name}` holds {what}"), cure);
            }
        }
    }
    let whose = match (secrets.anyones, maker) {
        (true, Maker::Spokeshave) => "no home folder in a module, and no token",
        (true, Maker::Other) => "no person's home folder in a module, and no token",
        (false, _) => "neither this machine's home folder nor its credentials",
    };
    findings.into_check("leaks", whose)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(leak: Leak) -> String {
        let (Leak::Credential(words) | Leak::Home(words) | Leak::BuildAccount(words)) = leak;
        words
    }

    #[test]
    fn a_home_folder_counts_only_at_the_start_of_a_path() {
        let known = vec![Secret { description: "ours".to_owned(), text: "/home/me/".to_owned() }];
        let secrets = Secrets { known, anyones: true, ..Secrets::default() };
        let found = |text: &str| {
            let mut leaks = BTreeSet::new();
            Scanner::new(&secrets).search(format!("\0{text}").as_bytes(), true, &mut leaks);
            Vec::from_iter(leaks.into_iter().map(words))
        };
        assert_eq!(found("cc -I/home/me/include"), ["ours", "the home folder `/home/me`"]);
        assert_eq!(found("/opt/toolset-9/home/me/lib http://a.test/home/me/"), [""; 0]);
    }

    #[test]
    fn a_word_that_ends_like_a_tokens_start_is_no_token() {
        let secrets = Secrets { anyones: true, ..Secrets::default() };
        let found = ["highs_", "token:ghs_", "ghs_"].map(|start| {
            let mut leaks = BTreeSet::new();
            Scanner::new(&secrets).search(format!("\0{start}{}", "x".repeat(36)).as_bytes(), true, &mut leaks);
            leaks.len()
        });
        assert_eq!(found, [0, 1, 1]);
    }

    #[test]
    fn conda_forges_build_folder_is_no_leak_but_the_rest_of_that_home_is() {
        let secrets = Secrets { anyones: true, ..Secrets::default() };
        let found = |text: &str| {
            let mut leaks = BTreeSet::new();
            Scanner::new(&secrets).search(format!("\0{text}").as_bytes(), true, &mut leaks);
            Vec::from_iter(leaks.into_iter().map(words))
        };
        let vendors = "/home/conda/feedstock_root/build_artifacts/gcc_compilers_1/work/libstdc++-v3";
        for length in 0..=vendors.len() {
            assert_eq!(found(&vendors[..length]), [""; 0], "a window that ends after {length} bytes");
        }
        assert_eq!(found(&format!("{vendors}\0/home/me/a.c")), ["the home folder `/home/me`"]);
        assert_eq!(found(&format!("{vendors}\0/home/conda/a.c")), ["the home folder `/home/conda`"]);
        assert!(Scanner::new(&secrets).overlap() > CONDA_FORGE_BUILDS.len());
    }
}
