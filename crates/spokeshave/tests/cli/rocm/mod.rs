//! Both ROCm toolchains, with the real hipcc and torch's real builder, in the Debian that `ci/rocm` sets up.

mod extension;
mod sdk;

use std::{fs, sync::LazyLock};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::files;

use crate::{
    cuda::with_torch,
    everyday::server::Server,
    support::{PROGRAM, SHARED, Shop, lab},
};

/// The lab's ROCm release, such as `7.2.4`.
pub(crate) static RELEASE: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string(lab("rocm").join("rocm-version")).unwrap().trim().to_owned());

/// The lab's SDK and torch, laid out as on AMD's indexes, without digests.
static INDEX: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::start();
    server.serve_from(&lab("rocm").join("index"), "/");
    server
});

/// One store for all tests, because torch's packages take gigabytes. It starts with nothing built.
static STORE: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let store = SHARED.join("rocm-store");
    for earlier in ["wheels", "compiled", "objects", "history", "latest", "addresses", "uv-cache"] {
        files::remove_tree(store.join(earlier)).unwrap();
    }
    // An environment with the SDK's sdist is filled from the store's own uv cache, whatever `UV_CACHE_DIR` says.
    // Without this link, NVIDIA's libraries would be downloaded and unpacked again.
    let shared_cache = SHARED.join("uv-cache");
    fs::create_dir_all(&shared_cache).and_then(|()| fs::create_dir_all(&store)).unwrap();
    files::symlink(shared_cache, store.join("uv-cache")).unwrap();
    store
});

pub(crate) fn torch() -> String {
    format!("2.13.0+rocm{}", *RELEASE)
}

fn in_lab(shop: Shop, options: &[&str]) -> Shop {
    let program_folder = Utf8Path::new(PROGRAM).parent().unwrap();
    // The lab's torch loads NVIDIA's libraries, as the one that it was made from does.
    with_torch(shop, "2.13.0")
        .launched_by(&[&[lab("rocm").join("enter").as_str()], options].concat())
        .with_store(STORE.clone())
        .env("ROCM_LAB_SHOWS", format!("{program_folder} {}", *SHARED))
        .env("NO_PROXY", "127.0.0.1")
}

/// On a machine that has no ROCm, so that only the SDK from the index can serve.
pub(crate) fn with_wheels(shop: Shop) -> Shop {
    in_lab(shop, &["--without-rocm"]).env("SPOKESHAVE_SDK_INDEX", format!("http://{}", INDEX.address))
}

/// On a machine with Debian's ROCm. Only the torch for it needs a setting.
fn with_system(shop: Shop) -> Shop {
    in_lab(shop, &[]).env("UV_INDEX", format!("http://{}/rocm/whl-next/", INDEX.address))
}
