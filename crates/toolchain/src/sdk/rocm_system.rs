//! A ROCm SDK that is installed on the machine.

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::{KeyInput, key_list};
use spokeshave_host::{Env, Host, Invocation, files};
use spokeshave_recipe::{Identity, Layout, Rules, ToolKind};

use super::{distribution_rocm::DistributionRocm, rocm_wheels::set_hip_version, view::SdkView};
use crate::{
    banner,
    build_env::BuildEnv,
    error::{Result, ToolchainError},
    listing::names_in,
    recorded,
};

const BITCODE: [&str; 2] = ["amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"];

/// An installed SDK whose hipcc runs.
#[derive(Debug, Clone)]
pub(crate) struct SystemRocm {
    pub(crate) root: Utf8PathBuf,
    hip_version: String,
    /// Set if `root` is the system's own prefix.
    distribution: Option<DistributionRocm>,
    pub(crate) identities: Vec<Identity>,
}

impl SystemRocm {
    /// The SDK that a build uses: the one at `ROCM_PATH`, or else in `/opt/rocm`, or else that of hipcc on PATH.
    pub(crate) fn locate(host: &Host) -> Result<Utf8PathBuf> {
        let has_hipcc = |root: &Utf8PathBuf| root.join("bin/hipcc").is_file();
        let cure = "install ROCm, or set `ROCM_PATH` to an installed one, or use toolchain `rocm`, which fetches one";
        let missing = |why: &str| ToolchainError::missing(format!("no ROCm SDK was found: {why}"), cure);
        match host.env.non_empty("ROCM_PATH").map(|named| host.cwd.join(named)) {
            Some(named) if has_hipcc(&named) => Ok(named),
            Some(named) => Err(missing(&format!("`{named}` has no `bin/hipcc`"))),
            None => std::iter::once("/opt/rocm".into())
                .chain(above_hipcc(host))
                .find(has_hipcc)
                .ok_or_else(|| missing("`/opt/rocm` has no `bin/hipcc`, and PATH has no hipcc")),
        }
    }

    /// The SDK that `wanted` records, wherever it is installed. With no record, that of [`Self::locate`].
    pub(crate) fn find(host: &Host, wanted: &[Identity], rules: &Rules) -> Result<Self> {
        let located = || Self::at(&Self::locate(host)?, rules);
        let Some(hip) = recorded::named(wanted, "hip") else { return located() };
        let all = || Self::roots(host).into_iter().filter_map(|root| Self::at(&root, rules).ok());
        let same = recorded::closest(hip, all().filter_map(|sdk| Some((sdk.identities.first()?.clone(), sdk))));
        match same.or_else(|| all().next()) {
            Some(sdk) => Ok(sdk),
            None => recorded::lacks(std::slice::from_ref(hip), &[]).map_or_else(located, Err),
        }
    }

    /// Every place that may hold an SDK: `ROCM_PATH`, `/opt/rocm*`, and above each hipcc on PATH.
    pub(crate) fn roots(host: &Host) -> Vec<Utf8PathBuf> {
        let opt = Utf8Path::new("/opt");
        let in_opt = names_in(opt).unwrap_or_default().into_iter().filter(|name| name.starts_with("rocm"));
        let others = in_opt.map(|name| opt.join(name)).chain(above_hipcc(host));
        Self::locate(host).into_iter().chain(others).collect()
    }

    fn at(named: &Utf8Path, rules: &Rules) -> Result<Self> {
        let root = files::canonicalize(named)?;
        let hipcc = root.join("bin/hipcc");
        let mut env = Env::case_sensitive();
        env.set("PATH", "/usr/bin:/bin");
        env.set("ROCM_PATH", root.as_str());
        let banner = Invocation::new(&hipcc, &env, "/").arg("--version").read().map_err(|error| {
            ToolchainError::missing(format!("the ROCm SDK's compiler does not run: {error}"), "reinstall the SDK")
        })?;
        let line = |word: &str| banner.lines().find(|line| line.contains(word)).unwrap_or_default();
        let hip = banner::identity("hip", line("HIP version"), Some(&hipcc))?;
        let clang = banner::identity("hip-clang", line("clang version"), None)?;
        let is_apart = rules.separates_system_rocm && DistributionRocm::is_prefix(&root);
        let distribution = is_apart.then(|| DistributionRocm::ask(&root)).transpose()?;
        Ok(Self { root, distribution, hip_version: hip.version.clone(), identities: vec![hip, clang] })
    }

    pub(crate) fn hipcc(&self) -> Utf8PathBuf {
        self.root.join("bin/hipcc")
    }

    /// The bitcode that clang links into every kernel. It can change while hipcc's version stays.
    pub(crate) fn device_libraries(&self) -> Result<Option<Identity>> {
        let found = self.distribution.iter().map(|distribution| distribution.bitcode.clone());
        let mut folders = found.chain(BITCODE.iter().map(|folder| self.root.join(folder)));
        let Some(folder) = folders.find(|folder| folder.is_dir()) else { return Ok(None) };
        let names = names_in(&folder)?.into_iter().filter(|name| name.ends_with(".bc"));
        let files = names.map(|name| Ok(key_list![&name, files::digest_file(folder.join(&name))?]));
        let digest = KeyInput::list(files.collect::<Result<Vec<_>>>()?).digest();
        Ok(Some(Identity::new("hip-bitcode", &self.hip_version, "ROCm's device libraries", Some(digest))))
    }

    pub(crate) fn activate(&self, build: &mut BuildEnv, layout: &Layout) -> Result<()> {
        let view = SdkView { outside: &self.root, inside: &self.root, compiler: "hipcc", kind: ToolKind::Hipcc };
        match &self.distribution {
            Some(distribution) => distribution.show(&view, build, layout)?,
            None => {
                view.show(build, layout)?;
                build.path_maps.push((self.root.clone(), layout.inside(Layout::SDK)));
            }
        }
        set_hip_version(build, &self.hip_version);
        Ok(())
    }
}

/// The folder above that of each hipcc on PATH.
fn above_hipcc(host: &Host) -> impl Iterator<Item = Utf8PathBuf> {
    let folders = host.env.get("PATH").unwrap_or_default().split(':').filter(|folder| folder.starts_with('/'));
    folders.filter_map(|folder| {
        Some(files::canonicalize(Utf8Path::new(folder).join("hipcc")).ok()?.parent()?.parent()?.to_owned())
    })
}
