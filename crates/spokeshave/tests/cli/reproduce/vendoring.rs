use std::{fs, net::TcpListener};

use super::{outcome, stranger_with};
use crate::{
    everyday::{
        fixtures::{PLAIN, names_in, plain_from, real_python, shop_with},
        server::Server,
    },
    support::{Shop, output, wheel_of},
};

#[test]
fn a_git_source_and_its_packages_rebuild_with_no_network_no_uv_and_no_repository() {
    let shop = Shop::new();
    shop.project("plain").write("inner/inner.txt", "of the submodule");
    let commit = "git() { command git -c user.name=A -c user.email=a@a.test -c protocol.file.allow=always \"$@\"; }; \
        (cd inner && git init -q && git add . && git commit -qm a) && cd plain && ln -s words.txt link.txt && chmod +x setup.py && \
        git init -q && git submodule add -q ../inner third && git add . && git commit -qm a && git rev-parse HEAD";
    let commit = output(shop.command("sh").args(["-c", commit]));
    let recipe =
        plain_from(&format!("git = 'plain'\ncommit = '{commit}'")).replace("requires = []", "requires = ['packaging']");
    let cells = shop.recipe("plain", &recipe).build("--recipe plain");
    shop.run(&format!("vendor {} --out inputs.tar", wheel_of(&cells[0]))).succeeds();
    shop.run("vendor --recipe plain --locked").succeeds();
    shop.run("vendor --recipe plain").fails(2, &["exists already"]);

    let (stranger, name) = stranger_with(&cells[0]);
    let stranger = stranger.env("PATH", real_python().parent().unwrap().as_str());
    stranger.run(&format!("reproduce --offline {name}")).fails(3, &["local folder `plain`", "--vendor"]);
    let run = stranger.run(&format!("reproduce --json --offline --vendor {} {name}", shop.root.join("inputs.tar")));
    assert_eq!(outcome(&run), "0 identical");

    fs::remove_dir_all(shop.root.join("plain")).unwrap();
    let fresh = |name: &str| {
        shop.command(crate::support::PROGRAM)
            .env("SPOKESHAVE_HOME", shop.top.join(name))
            .args(["build", "--json", "-r", "plain", "--offline", "--vendor", "vendor"])
            .output()
            .unwrap()
    };
    assert!(String::from_utf8_lossy(&fresh("second store").stdout).contains(cells[0]["sha256"].as_str().unwrap()));

    let files = shop.root.join("vendor/files");
    let mut vendored =
        names_in(&files).into_iter().flat_map(|digest| files.join(digest).read_dir_utf8().unwrap().flatten());
    let package = vendored.find(|file| file.file_name().starts_with("packaging")).unwrap().into_path();
    fs::remove_file(&package).unwrap();
    fs::write(&package, "changed").unwrap();
    let refused = fresh("third store");
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("does not have the digest that it is filed under"));
}

#[test]
fn a_file_that_left_its_index_is_not_a_network_that_is_down() {
    let shop = shop_with("plain", &PLAIN.replace("requires = []", "requires = ['nightly']"));
    let index = Server::start();
    index.stand_in("nightly", "1.0", &[]);
    index.run(&shop, "lock --recipe plain").succeeds();
    index.stand_in("nightly", "2.0", &[]);
    fs::remove_dir_all(shop.top.join("uv-cache")).unwrap();
    for command in ["build", "vendor"] {
        index
            .run(&shop, &format!("{command} --recipe plain --locked"))
            .fails(3, &["has left its index", "nightly", "--vendor"]);
    }

    // A server of ours that hangs up on everyone.
    let broken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/simple", broken.local_addr().unwrap());
    std::thread::spawn(move || broken.incoming().for_each(drop));
    let shop = shop.env("UV_DEFAULT_INDEX", address).env("UV_HTTP_RETRIES", "0").env("NO_PROXY", "127.0.0.1");
    assert!(
        !shop.run("build --recipe plain --locked").fails(3, &["cannot be reached"]).stderr.contains("left its index")
    );
}
