//! What `vcvarsall.bat` sets for one toolset and one Windows SDK.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use camino::Utf8PathBuf;
use spokeshave_host::{Env, Invocation};
use spokeshave_recipe::Version;

use super::installed::{Toolset, below};
use crate::{
    error::{Result, ToolchainError},
    windows,
};

/// Printed between the script's messages and the variables.
const MARK: &str = "spokeshave-variables";

/// Results by toolset and SDK. The script takes seconds, and most cells of a matrix need the same result.
static CAPTURED: Mutex<BTreeMap<(Utf8PathBuf, Version), Env>> = Mutex::new(BTreeMap::new());

/// The variables that the script adds to `clean`, or changes.
pub(super) fn capture(clean: &Env, toolset: &Toolset, sdk: &Version) -> Result<Env> {
    let mut captured = CAPTURED.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (toolset.folder.clone(), sdk.clone());
    if let Some(known) = captured.get(&key) {
        return Ok(known.clone());
    }
    // The script runs in its own folder, so no path has to survive cmd's quoting. `/u` makes cmd write UTF-16.
    let folder = below(&toolset.installation.installation_path, "VC/Auxiliary/Build");
    let line = format!(r"call .\vcvarsall.bat x64 {sdk} -vcvars_ver={} & echo {MARK}& set", toolset.version);
    let cmd = Invocation::new(windows::system_program(clean, "cmd"), clean, &folder);
    let output = cmd.env("VSCMD_SKIP_SENDTELEMETRY", "1").args(["/d", "/u", "/c"]).raw_arg(line).output()?;

    let (said, mut variables) = split(&output.stdout);
    if let Some(fault) = fault(&variables, &toolset.version, sdk) {
        let said = format!("{said}\n{}", readable(&output.stderr));
        let said: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('*')).collect();
        return Err(ToolchainError::missing(
            format!("`{}` {fault}:\n{}", folder.join("vcvarsall.bat"), said.join("\n")),
            format!("repair {} in the Visual Studio Installer", toolset.installation.display_name),
        ));
    }
    let unchanged = clean.iter().filter(|(name, value)| variables.get(name) == Some(value)).map(|(name, _)| name);
    let internal = variables.iter().map(|(name, _)| name).filter(|name| name.starts_with("__"));
    let unwanted: Vec<String> = unchanged.chain(internal).chain(["PROMPT"]).map(Into::into).collect();
    unwanted.iter().for_each(|name| variables.remove(name));
    Ok(captured.entry(key).or_insert(variables).clone())
}

/// The messages and the variables. Child programs write 8-bit text, so the UTF-16 may start at an odd offset.
fn split(printed: &[u8]) -> (String, Env) {
    let mark: Vec<u8> = MARK.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let at = printed.windows(mark.len()).rposition(|window| window == mark).unwrap_or(printed.len());
    let (text, _) = encoding_rs::UTF_16LE.decode_without_bom_handling(&printed[at..]);
    let mut variables = Env::case_insensitive();
    for line in text.lines() {
        if let Some((name, value)) = line.split_once('=').filter(|(name, _)| !name.is_empty()) {
            variables.set(name, value);
        }
    }
    (readable(&printed[..at]), variables)
}

/// Recovers the ASCII from output that mixes UTF-16 with an unknown code page.
fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(['\0', '\r'], "")
}

/// What is wrong with the variables. The script exits with 0 even when it fails or falls back to another toolset.
fn fault(variables: &Env, toolset: &Version, sdk: &Version) -> Option<String> {
    let wanted = [
        ("VCToolsVersion", toolset.to_string()),
        ("WindowsSDKVersion", sdk.to_string()),
        ("VSCMD_ARG_TGT_ARCH", "x64".into()),
    ];
    for (name, wanted) in wanted {
        match variables.non_empty(name).map(|value| value.trim_end_matches('\\')) {
            Some(value) if value == wanted => {}
            Some(value) => return Some(format!("set `{name}` to {value}, not {wanted}")),
            None => return Some(format!("did not set `{name}` to {wanted}")),
        }
    }
    let lacks = |name: &&str| !variables.get(name).is_some_and(|list| list.contains(&toolset.to_string()));
    ["PATH", "INCLUDE", "LIB"].into_iter().find(lacks).map(|name| format!("did not put toolset {toolset} on `{name}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "Path=C:\\é日本\\14.44.1\\bin\r\nINCLUDE=14.44.1\r\nLIB=14.44.1;a=b\r\nVCToolsVersion=14.44.1\r\n\
                        WindowsSDKVersion=10.0.1.0\\\r\nVSCMD_ARG_TGT_ARCH=x64\r\n";

    fn printed(variables: &str) -> Vec<u8> {
        let text = format!("[ERROR:x] no\r\n{MARK}\r\n{variables}");
        b"odd".iter().copied().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect()
    }

    #[test]
    fn variables_survive_stray_bytes_any_script_and_any_case() {
        let (said, variables) = split(&printed(GOOD));
        assert_eq!(said, "odd[ERROR:x] no\n");
        assert_eq!([variables.get("PATH"), variables.get("lib")], [Some(r"C:\é日本\14.44.1\bin"), Some("14.44.1;a=b")]);
    }

    #[test]
    fn the_script_is_judged_by_what_it_set() {
        let judge = |text: &str| {
            fault(&split(&printed(text)).1, &Version::new([14, 44, 1]), &Version::new([10, 0, 1, 0]))
                .unwrap_or_default()
        };
        assert_eq!(judge(GOOD), "");
        assert_eq!(judge(""), "did not set `VCToolsVersion` to 14.44.1");
        assert_eq!(judge(&GOOD.replace("=10.0.1", "=10.0.2")), "set `WindowsSDKVersion` to 10.0.2.0, not 10.0.1.0");
        assert_eq!(judge(&GOOD.replace("INCLUDE", "OTHER")), "did not put toolset 14.44.1 on `INCLUDE`");
    }
}
