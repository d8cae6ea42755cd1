//! Ships licence files as PEP 639 says.

use std::collections::BTreeMap;

use pep440_rs::Version;

use super::dist_info::{Contents, Files, is_reserved};
use crate::Headers;
use crate::wheel::name_problem;

const FIELD: &str = "License-File";

/// Puts each file under `licenses/` and lists it. That takes metadata 2.4, under which every listed file must be
/// there, so files that an older backend left elsewhere in `.dist-info` move too.
pub(super) fn add(metadata: &mut Headers, dist_info: &mut Files<'_>, licenses: &BTreeMap<String, Vec<u8>>) {
    if licenses.is_empty() {
        return;
    }
    // Old setuptools lists paths with the platform's separator.
    let mut listed: Vec<String> = metadata.get_all(FIELD).map(|path| path.replace('\\', "/")).collect();
    for path in licenses.keys() {
        if !listed.contains(path) {
            listed.push(path.clone());
        }
    }
    listed.retain(|path| {
        let place = format!("licenses/{path}");
        if dist_info.contains_key(&place) {
            return true;
        }
        if name_problem(path).is_some() {
            return false;
        }
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let old_places = [format!("license_files/{path}"), file_name.to_owned()];
        let moved = old_places.iter().filter(|old| !is_reserved(old)).find_map(|old| dist_info.remove(old));
        // Old backends flatten paths, so the copy that they shipped may be another folder's file of that name.
        let Some(contents) = licenses.get(path).cloned().map(Contents::Written).or(moved) else {
            return false;
        };
        dist_info.insert(place, contents);
        true
    });
    metadata.set(FIELD, listed);

    let version = metadata.get("Metadata-Version").and_then(|version| version.parse::<Version>().ok());
    if version.is_none_or(|version| version < Version::new([2, 4])) {
        metadata.set("Metadata-Version", ["2.4"]);
    }
}
