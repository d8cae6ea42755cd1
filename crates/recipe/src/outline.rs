//! The files that a recipe names, read even from one that has faults.

use toml::Value;

use crate::Document;

/// The other files that a recipe names.
#[derive(Debug, Default)]
pub struct Outline {
    pub toolchain: Option<String>,
    pub patches: Vec<String>,
    /// The recipes of `build.wheels`.
    pub wheels: Vec<String>,
}

impl Outline {
    pub fn of(file: &Document) -> Self {
        let Some(top) = file.refuse_if_long().ok().and_then(|()| file.text.parse::<toml::Table>().ok()) else {
            return Self::default();
        };
        let texts = |table: &str, key: &str| -> Vec<String> {
            let values = items(top.get(table)).iter().flat_map(|table| items(table.get(key)));
            values.filter_map(Value::as_str).map(|text| text.trim().replace('\\', "/")).collect()
        };
        let mut patches = [texts("source", "patches"), texts("override", "patches")].concat();
        // A patch path that leaves its folder is reported elsewhere, and must not be opened.
        patches.retain(|path| crate::source::inner_path(&Document::default(), &[], path).is_ok());
        Self { toolchain: texts("build", "toolchain").pop(), patches, wheels: texts("build", "wheels") }
    }
}

fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(only) => std::slice::from_ref(only),
        None => &[],
    }
}
