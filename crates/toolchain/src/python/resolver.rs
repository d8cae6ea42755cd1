//! Turns requirements into files and digests, by asking uv.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use spokeshave_host::{Invocation, files, redact};
use spokeshave_recipe::{
    Backend, CellLock, CellPlan, LockedPackage, Os, Problem, PythonVersion, TorchVersion, Version, requirement_name,
};

use super::{
    index_page,
    interpreter::Interpreter,
    interpreters::Interpreters,
    package_files::{OnDownload, PackageFiles},
    request::Request,
    sdist_metadata::SdistMetadata,
    uv::Uv,
    vendor_index::VendorIndex,
};
use crate::error::{Result, ToolchainError};

const PYLOCK: [&str; 2] = ["--format", "pylock.toml"];

/// The parts of uv's `pylock.toml` output that we read.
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
        let address = self.url.as_ref().and_then(|url| url.split(['?', '#']).next()).or(self.path.as_deref());
        let last = address.unwrap_or_default().rsplit(['/', '\\']).next().unwrap_or_default();
        percent_encoding::percent_decode_str(last).decode_utf8_lossy().into_owned()
    }
}

/// The cell that files are listed for.
struct Listing {
    os: Os,
    python: PythonVersion,
    /// The vendor's page of all its files, if its index is one.
    flat_page: Option<String>,
}

/// The requirements that an sdist states may depend on the Python that runs it, and on a channel's variables.
type Asked = (PythonVersion, Option<VendorIndex>);

/// Asks the package indexes which files meet a requirement, and where they are.
#[derive(Clone)]
pub struct Resolver {
    uv: Uv,
    /// What sdists have said of themselves in this run.
    sdists: Arc<Mutex<BTreeMap<Asked, Vec<SdistMetadata>>>>,
    /// The packages that each vendor's index lists, by its address.
    vendors_names: Arc<Mutex<BTreeMap<String, Option<BTreeSet<String>>>>>,
}

impl Resolver {
    pub(crate) fn new(uv: &Uv) -> Self {
        Self { uv: uv.clone(), sdists: Arc::default(), vendors_names: Arc::default() }
    }

    /// Locks a request's Python packages. The result's `conda` and `wheels` are empty.
    pub(crate) fn lock(
        &self,
        request: &Request,
        interpreter: &Interpreter,
        others: &Interpreters,
        on_download: OnDownload,
    ) -> Result<CellLock> {
        // Where the cell's Python cannot be had, installing the sdist shows whether it has said something else.
        let for_sdists = || others.find_or_download(request.python).unwrap_or_else(|_| interpreter.clone());
        let resolve = |requirements: &[String], fixed: &[LockedPackage]| {
            self.resolve(request, interpreter, &for_sdists, requirements, fixed, on_download)
        };
        let everything = [request.build.as_slice(), &request.verify].concat();
        let mut verify = resolve(&everything, &[])?;
        let build = match request.verify.as_slice() {
            [] => verify.clone(),
            _ => resolve(&request.build, &verify)?,
        };
        verify.retain(|package| !build.contains(package));
        let lock = CellLock { request: request.digest(), build, verify, wheels: Vec::new(), conda: Vec::new() };
        check_torch_backend(request.backend, lock.torch())?;
        Ok(lock)
    }

    fn resolve(
        &self,
        request: &Request,
        interpreter: &Interpreter,
        for_sdists: &dyn Fn() -> Interpreter,
        requirements: &[String],
        fixed: &[LockedPackage],
        on_download: OnDownload,
    ) -> Result<Vec<LockedPackage>> {
        if requirements.is_empty() {
            return Ok(Vec::new());
        }
        let (vendor, asked) = (request.vendor_index.as_ref(), (request.python, request.vendor_index.clone()));
        let folder = self.uv.folder("")?;
        let mut pins: String = fixed.iter().map(|package| format!("{}=={}\n", package.name, package.version)).collect();
        let resolving = |vendor| {
            let command = compile(self.uv.with_vendor(vendor, folder.path())?, interpreter);
            Ok::<_, ToolchainError>(for_cell(command, request.os, request.python).args(["--constraints", "fixed.txt"]))
        };
        let doing = format!("resolve the requirements for Python {} on {}", request.python, request.os);
        let help = "correct the recipe's `requires` or `torch`, or exclude this cell from the matrix";
        let ask = |command: &Invocation, pins: &str| {
            fs_err::write(folder.path().join("fixed.txt"), pins)?;
            self.with_sdists_explained(folder.path(), for_sdists, &asked, &|| self.uv.ask_index(command, &doing, help))
        };
        Uv::add_settings(folder.path(), &SdistMetadata::setting(&self.known_sdists(&asked)))?;
        let store = PackageFiles { host: self.uv.host(), on_download };

        // With a vendor's index, uv asks every index for every name. So what the vendor lacks is first found on the
        // user's indexes alone, and then given by its address.
        let (mut requirements, mut own) = (requirements.join("\n"), Vec::new());
        if let Some(names) = self.names_of(vendor) {
            fs_err::write(folder.path().join("vendors.txt"), Vec::from_iter(names).join("\n"))?;
            let command = resolving(None)?.args(["--excludes", "vendors.txt"]).args(PYLOCK).stdin(requirements.clone());
            for package in parse(&ask(&command, &pins)?)? {
                let (locked, address) = self.pin(package, folder.path(), &store)?;
                requirements += &format!("\n{} @ {address}", locked.name);
                own.push(locked);
            }
        }
        let mut command = resolving(vendor)?.stdin(requirements);
        // uv has one strategy for all indexes. So first learn what the vendor's gives, and then pick the rest as pip does.
        if let Some(vendor) = vendor.filter(|_| self.uv.indexes().has_pip_extras()) {
            let annotated = ask(&command.clone().args(["--no-annotate", "--emit-index-annotation"]), &pins)?;
            pins += &pins_from(&annotated, &vendor.address(&command.env));
            command = command.env("UV_INDEX_STRATEGY", "unsafe-best-match");
        }
        let cell = Listing { os: request.os, python: request.python, flat_page: self.flat_page(vendor) };
        let packages = match request.has_large_files() {
            true => self.list_without_downloads(&cell, &command, &|command| ask(command, &pins))?,
            false => parse(&ask(&command.clone().args(PYLOCK), &pins)?)?,
        };
        self.check_components(request, &command)?;
        let lock = |package: Resolved| match own.iter().find(|locked| locked.name == package.name) {
            Some(locked) => Ok(locked.clone()),
            None => Ok(self.pin(package, folder.path(), &store)?.0),
        };
        packages.into_iter().map(lock).collect()
    }

    fn known_sdists(&self, asked: &Asked) -> Vec<SdistMetadata> {
        self.sdists.lock().unwrap_or_else(PoisonError::into_inner).get(asked).cloned().unwrap_or_default()
    }

    /// Asks again for as long as uv fails because it wants to run an sdist, which we then do for it.
    fn with_sdists_explained(
        &self,
        folder: &camino::Utf8Path,
        python: &dyn Fn() -> Interpreter,
        asked @ (_, vendor): &Asked,
        ask: &dyn Fn() -> Result<String>,
    ) -> Result<String> {
        let mut told = Vec::new();
        loop {
            let (answer, known) = (ask(), told.len());
            for source in Uv::stopped_sdists(folder).iter().filter(|_| answer.is_err()) {
                let metadata = SdistMetadata::ask(&self.uv, source, &python(), vendor.as_ref())?;
                files::remove_tree(source)?;
                told.extend(Some(metadata).filter(|metadata| !told.contains(metadata)));
            }
            if told.len() == known {
                return answer;
            }
            Uv::add_settings(folder, &SdistMetadata::setting(&told[known..]))?;
            let mut sdists = self.sdists.lock().unwrap_or_else(PoisonError::into_inner);
            sdists.entry(asked.clone()).or_default().extend_from_slice(&told[known..]);
        }
    }

    fn flat_page(&self, vendor: Option<&VendorIndex>) -> Option<String> {
        let vendor = vendor.filter(|vendor| vendor.flat && !self.uv.indexes().is_off())?;
        Some(vendor.address(&self.uv.host().env))
    }

    /// The names that the vendor's index may be asked for. `None` if that is any, as when the user has no private ones.
    fn names_of(&self, vendor: Option<&VendorIndex>) -> Option<BTreeSet<String>> {
        let (host, is_asked) = (self.uv.host(), |vendor: &&VendorIndex| !vendor.flat && !self.uv.is_offline());
        let address = vendor.filter(is_asked).filter(|_| self.uv.indexes().has_own())?.address(&host.env);
        let mut known = self.vendors_names.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(address).or_insert_with_key(|address| index_page::names(host, address)).clone()
    }

    /// The packages that the cell's vendor may be asked for, and those that only the user's indexes may.
    pub(super) fn split_by_index(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
    ) -> Result<(Vec<LockedPackage>, Vec<LockedPackage>)> {
        let names = self.names_of(VendorIndex::of(plan)?.as_ref().filter(|_| !packages.is_empty()));
        Ok(packages
            .iter()
            .cloned()
            .partition(|package| names.as_ref().is_none_or(|names| names.contains(&package.name))))
    }

    /// uv only warns of an extra that a package lacks, and the build would then fail for want of a header.
    fn check_components(&self, request: &Request, resolve: &Invocation) -> Result<()> {
        let Some(sdk) = request.sdk_with_components() else { return Ok(()) };
        let said = resolve.output()?.stderr_text();
        let of_sdk = said.lines().filter(|line| line.contains(&format!("The package `{}==", sdk.name)));
        let mut unknown =
            of_sdk.filter_map(|line| line.split_once("does not have an extra named `")?.1.split('`').next());
        match unknown.find(|extra| sdk.extras.iter().any(|own| own == extra)) {
            Some(extra) => Err(Problem::new(
                format!("the SDK has no component `{extra}`"),
                format!("correct `build.sdk-components`, which lists extras of the package `{}`", sdk.name),
            )
            .into()),
            None => Ok(()),
        }
    }

    /// Each package of a resolution with its files. Wheels that their index lists without a digest are found on its
    /// page, so that uv does not download them.
    fn list_without_downloads(
        &self,
        cell: &Listing,
        resolve: &Invocation,
        ask: &dyn Fn(&Invocation) -> Result<String>,
    ) -> Result<Vec<Resolved>> {
        let annotated = ask(&resolve.clone().args(["--no-annotate", "--emit-index-annotation"]))?;
        let with_files = resolve.clone().args(PYLOCK);
        // The pages are in uv's cache now, so this fails only where it would have to download a wheel.
        if let Some(output) = with_files.clone().arg("--offline").output().ok().filter(|output| output.success()) {
            return parse(&output.stdout_text());
        }
        let mut packages = Vec::new();
        for (name, version, index) in pins_with_indexes(&annotated).filter(|_| !self.uv.is_offline()) {
            let own_page = index.map(|index| format!("{}/{name}/", index.trim_end_matches('/')));
            let wheels_on = |page: &String| {
                let page = self.uv.indexes().authorize(page);
                index_page::wheels(self.uv.host(), &page, (name, &version), cell.os, cell.python)
            };
            let links = cell.flat_page.iter().chain(&own_page).map(wheels_on).find(|links| !links.is_empty());
            let lacks_digests = |links: &Vec<index_page::Link>| {
                links.iter().all(|link| !link.has_digest) && self.uv.host().remote_file(links[0].url.as_str()).is_some()
            };
            let Some(links) = links.filter(lacks_digests) else { continue };
            let file =
                |link: index_page::Link| RemoteFile { url: Some(link.url.into()), path: None, hashes: [].into() };
            let wheels = links.into_iter().map(file).collect();
            packages.push(Resolved { name: name.to_owned(), version: Some(version), sdist: None, wheels });
        }
        // uv would download those wheels even if told not to list them, so it is asked about the other pins alone.
        let is_found = |line: &str| packages.iter().any(|found| found.name == requirement_name(line));
        let is_pin = |line: &&str| line.starts_with(|letter: char| !letter.is_whitespace() && letter != '#');
        let others: Vec<&str> = annotated.lines().filter(is_pin).filter(|line| !is_found(line)).collect();
        if !others.is_empty() {
            let no_deps = Some("--no-deps").filter(|flag| !with_files.args.iter().any(|own| own == flag));
            packages.extend(parse(&ask(&with_files.args(no_deps).stdin(others.join("\n")))?)?);
        }
        packages.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(packages)
    }

    /// The package's best file, with its address.
    fn pin(&self, package: Resolved, cwd: &camino::Utf8Path, store: &PackageFiles) -> Result<(LockedPackage, String)> {
        let best = package.wheels.into_iter().max_by_key(|wheel| preference(&wheel.name())).or(package.sdist);
        let (Some(file), Some(version)) = (best, package.version) else {
            let message = format!("`{}` does not come from an index, so it cannot be locked", package.name);
            return Err(Problem::new(message, "list released versions in the recipe's `build.requires`").into());
        };
        let sha256 = match file.hashes.get("sha256") {
            Some(published) => {
                published.parse().map_err(|reason: String| ToolchainError::mismatch(reason, "check the index"))?
            }
            // Some vendors' pages carry no digests.
            None if self.uv.is_offline() && !self.address(&file, cwd).starts_with("file:") => {
                let what = format!("`{}` must be downloaded for its digest, and we are offline", file.name());
                return Err(ToolchainError::missing(what, "run once without `--offline`"));
            }
            None => store.digest_at(&file.name(), &self.address(&file, cwd))?,
        };
        Ok((LockedPackage { name: package.name, version, file: file.name(), sha256 }, self.address(&file, cwd)))
    }

    fn address(&self, file: &RemoteFile, cwd: &camino::Utf8Path) -> String {
        let local = || url::Url::from_file_path(cwd.join(file.path.as_ref()?)).ok().map(String::from);
        file.url.as_ref().map(|url| self.uv.indexes().authorize(url)).or_else(local).unwrap_or_default()
    }

    /// Where each locked file is now. `None` for one that its index no longer lists.
    pub(super) fn addresses(
        &self,
        plan: &CellPlan,
        packages: &[LockedPackage],
        interpreter: &Interpreter,
    ) -> Result<Vec<Option<String>>> {
        let (public, own) = self.split_by_index(plan, packages)?;
        let mut found = self.files_of(plan, VendorIndex::of(plan)?.as_ref(), &public, interpreter)?;
        found.extend(self.files_of(plan, None, &own, interpreter)?);
        Ok(packages.iter().map(|package| found.get(&package.file).cloned()).collect())
    }

    /// The address of each file of these releases, by its name.
    fn files_of(
        &self,
        plan: &CellPlan,
        vendor: Option<&VendorIndex>,
        packages: &[LockedPackage],
        interpreter: &Interpreter,
    ) -> Result<BTreeMap<String, String>> {
        if packages.is_empty() {
            return Ok(BTreeMap::new());
        }
        let folder = self.uv.folder(
            &packages.iter().map(|package| stated_metadata(&package.name, Some(&package.version))).collect::<String>(),
        )?;
        let pins: String = packages.iter().map(|package| format!("{}=={}\n", package.name, package.version)).collect();
        let command =
            for_cell(compile(self.uv.with_vendor(vendor, folder.path())?, interpreter), plan.cell.os, plan.cell.python)
                .arg("--no-deps")
                .stdin(pins);
        let cell = Listing { os: plan.cell.os, python: plan.cell.python, flat_page: self.flat_page(vendor) };
        let ask = |command: &Invocation| {
            self.uv.ask_index(command, "find the locked files", "check that the index can be reached")
        };
        let releases = self.list_without_downloads(&cell, &command, &ask)?.into_iter();
        let files = releases.flat_map(|package| package.wheels.into_iter().chain(package.sdist));
        Ok(files.rev().map(|file| (file.name(), self.address(&file, folder.path()))).collect())
    }

    /// Whether the cell's channel or the user's index has a release that meets `requirement`. Only pages are read.
    pub fn lists(&self, plan: &CellPlan, requirement: &str, interpreter: &Interpreter) -> Result<bool> {
        let folder = self.uv.folder(&stated_metadata(&requirement_name(requirement), None))?;
        let uv = self.uv.with_vendor(VendorIndex::of(plan)?.as_ref(), folder.path())?;
        let command =
            for_cell(compile(uv, interpreter), plan.cell.os, plan.cell.python).arg("--no-deps").stdin(requirement);
        match self.uv.ask_index(&command, &format!("look for {requirement}"), "") {
            Err(ToolchainError::Input(_)) => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// A release's version and the address of its sdist, by default for the latest release that has one.
    ///
    /// No code of the package runs. Releases that need a newer Python than `newest` are not found.
    pub fn sdist(
        &self,
        name: &str,
        version: Option<&Version>,
        newest: PythonVersion,
        interpreter: &Interpreter,
    ) -> Result<(Version, String)> {
        let folder = self.uv.folder(&stated_metadata(name, version))?;
        let wanted = version.map_or(name.to_owned(), |version| format!("{name}=={version}"));
        let command = compile(self.uv.with_vendor(None, folder.path())?, interpreter)
            .args(PYLOCK)
            .args(["--no-deps", "--no-binary", ":all:", "--python-version", &newest.to_string()])
            .stdin(wanted.clone());
        let (wanted, help) = (
            wanted.replace("==", " "),
            "check the name and version; a release without an sdist needs a `git` or `url` source",
        );
        let text = self.uv.ask_index(&command, &format!("find the sdist of {wanted}"), help)?;
        let found = parse(&text)?.into_iter().find_map(|package| package.version.zip(package.sdist));
        let (version, sdist) = found.ok_or_else(|| Problem::new(format!("{wanted} has no sdist"), help))?;
        Ok((version, self.address(&sdist, folder.path())))
    }
}

/// A uv setting that declares a package's metadata, so that uv does not run its build backend to get it.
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
    uv.args(["pip", "compile", "-", "--no-header", "--python", interpreter.executable.as_str()])
}

/// Each name and version in uv's annotated list, with the index that it comes from.
fn pins_with_indexes(annotated: &str) -> impl Iterator<Item = (&str, Version, Option<&str>)> {
    annotated.lines().zip(annotated.lines().skip(1).chain([""])).filter_map(|(pin, note)| {
        let (name, version) = pin.split_once("==").filter(|_| !pin.starts_with([' ', '#']))?;
        Some((name, version.split_whitespace().next()?.parse().ok()?, note.trim().strip_prefix("# from ")))
    })
}

/// The pins of uv's annotated list whose packages come from `index`.
fn pins_from(annotated: &str, index: &str) -> String {
    // uv leaves credentials out of what it prints.
    let plain = |address: &str| redact(address.trim()).trim_end_matches('/').to_owned();
    let pins = pins_with_indexes(annotated).filter(|(.., from)| from.is_some_and(|from| plain(from) == plain(index)));
    pins.map(|(name, version, _)| format!("{name}=={version}\n")).collect()
}

fn parse(pylock: &str) -> Result<Vec<Resolved>> {
    toml::from_str::<Pylock>(pylock).map(|lock| lock.packages).map_err(|error| {
        ToolchainError::missing(format!("uv's answer cannot be read: {}", error.message()), "take this uv off PATH")
    })
}

/// Ranks compatible wheels as installers do: by ABI (exact, abi3, none), then native before pure, then newest glibc.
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
