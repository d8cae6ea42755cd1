//! From CI jobs to an index, and from there into a user's environment.

use spokeshave_host::files;

use super::snapshot;
use crate::{
    everyday::fixtures::PLAIN,
    publish::{TORCH, build_plain, for_gpu, plain_shop, with_environment, with_sdk},
};

#[test]
fn index() {
    let shop = plain_shop();
    build_plain(&shop, "plain", 1, "dist");
    snapshot(&shop, "jobs", "matrix --recipe plain");
    snapshot(&shop, "github", "matrix --recipe plain --format github --shards 2");
    snapshot(&shop, "published", "publish dist --to index");
    snapshot(&shop, "none-missing", "matrix --recipe plain --missing-from index");
    snapshot(&shop, "yanked", "publish --to index --yank plain-*");
    files::copy_tree(shop.root.join("index"), shop.root.join("before")).unwrap();
    shop.run("publish --to index --unyank plain-*").succeeds();
    build_plain(&shop, "plain", 2, "dist");
    snapshot(&shop, "retired", "publish dist --to index --keep 1");
    snapshot(&shop, "deleted", "publish --to index --keep 1");
    snapshot(&shop, "indexes", "diff before index");
}

#[test]
fn environment() {
    let shop = with_environment(with_sdk(plain_shop()), TORCH, false);
    let recipe = for_gpu(PLAIN).replace("2.13.0+rocm7.2", TORCH);
    shop.recipe("needed", &recipe.replace("[source]", "rename = 'needed'\n[source]"));
    let recipe = recipe.replace("[source]", "runtime-env.MODE = 'on'\n[source]");
    shop.recipe("plain", &recipe.replace("[verify]", "wheels = 'needed'\n[verify]"));
    shop.build("--recipe plain");
    snapshot(&shop, "gpu", "plan --recipe plain");
    shop.run("publish dist --to index").succeeds();
    let select = |more: &str| format!("select --index index --python env {more}");
    snapshot(&shop, "two", &select("--gpu gfx1100 plain needed"));
    snapshot(&shop, "rocmroll", &select("--gpu gfx1100 plain --format rocmroll"));
    snapshot(&shop, "installed", &select("--gpu gfx1100 plain --install"));
    snapshot(&shop, "fitting", &select("--gpu gfx1100"));
    snapshot(&shop, "no-longer-fitting", &select("--gpu gfx1201"));
    snapshot(&shop, "miss", &select("--gpu gfx1201 plain"));
    snapshot(&shop, "built", &select("--gpu gfx1201 plain --build"));
    snapshot(&shop, "for", "build --recipe plain --for env --gpu gfx1201 --install");
}
