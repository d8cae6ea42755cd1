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
        ("echo .env > .gitignore; rm -rf .git".to_owned(), "r/p", "a"),
        ("put lib/b lib/.env; ln -s ../lib p/lib; echo .env > .gitignore".to_owned(), "r/p", "a lib/b"),
    ];
    for (script, folder, expected) in cases {
        assert_eq!(listed(&after(&format!("{start}\n{script}")), folder), expected, "{script}");
    }
}

#[test]
fn listing_runs_nothing_that_the_repository_names_and_fails_where_git_does() {
    let shop = after("git init -q p; cd p; put a; git add a; git config core.fsmonitor 'touch ../ran; false'");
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
    }
}

#[test]
fn products_are_left_out_and_named_and_the_authors_files_stay() {
    let object = "printf '\\177ELF\\0k.c\\0' >";
    let old = "touch -d 2001-01-01";
    let cython = "echo '/* Generated by Cython 3.0 */' >";
    // Each script, what stays besides `setup.py`, and what is named as left out.
    let cases = [
        (
            "put build/lib/m.py build/temp.linux/k.o build/gen.c".to_owned(),
            "",
            "build/gen.c build/lib/ build/temp.linux/",
        ),
        ("put build/helper.py build/lib/m.py".to_owned(), "build/helper.py", "build/lib/"),
        (
            "put build/__init__.py build/lib/m.py src/build/k.c".to_owned(),
            "build/__init__.py build/lib/m.py src/build/k.c",
            "",
        ),
        ("put build/k.c; echo '!build/k.c' > .gitignore".to_owned(), ".gitignore build/k.c", ""),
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
        (
            format!("put k.c m/_c.cpython-312-x86_64-linux-gnu.so mesh.obj; {object} k.o"),
            "k.c mesh.obj",
            "k.o m/_c.cpython-312-x86_64-linux-gnu.so",
        ),
        ("put m/_prebuilt.abi3.so".to_owned(), "m/_prebuilt.abi3.so", ""),
        (
            format!("put k.c libvendor.so libk.a; {object} libm.so; {object} tool; {old} lib* tool"),
            "k.c libvendor.so",
            "libk.a libm.so tool",
        ),
        (format!("put k.c libk.so; {old} k.c"), "k.c libk.so", ""),
        (format!("put m.pyx own.pyx own.c; {cython} m.c; {old} m.c own.c"), "m.pyx own.c own.pyx", "m.c"),
        (format!("put m.pyx; {cython} m.c; {old} m.pyx"), "m.c m.pyx", ""),
        (
            format!("put p.y p.tab.c v.py.in v.py r.in r.txt; {old} p.tab.c v.py r.txt"),
            "p.y r.in r.txt v.py.in",
            "p.tab.c v.py",
        ),
        (format!("put a.i a.c; echo '/* generated by SWIG' > a_wrap.c; {old} a*.c"), "a.c a.i", "a_wrap.c"),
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
    let shop = after("git init -q; put p/k.in p/k.c p/k.h p/s.i p/s.c; touch -d 2001-01-01 p/*.[ch]; git add p");
    assert_eq!(listed(&shop, "p"), "k.c k.h k.in s.c s.i");
    shop.sh("echo edited | tee p/k.h; sleep 0.02; echo edited | tee p/k.in p/s.i");
    assert_eq!(listed(&shop, "p"), "k.h k.in s.c s.i", "an edit outdates only a tracked file that is itself unedited");
    let shop = after("git init -q; put p/setup.py p/build/lib/m.py p/build/k.c; git add p; put p/build/new.c");
    assert_eq!(listed(&shop, "p"), "build/k.c build/lib/m.py build/new.c setup.py");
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
