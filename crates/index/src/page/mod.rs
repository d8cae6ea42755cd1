//! The web page for people. It holds its data, so it also works straight from a folder.

mod data;

use serde_json::json;
use spokeshave_digest::Sha256;
use spokeshave_recipe::{GpuTarget, PythonVersion};

use crate::{Manifest, card_groups::card_groups, cards, describe::PYTHONS, destination::Pages, schema};

/// One script, in an order in which each part uses only earlier ones.
const SCRIPT: [&str; 8] = [
    "\"use strict\";\n",
    include_str!("data.js"),
    include_str!("cards.js"),
    include_str!("fit.js"),
    include_str!("commands.js"),
    include_str!("paste.js"),
    include_str!("view.js"),
    include_str!("form.js"),
];

pub(crate) fn pages(manifest: &Manifest) -> Pages {
    let card_indexes: Vec<String> = card_groups(manifest).into_keys().collect();
    let data = json!({ "wheels": data::wheels(manifest), "cardTable": *cards::TABLE, "cardIndexes": card_indexes, "pythons": PYTHONS.map(|minor| PythonVersion { minor }).collect::<Vec<_>>(), "targets": GpuTarget::all_cards().collect::<Vec<_>>() });
    // Inside a script element only `<` can end the data, and JSON has another spelling for it.
    let data = data.to_string().replace('<', "\\u003c");
    let script = SCRIPT.join("\n");
    // A browser must not run a cached script of an earlier release on this page's data.
    let edition = Sha256::of(format!("{script}{}", include_str!("page.css")));
    let html = include_str!("index.html").replace("{{edition}}", edition.short(8)).replace("{{data}}", &data);
    let pages = [
        ("index.html", html),
        ("page.js", script),
        ("page.css", include_str!("page.css").to_owned()),
        ("manifest.schema.json", format!("{:#}\n", schema().as_value())),
    ];
    pages.into_iter().map(|(path, text)| (path.to_owned(), text)).collect()
}
