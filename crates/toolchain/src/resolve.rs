//! Turns a cell's requirements into files and digests, by asking uv.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spokeshave_host::Invocation;
use spokeshave_recipe::{
    Backend, CellLock, CellPlan, Compiler, Conda, LockedPackage, Method, Os, Problem, PythonVersion, SdkKind, Sha256,
    TorchVersion, Version, requirement_name,
};

use crate::{Interpreter, Result, ToolchainError, Uv, locked_files::gone, uv};

/// Takes the place of the server in the toolchain file's index, for a mirror. It is no part of any lock.
pub(crate) const SDK_MIRROR: &str = "SPOKESHAVE_SDK_INDEX";

/// All that decides a cell's lock.
#[derive(Debug, Clone, Serialize)]
pub struct Request {
    os: Os,
    python: PythonVersion,
    backend: Backend,
    pub build: Vec<String>,
    verify: Vec<String>,
    pub(crate) vendor_index: Option<VendorIndex>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conda: Option<Conda>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct VendorIndex {
    url: String,
    flat: bool,
    env: BTreeMap<String, String>,
}

impl Request {
    /// `own` is the source's list of build requirements, for a recipe that gives none.
    pub fn new(plan: &CellPlan, own: &[String]) -> Result<Self, Problem> {
        let values = plan.values(None);
        let mut build = plan.build.requires.as_deref().unwrap_or(own).to_vec();
        build.extend_from_slice(&plan.added_requires);
        if plan.build.method == Method::Pip {
            build.push("pip".to_owned());
        }
        let channel = plan.channel.as_ref();
        if let Some(torch) = &plan.cell.torch {
            let extras = channel.iter().flat_map(|channel| channel.torch_extras.iter());
            let extras = extras.map(|extra| extra.expand(&values)).collect::<Result<Vec<_>, _>>()?;
            let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
            // Without ninja, torch's extension builder compiles one file at a time and only warns.
            build.extend([format!("torch{extras}=={torch}"), "ninja".to_owned()]);
        } else if build.iter().any(|requirement| requirement_name(requirement) == "torch") {
            return Err(Problem::new(
                "the build requires torch, but the matrix names no version of it",
                "add `torch = [\"VERSION\"]` to `[matrix]`, so that the wheel says which torch it was built for",
            ));
        }
        let of_sdk =
            channel.and_then(|channel| channel.requires.as_ref()).or(plan.sdk.as_ref().map(|sdk| &sdk.requires));
        for requirement in of_sdk.iter().flat_map(|list| list.iter()) {
            build.push(requirement.expand(&values)?);
        }
        if plan.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::RocmWheels) {
            // `rocm` is an sdist, and is built by the locked backend.
            build.push("setuptools>=70.2".to_owned());
        }
        let no_table = || {
            Problem::new(
                format!("toolchain `{}` uses compiler `conda`, but has no `[conda]` table", plan.build.toolchain),
                "copy the table from the built-in `toolchains/manylinux.toml`",
            )
        };
        let uses_conda = plan.platform.compiler == Compiler::Conda;
        Ok(Self {
            conda: uses_conda.then(|| plan.conda.clone().ok_or_else(no_table)).transpose()?,
            os: plan.cell.os,
            python: plan.cell.python,
            backend: plan.backend(),
            build: tidy(build),
            verify: tidy(plan.verify.requires.to_vec()),
            vendor_index: VendorIndex::of(plan)?,
        })
    }

    pub fn digest(&self) -> Sha256 {
        Sha256::of_json(self)
    }
}

fn tidy(requirements: Vec<String>) -> Vec<String> {
    let sorted: std::collections::BTreeSet<String> = requirements.iter().map(|text| text.trim().to_owned()).collect();
    sorted.into_iter().collect()
}

impl VendorIndex {
    pub(crate) fn of(plan: &CellPlan) -> Result<Option<Self>, Problem> {
        let Some(channel) = &plan.channel else { return Ok(None) };
        let values = plan.values(None);
        let env = channel.env.iter().map(|(name, value)| Ok((name.clone(), value.expand(&values)?)));
        Ok(Some(Self {
            url: channel.index.expand(&values)?,
            flat: channel.flat,
            env: env.collect::<Result<_, Problem>>()?,
        }))
    }

    /// The channel's own variables, without its address.
    pub(crate) fn with_variables(index: Option<&Self>, command: Invocation) -> Invocation {
        index.iter().flat_map(|index| &index.env).fold(command, |command, (name, value)| command.env(name, value))
    }

    pub(crate) fn apply(index: Option<&Self>, command: Invocation) -> Invocation {
        let Some(index) = index else { return command };
        // A mirror has the vendor's folders below its own address.
        let path = index.url.splitn(4, '/').nth(3).unwrap_or_default();
        let mirrored =
            command.env.non_empty(SDK_MIRROR).map(|mirror| format!("{}/{path}", mirror.trim_end_matches('/')));
        let url = mirrored.unwrap_or_else(|| index.url.clone());
        let variable = if index.flat { "UV_FIND_LINKS" } else { "UV_INDEX" };
        let others = command.env.get(variable).map(|others| format!("{}{others}", if index.flat { "," } else { " " }));
        let command = Self::with_variables(Some(index), command);
        // Vendors mirror a few common packages in old versions, so the user's index must get its turn too.
        command.env(variable, url + &others.unwrap_or_default()).env("UV_INDEX_STRATEGY", "unsafe-first-match")
    }
}

#[derive(Deserialize)]
struct Pylock {
    #[serde(default)]
    packages: Vec<Resolved>,
}

#[derive(Deserialize)]
struct Resolved {
    name: String,
    version: Option<Version>,
    sdist: Option<RemoteFile>,
    #[serde(default)]
    wheels: Vec<RemoteFile>,
}

#[derive(Deserialize)]
struct RemoteFile {
    url: Option<String>,
    path: Option<String>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl RemoteFile {
    fn name(&self) -> String {
        let address = self.url.as_ref().or(self.path.as_ref()).map_or("", String::as_str);
        let last = address.split(['?', '#']).next().unwrap_or_default().rsplit(['/', '\\']).next().unwrap_or_default();
        percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned()
    }
}

impl Uv {
    /// Locks a cell. It works for any system and Python from any other, with `interpreter` only running uv's helpers.
    pub fn lock(&self, request: &Request, interpreter: &Interpreter) -> Result<CellLock> {
        let conda = request.conda.as_ref().map(|conda| self.lock_conda(conda, request.python)).transpose()?;
        let everything = [request.build.as_slice(), &request.verify].concat();
        let mut verify = self.resolve(request, interpreter, &everything, &[])?;
        let build = match request.verify.as_slice() {
            [] => verify.clone(),
            _ => self.resolve(request, interpreter, &request.build, &verify)?,
        };
        verify.retain(|package| !build.contains(package));
        let lock =
            CellLock { request: request.digest(), build, verify, wheels: Vec::new(), conda: conda.unwrap_or_default() };
        check_torch_backend(request.backend, lock.torch())?;
        Ok(lock)
    }

    fn resolve(
        &self,
        request: &Request,
        interpreter: &Interpreter,
        requirements: &[String],
        fixed: &[LockedPackage],
    ) -> Result<Vec<LockedPackage>> {
        if requirements.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.folder("")?;
        let pins: String = fixed.iter().map(|package| format!("{}=={}\n", package.name, package.version)).collect();
        fs_err::write(folder.path().join("fixed.txt"), pins)?;
        let command = for_cell(compile(self.with_index(folder.path())?, interpreter), request.os, request.python)
            .args(["--constraints", "fixed.txt"])
            .stdin(requirements.join("\n"));
        let doing = format!("resolve the requirements for Python {} on {}", request.python, request.os);
        let help = "correct the recipe's `requires` or `torch`, or exclude this cell from the matrix";
        let text = uv::run(&VendorIndex::apply(request.vendor_index.as_ref(), command), &doing, help)?;
        parse(&text)?.into_iter().map(|package| self.pin(package, folder.path())).collect()
    }

    fn pin(&self, package: Resolved, cwd: &camino::Utf8Path) -> Result<LockedPackage> {
        let best = package.wheels.into_iter().max_by_key(|wheel| preference(&wheel.name())).or(package.sdist);
        let (Some(file), Some(version)) = (best, package.version) else {
            let message = format!("`{}` does not come from an index, so it cannot be locked", package.name);
            return Err(Problem::new(message, "list released versions in the recipe's `build.requires`").into());
        };
        let sha256 = match file.hashes.get("sha256") {
            Some(published) => published.clone(),
            // Some vendors' pages carry no digests.
            None if self.offline && !self.address(&file, cwd).starts_with("file:") => {
                let what = format!("`{}` must be downloaded for its digest, and we are offline", file.name());
                return Err(ToolchainError::missing(what, "run once without `--offline`"));
            }
            None => self.host.download(&self.address(&file, cwd), &|_, _| ())?.sha256.clone(),
        };
        let sha256 = sha256.parse().map_err(|reason: String| ToolchainError::mismatch(reason, "check the index"))?;
        Ok(LockedPackage { name: package.name, version, file: file.name(), sha256 })
    }

    fn address(&self, file: &RemoteFile, cwd: &camino::Utf8Path) -> String {
        let local = || url::Url::from_file_path(cwd.join(file.path.as_ref()?)).ok().map(String::from);
        file.url.as_ref().map(|url| self.indexes().authorize(url)).or_else(local).unwrap_or_default()
    }

    /// Where each locked file is now. `None` for one that its index no longer lists.
    pub(crate) fn addresses(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        interpreter: &Interpreter,
    ) -> Result<Vec<Option<String>>> {
        if packages.is_empty() {
            return Ok(Vec::new());
        }
        let folder = self.folder(
            &packages.iter().map(|package| stated_metadata(&package.name, Some(&package.version))).collect::<String>(),
        )?;
        let pins: String = packages.iter().map(|package| format!("{}=={}\n", package.name, package.version)).collect();
        let command = for_cell(compile(self.with_index(folder.path())?, interpreter), plan.cell.os, plan.cell.python)
            .arg("--no-deps")
            .stdin(pins);
        let text = uv::run(&VendorIndex::apply(VendorIndex::of(plan)?.as_ref(), command), "find the locked files", "")
            .map_err(gone)?;
        let listed: Vec<RemoteFile> =
            parse(&text)?.into_iter().flat_map(|package| package.wheels.into_iter().chain(package.sdist)).collect();
        let address = |package: &LockedPackage| {
            listed.iter().find(|file| file.name() == package.file).map(|file| self.address(file, folder.path()))
        };
        Ok(packages.iter().map(address).collect())
    }

    /// A release's version, and where the user's index keeps its sdist. Without a version, it is the latest release
    /// that has one. No code of the package runs.
    /// uv hides a release that needs a newer Python than `newest`, whichever interpreter it runs with.
    pub fn sdist(
        &self,
        name: &str,
        version: Option<&Version>,
        newest: PythonVersion,
        interpreter: &Interpreter,
    ) -> Result<(Version, String)> {
        let folder = self.folder(&stated_metadata(name, version))?;
        let wanted = version.map_or(name.to_owned(), |version| format!("{name}=={version}"));
        let command = compile(self.with_index(folder.path())?, interpreter)
            .args(["--no-deps", "--no-binary", ":all:", "--python-version", &newest.to_string()])
            .stdin(wanted.clone());
        let (wanted, help) = (
            wanted.replace("==", " "),
            "check the name and version; a release without an sdist needs a `git` or `url` source",
        );
        let text = uv::run(&command, &format!("find the sdist of {wanted}"), help)?;
        let found = parse(&text)?.into_iter().find_map(|package| package.version.zip(package.sdist));
        let (version, sdist) = found.ok_or_else(|| Problem::new(format!("{wanted} has no sdist"), help))?;
        Ok((version, self.address(&sdist, folder.path())))
    }
}

/// Stated metadata keeps uv from running a package's build backend to learn it.
fn stated_metadata(name: &str, version: Option<&Version>) -> String {
    let version = version.map(|version| format!("version = \"{version}\"\n")).unwrap_or_default();
    format!("[[dependency-metadata]]\nname = \"{name}\"\n{version}")
}

fn for_cell(compile: Invocation, os: Os, python: PythonVersion) -> Invocation {
    let platform = match os {
        Os::Linux => "x86_64-manylinux_2_28",
        Os::Windows => "x86_64-pc-windows-msvc",
    };
    compile.args(["--python-platform", platform, "--python-version", &python.to_string()])
}

fn compile(uv: Invocation, interpreter: &Interpreter) -> Invocation {
    uv.args([
        "pip",
        "compile",
        "-",
        "--no-header",
        "--format",
        "pylock.toml",
        "--python",
        interpreter.executable.as_str(),
    ])
}

fn parse(pylock: &str) -> Result<Vec<Resolved>> {
    toml::from_str::<Pylock>(pylock).map(|lock| lock.packages).map_err(|error| {
        ToolchainError::missing(format!("uv's answer cannot be read: {}", error.message()), "take this uv off PATH")
    })
}

/// Installers' order among wheels that all fit: this very Python, then abi3, then any; native before pure; newest glibc.
fn preference(file: &str) -> (u8, bool, u32, String) {
    let mut tags = file.trim_end_matches(".whl").rsplit('-');
    let (platform, abi) = (tags.next().unwrap_or_default(), tags.next().unwrap_or_default());
    let glibc = platform.split('.').filter_map(|tag| tag.strip_prefix("manylinux_2_")?.split('_').next()?.parse().ok());
    let abi = match abi {
        "none" => 0,
        "abi3" => 1,
        _ => 2,
    };
    (abi, platform != "any", glibc.filter(|minor| *minor <= 28).max().unwrap_or(0), file.to_owned())
}

fn check_torch_backend(wanted: Backend, torch: Option<TorchVersion>) -> Result<()> {
    let Some(torch) = torch.filter(|_| wanted != Backend::Cpu) else { return Ok(()) };
    if torch.backend().map_or(Backend::Cuda, |(backend, _)| backend) == wanted {
        return Ok(());
    }
    let message = format!("the index gave torch `{torch}`, which is not a {wanted} build");
    Err(Problem::new(message, "name torch with its label, or use a toolchain whose index has that build").into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn prefers_the_wheel_that_an_installer_would() {
        let ascending = [
            "a-1-py3-none-any.whl",
            "a-1-py3-none-manylinux_2_28_x86_64.whl",
            "a-1-cp39-abi3-manylinux_2_28_x86_64.whl",
            "a-1-cp312-cp312-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
            "a-1-cp312-cp312-manylinux_2_28_x86_64.whl",
        ];
        assert!(ascending.is_sorted_by_key(|file| super::preference(file)));
    }
}
