//! Runs a source's build backend to ask it a question, in a real build folder.

use serde::de::DeserializeOwned;
use spokeshave_recipe::{Layout, requirement_name};

use super::requirements::Declared;
use crate::{
    build_dir::{BuildDir, BuildInputs, Excerpt},
    session::{Result, Session},
};

/// The backend's answer, or else its error.
fn ask<T: DeserializeOwned>(
    session: &Session,
    inputs: &BuildInputs,
    declared: &Declared,
    question: &str,
) -> Result<Result<T, String>> {
    let build_dir = BuildDir::open(session, inputs)?;
    let answer = format!("{}/answer.json", Layout::OUTPUT);
    let mut ask = build_dir
        .python()
        .args([
            "-c",
            include_str!("ask_backend.py"),
            question,
            build_dir.layout.inside(&answer).as_str(),
            declared.backend(),
        ])
        .args(&declared.backend_path);
    if question == "requires" {
        // With the system's programs hidden, a backend asks for cmake and ninja, and so they are locked.
        ask.env.set("PATH", build_dir.layout.python(Layout::ENV).parent().unwrap_or(&build_dir.layout.inside).as_str());
        ask.env.prepend_path("PATH", build_dir.layout.inside(Layout::SHIMS));
    }
    let output = build_dir.workspace.wrap(ask).output_end()?;
    let answer = fs_err::read(build_dir.own(&answer)?).ok().and_then(|text| serde_json::from_slice(&text).ok());
    Ok(answer.ok_or_else(|| Excerpt::of(&output.stderr_text())))
}

/// The METADATA that the wheel would get, or else the backend's error.
pub(crate) fn ask_for_metadata(
    session: &Session,
    inputs: &BuildInputs,
    declared: &Declared,
) -> Result<Result<String, String>> {
    ask(session, inputs, declared, "metadata")
}

pub(super) fn ask_for_requirements(
    session: &Session,
    inputs: &BuildInputs,
    declared: &Declared,
) -> Result<Vec<String>> {
    let asked: Vec<String> = ask(session, inputs, declared, "requires")?.unwrap_or_else(|reason| {
        session.note(&format!("the build backend did not list its requirements ({reason}); using the declared ones"));
        Vec::new()
    });
    let for_every_system = |requirement: String| match requirement_name(&requirement).as_str() {
        "patchelf" if !requirement.contains(';') => format!("{requirement}; sys_platform == 'linux'"),
        _ => requirement,
    };
    Ok(asked.into_iter().map(for_every_system).collect())
}
