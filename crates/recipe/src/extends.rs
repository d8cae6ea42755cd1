//! Finds the files that a recipe extends.

use serde::Deserialize;

use crate::{Document, List, Problem, RecipeText, source::inner_path};

const MOST_FILES: usize = 32;

impl RecipeText {
    /// `read` gets a path from the root, and gives that file if there is one.
    pub fn gather<E: From<Problem>>(
        own: Document,
        read: &dyn Fn(&str) -> Result<Option<Document>, E>,
    ) -> Result<Self, E> {
        let mut files = Vec::new();
        add(own, &[], read, &mut files)?;
        Ok(Self { files })
    }

    /// Fails if the recipe was read without a file that it extends.
    pub(crate) fn check_is_whole(&self) -> Result<(), Problem> {
        match extended_by(self.own())?.into_iter().find(|path| self.files.iter().all(|file| file.name != *path)) {
            Some(path) => {
                let help = "read the recipe with `RecipeText::gather`";
                Err(self.own().problem(&["extends"], format!("the extended file `{path}` was not read"), help))
            }
            None => Ok(()),
        }
    }
}

/// `chain` names the files that led here. A file that two others extend counts once, in its first place.
fn add<E: From<Problem>>(
    file: Document,
    chain: &[&str],
    read: &dyn Fn(&str) -> Result<Option<Document>, E>,
    files: &mut Vec<Document>,
) -> Result<(), E> {
    let chain = [chain, &[file.name.as_str()]].concat();
    let refuse = |message: String, help: &str| E::from(file.problem(&["extends"], message, help));
    for path in extended_by(&file)? {
        if chain.contains(&path.as_str()) {
            let message = format!("files extend each other: {} -> {path}", chain.join(" -> "));
            return Err(refuse(message, "take one of them out of `extends`"));
        }
        if files.iter().any(|known| known.name == path) {
            continue;
        }
        if files.len() + chain.len() > MOST_FILES {
            return Err(refuse(format!("the recipe extends more than {MOST_FILES} files"), "join some of them"));
        }
        let help = "give its path below `recipes/`, such as `common/torch.toml`";
        let extended = path
            .ends_with(".toml")
            .then(|| read(&path))
            .transpose()?
            .flatten()
            .ok_or_else(|| refuse(format!("there is no TOML file `{path}`"), help))?;
        add(extended, &chain, read, files)?;
    }
    files.push(file);
    Ok(())
}

/// Paths from the root. A file that is no TOML has none, and is reported when the recipe is parsed.
fn extended_by(file: &Document) -> Result<Vec<String>, Problem> {
    #[derive(Deserialize)]
    struct Header {
        #[serde(default)]
        extends: List<String>,
    }
    let is_readable = file.refuse_if_long().and_then(|()| file.refuse_credentials()).is_ok();
    if !is_readable || file.locate(&["extends"]).0 == 0 {
        return Ok(Vec::new());
    }
    let Header { extends } = toml::from_str(&file.text).map_err(|error| file.toml_problem(&error, error.span()))?;
    let text = RecipeText::from(file.clone());
    extends.iter().map(|path| Ok(format!("recipes/{}", inner_path(&text, &["extends"], path)?))).collect()
}
