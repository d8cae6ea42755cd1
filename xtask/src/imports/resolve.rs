//! Follows each path that a module mentions, through re-exports, to the file that defines it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use camino::Utf8PathBuf;

use super::modules::{Modules, Segments};

/// The first place where one file uses another. Both are named by their module paths.
pub(super) struct Import {
    pub(super) from: Segments,
    pub(super) to: Segments,
    file: Utf8PathBuf,
    line: usize,
    path: String,
    defined_in: Utf8PathBuf,
}

impl fmt::Display for Import {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, path, defined_in, .. } = self;
        write!(formatter, "{file}:{line} uses `{path}` of {defined_in}")
    }
}

/// Every import between two files of a crate.
pub(super) fn imports(modules: &Modules) -> Vec<Import> {
    let mut imports = BTreeMap::new();
    for (name, module) in &modules.0 {
        for mention in &module.mentions {
            let mut resolver = Resolver { modules, open: BTreeSet::new() };
            let Some(Target::ItemOf(owner)) = resolver.path(name, &mention.path, false) else { continue };
            let (from, defining) = (&module.file_module, &modules.0[&owner]);
            let to = &defining.file_module;
            let offers_a_child = mention.is_reexport && to.starts_with(from);
            if from != to && !offers_a_child {
                imports.entry((from, to.to_vec())).or_insert_with(|| Import {
                    from: from.clone(),
                    to: to.to_vec(),
                    file: module.file.clone(),
                    line: mention.line,
                    path: mention.path.join("::"),
                    defined_in: defining.file.clone(),
                });
            }
        }
    }
    imports.into_values().collect()
}

enum Target {
    Module(Segments),
    ItemOf(Segments),
    OtherCrate,
}

struct Resolver<'a> {
    modules: &'a Modules,
    /// The look-ups in progress, since globs may lead in a circle.
    open: BTreeSet<(Segments, String)>,
}

impl Resolver<'_> {
    /// A module and a function may share a name, and `wants_module` picks between them for the last segment.
    fn path(&mut self, start: &[String], path: &[String], wants_module: bool) -> Option<Target> {
        let mut module = start.to_vec();
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => match self.name(&module, name, wants_module || index + 1 < path.len()) {
                    Some(Target::Module(inner)) => module = inner,
                    // A name that we cannot find in a module of ours was made by a macro there.
                    None if index > 0 => return Some(Target::ItemOf(module)),
                    other => return other,
                },
            }
        }
        Some(Target::Module(module))
    }

    fn name(&mut self, module: &[String], name: &str, wants_module: bool) -> Option<Target> {
        let child = [module, &[name.to_owned()]].concat();
        let child = self.modules.0.contains_key(&child).then_some(Target::Module(child));
        let look_up = (module.to_vec(), name.to_owned());
        if (wants_module && child.is_some()) || !self.open.insert(look_up.clone()) {
            return child;
        }
        let found = self.in_scope(module, name, wants_module);
        self.open.remove(&look_up);
        found.or(child)
    }

    fn in_scope(&mut self, module: &[String], name: &str, wants_module: bool) -> Option<Target> {
        let scope = self.modules.0.get(module)?;
        let item = scope.items.contains(name).then(|| Target::ItemOf(module.to_vec()));
        let alias = scope.aliases.get(name).map(|path| self.path(module, path, wants_module));
        match (item, alias) {
            (_, Some(Some(inner @ Target::Module(_)))) if wants_module => Some(inner),
            (Some(item), _) => Some(item),
            (None, Some(target)) => target.or(Some(Target::OtherCrate)),
            (None, None) => scope.globs.iter().find_map(|glob| match self.path(module, glob, true)? {
                Target::Module(inner) => self.name(&inner, name, wants_module),
                Target::ItemOf(_) | Target::OtherCrate => None,
            }),
        }
    }
}
