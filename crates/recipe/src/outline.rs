//! The files that a recipe names, read even from one that has faults.

use camino::Utf8Path;
use toml::Value;

use crate::{Document, Problem, RecipeText, source::inner_path};

/// The other files that a recipe names.
#[derive(Debug, Default)]
pub struct Outline {
    pub toolchain: Option<String>,
    pub patches: Vec<String>,
    /// The recipes of `build.wheels`.
    pub wheels: Vec<String>,
}

impl RecipeText {
    /// What its files name. A later file's list replaces an earlier one's, and overrides add up.
    pub fn outline(&self) -> Outline {
        let named_by = |table, key| self.holder(table, &[key]).map(|position| &self.files[position]);
        let of = |table, key| named_by(table, key).map_or_else(Vec::new, |file| texts(file, table, key));
        let of_overrides = self.files.iter().flat_map(|file| texts(file, "override", "patches"));
        let mut patches: Vec<String> = of("source", "patches").into_iter().chain(of_overrides).collect();
        // A patch path that leaves its folder is reported elsewhere, and must not be opened.
        patches.retain(|path| inner_path(self, &[], path).is_ok());
        Outline { toolchain: of("build", "toolchain").pop(), patches, wheels: of("build", "wheels") }
    }

    /// A patch's path from the root. Its folder is named after the file that lists it.
    pub fn patch_path(&self, name: &str) -> String {
        // Most recipes are one file, which then need not be parsed again.
        let listing = (self.files.len() > 1).then(|| self.listing(name).pop()).flatten();
        format!("{}/{name}", self.patch_folder(listing.map_or(self.own(), |(file, _)| file)))
    }

    /// A problem at the place where a patch is listed.
    pub fn patch_problem(&self, name: &str, message: String, help: &str) -> Problem {
        let (file, table) = self.listing(name).pop().unwrap_or((self.own(), "source"));
        file.problem(&[table, "patches"], message, help)
    }

    /// A cell's plan knows a patch only by its name, so two files cannot each have one of that name.
    pub(crate) fn patch_clashes(&self) -> Option<Problem> {
        let clash = |name: &String| {
            let listing = self.listing(name);
            let (first, last) = (listing.first()?.0, listing.last()?.0);
            let message = format!("`{}` lists a patch `{name}` too", first.name);
            (first.name != last.name).then(|| self.patch_problem(name, message, "rename one of them"))
        };
        (self.files.len() > 1).then(|| self.outline().patches.iter().find_map(clash)).flatten()
    }

    /// The files whose lists count and have this patch, each with the list's table.
    pub(crate) fn listing(&self, name: &str) -> Vec<(&Document, &'static str)> {
        let tidy = |path: &str| inner_path(&Document::default().into(), &[], path).ok();
        let of_source = self.holder("source", &["patches"]);
        let lists = self.files.iter().enumerate().flat_map(|(position, file)| {
            let tables = [(of_source == Some(position)).then_some("source"), Some("override")];
            tables.into_iter().flatten().map(move |table| (file, table))
        });
        lists
            .filter(|(file, table)| texts(file, table, "patches").iter().any(|path| tidy(path) == tidy(name)))
            .collect()
    }

    /// The folder of the patches that one of the recipe's files lists, from the root.
    pub fn patch_folder(&self, file: &Document) -> String {
        let path = Utf8Path::new(&file.name);
        let below =
            path.strip_prefix("recipes").ok().filter(|_| file.name != self.own().name).and_then(Utf8Path::parent);
        let parts = below.into_iter().flat_map(Utf8Path::iter).chain(path.file_stem());
        parts.fold("patches".to_owned(), |folder, part| format!("{folder}/{part}"))
    }
}

fn texts(file: &Document, table: &str, key: &str) -> Vec<String> {
    let top = file.refuse_if_long().ok().and_then(|()| file.text.parse::<toml::Table>().ok()).unwrap_or_default();
    let values = items(top.get(table)).iter().flat_map(|table| items(table.get(key)));
    values.filter_map(Value::as_str).map(|text| text.trim().replace('\\', "/")).collect()
}

fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(only) => std::slice::from_ref(only),
        None => &[],
    }
}
