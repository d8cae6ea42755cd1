//! The pages that pip and uv read: PEP 503 and 691, with PEP 658 metadata, PEP 592 yanks and PEP 700 times.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use html_escape::encode_double_quoted_attribute as escape;
use serde_json::{Value, json};

use crate::{
    Entry, Manifest,
    card_groups::{card_groups, yank_superseded},
    destination::Pages,
};

const API_VERSION: &str = "1.1";

/// One index for each group and each card. It also lists the wheels that its own must be installed with.
pub(crate) fn pages(manifest @ Manifest { upload_times, .. }: &Manifest) -> Pages {
    let cards = card_groups(manifest);
    let by_card = cards.iter().flat_map(|(group, entries)| entries.iter().map(move |entry| (group, *entry)));
    let mut groups: BTreeMap<&str, BTreeMap<&str, BTreeMap<&str, &Entry>>> = BTreeMap::new();
    for (group, entry) in manifest.wheels.iter().map(|entry| (&entry.group, entry)).chain(by_card) {
        for listed in manifest.with_all_needs(entry) {
            groups.entry(group).or_default().entry(&listed.name).or_default().insert(&listed.file, listed);
        }
    }
    let mut pages = Pages::new();
    for (group, projects) in groups {
        let links: String = projects.keys().map(|name| format!("<a href=\"{name}/\">{name}</a><br>\n")).collect();
        let names: Vec<Value> = projects.keys().map(|name| json!({ "name": name })).collect();
        add(&mut pages, &format!("simple/{group}"), group, &links, json!({ "projects": names }));
        for (name, files) in projects {
            let mut files: Vec<_> = files.into_values().map(Cow::Borrowed).collect();
            if cards.contains_key(group) {
                yank_superseded(&mut files);
            }
            let versions: BTreeSet<_> = files.iter().map(|entry| &entry.version).collect();
            // The serial makes a page differ from every earlier version, even after a yank is undone.
            let serial = files.iter().map(|entry| entry.serial).max().unwrap_or(0);
            let links = files.iter().map(|entry| link(entry, upload_times.get(&entry.file))).collect::<String>()
                + &format!("<!--SERIAL {serial}-->\n");
            let files: Vec<Value> = files.iter().map(|entry| file(entry, upload_times.get(&entry.file))).collect();
            let project = json!({ "name": name, "versions": versions, "files": files, "_last-serial": serial });
            add(&mut pages, &format!("simple/{group}/{name}"), name, &links, project);
        }
    }
    pages
}

fn add(pages: &mut Pages, folder: &str, title: &str, links: &str, mut document: Value) {
    let html = format!(
        "<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\">\
         <meta name=\"pypi:repository-version\" content=\"{API_VERSION}\"><title>{title}</title></head>\n\
         <body>\n{links}</body></html>\n"
    );
    document["meta"] = json!({ "api-version": API_VERSION });
    pages.insert(format!("{folder}/index.html"), html);
    pages.insert(format!("{folder}/index.json"), format!("{document}\n"));
}

fn address(entry: &Entry) -> String {
    if entry.url.contains("://") { entry.url.clone() } else { format!("../../../{}", entry.url) }
}

fn link(entry: &Entry, upload_time: Option<&String>) -> String {
    let metadata = Some(format!("sha256={}", entry.metadata_sha256));
    let attributes = [
        ("href", &Some(format!("{}#sha256={}", address(entry), entry.sha256))),
        ("data-requires-python", &entry.requires_python),
        ("data-core-metadata", &metadata),
        // The name from before PEP 714, for older installers.
        ("data-dist-info-metadata", &metadata),
        ("data-yanked", &entry.yanked),
        ("data-upload-time", &upload_time.cloned()),
    ];
    let present =
        attributes.iter().filter_map(|(name, value)| Some(format!(" {name}=\"{}\"", escape(value.as_ref()?))));
    format!("<a{}>{}</a><br>\n", present.collect::<String>(), entry.file)
}

fn file(entry: &Entry, upload_time: Option<&String>) -> Value {
    let yanked = match entry.yanked.as_deref() {
        Some(reason) if !reason.is_empty() => json!(reason),
        other => json!(other.is_some()),
    };
    let mut fields = json!({
        "filename": entry.file, "url": address(entry), "hashes": { "sha256": entry.sha256 }, "size": entry.size,
        "requires-python": entry.requires_python, "core-metadata": { "sha256": entry.metadata_sha256 }, "yanked": yanked,
    });
    if let Some(time) = upload_time {
        fields["upload-time"] = json!(time);
    }
    fields
}
