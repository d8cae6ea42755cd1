use spokeshave_host::files;
use spokeshave_source::Pin;

use crate::{Shop, assert_fails};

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
    assert_eq!(shop.list(&shop.fetch(&shop.path_pin("p")).unwrap()), expected);
}

#[test]
fn takes_a_snapshot_without_our_products_and_ignores_the_users_excludes() {
    let shop = Shop::new();
    shop.sh(
        "git init -q p; mkdir -p p/dist p/m/__pycache__ .config/git; touch p/dist/w p/m/__pycache__/c; mkfifo p/pipe
        echo one > p/m/a.py; echo '*.py' | tee .config/git/ignore .gitignore > p/.git/info/exclude; ln -s p alias",
    );
    let pin = Pin::Path { dir: shop.dir.join("alias"), exclude: vec![shop.dir.join("p/dist")] };
    let first = shop.fetch(&pin).unwrap();
    shop.sh("echo two > p/m/a.py");
    assert_eq!(shop.list(&first), "m/a.py");
    assert_eq!(shop.sh("cat out/m/a.py"), "one");
    assert_ne!(shop.fetch(&pin).unwrap().tree_sha256, first.tree_sha256);
    assert_fails(shop.fetch(&shop.path_pin("absent")), "input::path", &["absent"]);
}
