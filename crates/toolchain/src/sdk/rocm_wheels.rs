//! The ROCm SDK from AMD's `rocm` wheels, expanded in the cell's own environment.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Layout, Os, ToolKind};

use crate::{
    build_env::BuildEnv,
    compiler::msvc,
    error::{Result, ToolchainError},
    listing::names_in,
};

/// The file in the stored environment that holds [`Expanded`], so that no build has to check the SDK again.
const EXPANDED: &str = "spokeshave-rocm.json";
const CLANG_RESOURCES: &str = "lib/llvm/lib/clang";
const BITCODE: &str = "lib/llvm/amdgcn/bitcode";

#[derive(Serialize, Deserialize)]
struct Expanded {
    /// The SDK's folder in site-packages. Its name has a suffix in some releases.
    folder: String,
    notes: Vec<String>,
}

/// Expands the SDK in a new environment, whose interpreter `python` starts.
pub(crate) fn expand(env: &Utf8Path, os: Os, python: Invocation) -> Result<()> {
    let (packages, python) = (env.join(Layout::site_packages(os)), python.args(["-X", "utf8"]));
    let tarballs = ["_devel.tar.xz", "_devel.tar"].map(|name| packages.join("rocm_sdk_devel").join(name));
    // Our script runs even for users who may make symlinks, so that the tree is the same for all.
    if let Some(tarball) = tarballs.iter().find(|tarball| tarball.is_file()).filter(|_| os == Os::Windows) {
        python.clone().args(["-", tarball.as_str()]).stdin(include_str!("unpack_devel.py")).read()?;
    }
    let rocm_sdk = |args: &[&str]| {
        python.clone().args(["-m", "rocm_sdk"]).args(args).read().map_err(|error| {
            let cure = "check that the toolchain file requires `rocm[devel]`, from AMD's index";
            ToolchainError::mismatch(format!("`rocm-sdk {}` failed: {error}", args.join(" ")), cure)
        })
    };
    rocm_sdk(&["init"])?;
    let printed = rocm_sdk(&["path", "--root"])?;
    let folder =
        printed.lines().last().and_then(|root| Utf8Path::new(root.trim()).file_name()).unwrap_or_default().to_owned();
    let root = packages.join(&folder);

    let mut notes = Vec::new();
    let core = packages.join(folder.replace("devel", "core"));
    if !has_clang_headers(&root) && has_clang_headers(&core) {
        files::remove_tree(root.join(CLANG_RESOURCES))?;
        files::link_tree(core.join(CLANG_RESOURCES), root.join(CLANG_RESOURCES))?;
        notes.push("the SDK's devel package lacks clang's headers, so those of its core package were used".to_owned());
    }
    check_complete(&root, os)?;
    let expanded = serde_json::to_vec(&Expanded { folder, notes }).map_err(std::io::Error::from)?;
    Ok(files::write_atomic(env.join(EXPANDED), &expanded)?)
}

fn has_clang_headers(package: &Utf8Path) -> bool {
    let resources = package.join(CLANG_RESOURCES);
    let has_wrapper =
        |version: &String| resources.join(version).join("include/__clang_hip_runtime_wrapper.h").is_file();
    names_in(&resources).is_ok_and(|versions| versions.iter().any(has_wrapper))
}

/// `rocm-sdk init` can exit with 0 after unpacking only part of the SDK.
fn check_complete(root: &Utf8Path, os: Os) -> Result<()> {
    let mut needed = vec![format!("bin/{}", os.exe("hipcc")), "include/hip/hip_runtime.h".into(), BITCODE.into()];
    if os == Os::Windows {
        needed.push("lib/llvm/bin/clang-cl.exe".into());
    }
    needed.retain(|path| !root.join(path).exists());
    if !has_clang_headers(root) {
        needed.push(format!("{CLANG_RESOURCES}/*/include/__clang_hip_runtime_wrapper.h"));
    }
    if needed.is_empty() {
        return Ok(());
    }
    let what = format!("the ROCm SDK is incomplete after `rocm-sdk init`: it lacks `{}`", needed.join("`, `"));
    Err(ToolchainError::mismatch(what, "this release of the SDK is broken: choose another in the matrix's `torch`"))
}

pub(crate) fn activate(build: &mut BuildEnv, layout: &Layout) -> Result<()> {
    let text = fs_err::read(layout.outside(Layout::ENV).join(EXPANDED))?;
    let Expanded { folder, notes } = serde_json::from_slice(&text).map_err(std::io::Error::from)?;
    let root = format!("{}/{}/{folder}", Layout::ENV, Layout::site_packages(layout.os));
    let inside = |path: &str| layout.inside(&format!("{root}/{path}"));
    let put_shim_before = |build: &mut BuildEnv, folder: &str, name: &str, kind| -> Utf8PathBuf {
        let name = layout.os.exe(name);
        build.add_tool(layout, format!("{}/{name}", Layout::SHIMS), kind, Some(&inside(&format!("{folder}/{name}"))))
    };
    let hipcc = put_shim_before(build, "bin", "hipcc", ToolKind::Hipcc);
    build.env.set("PYTORCH_NVCC", hipcc);
    if layout.os == Os::Windows {
        msvc::use_clang_cl(build, layout, &inside("lib/llvm/bin/clang-cl.exe"));
    }
    build.env.prepend_path("PATH", inside("bin"));
    build.values.set("sdk", layout.inside(&root));
    build.values.set("sdk-slashed", layout.inside(&root).as_str().replace('\\', "/"));
    build.notes.extend(notes);
    set_hip_version(build, &hip_version(&layout.outside(&root))?);
    Ok(())
}

/// HIP's version is not the SDK's: ROCm 10.0.0 holds HIP 7.15.
fn hip_version(sdk: &Utf8Path) -> Result<String> {
    let header = fs_err::read_to_string(sdk.join("include/hip/hip_version.h"))?;
    let defined = |name: &str| {
        header.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#define", defined, value, ..] if defined == name => Some(value),
            _ => None,
        })
    };
    let (major, minor) = defined("HIP_VERSION_MAJOR")
        .zip(defined("HIP_VERSION_MINOR"))
        .ok_or_else(|| ToolchainError::mismatch("the SDK's `hip_version.h` names no version", "use another SDK"))?;
    Ok(format!("{major}.{minor}"))
}

pub(crate) fn set_hip_version(build: &mut BuildEnv, version: &str) {
    let parts: Vec<&str> = version.split('.').take(2).collect();
    build.values.set("hip-version", parts.join("."));
    build.values.set("hip-digits", parts.concat());
    build.runtime_version = Some(parts.join("."));
}
