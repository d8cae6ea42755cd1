use std::io::Write;

use spokeshave_host::files;
use spokeshave_source::PinnedSource;
use tar::EntryType;

use crate::{Shop, assert_fails};

const PROJECT: &str = "mkdir -p src/deep; echo a > src/deep/é.c; printf 'b\\r\\n' > 'with space'; : > empty
echo run > run.sh; chmod 775 run.sh; ln -s src/deep link; echo long > src/$(printf %0120d 0)";

/// Writes `a.tar` with names as they are given, which the tar crate's own setters would refuse.
fn write_tar(shop: &Shop, entries: &[(EntryType, &str, &str)]) -> PinnedSource {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, path, target) in entries {
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o4400);
        header.set_size(0);
        header.set_cksum();
        builder.append(&header, std::io::empty()).unwrap();
    }
    std::fs::write(shop.dir.join("a.tar"), builder.into_inner().unwrap()).unwrap();
    shop.archive_pin("a.tar", None)
}

#[test]
fn one_tree_has_one_digest_from_every_kind_of_source() {
    let shop = Shop::new();
    let commit = shop.commit("repo", PROJECT);
    // The names have no extensions, because the contents tell.
    shop.sh("cd repo; git archive --format=tar HEAD > ../flat; git archive --format=zip --prefix=p-1/ HEAD > ../zip
        git archive --format=tar.gz --prefix=p-1/ HEAD > ../gz");
    // Our xz library is built without its encoder.
    let python = "import lzma; open('xz', 'wb').write(lzma.compress(open('flat', 'rb').read()))";
    let env = spokeshave_host::Host::capture().unwrap().env;
    spokeshave_host::Invocation::new("python3", &env, &shop.dir).args(["-c", python]).read().unwrap();
    let expected = shop.digest("repo");
    let archives = ["flat", "gz", "xz", "zip"].map(|name| shop.archive_pin(name, Some(&commit)));
    for pin in archives.into_iter().chain([shop.git_pin("repo", &commit), shop.path_pin("repo")]) {
        let fetched = shop.fetch(&pin).unwrap();
        shop.list(&fetched);
        assert_eq!([fetched.tree_digest(), &shop.digest("out")], [&expected; 2], "{pin:?}");
        assert_eq!(
            shop.sh("cd out; stat -c %a:%h run.sh empty; stat -c %a src; ls -d .git* 2>&- || :"),
            "755:1\n644:1\n755"
        );
        assert_eq!(fs_err::read(shop.dir.join("out/link/é.c")).unwrap(), b"a\n");
    }
}

#[test]
fn a_wrong_digest_or_commit_shows_both_values() {
    let shop = Shop::new();
    let commit = shop.commit("repo", "echo a > a");
    shop.sh("git -C repo archive HEAD > a.tar");
    let (actual, wrong) = (files::digest_file(shop.dir.join("a.tar")).unwrap(), spokeshave_digest::Sha256::of("wrong"));
    let pin = PinnedSource::Archive { url: format!("file://{}/a.tar", shop.dir), sha256: wrong.clone(), commit: None };
    assert_fails(shop.fetch(&pin), "input::digest", &[actual.as_str(), wrong.as_str()]);
    assert_eq!(shop.host.store.find_blob(&actual).unwrap(), None);
    assert_fails(
        shop.fetch(&shop.archive_pin("a.tar", Some(wrong.short(40)))),
        "input::commit",
        &[&commit, wrong.short(40)],
    );
    write_tar(&shop, &[(EntryType::Regular, "a", "")]);
    assert_fails(shop.fetch(&shop.archive_pin("a.tar", Some(&commit))), "input::commit", &["none recorded"]);
}

#[test]
fn damage_is_noticed_by_checkout_and_healed_offline_by_fetch() {
    let shop = Shop::new();
    shop.commit("repo", "echo a > a");
    shop.sh("git -C repo archive HEAD > a.tar");
    let stored = PinnedSource::Archive {
        url: String::new(),
        sha256: files::digest_file(shop.dir.join("a.tar")).unwrap(),
        commit: None,
    };
    assert_fails(shop.fetch_offline(&stored), "machine::offline", &[]);
    let fetched = shop.fetch(&shop.archive_pin("a.tar", None)).unwrap();
    let entry = format!("{}/sources/*", shop.host.store.root());
    shop.sh(&format!("for f in {entry}/objects/*; do echo b > $f; done"));
    assert_fails(fetched.checkout(&shop.dir.join("bad")), "source::damaged", &["`a`"]);
    assert_eq!(shop.list(&shop.fetch_offline(&stored).unwrap()), "a");
    shop.sh(&format!("sed -i s/false/true/ {entry}/manifest.json"));
    assert_eq!(shop.fetch_offline(&stored).unwrap().tree_digest().clone(), fetched.tree_digest().clone());
}

#[test]
fn no_entry_reaches_outside() {
    use EntryType::{Fifo, Link, Regular, Symlink};
    let shop = Shop::new();
    let outside = shop.dir.join("outside");
    for (entries, reason) in [
        (&[(Regular, "p/../../outside", "")][..], "leads outside"),
        (&[(Regular, outside.as_str(), "")], "leads outside"),
        (&[(Symlink, "p/l", shop.dir.as_str()), (Regular, "p/l/outside", "")], "entries below `p/l`"),
        (&[(Symlink, "p/l", "../outside")], "the link `l` leads outside"),
        (&[(Link, "p/l", "../outside")], "leads outside"),
        (&[(Fifo, "p/pipe", "")], "not a file"),
    ] {
        assert_fails(shop.fetch(&write_tar(&shop, entries)), "input::source", &[reason]);
    }
    let mut zip = zip::ZipWriter::new(std::fs::File::create(shop.dir.join("a.zip")).unwrap());
    zip.start_file(r"..\outside", zip::write::SimpleFileOptions::default()).unwrap();
    zip.finish().unwrap().flush().unwrap();
    assert_fails(shop.fetch(&shop.archive_pin("a.zip", None)), "input::source", &["leads outside"]);
    assert!(!outside.exists());
}

#[test]
fn hard_links_become_files_and_git_folders_are_dropped() {
    use EntryType::{Directory, Link, Regular};
    let shop = Shop::new();
    let entries = [
        (Directory, "./", ""),
        (Regular, "./p/a", ""),
        (Link, "./p/b", "./p/a"),
        (Regular, "./p/.git/config", ""),
        (Directory, "./p/empty", ""),
    ];
    assert_eq!(shop.list(&shop.fetch(&write_tar(&shop, &entries)).unwrap()), "a\nb");
    assert_eq!(shop.sh("stat -c %a:%h out/b; ls out/empty"), "644:1");
}

#[test]
fn what_is_not_a_whole_archive_is_bad_input() {
    let shop = Shop::new();
    shop.commit("repo", "seq 100000 > a");
    shop.sh("echo '<html>' > page; git -C repo archive --format=tar.gz HEAD > whole; head -c 9000 whole > cut");
    assert_fails(shop.fetch(&shop.archive_pin("page", None)), "input::source", &["not a tar"]);
    assert_fails(shop.fetch(&shop.archive_pin("cut", None)), "input::source", &["/cut`"]);
}
