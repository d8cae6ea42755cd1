//! What a wheel says of itself: its name in every place, its members, its licences and its SBOM.

use std::collections::BTreeSet;

use pep440_rs::Version;
use spokeshave_recipe::{Check, Os, normalize_name};

use super::{expectations::RecipeExpectations, pattern::matches};
use crate::{Headers, Inspection, Wheel, WheelError};

pub(super) fn agreement(wheel: &Wheel, recipe: Option<&RecipeExpectations>) -> Result<Check, WheelError> {
    let (name, metadata) = (wheel.name(), wheel.metadata()?);
    let mut faults = Vec::new();
    let mut compare = |place: &str, distribution: &str, version: &str| {
        if normalize_name(distribution) != normalize_name(&name.name)
            || version.parse::<Version>().ok().as_ref() != Some(&name.version)
        {
            let (distribution, version) = (distribution.escape_debug(), version.escape_debug());
            faults.push(format!(
                "the file name says {} {}, but {place} says {distribution} {version}",
                name.name, name.version
            ));
        }
    };
    compare("METADATA", metadata.get("Name").unwrap_or_default(), metadata.get("Version").unwrap_or_default());
    let folders: BTreeSet<&str> =
        wheel.members().iter().filter_map(|member| Some(member.name.split_once('/')?.0)).collect();
    for folder in folders {
        let stem = folder.strip_suffix(".dist-info").or(folder.strip_suffix(".data"));
        if let Some((distribution, version)) = stem.and_then(|stem| stem.rsplit_once('-')) {
            compare(&format!("the folder `{folder}`"), distribution, version);
        }
    }
    recipe.iter().for_each(|recipe| compare("the recipe", &recipe.distribution, &recipe.version.to_string()));

    let listed = Headers::parse(&wheel.dist_info_text("WHEEL")?);
    let (listed, named): (BTreeSet<String>, _) =
        (listed.get_all("Tag").map(Into::into).collect(), name.tags().into_iter().collect());
    if listed != named {
        faults.push(format!("the file name has the tags {named:?}, but WHEEL has {listed:?}"));
    }
    if let Some(RecipeExpectations { cell, requires, .. }) = recipe {
        let system = if cell.os == Os::Windows { "win_amd64" } else { "linux" };
        if !name.supports_python(cell.python.minor) || !(name.is_pure() || name.platform.contains(system)) {
            faults.push(format!("the tags {named:?} do not install on cell `{}`", cell.id));
        }
        let unspaced = |text: &str| text.replace(' ', "");
        let missing = requires
            .iter()
            .filter(|wanted| !metadata.get_all("Requires-Dist").any(|found| unspaced(found) == unspaced(wanted)));
        faults.extend(missing.map(|wanted| format!("METADATA does not require `{wanted}`")));
    }
    let help = "installers discard such a wheel, or reinstall it for ever: build it again, and never rename the file";
    Ok(Check::of_faults("metadata", faults, help, format!("{} {} in every place", name.name, name.version)))
}

pub(super) fn members(wheel: &Wheel, inspection: &Inspection, recipe: Option<&RecipeExpectations>) -> Check {
    let Some(recipe) = recipe else { return Check::not_run("members", "no recipe says what to expect") };
    let absent = |glob: &&String| !wheel.members().iter().any(|member| matches(glob, &member.name));
    let mut faults: Vec<String> =
        recipe.members.iter().filter(absent).map(|glob| format!("no member matches `{glob}`")).collect();
    if recipe.gpu_code && !recipe.cell.targets.is_empty() && inspection.modules.is_empty() {
        faults.push(format!("the cell is for {}, but the wheel is pure Python", recipe.cell.targets));
    }
    let help = "the build left something out, and may only have warned: see its log. \
                If the kernels are compiled at run time, set `verify.gpu-code = false`";
    let modules: Vec<&str> = inspection.modules.iter().map(crate::Module::file_name).take(8).collect();
    let detail = if modules.is_empty() {
        "no native module".to_owned()
    } else {
        format!("native modules: {}", modules.join(", "))
    };
    Check::of_faults("members", faults, help, detail)
}

pub(super) fn licences(wheel: &Wheel, recipe: Option<&RecipeExpectations>) -> Result<Check, WheelError> {
    const NAME: &str = "licences";
    let metadata = wheel.metadata()?;
    let shipped: Vec<&str> = wheel.legal_files().collect();
    let is_pep_639 =
        metadata.get("Metadata-Version").and_then(|version| version.parse().ok()) >= Some(Version::new([2, 4]));
    let lost = metadata.get_all("License-File").filter(|file| is_pep_639 && !shipped.contains(file));
    let faults = lost.map(|file| format!("METADATA lists the licence file {file:?}, which the wheel lacks")).collect();

    let named = |word: &'static str| {
        move |file: &&str| file.rsplit('/').next().unwrap_or_default().to_ascii_uppercase().starts_with(word)
    };
    if shipped.iter().all(|file| named("NOTICE")(file) || named("AUTHORS")(file)) {
        return Ok(match recipe.and_then(|recipe| recipe.license.as_ref()) {
            Some(license) => Check::failed(
                NAME,
                format!("the recipe says {license}, but there is no licence file"),
                "add upstream's licence text with a patch",
            ),
            None => Check::warning(NAME, "there is no licence file", "find out whether you may distribute this wheel"),
        });
    }
    let notice = if shipped.iter().any(named("NOTICE")) { "" } else { "; there is no NOTICE" };
    Ok(Check::of_faults(
        NAME,
        faults,
        "PyPI refuses such a wheel: build it again",
        format!("ships {}{notice}", shipped.join(", ")),
    ))
}

pub(super) fn sbom(wheel: &Wheel, recipe: Option<&RecipeExpectations>) -> Check {
    let folder = format!("{}/sboms/", wheel.dist_info());
    let documents = wheel.members().iter().filter(|member| member.name.starts_with(&folder));
    let mut documents = documents
        .filter_map(|member| serde_json::from_slice::<serde_json::Value>(&wheel.read_small(&member.name).ok()?).ok());
    match (documents.find(|document| document["bomFormat"] == "CycloneDX"), recipe) {
        (Some(document), _) => Check::passed(
            "sbom",
            format!("CycloneDX {}", document["specVersion"].as_str().unwrap_or_default().escape_debug()),
        ),
        (None, Some(_)) => Check::failed(
            "sbom",
            "there is no CycloneDX document in `sboms/`",
            "this wheel was not built from the recipe: build it",
        ),
        (None, None) => {
            Check::warning("sbom", "there is no CycloneDX document in `sboms/`", "ask its publisher what went into it")
        }
    }
}
