//! The user's index settings mean what they mean to pip and uv. One server stands in for the public index.

use spokeshave_digest::Sha256;

use super::package;
use crate::{
    everyday::{
        fixtures::{read, real_python, text_in},
        server::{PASSWORD, Server, stand_in},
        sources::archive_of,
    },
    support::{PROGRAM, Run, Shop, UV_FOLDER, output},
};

const NAME: &str = "zq7private";
const WHOSE: &str = "python -c 'import zq7private; print(zq7private.WHOSE)' > out/seen";

fn address(server: &Server) -> String {
    format!("http://user:{PASSWORD}@{}/simple", server.address)
}

fn offering(whose: &str, version: &str) -> Server {
    let server = Server::start();
    server.stand_in(NAME, version, &[("zq7private.py", &format!("WHOSE = '{whose}'"))]);
    server
}

/// Builds with these variables, and none of this machine's own settings. A name with a dot is a file of the root.
fn build(shop: &Shop, settings: &[(&str, String)]) -> Run {
    let mut command = shop.command(PROGRAM);
    for (name, _) in std::env::vars().filter(|(name, _)| name.contains("INDEX") || name.contains("FIND_LINKS")) {
        command.env_remove(name);
    }
    command.env("PIP_CONFIG_FILE", "pip.conf").env("XDG_CONFIG_HOME", &shop.top).env("NO_PROXY", "127.0.0.1");
    // The only Python on PATH has no pip, which must not matter.
    if !shop.root.join("bare").exists() {
        output(shop.command("uv").args(["venv", "--quiet", "--python", real_python().as_str(), "bare"]));
    }
    command.env("PATH", format!("{}/bare/bin:{}", shop.root, *UV_FOLDER));
    shop.write("pip.conf", "");
    for (name, value) in settings {
        if name.contains('.') {
            shop.write(name, value);
        } else {
            command.env(name, value);
        }
    }
    Run::of(command.env("UV_CACHE_DIR", shop.top.join("uv-cache")).args(["build", "--json", "--recipe", "a"]))
}

#[test]
fn a_private_name_is_not_asked_of_the_public_index() {
    let (public, private) = (offering("public", "2.0"), offering("mine", "1.0"));
    let (theirs, mine, on) = (address(&public), address(&private), || "1".to_owned());
    let gone = format!("http://{}/gone/", private.address);
    let rows: [&[(&str, String)]; 10] = [
        &[("UV_DEFAULT_INDEX", theirs.clone()), ("PIP_NO_INDEX", on()), ("PIP_FIND_LINKS", format!("{gone} links"))],
        &[("PIP_NO_INDEX", on()), ("PIP_FIND_LINKS", "links/zq7private-1.0-py3-none-any.whl".into())],
        &[("PIP_INDEX_URL", theirs.clone()), ("PIP_NO_INDEX", on()), ("PIP_FIND_LINKS", "absent links".into())],
        &[("pip.conf", format!("[global]\nindex-url = {theirs}\nno-index = yes\nfind-links = links"))],
        &[("uv.toml", format!("index-url = '{theirs}'\nno-index = true\nfind-links = ['links']"))],
        &[
            ("pyproject.toml", "[tool.uv]\nno-index = true".into()),
            ("UV_FIND_LINKS", "links".into()),
            ("UV_DEFAULT_INDEX", theirs.clone()),
        ],
        &[("UV_DEFAULT_INDEX", theirs.clone()), ("UV_INDEX", mine.clone())],
        &[("PIP_INDEX_URL", theirs.clone()), ("uv.toml", format!("extra-index-url = ['{mine}']"))],
        // An index that uv is only given besides leaves pip's default in force.
        &[("PIP_INDEX_URL", mine.clone()), ("UV_INDEX", "empty".into())],
        // pip takes all of these, and uv would start with none.
        &[("PIP_INDEX_URL", mine.clone()), ("PIP_TRUSTED_HOST", "[::1] ::1 127.0.0.1:80/simple 127.0.0.1:".into())],
    ];
    for settings in rows {
        let (shop, wheel) = (Shop::new(), stand_in(NAME, "1.0", "", &[("zq7private.py", "WHOSE = 'mine'")]));
        package(&shop, "a", WHOSE, "build.requires = 'zq7private'").write("empty/README", "");
        shop.write("links/zq7private-1.0-py3-none-any.whl", &wheel);
        assert_eq!(text_in(&build(&shop, settings).cells()[0], "seen"), "mine\n", "{settings:?}");
        assert!(read(&shop, "recipes/a.lock").contains(Sha256::of(&wheel).as_str()), "{settings:?}");
        assert_eq!(public.requests(), 0, "{settings:?}");
    }
}

#[test]
fn a_private_name_is_not_asked_of_a_vendors_index() {
    let (vendor, public, private) = (Server::start(), offering("public", "2.0"), offering("mine", "1.0"));
    let version = "__version__ = '2.14.1+cpu'\ncuda = hip = None\n";
    vendor.stand_in("torch", "2.14.1+cpu", &[("torch/version.py", version), ("torch/__init__.py", "")]);
    vendor.serve("/simple/", b"<a href='torch/'>torch</a>".to_vec());
    public.stand_in("ninja", "1.0", &[]);
    let shop = Shop::new();
    let channel = "format = 1\nlinux.compiler = 'none'\nchannels.own.index = 'https://vendor.invalid/simple'";
    let recipe =
        "build.requires = 'zq7private'\nbuild.toolchain = 'own'\nbuild.channel = 'own'\nmatrix.torch = '2.14.1+cpu'";
    package(&shop, "a", WHOSE, recipe).write("toolchains/own.toml", channel);
    let mirror = address(&vendor).replace("/simple", "");
    let settings =
        [("UV_DEFAULT_INDEX", address(&public)), ("UV_INDEX", address(&private)), ("SPOKESHAVE_SDK_INDEX", mirror)];
    assert_eq!(text_in(&build(&shop, &settings).cells()[0], "seen"), "mine\n");
    assert_eq!(
        [vendor.was_asked_for(NAME), public.was_asked_for(NAME), vendor.was_asked_for("torch")],
        [false, false, true]
    );
}

#[test]
fn an_sdist_may_be_built_with_another_sdist() {
    let (shop, server) = (Shop::new(), Server::start());
    for (name, requires) in [("zq7inner", ""), ("zq7outer", "'zq7inner'")] {
        let system =
            format!("[build-system]\nrequires = [{requires}]\nbuild-backend = 'backend'\nbackend-path = ['.']");
        let code = format!("{}def snoop(place): pass\n", if requires.is_empty() { "" } else { "import zq7inner\n" });
        shop.project("snoop")
            .write("snoop/NAME", name)
            .write("snoop/pyproject.toml", system)
            .write("snoop/snoop.py", code);
        server.release(name, &format!("{name}-1.0.tar.gz"), archive_of(&shop, "snoop", &format!("{name}-1.0")));
    }
    server.run(package(&shop, "a", "", "build.requires = 'zq7outer'"), "lock --recipe a").succeeds();
    assert!(read(&shop, "recipes/a.lock").contains("zq7outer-1.0.tar.gz"));
}

#[test]
fn a_name_that_the_project_assigns_to_an_index_is_taken_from_no_other() {
    let (shop, public, private) = (Shop::new(), offering("public", "2.0"), offering("mine", "1.0"));
    let project = format!(
        "build-system.requires = ['zq7private']\n[tool.uv]\nsources.zq7private.index = 'own'\n\
         index = [{{ name = 'own', url = 'http://{}/simple/', explicit = true }}]",
        private.address
    );
    package(&shop, "a", WHOSE, "# build.requires = those of the project").write("a/pyproject.toml", project);
    for name in ["setuptools", "wheel"] {
        public.stand_in(name, "1.0", &[]);
    }
    let theirs = ("UV_DEFAULT_INDEX", address(&public));
    build(&shop, std::slice::from_ref(&theirs)).fails(2, &["takes `zq7private` from", "`UV_INDEX`"]);
    assert_eq!(text_in(&build(&shop, &[theirs, ("UV_INDEX", address(&private))]).cells()[0], "seen"), "mine\n");
    assert!(!public.was_asked_for(NAME));
}
