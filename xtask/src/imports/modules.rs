//! Reads a crate's modules: the names that each defines and the paths that it mentions. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Item, UseTree, ext::IdentExt, visit::Visit};

use crate::repository::Result;

/// A path's segments, such as `["crate", "sdk", "Sdk"]`. A module is named by its segments below the crate's root.
pub(super) type Segments = Vec<String>;

/// Every module of one crate.
pub(super) struct Modules(pub(super) BTreeMap<Segments, Module>);

#[derive(Default)]
pub(super) struct Module {
    /// Relative to the repository.
    pub(super) file: Utf8PathBuf,
    /// The module that `file` stands for: this one, unless it is inline.
    pub(super) file_module: Segments,
    pub(super) items: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    pub(super) aliases: BTreeMap<String, Segments>,
    pub(super) globs: Vec<Segments>,
    pub(super) mentions: Vec<Mention>,
}

/// A path as it is written, in a `use` or in code.
pub(super) struct Mention {
    pub(super) path: Segments,
    pub(super) line: usize,
    pub(super) is_reexport: bool,
}

impl Modules {
    /// Follows the `mod` declarations from `root`, which is relative to `top`.
    pub(super) fn read(top: &Utf8Path, root: &Utf8Path) -> Result<Self> {
        let mut modules = Self(BTreeMap::new());
        modules.add_file(top, root, &[], root.parent().unwrap_or(root))?;
        Ok(modules)
    }

    /// `folder` holds the files of the module's children.
    fn add_file(&mut self, top: &Utf8Path, file: &Utf8Path, name: &[String], folder: &Utf8Path) -> Result {
        let parsed = syn::parse_file(&fs_err::read_to_string(top.join(file))?)
            .map_err(|error| format!("{file}:{}: {error}", error.span().start().line))?;
        let module = Module { file: file.to_owned(), file_module: name.to_vec(), ..Module::default() };
        self.add(top, module, name, folder, &parsed.items)
    }

    fn add(
        &mut self,
        top: &Utf8Path,
        mut module: Module,
        name: &[String],
        folder: &Utf8Path,
        items: &[Item],
    ) -> Result {
        for item in items.iter().filter(|item| !is_test(attributes(item))) {
            let Item::Mod(child) = item else {
                module.items.extend(defined_name(item).map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            let last = child.ident.unraw().to_string();
            let (folder, name) = (folder.join(&last), [name, &[last]].concat());
            if let Some((_, items)) = &child.content {
                let (file, file_module) = (module.file.clone(), module.file_module.clone());
                self.add(top, Module { file, file_module, ..Module::default() }, &name, &folder, items)?;
            } else {
                let file = Some(folder.with_extension("rs")).filter(|file| top.join(file).is_file());
                self.add_file(top, &file.unwrap_or_else(|| folder.join("mod.rs")), &name, &folder)?;
            }
        }
        self.0.insert(name.to_vec(), module);
        Ok(())
    }
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_reexport: bool) {
        let extended = |last: &syn::Ident| {
            let last = Some(last.unraw().to_string()).filter(|last| last != "self" || prefix.is_empty());
            [prefix, last.as_slice()].concat()
        };
        let (last, rename) = match tree {
            UseTree::Path(step) => return self.add_use(&extended(&step.ident), &step.tree, is_reexport),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(prefix, tree, is_reexport));
            }
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(renamed) => (&renamed.ident, Some(renamed.rename.to_string())),
        };
        let path = extended(last);
        self.aliases.extend(rename.or_else(|| path.last().cloned()).map(|name| (name, path.clone())));
        self.mentions.push(Mention { path, line: last.span().start().line, is_reexport });
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if let Some(first) = path.segments.first().filter(|_| path.leading_colon.is_none()) {
            let segments = path.segments.iter().map(|segment| segment.ident.unraw().to_string()).collect();
            self.mentions.push(Mention { path: segments, line: first.ident.span().start().line, is_reexport: false });
        }
        syn::visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes have no grammar, so any names joined by `::` count as a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let mut punctuation = String::new();
        let mut follows_name = false;
        for token in tokens.clone() {
            match &token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(name) if punctuation == "::" && follows_name => {
                    self.mentions.last_mut().into_iter().for_each(|last| last.path.push(name.unraw().to_string()));
                }
                // A field or a method.
                TokenTree::Ident(_) if punctuation == "." => {}
                TokenTree::Ident(name) => {
                    let (path, line) = (vec![name.unraw().to_string()], name.span().start().line);
                    self.mentions.push(Mention { path, line, is_reexport: false });
                }
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                TokenTree::Literal(_) => {}
            }
            follows_name = matches!(token, TokenTree::Ident(_)) && punctuation != ".";
            punctuation.clear();
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test(&function.attrs) {
            syn::visit::visit_impl_item_fn(self, function);
        }
    }

    /// The path in `pub(in path)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// Recognises `#[cfg(test)]` and `#[cfg(all(test, ...))]`.
fn is_test(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut conditions = conditions.filter(|list| list.path.is_ident("cfg")).map(|list| list.tokens.to_string());
    conditions.any(|condition| condition == "test" || condition.replace(' ', "").starts_with("all(test,"))
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(syn::ItemConst { attrs, .. })
        | Item::Enum(syn::ItemEnum { attrs, .. })
        | Item::Fn(syn::ItemFn { attrs, .. })
        | Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Mod(syn::ItemMod { attrs, .. })
        | Item::Struct(syn::ItemStruct { attrs, .. })
        | Item::Use(syn::ItemUse { attrs, .. }) => attrs,
        _ => &[],
    }
}

fn defined_name(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(syn::ItemConst { ident, .. })
        | Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Static(syn::ItemStatic { ident, .. })
        | Item::Struct(syn::ItemStruct { ident, .. })
        | Item::Trait(syn::ItemTrait { ident, .. })
        | Item::Type(syn::ItemType { ident, .. })
        | Item::Union(syn::ItemUnion { ident, .. }) => Some(ident),
        Item::Fn(function) => Some(&function.sig.ident),
        Item::Macro(definition) => definition.ident.as_ref(),
        _ => None,
    }
}
