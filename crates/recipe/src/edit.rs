//! Changes to a recipe's text that keep its comments and layout.

use toml_edit::{Array, DocumentMut, Item, Value};

use crate::{Backend, Cell, Document, Problem, RecipeText};

impl Document {
    /// Sets `table.key`, or removes it.
    pub fn with(&self, table: &str, key: &str, text: Option<&str>) -> Result<Self, Problem> {
        self.edited(table, |table| match (text, table.get_mut(key).and_then(Item::as_value_mut)) {
            (Some(text), Some(old)) => replace(old, text.into()),
            (Some(text), None) => drop(table.insert(key, toml_edit::value(text))),
            (None, _) => drop(table.remove(key)),
        })
    }

    /// Puts a patch last in `source.patches`.
    pub fn with_patch(&self, name: &str) -> Result<Self, Problem> {
        self.edited("source", |source| match source.get_mut("patches").and_then(Item::as_value_mut) {
            Some(Value::Array(list)) => append(list, name),
            Some(only) => {
                let list = Array::from_iter([only.as_str().unwrap_or_default(), name]);
                replace(only, list.into());
            }
            None => drop(source.insert("patches", toml_edit::value(Array::from_iter([name])))),
        })
    }

    fn edited(&self, table: &str, edit: impl FnOnce(&mut dyn toml_edit::TableLike)) -> Result<Self, Problem> {
        let broken = |reason: String| self.problem(&[], reason, "correct the recipe");
        let mut file: DocumentMut = self.text.parse().map_err(|error| broken(format!("{error}")))?;
        // A recipe may have all of a table from the files that it extends.
        if file.contains_key("extends") && !file.contains_key(table) {
            file.insert(table, toml_edit::table());
        }
        edit(file.get_mut(table).and_then(Item::as_table_like_mut).ok_or_else(|| broken(format!("no `[{table}]`")))?);
        Ok(Self { name: self.name.clone(), text: file.to_string() })
    }
}

impl RecipeText {
    /// Sets `table.key` in the file that has it, or else in the recipe's own. `None` removes it from that file.
    pub fn with(&self, table: &str, key: &str, text: Option<&str>) -> Result<Self, Problem> {
        // What follows from a commit is written beside it, for all recipes that share the commit.
        let beside: &[&str] = match (table, key) {
            ("source", "tree-sha256") => &[key, "commit", "submodules"],
            ("source", "commit-date") => &[key, "commit"],
            _ => &[key],
        };
        match self.holder(table, beside) {
            None if text.is_none() => Ok(self.clone()),
            holder => self.edited(holder, |file| file.with(table, key, text)),
        }
    }

    /// The file that lists `source.patches`, or else the recipe's own.
    pub fn patch_list(&self) -> &Document {
        self.holder("source", &["patches"]).map_or(self.own(), |position| &self.files[position])
    }

    /// Puts a patch last in [`RecipeText::patch_list`].
    pub fn with_patch(&self, name: &str) -> Result<Self, Problem> {
        self.edited(self.holder("source", &["patches"]), |file| file.with_patch(name))
    }

    /// Makes `cell` the matrix's only one. `matrix.supports` and `matrix.exclude` stay.
    pub(crate) fn with_only_cell(&self, cell: &Cell) -> Result<Self, Problem> {
        let targets = |vendor| cell.targets.iter().find(|target| target.backend() == vendor).map(ToString::to_string);
        let axes = [
            ("os", Some(cell.os.to_string())),
            ("python", Some(cell.python.to_string())),
            ("torch", cell.torch.as_ref().map(ToString::to_string)),
            ("gfx", targets(Backend::Rocm)),
            ("sm", targets(Backend::Cuda)),
        ];
        axes.iter().try_fold(self.clone(), |file, (key, value)| file.with("matrix", key, value.as_deref()))
    }

    fn edited(
        &self,
        holder: Option<usize>,
        edit: impl FnOnce(&Document) -> Result<Document, Problem>,
    ) -> Result<Self, Problem> {
        let (mut files, position) = (self.files.clone(), holder.unwrap_or(self.files.len() - 1));
        files[position] = edit(&files[position])?;
        Ok(Self { files })
    }
}

fn replace(old: &mut Value, mut new: Value) {
    *new.decor_mut() = old.decor().clone();
    *old = new;
}

/// In a list of several lines, a comment after the last item stays with that item.
fn append(list: &mut Array, name: &str) {
    let trailing = list.trailing().as_str().unwrap_or_default().to_owned();
    match trailing.rsplit_once('\n') {
        Some((comment, _)) => {
            list.push_formatted(Value::from(name).decorated(format!("{comment}\n  "), ""));
            list.set_trailing("\n");
        }
        None => list.push(name),
    }
}
