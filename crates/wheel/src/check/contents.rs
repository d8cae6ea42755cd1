//! The archive's structure, and RECORD against what the members really hold.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use spokeshave_recipe::Check;

use super::{
    findings::{Findings, Maker},
    leaks::{Leak, Scanner, Secrets},
};
use crate::{Inspection, Wheel, WheelError, zip};

const CHUNK: u64 = 1 << 20;
/// The starts of the other digests that the wheel format allows.
const STRONGER_DIGESTS: [&str; 4] = ["sha384=", "sha512=", "sha3_", "blake2"];

/// What one pass over a member found.
pub(super) struct Scan<'a> {
    pub(super) name: &'a str,
    /// The digest as RECORD spells it, or why the member cannot be read.
    hash: Result<String, String>,
    pub(super) leaks: BTreeSet<Leak>,
    pub(super) secrets: BTreeSet<String>,
}

pub(super) fn scan<'a>(
    wheel: &'a Wheel,
    inspection: &Inspection,
    secrets: &Secrets,
) -> Result<Vec<Scan<'a>>, WheelError> {
    let native: BTreeSet<&str> = inspection.modules.iter().map(|module| module.path.as_str()).collect();
    let scanner = Scanner::new(secrets);
    let confidential = &secrets.confidential;
    let results = wheel.for_each_member(|member| {
        let (mut reader, mut hasher) = (wheel.reader(member)?, Sha256::new());
        // The scanner looks at the byte before each match, so a NUL goes before the member's first byte.
        let (mut window, mut leaks, mut found) = (vec![0], BTreeSet::new(), BTreeSet::new());
        loop {
            let overlap = window.len();
            match reader.by_ref().take(CHUNK).read_to_end(&mut window) {
                Ok(0) => {
                    return Ok((
                        Ok(format!("sha256={}", BASE64_URL_SAFE_NO_PAD.encode(hasher.finalize()))),
                        leaks,
                        found,
                    ));
                }
                Ok(_) => hasher.update(&window[overlap..]),
                Err(error) => return Ok((Err(error.to_string()), leaks, found)),
            }
            scanner.search(&window, native.contains(member.name.as_str()), &mut leaks);
            found.extend(confidential.search_beyond(&window, &secrets.known));
            window.drain(..window.len().saturating_sub(scanner.overlap().max(confidential.overlap())));
        }
    })?;
    Ok(wheel
        .members()
        .iter()
        .zip(results)
        .map(|(member, (hash, leaks, found))| Scan { name: &member.name, hash, leaks, secrets: found })
        .collect())
}

pub(super) fn structure(wheel: &Wheel) -> Result<Check, WheelError> {
    let examined = std::fs::File::open(wheel.path()).and_then(|mut file| zip::examine(&mut file));
    let structure = examined.map_err(|source| WheelError::Archive { wheel: wheel.path().into(), source })?;
    let mut findings = Findings::default();
    for fault in structure.faults {
        findings.fault(fault, "installers may refuse such an archive, or read it differently: fetch or pack it again");
    }
    if let count @ 1.. = structure.data_descriptors {
        let cure = "installers take such a wheel; to upload it there, pack it again";
        findings.warn(format!("{count} members have data descriptors, which PyPI refuses"), cure);
    }
    Ok(findings.into_check("zip", format!("{} members", wheel.members().len())))
}

pub(super) fn record(wheel: &Wheel, scans: &[Scan], maker: Maker) -> Check {
    const CHANGED: &str = "the wheel was changed after its RECORD was written: fetch or build it again";
    const MISWRITTEN: &str = "RECORD cannot vouch for the wheel: build it again, or tell its publisher";
    let text = match wheel.dist_info_text("RECORD") {
        Ok(text) => text,
        Err(error) => return Check::failed("record", error.to_string(), MISWRITTEN),
    };
    let mut findings = Findings::default();
    let mut listed = BTreeMap::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        // Only the path can hold a comma, and then it is quoted.
        let [size, hash, path] = line.rsplitn(3, ',').collect::<Vec<_>>()[..] else {
            findings.fault(format!("RECORD has the malformed row {line:?}"), MISWRITTEN);
            continue;
        };
        let unquoted =
            path.strip_prefix('"').and_then(|path| path.strip_suffix('"')).map(|path| path.replace("\"\"", "\""));
        if listed.insert(unquoted.unwrap_or_else(|| path.to_owned()), (hash, size)).is_some() {
            findings.fault(format!("RECORD lists {path:?} twice"), MISWRITTEN);
        }
    }
    let unhashed = ["RECORD", "RECORD.jws", "RECORD.p7s"].map(|name| format!("{}/{name}", wheel.dist_info()));
    for (scan, member) in scans.iter().zip(wheel.members()) {
        let name = scan.name;
        let differs = || format!("`{name}` differs from its entry in RECORD");
        match (listed.remove(name), &scan.hash) {
            (_, Err(reason)) => {
                findings.fault(
                    format!("`{name}` cannot be read: {reason}"),
                    "the file is damaged: fetch or build it again",
                );
            }
            _ if unhashed.iter().any(|unhashed| unhashed == name) => {}
            (None, _) => findings.fault(format!("`{name}` is not in RECORD"), CHANGED),
            (Some((_, size)), _) if !size.is_empty() && size != member.size.to_string() => {
                findings.fault(differs(), CHANGED);
            }
            (Some((hash, _)), _) if STRONGER_DIGESTS.iter().any(|start| hash.starts_with(start)) => {
                let cure = "only SHA-256 is compared here: check the whole file against its publisher's digest";
                findings.add(maker.blemish(), format!("`{name}` has another digest than SHA-256 in RECORD"), cure);
            }
            (Some((hash, _)), _) if !hash.starts_with("sha256=") => {
                findings.fault(format!("`{name}` has no SHA-256 in RECORD"), MISWRITTEN);
            }
            (Some((hash, _)), Ok(actual)) if hash.trim_end_matches('=') != actual => findings.fault(differs(), CHANGED),
            _ => {}
        }
    }
    for name in listed.keys().filter(|name| !name.ends_with('/')) {
        findings.fault(format!("RECORD lists {name:?}, which the wheel lacks"), CHANGED);
    }
    findings.into_check("record", "every member has its digest and size")
}
