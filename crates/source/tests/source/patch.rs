use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use spokeshave_host::{Invocation, files};
use spokeshave_source::{Patch, SourceError};

use crate::{Shop, assert_fails};

const BASE: &str = r"seq 40 > a; seq 100 130 > 'with space'; mkdir d; seq 5 > d/only; printf end > bare; printf 'x\r\ny\r\n' > dos
printf '\0\1\2' > small.bin; { printf '\0'; seq 3000; } > big.bin; printf -- '-- a\n-- b\n' > sql; : > void";

fn apply(shop: &Shop, text: &[u8], dir: &str) -> Result<(), SourceError> {
    Patch::parse("fix.patch", text)?.apply(&shop.dir.join(dir)).map(drop)
}

fn digest(shop: &Shop, dir: &str) -> String {
    shop.digest(dir).to_string()
}

/// Applies `p` to copies of `base`, with git and with us, as it is and as Windows would save it.
fn assert_agrees_with_git(shop: &Shop, what: &str) {
    shop.sh(
        "rm -rf theirs ours windows; for d in theirs ours windows; do cp -a base $d; done; cd theirs; git apply ../p",
    );
    let text = std::fs::read_to_string(shop.dir.join("p")).unwrap();
    for (dir, text) in [("ours", text.clone()), ("windows", format!("\u{feff}{}", text.replace('\n', "\r\n")))] {
        apply(shop, text.as_bytes(), dir).unwrap_or_else(|error| panic!("{what}: {error}"));
        assert!(apply(shop, text.as_bytes(), dir).is_err(), "applied twice: {what}");
        assert_eq!(digest(shop, dir), digest(shop, "theirs"), "{what}");
        assert_eq!(shop.sh(&format!("ls {dir}")), shop.sh("ls theirs"), "{what}");
    }
}

#[test]
fn agrees_with_git_on_every_kind_of_change() {
    let shop = Shop::new();
    let base = shop.commit("repo", BASE);
    shop.sh("cp -a repo base; rm -rf base/.git");
    for edit in [
        "sed -i 's/^5$/five/; s/^35$/&\\nmore/' a 'with space'; sed -i /110/d 'with space'",
        "mkdir -p new/deep; echo x > new/deep/é; chmod +x new/deep/é; : > empty",
        "rm d/only void",
        "mv a d/moved; mv 'with space' 'other name'",
        "mv a b; sed -i s/20/twenty/ b; chmod +x b",
        "cp a z; sed -i s/20/copy/ z; sed -i s/21/original/ a",
        "chmod +x a",
        "echo more >> bare; printf cut >> a; echo full > void",
        "sed -i s/y/z/ dos",
        "sed -i 's/-- b/++ b/' sql",
        r"printf '\3' >> small.bin; sed -i s/1500/x/ big.bin; printf '\0' > new.bin",
        "rm small.bin",
        "rm -r d bare; echo file > d; mkdir bare; echo in > bare/f",
    ] {
        shop.commit("repo", &format!("git reset -q --hard {base}; {edit}"));
        shop.sh("git -C repo format-patch -1 -C --stdout > p");
        assert_agrees_with_git(&shop, edit);
    }
}

#[test]
fn reads_plain_diffs_series_and_mixtures() {
    let shop = Shop::new();
    shop.commit("repo", BASE);
    shop.sh("cp -a repo base; rm -rf base/.git; cp -a base new; sed -i s/20/x/ new/a; rm new/d/only; echo n > new/n
        printf 'Why:\n- a reason\n--- \n\n' > p; diff -ruN base new >> p || :");
    assert_agrees_with_git(&shop, "diff -ruN");
    shop.commit("repo", "sed -i s/110/x/ 'with space'");
    shop.sh("git -C repo diff HEAD~ > p; diff -u --label a/a.orig --label b/a base/a new/a >> p || :");
    assert_agrees_with_git(&shop, "git, then plain");
    shop.commit("repo", "mv 'with space' b; sed -i s/111/y/ b");
    shop.sh("git -C repo format-patch -2 --stdout > p");
    apply(&shop, &std::fs::read(shop.dir.join("p")).unwrap(), "base").unwrap();
    assert_eq!(digest(&shop, "base"), digest(&shop, "repo"));
}

#[test]
fn a_stale_patch_names_the_place_and_changes_nothing() {
    let shop = Shop::new();
    shop.commit("repo", BASE);
    shop.sh("cp -a repo base");
    shop.commit(
        "repo",
        "sed -i s/20/x/ a; sed -i s/1500/x/ big.bin; sed -i 's/103/x/; s/125/y/' 'with space'; mkdir n; echo > n/f",
    );
    let text = shop.sh("git -C repo diff --binary HEAD~");
    for (drift, words) in [
        ("sed -i s/127/z/ 'with space'", &["`fix.patch`", "`with space`", "hunk 2", "expected `127`", "`z`"][..]),
        ("sed -i s/2999/abcd/ big.bin", &["`big.bin`", "binary"]),
        ("rm 'with space'", &["no such file"]),
        ("echo > n", &["`n/f`", "in its way"]),
        ("ln -s ../outside n", &["`n` is a link"]),
        ("mv a ../outside/a; ln -s ../outside/a a", &["`a` is a link"]),
    ] {
        shop.sh(&format!("rm -rf ours; mkdir -p outside; cp -a base ours; cd ours; {drift}"));
        let before = [digest(&shop, "ours"), digest(&shop, "outside")];
        assert_fails(apply(&shop, text.as_bytes(), "ours"), "input::stale_patch", words);
        assert_eq!([digest(&shop, "ours"), digest(&shop, "outside")], before, "{drift}");
    }
}

/// Numbered lines, with some replaced, deleted or added.
fn edited(mut lines: Vec<String>, edits: &[(usize, u8)], word: &str) -> Vec<String> {
    for (number, &(at, kind)) in edits.iter().enumerate() {
        let added = (kind != 0).then(|| format!("{word} {number}\n"));
        lines.splice(at..at + usize::from(kind != 1), added);
    }
    lines
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    // Upstream leaves line 1 alone: there we allow an offset that git does not.
    #[test]
    fn succeeds_and_fails_with_git_when_upstream_moves(ours in vec((0..57usize, 0..3u8), 1..4), upstream in vec((1..57usize, 0..3u8), 0..4)) {
        let shop = Shop::new();
        let base: Vec<String> = (0..60).map(|number| format!("{number}\n")).collect();
        let moved = edited(base.clone(), &upstream, "upstream");
        for (dir, lines) in [("a", &base), ("b", &edited(base.clone(), &ours, "ours")), ("ours", &moved), ("theirs", &moved)] {
            files::write_atomic(shop.dir.join(dir).join("f"), lines.concat().as_bytes()).unwrap();
        }
        let text = shop.sh("diff -u a/f b/f || :") + "\n";
        let git = Invocation::new("git", &shop.host.env, shop.dir.join("theirs")).arg("apply").stdin(text.clone());
        prop_assert_eq!(apply(&shop, text.as_bytes(), "ours").is_ok(), git.output().unwrap().success());
        prop_assert_eq!(digest(&shop, "ours"), digest(&shop, "theirs"));
    }
}
