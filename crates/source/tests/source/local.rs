use spokeshave_host::files;
use spokeshave_source::{FileChoice, LocalFolder, PinnedSource};

use crate::{Shop, assert_fails};

fn listed(shop: &Shop, folder: &str) -> String {
    shop.list(&shop.fetch(&shop.path_pin(folder)).unwrap()).replace('\n', " ")
}

/// A shop in which `script` ran. `put FILE...` makes files with their folders.
fn after(script: &str) -> Shop {
    let shop = Shop::new();
    shop.sh(&format!("put() {{ for f; do mkdir -p $(dirname $f); echo $f > $f; done; }}\n{script}"));
    shop
}

#[test]
fn ignores_what_git_ignores() {
    let shop = Shop::new();
    let rules = "# comment\n*.o\n!keep.o\n/top\nbuild/\ndoc/**/*.html\ncache/**\n!cache/kept\n\\#hash\ntrail  \nsp\\ \n*.py[cod]\nx[^a]\n**.tmp\n**/gen/out\n";
    files::write_atomic(shop.dir.join("p/.gitignore"), rules.as_bytes()).unwrap();
    files::write_atomic(shop.dir.join("p/sub/.gitignore"), b"!b.o\r\n/local\r\n").unwrap();
    let names = "a.o,.o,keep.o,sub/b.o,sub/c.o,top,sub/top,build/keep.o,sub/build,doc/a.html,doc/x/y/a.html,sub/doc/a.html,cache/a/b,\
        cache/kept,#hash,trail,sp ,sp,m.pyc,m.pyx,xa,xb,sub/z.tmp,gen/out,sub/gen/out,local,sub/local,sub/in/local,A.O";
    for name in names.split(',') {
        files::write_atomic(shop.dir.join("p").join(name), b"").unwrap();
    }
    let expected = shop.sh("cd p; git init -q; git ls-files --others --exclude-standard | LC_ALL=C sort");
    let own_rules = PinnedSource::Path(shop.folder("p", FileChoice::OwnGitignore));
    assert_eq!(shop.list(&shop.fetch(&own_rules).unwrap()), expected);
    assert_eq!(listed(&shop, "p"), expected.replace('\n', " "));
    shop.sh("rm -rf p/.git");
    assert_eq!(listed(&shop, "p"), expected.replace('\n', " "));
}

#[test]
fn the_old_choice_leaves_out_our_products_and_ignores_the_users_excludes() {
    let shop = Shop::new();
    shop.sh(
        "git init -q p; mkdir -p p/dist p/m/__pycache__ .config/git; touch p/dist/w p/m/__pycache__/c; mkfifo p/pipe
        echo one > p/m/a.py; echo '*.py' | tee .config/git/ignore .gitignore > p/.git/info/exclude; ln -s p alias",
    );
    let pin = PinnedSource::Path(LocalFolder {
        exclude: vec![shop.dir.join("p/dist")],
        ..shop.folder("alias", FileChoice::OwnGitignore)
    });
    let first = shop.fetch(&pin).unwrap();
    shop.sh("echo two > p/m/a.py");
    assert_eq!(shop.list(&first), "m/a.py");
    assert_eq!(shop.sh("cat out/m/a.py"), "one");
    assert_ne!(shop.fetch(&pin).unwrap().tree_digest().clone(), first.tree_digest().clone());
    assert_fails(shop.fetch(&shop.path_pin("absent")), "input::path", &["absent"]);
}

#[test]
fn in_a_repository_the_source_is_gits_own_list() {
    let start = "git init -q r; cd r; put p/a p/.env";
    let commit = "git add .; git commit -qm one";
    let cases = [
        ("echo .env > .gitignore".to_owned(), "r/p", "a"),
        ("echo .env > .git/info/exclude".to_owned(), "r/p", "a"),
        ("mkdir -p ../.config/git; echo .env > ../.config/git/ignore".to_owned(), "r/p", "a"),
        ("echo .env > ../mine; git config --global core.excludesFile ~/mine".to_owned(), "r/p", "a"),
        ("echo .env > .gitignore; git add -f p/.env".to_owned(), "r/p", ".env a"),
        (format!("{commit}; rm p/.env; put p/new"), "r/p", "a new"),
        (format!("put p/d/f; {commit}; rm -r p/d p/.env; ln -s a p/d; put p/.env/f"), "r/p", ".env/f a d"),
        (format!("echo .env > .gitignore; {commit}; git worktree add -q ../w; put ../w/p/.env"), "w/p", "a"),
        (format!("echo .env > .gitignore; {commit}; git update-index --split-index"), "r/p", "a"),
        ("git init -q p/in; put p/in/b p/in/c; echo c > p/in/.git/info/exclude".to_owned(), "r/p", ".env a in/b"),
        (
            format!(
                "git init -q ../s; (cd ../s; put b; {commit}; echo b > .gitignore; echo c >> .gitignore; {commit})
                git -c protocol.file.allow=always submodule -q add ../s p/s; put p/s/c p/s/d"
            ),
            "r/p",
            ".env a s/.gitignore s/b s/d",
        ),
        (format!("git init -q p/s; (cd p/s; put b; {commit}); git add . 2>&1; rm -rf p/s/.git"), "r/p", ".env a s/b"),
        ("printf 'p/\n.env\n' > .gitignore".to_owned(), "r/p", "a"),
        ("printf '*\n.env\n' > .gitignore".to_owned(), "r/p", "a"),
        ("echo p/ > .gitignore; echo p/.env > .git/info/exclude".to_owned(), "r/p", "a"),
        ("printf 'p/\n*\n.env' > .git/info/exclude".to_owned(), "r/p", "a"),
        ("echo p/ > .gitignore; mkdir -p ../.config/git; echo .env > ../.config/git/ignore".to_owned(), "r/p", "a"),
        (
            "echo p/ > .gitignore; echo .env > ../mine; git config --global core.excludesFile '~/mine'".to_owned(),
            "r/p",
            "a",
        ),
        ("echo .env > .gitignore; rm -rf .git".to_owned(), "r/p", "a"),
        ("put lib/b lib/.env; ln -s ../lib p/lib; echo .env > .gitignore".to_owned(), "r/p", "a lib/b"),
    ];
    for (script, folder, expected) in cases {
        assert_eq!(listed(&after(&format!("{start}\n{script}")), folder), expected, "{script}");
    }
}

#[test]
fn listing_runs_nothing_that_the_repository_names_and_fails_where_git_does() {
    let mut shop = after(
        "git init -q p; cd p; put a; echo '* filter=f diff=f' > .git/info/attributes; git add a; git commit -qm one; echo b > a
        for name in core.fsmonitor core.pager filter.f.clean filter.f.process diff.f.textconv; do
            git config $name \"touch $HOME/ran; false\"
        done",
    );
    // Only root could really give the folder to another user.
    shop.host.env.set("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    assert!(shop.sh("git -C p ls-files 2>&1 || :").contains("safe.directory"));
    assert_eq!(listed(&shop, "p"), "a");
    assert!(!shop.dir.join("ran").exists());
    shop.sh("echo damaged > p/.git/index");
    assert_fails(shop.fetch(&shop.path_pin("p")), "machine::git", &["index"]);
}

#[test]
fn a_link_brings_in_no_ignored_file() {
    for repository in ["git init -q", ":"] {
        let shop = after(&format!("{repository}; put p/a .env; echo .env > .gitignore; ln -s ../.env p/settings"));
        assert_fails(shop.fetch(&shop.path_pin("p")), "input::source", &["p/settings", "ignores"]);
        for (rule, target) in [("private/", "private/key"), ("private/", "private"), ("private/*", "private/key")] {
            let shop = after(&format!(
                "{repository}; put p/a private/key; echo '{rule}' > .gitignore; ln -s ../{target} p/settings"
            ));
            assert_fails(shop.fetch(&shop.path_pin("p")), "input::source", &["p/settings", "ignores"]);
        }
        let shop = after(&format!("{repository}; put w/p/a w/lib/b; echo w/ > .gitignore; ln -s ../lib w/p/lib"));
        assert_eq!(listed(&shop, "w/p"), "a lib/b");
    }
    let shop = after("git init -q; put p/a lib/b lib/c; echo lib/ > .gitignore; git add -f lib/b; ln -s ../lib p/lib");
    assert_eq!(listed(&shop, "p"), "a lib/b");
}

#[test]
fn a_link_may_lead_to_the_systems_software_but_not_to_its_settings() {
    assert_eq!(listed(&after("put p/a; ln -s /usr/bin/env p/tool"), "p"), "a tool");
    let shop = after("put p/a; ln -s /etc/passwd p/users");
    assert_fails(shop.fetch(&shop.path_pin("p")), "input::source", &["p/users"]);
}

#[test]
fn products_are_left_out_and_named_and_the_authors_files_stay() {
    // Each script, what stays besides `setup.py`, and what is named as left out.
    let cases = [
        ("put build/lib/m.py build/temp.linux/k.o build/k.c".to_owned(), "build/k.c", "build/lib/ build/temp.linux/"),
        ("put build/helper.py build/lib/m.py".to_owned(), "build/helper.py", "build/lib/"),
        (
            "put build/__init__.py build/lib/m.py src/build/k.c".to_owned(),
            "build/__init__.py build/lib/m.py src/build/k.c",
            "",
        ),
        ("put build/lib/k.c; echo '!build/lib' > .gitignore".to_owned(), ".gitignore build/lib/k.c", ""),
        (
            "put src/m.egg-info/SOURCES.txt m/__pycache__/a.pyc dist/m.whl dist/m.js".to_owned(),
            "dist/m.js",
            "dist/m.whl src/m.egg-info/",
        ),
        ("put PKG-INFO m.egg-info/SOURCES.txt".to_owned(), "PKG-INFO m.egg-info/SOURCES.txt", ""),
        ("put e/pyvenv.cfg e/lib/k.c out/CMakeCache.txt out/Makefile".to_owned(), "", "e/ out/"),
        (
            "put c/CMakeLists.txt c/CMakeCache.txt c/CMakeFiles/k.o".to_owned(),
            "c/CMakeLists.txt",
            "c/CMakeCache.txt c/CMakeFiles/",
        ),
        ("put Makefile config.status".to_owned(), "Makefile config.status", ""),
        ("put config.status".to_owned(), "", "config.status"),
        ("put docs/Makefile; printf '\\177ELF' > tool".to_owned(), "docs/Makefile tool", ""),
        ("put v.py.j2 v.py k.c mesh.obj; touch -d 2001-01-01 v.py".to_owned(), "k.c mesh.obj v.py v.py.j2", ""),
        ("put build/lib/m.py; printf '*\n!*/\n!*.py' > .gitignore".to_owned(), "", "build/lib/"),
    ];
    for (script, kept, left_out) in &cases {
        for repository in [":", "git init -q"] {
            let shop = after(&format!("{repository}; put p/setup.py; cd p; {script}"));
            let fetched = shop.fetch(&shop.path_pin("p")).unwrap();
            let files = shop.list(&fetched);
            let files = Vec::from_iter(files.lines().filter(|file| *file != "setup.py")).join(" ");
            assert_eq!([files, fetched.left_out.join(" ")], [*kept, *left_out], "{script}");
        }
    }
    let shop = after("git init -q; put p/setup.py p/build/lib/m.py p/build/k.c; git add p; put p/build/new.c");
    assert_eq!(listed(&shop, "p"), "build/k.c build/lib/m.py build/new.c setup.py");
}

#[test]
fn an_untracked_compiled_file_needs_its_authors_word() {
    let compiled = [("libk.so", "\\177ELF"), ("tool", "\\177ELF"), ("libk.a", "!<arch>\\n/"), ("k.obj", "d\\0")];
    for (name, start) in compiled {
        let shop = after(&format!("put p/z.c; printf '{start}' > p/{name}"));
        assert_fails(shop.fetch(&shop.path_pin("p")), "input::source", &[name, "earlier build"]);
        let ways_out = [
            (format!("echo {name} > p/.gitignore"), ".gitignore z.c".to_owned()),
            (format!("echo '!{name}' > p/.gitignore"), format!(".gitignore {name} z.c")),
            ("rm p/.gitignore p/z.c".to_owned(), name.to_owned()),
            ("touch p/z.c; git init -q; git add p".to_owned(), format!("{name} z.c")),
        ];
        for (script, expected) in ways_out {
            shop.sh(&script);
            assert_eq!(listed(&shop, "p"), expected, "{script}");
        }
    }
}

#[test]
fn the_order_of_times_is_kept_for_edits_and_for_what_may_be_generated() {
    let commit = "git init -q ..; git add .; git commit -qm one";
    // Each script, after which `a`, `b`, `c` and `d` are dated in that order, and the later files of each step.
    let cases = [
        (commit.to_owned(), ""),
        (format!("put Makefile; {commit}; printf 'c\\r\\n' > c"), ""),
        (format!("{commit}; echo edited > d"), "d"),
        (format!("{commit}; echo edited > d; git add -u"), "d"),
        (format!("{commit}; echo edited | tee c d"), "c, d"),
        (format!("rm b; {commit}; put b"), "b, c d"),
        (format!("mv d ..; ln -s ../d d; git init -q ..; git add ../d; {commit}"), ""),
        (format!("mv d ..; ln -s ../d d; git init -q ..; git add ../d; {commit}; echo edited > d"), "d"),
        (
            format!(
                "git init -q s; put s/e s/f; (cd s; git add .; git commit -qm one); {commit}; echo edited > s/e; git -C s commit -qam two; touch -d 2000-01-01 s/f"
            ),
            "s/e",
        ),
        (":".to_owned(), ""),
        ("put k.in k.py; touch -d 2005-01-01 k.py".to_owned(), "k.py, k.in"),
        ("put k.c k.h setup.py setup.cfg".to_owned(), ""),
        ("echo '/* Generated by Cython */' > a".to_owned(), "b c d"),
        ("put d.in".to_owned(), "d, d.in"),
        ("put Makefile".to_owned(), "b, c, d, Makefile"),
    ];
    for (script, expected) in cases {
        let dates = "year=2000; for f in a b c d; do year=$((year + 1)); touch -d $year-01-01 $f; done";
        let shop = after(&format!("mkdir p; cd p; put a b c d; {script}; {dates}"));
        let steps = shop.fetch(&shop.path_pin("p")).unwrap().later_files();
        let steps = Vec::from_iter(steps.into_iter().map(|files| Vec::from_iter(files).join(" ")));
        assert_eq!(steps.join(", "), expected, "{script}");
    }
}

#[test]
fn recorded_paths_find_the_same_tree_in_a_copy_without_its_repository() {
    let shop = after(
        "git init -q; put p/setup.py p/forced.log p/build/lib/m.py lib/b one; echo '*.log' > p/.gitignore; git add -f p
        ln -s ../lib p/lib; ln -s ../one p/one; echo .env > .git/info/exclude; put p/.env p/other.log lib/.env",
    );
    let first = shop.fetch(&shop.path_pin("p")).unwrap();
    shop.sh("rm -rf .git; touch p/later");
    let recorded = FileChoice::Recorded(spokeshave_source::PathSet::parse(&first.paths().to_string()));
    let again = shop.fetch(&PinnedSource::Path(shop.folder("p", recorded))).unwrap();
    assert_eq!(shop.list(&again).replace('\n', " "), ".gitignore build/lib/m.py forced.log lib/b one setup.py");
    assert_eq!(again.tree_digest(), first.tree_digest());
}
