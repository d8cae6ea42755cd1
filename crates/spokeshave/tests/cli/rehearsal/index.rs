//! Indexes of stand-in packages on the loopback address.

use std::{collections::BTreeMap, fs, process::Command};

use spokeshave_recipe::{Sha256, normalize_name};

use super::upstream::stand_ins;
use crate::{
    everyday::{fixtures::names_in, server::Server},
    support::output,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pages {
    WithHashes,
    WithoutHashes,
    /// One page of all the files, without hashes.
    Flat,
}

/// Serves what `make_packages.py` packs for these arguments below `path`, and returns that address.
pub(super) fn publish(server: &Server, path: &str, style: Pages, args: &[&str]) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let folder = camino::Utf8Path::from_path(scratch.path()).unwrap().join("files");
    output(Command::new("python3").arg(stand_ins().join("make_packages.py")).args(args).arg(&folder));

    let mut pages: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for file in names_in(&folder) {
        let bytes = fs::read(folder.join(&file)).unwrap();
        let hash = if style == Pages::WithHashes { format!("#sha256={}", Sha256::of(&bytes)) } else { String::new() };
        let project = normalize_name(file.split('-').next().unwrap());
        let page = if style == Pages::Flat { path.to_owned() } else { format!("{path}{project}/") };
        let link = format!("<a href=\"{path}{}{hash}\">{file}</a>", file.replace('+', "%2B"));
        pages.entry(page).or_default().push(link);
        server.serve(&format!("{path}{file}"), bytes);
    }
    for (page, links) in pages {
        server.serve(&page, links.join("\n").into_bytes());
    }
    format!("http://{}{path}", server.address)
}
