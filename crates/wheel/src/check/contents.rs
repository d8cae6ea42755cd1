//! The archive's structure, and RECORD against what the members really hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use spokeshave_recipe::Check;

use super::leaks::{Leak, Scanner, Secrets};
use crate::{Inspection, Wheel, WheelError, zip};

const CHUNK: u64 = 1 << 20;

/// What one pass over a member found.
pub(super) struct Scan<'a> {
    pub(super) name: &'a str,
    /// The digest as RECORD spells it, or why the member cannot be read.
    hash: Result<String, String>,
    pub(super) leaks: BTreeSet<Leak>,
}

pub(super) fn scan<'a>(
    wheel: &'a Wheel,
    inspection: &Inspection,
    secrets: &Secrets,
) -> Result<Vec<Scan<'a>>, WheelError> {
    let native: BTreeSet<&str> = inspection.modules.iter().map(|module| module.path.as_str()).collect();
    let scanner = Scanner::new(secrets);
    let results = wheel.for_each_member(|member| {
        let (mut reader, mut hasher) = (wheel.reader(member)?, Sha256::new());
        // The scanner looks at the byte before each match, so a NUL goes before the member's first byte.
        let (mut window, mut leaks) = (vec![0], BTreeSet::new());
        loop {
            let overlap = window.len();
            match reader.by_ref().take(CHUNK).read_to_end(&mut window) {
                Ok(0) => {
                    return Ok((Ok(format!("sha256={}", BASE64_URL_SAFE_NO_PAD.encode(hasher.finalize()))), leaks));
                }
                Ok(_) => hasher.update(&window[overlap..]),
                Err(error) => return Ok((Err(error.to_string()), leaks)),
            }
            scanner.search(&window, native.contains(member.name.as_str()), &mut leaks);
            window.drain(..window.len().saturating_sub(scanner.overlap()));
        }
    })?;
    Ok(wheel
        .members()
        .iter()
        .zip(results)
        .map(|(member, (hash, leaks))| Scan { name: &member.name, hash, leaks })
        .collect())
}

pub(super) fn structure(wheel: &Wheel) -> Result<Check, WheelError> {
    let examined = std::fs::File::open(wheel.path()).and_then(|mut file| zip::examine(&mut file));
    let structure = examined.map_err(|source| WheelError::Archive { wheel: wheel.path().into(), source })?;
    const HELP: &str = "the archive was changed or badly written after the build: pack it again";
    Ok(match structure.data_descriptors {
        count @ 1.. if structure.faults.is_empty() => {
            Check::warning("zip", format!("{count} members have data descriptors, which PyPI refuses"), HELP)
        }
        _ => Check::of_faults("zip", structure.faults, HELP, format!("{} members", wheel.members().len())),
    })
}

pub(super) fn record(wheel: &Wheel, scans: &[Scan]) -> Check {
    const HELP: &str = "the wheel was changed after it was packed: fetch or build it again";
    let text = match wheel.dist_info_text("RECORD") {
        Ok(text) => text,
        Err(error) => return Check::failed("record", error.to_string(), HELP),
    };
    let mut faults = Vec::new();
    let mut listed = BTreeMap::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        // Only the path can hold a comma, and then it is quoted.
        let [size, hash, path] = line.rsplitn(3, ',').collect::<Vec<_>>()[..] else {
            faults.push(format!("RECORD has the malformed row {line:?}"));
            continue;
        };
        let unquoted =
            path.strip_prefix('"').and_then(|path| path.strip_suffix('"')).map(|path| path.replace("\"\"", "\""));
        if listed.insert(unquoted.unwrap_or_else(|| path.to_owned()), (hash, size)).is_some() {
            faults.push(format!("RECORD lists {path:?} twice"));
        }
    }
    let unhashed = ["RECORD", "RECORD.jws", "RECORD.p7s"].map(|name| format!("{}/{name}", wheel.dist_info()));
    for (scan, member) in scans.iter().zip(wheel.members()) {
        let name = scan.name;
        faults.extend(match (listed.remove(name), &scan.hash) {
            (_, Err(reason)) => Some(format!("`{name}` cannot be read: {reason}")),
            _ if unhashed.iter().any(|unhashed| unhashed == name) => None,
            (None, _) => Some(format!("`{name}` is not in RECORD")),
            (Some((hash, _)), _) if !hash.starts_with("sha256=") => Some(format!("`{name}` has no SHA-256 in RECORD")),
            (Some((hash, size)), Ok(actual))
                if hash.trim_end_matches('=') != actual || size != member.size.to_string() =>
            {
                Some(format!("`{name}` differs from its entry in RECORD"))
            }
            _ => None,
        });
    }
    faults.extend(
        listed
            .keys()
            .filter(|name| !name.ends_with('/'))
            .map(|name| format!("RECORD lists {name:?}, which the wheel lacks")),
    );
    Check::of_faults("record", faults, HELP, "every member has its digest and size")
}
