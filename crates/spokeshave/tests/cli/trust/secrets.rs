//! No token and no signing key leaves in a wheel, its provenance, vendored inputs or an index.

use std::fs;

use spokeshave_digest::Sha256;
use spokeshave_host::files;

use crate::{
    authoring::sh,
    everyday::{
        fixtures::{PLAIN, plain_from, read, real_python, shop_with},
        sources::archive_of,
    },
    gate::assert_caught,
    support::{Run, Shop, UV_FOLDER, output, repository, wheel_of},
};

const TOKEN: &str = "made-up-token-51c0ffee";
const WHEEL: &str = "dist/plain-1.0+rev.1-py3-none-any.whl";

/// The plain project, for a user whose home folder is the root's `home`.
fn user() -> Shop {
    let shop = shop_with("plain", PLAIN);
    let (home, python) = (shop.root.join("home"), real_python());
    shop.env("HOME", home).env("PATH", format!("{}:{}:/usr/bin:/bin", *UV_FOLDER, python.parent().unwrap()))
}

/// A key of the same form as ours that `keygen` did not label, as release 0.2.0 and OpenSSL write them.
fn unlabelled_key() -> String {
    fs::read_to_string(repository().join("crates/spokeshave/tests/fixtures/release-0.2.0/test-only.key")).unwrap()
}

fn adding(file: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
    format!("--- /dev/null\n+++ b/{file}\n@@ -0,0 +1,{} @@\n{lines}", text.lines().count())
}

/// The text as Windows PowerShell saves it.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Makes the recipe's source an archive of the project as it is now.
fn pin_as_archive(shop: &Shop) {
    let archive = archive_of(shop, "plain", "plain-1.0");
    let source = format!("url = 'file://{}/plain.tar.gz'\nsha256 = '{}'", shop.root, Sha256::of(&archive));
    shop.write("plain.tar.gz", archive).recipe("plain", &plain_from(&source));
}

#[track_caller]
fn assert_refused(run: &Run, phrases: &[&str]) {
    let printed = format!("{}{}", run.fails(1, phrases).stdout, run.stderr);
    assert!(!printed.contains(TOKEN) && !printed.contains("MIGHAgEA"), "{printed}");
}

#[test]
fn a_token_in_any_file_of_the_provenance_is_refused_before_the_build() {
    let cases = [
        ("recipes/plain.toml", format!("format = 1\n{PLAIN}env.NOTE = '{TOKEN}'").replace("PYTHON", "3.12"), ""),
        ("recipes/common/base.toml", format!("# {TOKEN}"), "extends = 'common/base.toml'\n"),
        ("toolchains/none.toml", format!("format = 1\nlinux.compiler = 'none'\n# {TOKEN}"), ""),
        ("patches/plain/a.patch", adding("notes.md", TOKEN), "override = { when = {}, patches = 'a.patch' }\n"),
        ("recipes/test.py", format!("login('{TOKEN}')"), "verify.gpu-test = 'test.py'\n"),
    ];
    for (file, text, setting) in cases {
        let shop = user().env("HF_TOKEN", TOKEN);
        shop.recipe("plain", &format!("{setting}{PLAIN}")).write(file, text);
        let name = file.rsplit('/').next().unwrap();
        assert_refused(&shop.run("build --recipe plain"), &[name, "a credential from `HF_TOKEN`"]);
        assert!(!shop.home.join("logs").exists(), "{file}");
    }
}

#[test]
fn a_pasted_token_is_refused_even_if_this_machine_does_not_have_it() {
    let shop = user();
    shop.recipe("plain", &format!("{PLAIN}env.HF_TOKEN = '{TOKEN}'"));
    assert_refused(&shop.run("build --recipe plain"), &["sets `HF_TOKEN` to a credential"]);
    shop.recipe("plain", &format!("{PLAIN}# ghp_{}", "Ab3".repeat(12)));
    assert_refused(&shop.run("build --recipe plain"), &["recipes/plain.toml` holds a GitHub token"]);
    let random = "Ab3".repeat(12);
    for (line, phrase) in [
        (format!("env.SDK_KEY = '{random}'"), "sets `SDK_KEY`"),
        (format!("env.CMAKE_ARGS = '-DA=1 -DAPI_TOKEN={random}'"), "sets `-DAPI_TOKEN`"),
        (format!("config-settings.api-token = '{random}'"), "sets `api-token`"),
        (format!("# hf_{random}"), "a Hugging Face token"),
    ] {
        let recipe = PLAIN.replace("method = \"setup.py\"", &line);
        assert_refused(&shop.recipe("plain", &recipe).run("build --recipe plain"), &[phrase]);
    }
    shop.recipe("plain", &format!("{PLAIN}env = {{ HF_TOKEN = 'none', PAD_TOKEN = '<|endoftext|>' }}"));
    shop.build("--recipe plain");
}

#[test]
fn a_token_from_any_usual_file_is_found_in_a_wheel_and_in_a_vendored_source() {
    let files = [
        (".cache/huggingface/token", "TOKEN"),
        (".netrc", "machine packages.test login me password TOKEN"),
        (".pypirc", "[pypi]\nusername = __token__\npassword = TOKEN"),
        (".condarc", "channels:\n  - https://packages.test/t/TOKEN/me"),
        (".git-credentials", "https://me:TOKEN@packages.test"),
        (".config/gh/hosts.yml", "packages.test:\n  oauth_token: TOKEN"),
        (".aws/credentials", "[default]\naws_secret_access_key = TOKEN"),
        (".config/pip/pip.conf", "[search]\nindex = https://me:TOKEN@packages.test/simple"),
        (".config/uv/uv.toml", "publish-url = 'https://me:TOKEN@packages.test/'"),
        (".config/git/config", "[url \"https://me:TOKEN@packages.test/\"]\ninsteadOf = packages:"),
        ("shared/pip/pip.conf", "[search]\nindex = https://me:TOKEN@packages.test/simple"),
        ("venv/pip.conf", "[search]\nindex = https://me:TOKEN@packages.test/simple"),
    ];
    let shop = user();
    let (shared, programs) = (shop.root.join("home/shared"), shop.root.join("home/venv/bin"));
    let path = format!("{}:{}:/usr/bin:/bin:{programs}", *UV_FOLDER, real_python().parent().unwrap());
    let shop = shop.env("XDG_CONFIG_DIRS", shared).env("PATH", path);
    shop.write("plain/notes.txt", TOKEN).build("--recipe plain");
    for (file, text) in files {
        shop.write(&format!("home/{file}"), text.replace("TOKEN", TOKEN));
        assert_caught(&shop.run(&format!("verify --json {WHEEL}")), "secrets", file);
        fs::remove_file(shop.root.join("home").join(file)).unwrap();
    }
    shop.write("uv.toml", format!("publish-url = 'https://me:{TOKEN}@packages.test/'"));
    assert_refused(&shop.run("vendor --recipe plain --out inputs.tar"), &["uv.toml"]);
    fs::remove_file(shop.root.join("uv.toml")).unwrap();
    shop.write("home/.cache/huggingface/token", TOKEN);
    let phrases = ["notes.txt` holds a credential from", "huggingface/token"];
    assert_refused(&shop.run("publish dist --to site"), &phrases);
    assert_refused(&shop.run("vendor --recipe plain --out inputs.tar"), &phrases);
    assert_refused(&shop.run("build --recipe plain --no-cache"), &phrases);
    assert_refused(&shop.run("build --recipe plain --out again"), &phrases);
    pin_as_archive(&shop);
    assert_refused(&shop.run("vendor --recipe plain --out inputs.tar"), &phrases);
    assert!(!shop.root.join("site/manifest.json").exists() && !shop.root.join("inputs.tar").exists());
}

#[test]
fn the_password_of_an_index_in_a_sources_own_settings_is_known_and_no_other_address_counts() {
    let shop = user();
    let others = "[tool.other]\naddresses = ['amqp://me:development@broker/', 'http://me:development@localhost/', \
        'https://forum.test/t/announcing-zq7-1-0/12345', 'https://badges.test/badge.svg?token=MADEUP1234', \
        'https://{env:INDEX_USER}:{env:INDEX_PASSWORD}@packages.test/']";
    shop.write("plain/pyproject.toml", others).write("plain/notes.txt", others).build("--recipe plain");
    fs::remove_file(shop.root.join("plain/pyproject.toml")).unwrap();
    shop.write("plain/notes.txt", format!("{TOKEN} plain-words"));
    for (file, text) in [
        ("uv.toml", format!("index-url = 'https://me:{TOKEN}@packages.test/'")),
        ("pip.conf", format!("[global]\nindex-url = https://me:{TOKEN}@packages.test/")),
        ("pyproject.toml", "[[tool.poetry.source]]\nurl = 'https://me:plain-words@packages.test/'".into()),
        ("pyproject.toml", "[[tool.poetry.source]]\nurl = 'https://packages.test/?token=plain-words'".into()),
        ("pyproject.toml", format!("[dependency-groups]\na = ['a @ git+ssh://me:{TOKEN}@packages.test/a']")),
        ("environment-dev.yaml", format!("- pip:\n  - -i https://me:{TOKEN}@packages.test/")),
        ("Pipfile.lock", format!(r#"{{"url": "https://me:{TOKEN}@packages.test/"}}"#)),
        ("requirements-test.txt", "-i https://me:plain-words@packages.test/".into()),
    ] {
        shop.write(&format!("plain/{file}"), text);
        for command in ["build --recipe plain", "vendor --recipe plain"] {
            assert_refused(&shop.run(command), &["notes.txt` holds a credential from", file]);
        }
        fs::remove_file(shop.root.join("plain").join(file)).unwrap();
    }
}

#[test]
fn a_sources_password_is_known_from_an_included_an_ignored_or_a_utf16_file() {
    let (shop, setting) = (user(), format!("-i https://me:{TOKEN}@packages.test/"));
    shop.write("plain/notes.txt", TOKEN).write("plain/requirements.txt", "-r more/base.pip");
    shop.write("plain/more/base.pip", "--constraint=../indexes.pip").write("plain/.gitignore", "pip.conf\n.env");
    shop.build("--recipe plain");
    for (file, bytes) in [
        ("indexes.pip", setting.clone().into_bytes()),
        ("pip.conf", setting.clone().into_bytes()),
        (".env", format!("API_TOKEN={TOKEN}").into_bytes()),
        ("constraints.txt", utf16(&setting)),
        ("poetry.lock", ("#\n".repeat(1 << 20) + &setting).into_bytes()),
    ] {
        shop.write(&format!("plain/{file}"), bytes);
        for command in ["build --recipe plain --out again", "build --recipe plain --no-cache", "vendor --recipe plain"]
        {
            assert_refused(&shop.run(command), &[&format!("notes.txt` holds a credential from `{file}`")]);
        }
        fs::remove_file(shop.root.join("plain").join(file)).unwrap();
    }
}

#[test]
fn a_token_and_a_key_are_found_anywhere_in_a_utf16_file() {
    let shop = user().env("HF_TOKEN", TOKEN);
    shop.write("plain/notes.txt", utf16(&(" ".repeat(1 << 20) + TOKEN)));
    for command in ["build --recipe plain", "vendor --recipe plain"] {
        assert_refused(&shop.run(command), &["notes.txt` holds a credential from `HF_TOKEN`"]);
    }
    shop.run("keygen --out ../acme").succeeds();
    shop.write("plain/notes.txt", utf16(&read(&shop, "../acme.key")));
    assert_refused(&shop.run("build --recipe plain"), &["notes.txt` holds the private key"]);
}

#[test]
fn a_plain_password_counts_unless_it_is_in_the_tests_of_the_project_that_is_built() {
    let (shop, setting) = (user(), "-i https://me:plain-words@packages.test/");
    shop.write("plain/notes.txt", "plain-words").write("plain/examples/requirements.txt", setting);
    shop.write("plain/environment.example.yml", setting);
    shop.build("--recipe plain");
    shop.write("plain/sampler/requirements.txt", setting);
    assert_refused(&shop.run("build --recipe plain"), &["a credential from `sampler/requirements.txt`"]);

    sh(&shop, "rm -r plain/sampler; mv plain/examples/requirements.txt plain; mkdir all; mv plain all/demo");
    shop.recipe("plain", &plain_from("path = 'all'\nsubdir = './demo/'"));
    assert_refused(&shop.run("build --recipe plain"), &["a credential from `demo/requirements.txt`"]);
}

#[test]
fn a_stored_wheel_is_searched_before_it_replaces_a_damaged_one() {
    let shop = user();
    shop.write("plain/notes.txt", TOKEN).build("--recipe plain");
    let shop = shop.env("HF_TOKEN", TOKEN);
    assert_refused(&shop.write(WHEEL, "").run("build --recipe plain"), &["notes.txt` holds a credential from"]);
    assert_eq!(read(&shop, WHEEL), "");
}

#[test]
fn the_password_of_an_index_reaches_no_provenance() {
    let (shop, address) = (user(), format!("url = 'https://me:{TOKEN}@packages.test/'"));
    shop.write("patches/plain/a.patch", adding("notes.md", &address));
    shop.recipe("plain", &plain_from("path = 'plain'\npatches = 'a.patch'"));
    assert_refused(&shop.run("build --recipe plain"), &["`a.patch` holds a password in the address on line 4"]);
    for file in ["plain/pyproject.toml", "plain/sampler/pyproject.toml", "pyproject.toml", "plain/Pipfile"] {
        shop.write(file, format!("[[tool.poetry.source]]\n{address}"));
        assert_refused(
            &shop.run("build --recipe plain"),
            &["`a.patch` holds a credential from", file.trim_start_matches("plain/")],
        );
        fs::remove_file(shop.root.join(file)).unwrap();
    }
}

#[test]
fn the_password_in_the_prefix_of_a_python_behind_a_shim_is_known() {
    let (shop, python) = (user(), real_python());
    output(shop.command(python.as_str()).args(["-m", "venv", "--without-pip", "earlier", "hidden"]));
    shop.write("hidden/pip.conf", format!("[global]\nextra-index-url = https://me:{TOKEN}@packages.test/"));
    shop.write("shims/python3", format!("#!/bin/sh\nexec {0}/$(cat {0}/chosen)/bin/python \"$@\"", shop.root));
    files::make_executable(shop.root.join("shims/python3")).unwrap();
    shop.write("plain/notes.txt", TOKEN).build("--recipe plain");
    let path = format!("{}/shims:{}:{}:/usr/bin:/bin", shop.root, *UV_FOLDER, python.parent().unwrap());
    let shop = shop.env("PATH", path);
    let verify_with = |python| shop.write("chosen", python).run(&format!("verify --json {WHEEL}"));
    verify_with("earlier").succeeds();
    assert_caught(&verify_with("hidden"), "secrets", "hidden/pip.conf");
    shop.write("plain/notes.txt", "").build("--recipe plain --out clean");
    let recipe = fs::read_to_string(shop.root.join("recipes/plain.toml")).unwrap();
    shop.write("recipes/plain.toml", format!("# {TOKEN}\n{recipe}"));
    // The first run leaves the refused provenance in the store, and the folder has the same wheel already.
    for options in ["--no-cache", ""] {
        assert_refused(&shop.run(&format!("build --recipe plain --out clean {options}")), &["hidden/pip.conf"]);
    }
    let shard = shop.run("build --recipe plain --shared-cache objects --compile-shard 1/1");
    assert_refused(&shard, &["hidden/pip.conf"]);
}

#[test]
fn an_ssh_key_and_an_untracked_env_file_stay_on_the_machine() {
    let (shop, key) = (user(), unlabelled_key());
    shop.write("plain/tests.txt", &key).build("--recipe plain");
    assert_caught(
        &shop.write("home/.ssh/id_ecdsa", &key).run(&format!("verify --json {WHEEL}")),
        "secrets",
        "id_ecdsa",
    );

    shop.write("plain/tests.txt", "").write("plain/.env", "ANY=value").write("plain/.env.example", "ANY=");
    assert_refused(&shop.run("vendor --recipe plain --out inputs.tar"), &["plain/.env`", ".gitignore"]);
    shop.write("plain/.gitignore", "!.env").run("vendor --recipe plain --out inputs.tar").succeeds();
}

#[test]
fn an_untracked_env_file_reaches_no_wheel_unless_an_sdist_came_with_it() {
    let shop = user();
    shop.write("plain/prod.env", "DATABASE=internal").build("--recipe plain");
    let packing = read(&shop, "plain/setup.py").replace("*.txt", "*.env");
    shop.write("plain/setup.py", packing);
    assert_refused(&shop.run("build --recipe plain"), &["the untracked `prod.env`"]);
    assert_refused(&shop.run("vendor --recipe plain"), &["plain/prod.env`"]);
    shop.write("plain/.env", format!("API_TOKEN={TOKEN}"))
        .write("plain/.gitignore", ".env")
        .write("plain/a.txt", TOKEN);
    shop.write("plain/PKG-INFO", "Name: plain").build("--recipe plain");
    shop.run("vendor --recipe plain").succeeds();
}

#[test]
fn an_env_file_that_is_a_link_gives_its_tokens() {
    let shop = user();
    shop.write("plain/settings/dev", format!("API_TOKEN={TOKEN}")).write("plain/notes.txt", TOKEN);
    files::symlink("settings/dev", shop.root.join("plain/.env")).unwrap();
    assert_refused(&shop.run("build --recipe plain"), &["notes.txt` holds a credential from `.env`"]);
}

#[test]
fn the_tokens_of_the_roots_env_file_and_remotes_are_known() {
    let shop = user();
    shop.write("plain/notes.txt", TOKEN).write(".env", format!("export API_TOKEN={TOKEN}")).write(".gitignore", ".env");
    sh(&shop, "git init -q");
    assert_refused(&shop.run("build --recipe plain"), &["notes.txt` holds a credential from", ".env`"]);
    sh(&shop, "git add --force .env");
    shop.build("--recipe plain");
    sh(&shop, &format!("git remote add origin https://me:{TOKEN}@packages.test/a"));
    assert_refused(&shop.run("publish dist --to site"), &["notes.txt` holds a credential from", "config`"]);
}

#[test]
fn provenance_that_is_older_than_a_token_is_not_published_or_delivered_again() {
    let shop = user();
    shop.recipe("plain", &format!("{PLAIN}# {TOKEN}")).build("--recipe plain");
    let shop = shop.env("UPLOAD_PASSWORD", TOKEN);
    assert_refused(&shop.run("publish dist --to site"), &["the provenance's copy of `plain`", "`UPLOAD_PASSWORD`"]);
    // A comment is no input, so the stored wheel is still current, and its provenance still has the comment.
    shop.recipe("plain", PLAIN);
    assert_refused(&shop.run("build --recipe plain --out again"), &["`UPLOAD_PASSWORD`", "--no-cache"]);
    shop.build("--recipe plain --no-cache");
    shop.run("publish dist --to site").succeeds();
    shop.run(&format!("publish --to site --yank * --reason {TOKEN}")).fails(2, &["`--reason` holds a credential"]);
}

#[test]
fn a_signing_key_in_a_folder_is_shown_to_no_build_whatever_its_name() {
    let shop = user();
    shop.run("keygen --out ../acme").succeeds();
    let labelled = read(&shop, "../acme.key");
    let in_code = format!("KEY = {:?}", labelled.split_inclusive('\n').take(5).collect::<String>());
    let refuses = |shop: &Shop, file: &str, text: &str, phrase: &str| {
        shop.write(&format!("plain/{file}"), text);
        for command in ["build --recipe plain", "shell --recipe plain -- true", "vendor --recipe plain"] {
            assert_refused(&shop.run(command), &[file, phrase]);
        }
        fs::remove_file(shop.root.join("plain").join(file)).unwrap();
    };
    refuses(&shop, "tests/keys.py", &in_code, "acme.key");
    refuses(&shop, "backup", &unlabelled_key(), "could sign wheels");
    // Another machine has never seen the key.
    refuses(&user(), "tests/notes.md", &labelled, "from `keygen`");

    shop.write("plain/acme.key", &labelled).write("plain/.gitignore", "*.key").build("--recipe plain");
    shop.run(&format!("vendor {WHEEL} --out inputs.tar")).succeeds();
    let vendored = fs::read(shop.root.join("inputs.tar")).unwrap();
    assert!(!String::from_utf8_lossy(&vendored).contains(labelled.lines().nth(1).unwrap()));
}

#[test]
fn a_signing_key_leaves_through_no_patch_and_no_pinned_source() {
    let shop = user();
    shop.write("old.pem", unlabelled_key()).write("patches/plain/a.patch", adding("k.md", &unlabelled_key()));
    shop.recipe("plain", &plain_from("path = 'plain'\npatches = 'a.patch'"));
    assert_refused(
        &shop.run("build --recipe plain --sign-key old.pem"),
        &["`a.patch` holds the private key", "old.pem"],
    );

    shop.write("plain/tests/key.txt", unlabelled_key());
    let commit = sh(&shop, "cd plain; git init -q; git add -A; git commit -qm all; git rev-parse HEAD");
    shop.recipe("plain", &plain_from(&format!("git = 'plain'\ncommit = '{commit}'")));
    assert_refused(&shop.run("build --recipe plain"), &["`tests/key.txt` holds the private key"]);

    // For another store it is a test key, until it signs.
    let shop = {
        let store = shop.top.join("other store");
        shop.with_store(store)
    };
    shop.build("--recipe plain");
    shop.run(&format!("sign {WHEEL} --key old.pem")).succeeds();
    assert_refused(&shop.run("publish dist --to site"), &["secrets: `plain/tests/key.txt` holds the private key"]);
    assert_refused(&shop.run(&format!("vendor {WHEEL}")), &["`tests/key.txt` holds the private key"]);
}

#[test]
fn test_keys_and_example_passwords_build_and_publish() {
    let shop = user().env("POSTGRES_PASSWORD", "postgres");
    shop.write("plain/tests/key.txt", unlabelled_key()).write("plain/database.txt", "postgres");
    shop.write("plain/demoCA/key.pem", unlabelled_key());
    shop.build("--recipe plain");

    shop.write("home/.netrc", "machine localhost password opensesame");
    shop.write("home/.pypirc", "[pypi]\npassword = Grüße-im-Winter").write("plain/wide.txt", utf16("Grüße-im-Winter"));
    assert_refused(&shop.run("build --recipe plain"), &["wide.txt` holds a credential from", ".pypirc"]);
    shop.write("plain/example.txt", "opensesame").write("plain/key.txt", unlabelled_key());
    pin_as_archive(&shop);
    shop.build("--recipe plain");
    shop.run("vendor --recipe plain").succeeds();
    shop.run("publish dist --to site").succeeds();
}

#[test]
fn only_licence_texts_are_added_as_licences() {
    let (shop, mit) = (user(), fs::read_to_string(repository().join("LICENSE")).unwrap());
    let texts = ["COPYING.LESSER", "LICENSE", "NOTICE.md", "licenses/zlib.txt"];
    for name in texts.into_iter().chain(["license.js", "licenses/check.py"]) {
        shop.write(&format!("plain/{name}"), &mit);
    }
    for name in ["license.key", "LICENSE.dat", "LICENCE", "licenses/server.pem"] {
        shop.write(&format!("plain/{name}"), TOKEN);
    }
    let run = shop.run("build --json --recipe plain");
    assert!(run.stderr.contains("`license.key`"), "{}", run.stderr);
    let inspected = shop.run(&format!("inspect --json {}", wheel_of(&run.cells()[0]))).json();
    assert_eq!(inspected["license_files"], serde_json::json!(texts));
}
