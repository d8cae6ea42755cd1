//! The user's own Python and card, which every command names in the same way.

use std::{collections::BTreeMap, str::FromStr};

use spokeshave_host::Host;
use spokeshave_index::{Environment, Installed, Installer, Offer, cards, missing_runtime};
use spokeshave_recipe::{GpuTarget, Problem, PythonVersion};
use spokeshave_toolchain::{Uv, gpus};
use spokeshave_wheel::Card;

use crate::{failure::Result, output};

/// The value of `--gpu`: a target, perhaps with features such as `:xnack-`, or a card's name.
#[derive(Clone)]
pub(crate) struct NamedGpu {
    pub(crate) card: Card,
    product: Option<&'static str>,
}

impl FromStr for NamedGpu {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let target = cards::target_of(text)?;
        Ok(match cards::named_in(text) {
            Some(known) if known.target == target => Self { card: target.into(), product: Some(&known.name) },
            _ => Self { card: text.parse()?, product: None },
        })
    }
}

impl NamedGpu {
    /// Says which card a name was taken for.
    pub(crate) fn understood(&self) -> &Card {
        if let Some(product) = self.product {
            output::say(&format!("card: {product} ({})", self.card.target));
        }
        &self.card
    }
}

/// The series that `--python` names: each value is a list of versions, or one Python as [`probe`] takes it.
pub(crate) fn python_series(host: &Host, values: &[String]) -> Result<Vec<PythonVersion>> {
    let mut all = Vec::new();
    for value in values {
        match value.split(',').map(str::parse::<PythonVersion>).collect::<std::result::Result<Vec<_>, String>>() {
            Ok(versions) => all.extend(versions),
            Err(reason) if spokeshave_index::find_python(host, Some(value)).is_err() => {
                let help = "give `--python` a series, an interpreter, an environment or ComfyUI's folder";
                return Err(Problem::new(reason, help).into());
            }
            Err(_) => all.push(Environment::probe(host, Some(value))?.python_series()),
        }
    }
    Ok(all)
}

/// Reads the environment, and says which it is, since a folder may hold several.
pub(crate) fn probe(host: &Host, python: Option<&str>) -> Result<Environment> {
    let environment = Environment::probe(host, python)?;
    let torch = environment.torch.as_ref().map_or("no torch".to_owned(), |torch| format!("torch {}", torch.version));
    output::say(&format!("environment: Python {} at `{}`, with {torch}", environment.python, environment.executable));
    Ok(environment)
}

/// The card that was named. Otherwise it is looked for only if it matters, since that takes an import of torch.
pub(crate) fn choose_gpu(host: &Host, environment: &mut Environment, named: Option<&NamedGpu>, matters: bool) {
    environment.gpu = match named {
        Some(named) => Some(named.understood().target.clone()),
        None => matters.then(|| detect_gpu(host, environment)).flatten(),
    };
}

/// torch knows which card it would use. Failing that, the system's card of torch's vendor.
fn detect_gpu(host: &Host, environment: &Environment) -> Option<GpuTarget> {
    let of_system = || {
        let known = gpus(host)
            .into_iter()
            .filter_map(|gpu| Some((gpu.target.or_else(|| cards::target_of(&gpu.name).ok())?, gpu.name)));
        let usable = known.filter(|(card, _)| environment.sdk().is_none_or(|sdk| sdk.backend == card.backend()));
        usable.min_by_key(|(card, _)| cards::is_integrated(card))
    };
    let (target, name) =
        environment.gpu_of_torch(host).map(|card| (card, "the one that torch uses".to_owned())).or_else(of_system)?;
    output::say(&format!("card: {name} ({target}); name another with `--gpu`"));
    Some(target)
}

/// The variables to set when the wheels run. An earlier wheel's value wins.
pub(crate) fn runtime_env(offers: &[Offer]) -> BTreeMap<&String, &String> {
    offers.iter().rev().flat_map(|offer| &offer.entry.runtime_env).collect()
}

pub(crate) fn warn_of_missing_runtimes(host: &Host, offers: &[Offer], environment: &Environment) {
    let warnings = offers.iter().filter_map(|offer| missing_runtime(host, &offer.entry, environment));
    warnings.for_each(|warning| output::say(&format!("warning: {warning}")));
}

pub(crate) struct InstallOptions {
    pub(crate) no_deps: bool,
    pub(crate) offline: bool,
}

/// Installs with the environment's pip, or with uv if it has none.
pub(crate) fn install(
    host: &Host,
    offers: &[Offer],
    environment: &Environment,
    InstallOptions { no_deps, offline }: InstallOptions,
) -> Result<Vec<Installed>> {
    let mut host = host.clone();
    if offline {
        host.env.set("PIP_NO_INDEX", "1");
    }
    let uv =
        (!environment.has_pip).then(|| Uv::new(&host, offline).installer_for(&environment.executable)).transpose()?;
    Ok(spokeshave_index::install(
        &host,
        offers,
        environment,
        &Installer { uv, with_requirements: !no_deps, say: &output::say },
    )?)
}
