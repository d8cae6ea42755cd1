//! Installs a chosen wheel, and changes no package that is there already.

use camino::Utf8Path;
use serde::Serialize;
use serde_json::json;
use spokeshave_host::{Host, Invocation, Output};
use spokeshave_recipe::{Problem, Version};
use spokeshave_wheel::Wheel;
use url::Url;

use crate::{Candidate, Entry, Environment, Index, IndexError, Result, Say};

/// A distribution that an install added or replaced.
#[derive(Debug, Serialize)]
pub struct Installed {
    pub name: String,
    pub version: Option<String>,
    /// The version that it replaced.
    pub previous: Option<String>,
}

/// How to install.
pub struct Installer<'a> {
    /// `uv pip install` for the environment, in place of the pip that it lacks.
    pub uv: Option<Invocation>,
    /// Also add the requirements that are missing, from the user's own index.
    pub with_requirements: bool,
    pub say: Say<'a>,
}

/// A wheel and where to get it.
#[derive(Clone)]
pub struct Offer {
    pub entry: Entry,
    /// With the index's credentials, if it has any.
    pub address: Url,
}

impl Offer {
    pub fn listed(index: &Index, entry: &Entry) -> Result<Self> {
        Ok(Self { entry: entry.clone(), address: index.address_of(entry)? })
    }

    /// A wheel that `build` delivered. `path` is absolute.
    pub fn built(path: &Utf8Path) -> Result<Self> {
        let address = Url::from_file_path(path)
            .map_err(|()| Problem::new(format!("`{path}` has no `file:` address"), "choose another `--out`"))?;
        Ok(Self { entry: Candidate::read(path)?.entry, address })
    }

    /// The address without credentials, to print or to store.
    pub fn public_address(&self) -> String {
        spokeshave_host::redact(self.address.as_str())
    }
}

/// Installs the wheels together, and returns every distribution that was added or replaced.
pub fn install(
    host: &Host,
    offers: &[Offer],
    environment: &Environment,
    installer: &Installer,
) -> Result<Vec<Installed>> {
    let offers = one_of_each(offers)?;
    let wheels = || offers.iter().map(|offer| &offer.entry);
    let is_chosen = |name: &str| wheels().any(|entry| entry.name == name);
    if is_chosen("torch") {
        return Err(IndexError::failed("the chosen wheel would replace torch", "install it with pip, if you mean to"));
    }
    let folder = host.store.temp_dir()?;
    for offer in &offers {
        (installer.say)(&format!("fetching {}", offer.entry.file));
        download(host, offer, folder.path())?;
    }
    let others = environment.packages.iter().filter(|(name, _)| !is_chosen(name) && !name.is_empty());
    let pins = others.filter_map(|(name, version)| pin(name, version.as_ref()?));
    fs_err::write(folder.path().join("installed.txt"), pins.collect::<String>())?;

    let pip = || environment.command(host, folder.path()).args(["-m", "pip", "install", "--disable-pip-version-check"]);
    let mut command = installer.uv.clone().unwrap_or_else(pip);
    command.cwd = folder.path().to_owned();
    let files = wheels().map(|entry| format!("./{}", entry.file));
    let command =
        command.args(["--constraint", "installed.txt"]).args((!installer.with_requirements).then_some("--no-deps"));
    (installer.say)("installing");
    let mut other_builds: Vec<&Entry> = Vec::new();
    for entry in wheels().filter(|entry| environment.packages.contains_key(&entry.name)) {
        other_builds.extend(is_other_build(host, environment, entry, folder.path())?.then_some(entry));
    }
    run(&command.args(files))?;
    // pip takes any wheel of the installed version to be installed already. uv does not.
    if installer.uv.is_none() && !other_builds.is_empty() {
        run(&pip()
            .args(["--force-reinstall", "--no-deps"])
            .args(other_builds.iter().map(|entry| entry.file.as_str())))?;
    }
    record_origins(host, environment, &offers, folder.path())?;

    let after = Environment::probe(host, Some(environment.executable.as_str()))?;
    let before = |name: &String| environment.packages.get(name).cloned().flatten();
    let changed = after
        .packages
        .into_iter()
        .filter(|(name, version)| before(name) != *version || other_builds.iter().any(|entry| entry.name == *name));
    Ok(changed.map(|(name, version)| Installed { previous: before(&name), name, version }).collect())
}

/// `==2.12.0` would also allow `2.12.0+cpu`. `===` compares text, so it suits only a version in its normal spelling.
fn pin(name: &str, installed: &str) -> Option<String> {
    let version = installed.parse::<Version>().ok()?;
    let operator = if !version.is_local() && version.to_string() == installed { "===" } else { "==" };
    Some(format!("{name}{operator}{version}\n"))
}

/// Several names may lead to one wheel, but only one wheel of a package can be installed.
fn one_of_each(offers: &[Offer]) -> Result<Vec<&Offer>, Problem> {
    let mut kept: Vec<&Offer> = Vec::new();
    for offer in offers {
        match kept.iter().find(|other| other.entry.name == offer.entry.name) {
            Some(other) if other.entry.file != offer.entry.file => {
                let message = format!("`{}` and `{}` cannot both be installed", other.entry.file, offer.entry.file);
                return Err(Problem::new(message, "leave out one of the names that lead to them"));
            }
            Some(_) => {}
            None => kept.push(offer),
        }
    }
    Ok(kept)
}

/// The installer has recorded our temporary copies as the wheels' origins, which `pip freeze` would print.
fn record_origins(host: &Host, environment: &Environment, offers: &[&Offer], folder: &Utf8Path) -> Result<()> {
    let origin = |offer: &&Offer| json!([offer.entry.name, offer.public_address(), offer.entry.sha256]);
    let script = environment.command(host, folder).args(["-c", include_str!("record_origins.py")]);
    let output = script.stdin(json!(offers.iter().map(origin).collect::<Vec<_>>()).to_string()).output()?;
    if output.success() {
        return Ok(());
    }
    let what = format!("the wheel is installed, but its origin could not be recorded:\n{}", output.stderr_end());
    Err(IndexError::failed(what, "`pip freeze` will name a file that is gone; run this again once that is mended"))
}

/// Whether the wheel's version is installed, with other files than the wheel in `folder` has.
fn is_other_build(host: &Host, environment: &Environment, entry: &Entry, folder: &Utf8Path) -> Result<bool> {
    const PRINT_RECORD: &str =
        "import importlib.metadata as m, sys; print(m.distribution(sys.argv[1]).read_text('RECORD'))";
    if environment.installed(&entry.name).as_ref() != Some(&entry.version) {
        return Ok(false);
    }
    let installed = environment.command(host, folder).args(["-X", "utf8", "-c", PRINT_RECORD, &entry.name]).output()?;
    let installed = installed.stdout_text();
    let record = Wheel::open(&folder.join(&entry.file))?.dist_info_text("RECORD")?;
    // Installers move the files of `.data`, and rewrite its scripts.
    let mut digests = record.lines().filter(|row| !row.contains(".data/")).filter_map(|row| row.rsplit(',').nth(1));
    Ok(digests.any(|digest| !installed.contains(digest)))
}

fn run(installer: &Invocation) -> Result<()> {
    let output = installer.output()?;
    if output.success() { Ok(()) } else { Err(refusal(&output)) }
}

fn download(host: &Host, Offer { entry, address }: &Offer, folder: &Utf8Path) -> Result<()> {
    let blob = host.download_pinned(address.as_str(), &entry.sha256, &|_, _| ())?;
    if *blob.digest() != entry.sha256 {
        let what = format!(
            "`{}` is not the file that the index lists:\nlisted {}\nactual {}",
            entry.file,
            entry.sha256,
            blob.digest()
        );
        return Err(IndexError::failed(what, "nothing was installed; tell the index's maintainer"));
    }
    Ok(spokeshave_host::files::rename(blob.path(), folder.join(&entry.file))?)
}

fn refusal(output: &Output) -> IndexError {
    // pip explains a conflict on stdout.
    let stdout = spokeshave_host::redact(&output.stdout_text());
    let conflict = stdout.split_once("The conflict is caused by:").and_then(|(_, rest)| rest.split("To fix").next());
    IndexError::failed(
        format!("the wheel did not install:\n{}{}", output.stderr_end(), conflict.unwrap_or_default().trim_end()),
        "no installed package may change: if one is in the way, change it yourself, or pass `--no-deps`",
    )
}
