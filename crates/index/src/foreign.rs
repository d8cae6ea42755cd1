//! What a wheel that was built elsewhere is for, read from the wheel alone.

use std::collections::BTreeMap;

use spokeshave_provenance::Record;
use spokeshave_recipe::{Backend, GpuTarget, Os, Problem, TargetSet, TorchPin, TorchVersion, Version};
use spokeshave_wheel::{Code, Inspection, TorchAbi, Wheel, WheelName};

use crate::{Sdk, requirement::torch_ranges};

/// The users that a foreign wheel serves.
pub(crate) struct Audience {
    pub(crate) os: Option<Os>,
    pub(crate) torch: Option<(TorchVersion, TorchPin)>,
    pub(crate) sdk: Option<Sdk>,
    pub(crate) targets: TargetSet,
    pub(crate) runtime_env: BTreeMap<String, String>,
}

impl Audience {
    /// `requires` are the wheel's requirements outside extras. `stated` is the publisher's word on its torch.
    pub(crate) fn of(
        wheel: &Wheel,
        inspection: &Inspection,
        requires: &[String],
        stated: Option<&TorchVersion>,
    ) -> Result<Self, Problem> {
        let (name, version) = (wheel.name(), wheel.name().version.to_string());
        let label = version.split_once('+').map_or("", |(_, label)| label);
        let record: Option<Record> =
            wheel.dist_info_text(Record::FILE).ok().and_then(|text| serde_json::from_str(&text).ok());
        let runtime_env = record.as_ref().map(|record| record.runtime_env.clone()).unwrap_or_default();
        let recorded = record.and_then(|record| Some((record.torch?, record.torch_pin)));
        let torch = recorded.or_else(|| torch_of(inspection.torch_abi(), requires, label, stated));
        if torch.is_none() && inspection.torch_abi().is_some() {
            let message = format!("`{name}` links to torch, and does not say to which");
            return Err(Problem::new(message, "name the torch that it was built with, such as `--torch 2.8.0+cu128`"));
        }
        let of_torch = torch.iter().map(|(torch, _)| torch).chain(stated.filter(|_| torch.is_some()));
        let linked = linked_runtime(inspection);
        // HIP's library is not numbered as ROCm is, from ROCm 10 on.
        let agrees = |(backend, version): &(Backend, String)| {
            linked
                .as_ref()
                .is_none_or(|(own, major)| own == backend && (*own == Backend::Rocm || version.starts_with(major)))
        };
        let sdk = sdk_in(label).or(of_torch.filter_map(TorchVersion::backend).find(agrees)).or(linked);
        let sdk = sdk.map(|(backend, version)| Sdk { backend, version });
        Ok(Self { os: os_of(name)?, torch, sdk, targets: targets_of(name, inspection)?, runtime_env })
    }
}

fn os_of(name: &WheelName) -> Result<Option<Os>, Problem> {
    let is_linux = |tag: &str| tag.ends_with("_x86_64") && (tag.starts_with("linux") || tag.starts_with("manylinux"));
    let is_regular = !name.abi.ends_with('t') && (8..=99).any(|minor| name.supports_python(minor));
    match () {
        () if is_regular && name.is_pure() => Ok(None),
        () if is_regular && name.platform.split('.').any(|tag| tag == "win_amd64") => Ok(Some(Os::Windows)),
        () if is_regular && name.platform.split('.').any(is_linux) => Ok(Some(Os::Linux)),
        () => Err(Problem::new(
            format!("`{name}` is not for a regular CPython on x86-64 Linux or Windows"),
            "an index lists only those: take this one out of the folder",
        )),
    }
}

/// An exact requirement counts first, since pip enforces it. A range says nothing of the torch that C++ code needs.
fn torch_of(
    abi: Option<TorchAbi>,
    requires: &[String],
    label: &str,
    stated: Option<&TorchVersion>,
) -> Option<(TorchVersion, TorchPin)> {
    let parts: Vec<String> = torch_ranges(requires).flatten().map(|part| part.to_string()).collect();
    let required = |sign: &str| parts.iter().find_map(|part| part.strip_prefix(sign)?.parse::<TorchVersion>().ok());
    let as_spelt = |torch: TorchVersion| match torch {
        TorchVersion::Exact(_) => (torch, TorchPin::Exact),
        TorchVersion::Series(_) => (torch, TorchPin::Series),
    };
    let built_with = || match (torch_in(label), stated) {
        // A label may give only the series of a nightly.
        (Some(series), Some(stated)) if series.covers(stated) && stated.version().any_prerelease() => {
            Some(stated.clone())
        }
        (labelled, _) => labelled.or(stated.cloned()),
    };
    required("==").map(as_spelt).or_else(|| match abi? {
        TorchAbi::Stable => {
            let has_interface = |torch: &TorchVersion| torch.version().release() >= TorchPin::FIRST_STABLE.as_slice();
            let torch = built_with().or(required(">=").filter(has_interface))?;
            Some(if torch.version().any_prerelease() { as_spelt(torch) } else { (torch, TorchPin::Stable) })
        }
        _ => built_with().map(as_spelt),
    })
}

/// The series in `torch2.8.0`, `torch28` or `pt28`; or a whole nightly, which serves no other.
fn torch_in(label: &str) -> Option<TorchVersion> {
    let (word, number) = ["torch", "pt"].into_iter().find_map(|word| Some((word, number_after(label, word)?)))?;
    let rest = label.split_once(&format!("{word}{number}")).map_or("", |(_, rest)| rest);
    if let Some(date) = number_after(rest, "dev").filter(|_| rest.starts_with(".dev")) {
        return format!("{number}.dev{}", date.split('.').next()?).parse().ok();
    }
    let (major, minor) = match number.split('.').collect::<Vec<_>>()[..] {
        [major, minor, ..] => (major, minor),
        // `torch280` could be 2.8.0, and `pt210` is always 2.10.
        [digits] if digits.len() == 2 || word == "pt" => digits.split_at(1),
        _ => return None,
    };
    Some(TorchVersion::Series(Version::new([major.parse::<u64>().ok()?, minor.parse().ok()?])))
}

/// The digits and dots that follow a word of a label, as in `cu128torch2.8` and `cu.12.8.torch.2.10`.
fn number_after<'a>(label: &'a str, word: &str) -> Option<&'a str> {
    let is_in_another = |at: usize| word == "pt" && label[..at].ends_with(|c: char| c.is_ascii_alphabetic());
    label.match_indices(word).filter(|(at, _)| !is_in_another(*at)).find_map(|(at, _)| {
        let rest = label[at + word.len()..].trim_start_matches('.');
        let number = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.trim_end_matches('.');
        Some(number).filter(|number| !number.is_empty())
    })
}

fn sdk_in(label: &str) -> Option<(Backend, String)> {
    let cuda = number_after(label, "cuda").or(number_after(label, "cu")).map(|number| {
        match number.split('.').collect::<Vec<_>>()[..] {
            [digits, ..] if digits.len() == 3 => format!("{}.{}", &digits[..2], &digits[2..]),
            [major, minor, ..] => format!("{major}.{minor}"),
            _ => number.to_owned(),
        }
    });
    cuda.map(|version| (Backend::Cuda, version))
        .or_else(|| Some((Backend::Rocm, number_after(label, "rocm")?.to_owned())))
}

/// The GPU runtime that the modules link to, with the major version from its library's name.
fn linked_runtime(inspection: &Inspection) -> Option<(Backend, String)> {
    let needed = || inspection.modules.iter().flat_map(|module| &module.linkage.needed);
    let major =
        |elf, pe| needed().find_map(|name| number_after(name, elf).or(number_after(name, pe))?.split('.').next());
    let cuda = || Some((Backend::Cuda, major("libcudart.so", "cudart64_")?.get(..2)?.to_owned()));
    cuda().or_else(|| Some((Backend::Rocm, major("libamdhip64.so", "amdhip64_")?.to_owned())))
}

/// The targets of a wheel's machine code, or of its PTX if it has nothing else.
fn targets_of(name: &WheelName, inspection: &Inspection) -> Result<TargetSet, Problem> {
    let codes: Vec<&Code> = inspection.modules.iter().flat_map(|module| module.gpu_targets().into_keys()).collect();
    let is_all_portable = codes.iter().all(|code| matches!(code, Code::Ptx { .. }));
    let target = |code: &&Code| match code {
        Code::Amd { processor, .. } => processor.parse::<GpuTarget>().ok(),
        Code::Ptx { .. } if !is_all_portable => None,
        Code::Cubin { capability, suffix } | Code::Ptx { capability, suffix } => {
            format!("sm_{capability}{}", String::from_iter(suffix)).parse().ok()
        }
        Code::Spirv | Code::Other(_) => None,
    };
    let targets: TargetSet = codes.iter().filter_map(target).collect();
    if inspection.modules.iter().any(|module| module.kpack) || (targets.is_empty() && !codes.is_empty()) {
        let help = "it would be offered for every card: take it out of the folder; `spokeshave inspect` shows its code";
        return Err(Problem::new(format!("the GPU targets of `{name}` cannot be read from it"), help));
    }
    Ok(targets)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_builders_labels_give_the_sdk_and_the_series() {
        let read = |label| {
            let torch = torch_of(Some(TorchAbi::Unstable), &["torch>=2".to_owned()], label, None);
            format!("{:?} {:?}", sdk_in(label).map(|(_, version)| version), torch.map(|(torch, _)| torch.to_string()))
        };
        assert_eq!(read("cu128torch2.8.0.post3"), r#"Some("12.8") Some("2.8.*")"#);
        assert_eq!(read("cu12torch2.8cxx11abitrue"), r#"Some("12") Some("2.8.*")"#);
        assert_eq!(read("cu.12.8.torch.2.10"), r#"Some("12.8") Some("2.10.*")"#);
        assert_eq!(read("rocm7.2.1.torch29"), r#"Some("7.2.1") Some("2.9.*")"#);
        assert_eq!(read("pt210cu128"), r#"Some("12.8") Some("2.10.*")"#);
        assert_eq!(read("cu128torch2.10.0.dev20250901"), r#"Some("12.8") Some("2.10.0.dev20250901")"#);
        assert_eq!(read("cu128torch2.9.0andhigher.post4"), r#"Some("12.8") Some("2.9.*")"#);
        assert_eq!(read("torch280.opt21"), "None None");
        assert_eq!(read("custom"), "None None");
    }
}
