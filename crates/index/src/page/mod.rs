//! The web page for people. It holds its data, so it also works straight from a folder.

use serde_json::json;

use crate::{Manifest, cards, destination::Pages, schema};

pub(crate) fn pages(manifest: &Manifest) -> Pages {
    // Inside a script element only `<` can end the data, and JSON has another spelling for it.
    let data = json!({ "wheels": manifest.wheels, "cards": cards::by_target() }).to_string().replace('<', "\\u003c");
    let pages = [
        ("index.html", include_str!("index.html").replace("{{data}}", &data)),
        ("page.js", include_str!("page.js").to_owned()),
        ("page.css", include_str!("page.css").to_owned()),
        ("manifest.schema.json", format!("{:#}\n", schema().as_value())),
    ];
    pages.into_iter().map(|(path, text)| (path.to_owned(), text)).collect()
}
