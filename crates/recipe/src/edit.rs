//! Changes to a recipe's text that keep its comments and layout.

use toml_edit::{Array, DocumentMut, Item, KeyMut, Value, visit_mut::VisitMut};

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
            Some(list) => append(list, name),
            None => drop(source.insert("patches", toml_edit::value(Array::from_iter([name])))),
        })
    }

    /// Puts a patch last in each list that has `old`.
    fn with_patch_after(&self, old: &str, name: &str) -> Result<Self, Problem> {
        struct Appender<'a>(&'a str, &'a str);
        impl VisitMut for Appender<'_> {
            fn visit_table_like_kv_mut(&mut self, key: KeyMut, item: &mut Item) {
                let is_old =
                    |value: &Value| value.as_str().is_some_and(|text| text.trim().replace('\\', "/") == self.0);
                let has_old =
                    |list: &Value| is_old(list) || list.as_array().is_some_and(|list| list.iter().any(is_old));
                match item.as_value_mut() {
                    Some(list) if key == "patches" && has_old(list) => append(list, self.1),
                    _ => self.visit_item_mut(item),
                }
            }
        }
        let mut file = self.editable()?;
        Appender(old, name).visit_document_mut(&mut file);
        Ok(Self { name: self.name.clone(), text: file.to_string() })
    }

    fn editable(&self) -> Result<DocumentMut, Problem> {
        self.text.parse().map_err(|error| self.problem(&[], format!("{error}"), "correct the recipe"))
    }

    fn edited(&self, table: &str, edit: impl FnOnce(&mut dyn toml_edit::TableLike)) -> Result<Self, Problem> {
        let mut file = self.editable()?;
        // A recipe may have all of a table from its other files.
        let found = file.entry(table).or_insert(toml_edit::table()).as_table_like_mut();
        edit(found.ok_or_else(|| self.problem(&[], format!("no `[{table}]`"), "correct the recipe"))?);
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
        // The version goes with the pin, which a later file may have for itself.
        let of_pin = self.holder("source", &["commit", "sha256"]).filter(|_| (table, key) == ("package", "version"));
        match self.holder(table, beside).max(of_pin) {
            None if text.is_none() => Ok(self.clone()),
            holder => self.edited(holder, |file| file.with(table, key, text)),
        }
    }

    /// The file that a new patch is listed in: that of the patch which it `replaces`, or else that of `source.patches`.
    pub fn patch_list(&self, replaces: Option<&str>) -> &Document {
        let of_old = replaces.and_then(|old| self.listing(old).pop()).map(|(file, _)| file);
        of_old.unwrap_or(self.holder("source", &["patches"]).map_or(self.own(), |position| &self.files[position]))
    }

    /// Puts a patch last in the lists of the one that it `replaces`, or else in `source.patches`.
    pub fn with_patch(&self, name: &str, replaces: Option<&str>) -> Result<Self, Problem> {
        let list = self.patch_list(replaces);
        let position = self.files.iter().position(|file| file == list);
        match replaces.filter(|old| !self.listing(old).is_empty()) {
            Some(old) => self.edited(position, |file| file.with_patch_after(old, name)),
            None => self.edited(position, |file| file.with_patch(name)),
        }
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
fn append(value: &mut Value, name: &str) {
    let Value::Array(list) = value else {
        let list = Array::from_iter([value.as_str().unwrap_or_default(), name]);
        return replace(value, list.into());
    };
    let trailing = list.trailing().as_str().unwrap_or_default().to_owned();
    match trailing.rsplit_once('\n') {
        Some((comment, _)) => {
            list.push_formatted(Value::from(name).decorated(format!("{comment}\n  "), ""));
            list.set_trailing("\n");
        }
        None => list.push(name),
    }
}
