//! A recipe file as written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    List, Origin, Os, Problem, RecipeText, Rules, Source, Status, TorchVersion, parse,
    settings::{Build, Matrix, Override, Package, Verify, WheelEdits},
    source::{SourceTable, inner_path},
    validate,
};

/// One package's source, matrix and build settings, parsed and checked.
#[derive(Debug, Clone)]
pub struct Recipe {
    /// The file's name without `.toml`.
    pub name: String,
    /// Its own file, and the files that it extends.
    pub text: RecipeText,
    pub package: Package,
    pub source: Source,
    pub(crate) matrix: Matrix,
    pub build: Build,
    pub wheel: WheelEdits,
    pub verify: Verify,
    pub(crate) overrides: Vec<Override>,
    pub status: BTreeMap<Os, Status>,
    /// The rules whose GPU families it was read with.
    pub(crate) rules: &'static Rules,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "spokeshave recipe")]
struct RecipeFile {
    /// The number of the file format: `1`
    #[serde(rename = "format")]
    _format: u32,
    /// Files below `recipes/` to take settings from, such as `"common/torch.toml"`
    #[serde(default, rename = "extends")]
    _extends: List<String>,
    /// What the source builds, and how its wheel is named
    package: Package,
    /// Where the code comes from
    source: SourceTable,
    /// The axes whose combinations are the cells
    matrix: Matrix,
    /// How a cell is built
    #[serde(default)]
    build: Build,
    /// Changes to the backend's wheel
    #[serde(default)]
    wheel: WheelEdits,
    /// What the checks expect of a wheel
    #[serde(default)]
    verify: Verify,
    /// Settings for some cells only
    #[serde(default, rename = "override")]
    overrides: List<Override>,
    /// For each system, how far the recipe is proven: `"rehearsed"`, `"sampled"`, `"built"` or `"ran-on-gpu"`. `list` shows it
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Status>")]
    status: BTreeMap<Os, Status>,
}

impl Recipe {
    /// Reads GPU family names as `rules` define them.
    pub fn parse(rules: &'static Rules, name: &str, text: impl Into<RecipeText>) -> Result<Self, Problem> {
        let recipe = Self::read(rules, name, text.into())?;
        recipe.invalid_settings().into_iter().next().map_or(Ok(recipe), Err)
    }

    fn invalid_settings(&self) -> Vec<Problem> {
        let Self { text, package, build, verify, overrides, .. } = self;
        let mut problems = validate::settings(text, package, build, verify, overrides);
        problems.extend(validate::requirements(text, &["build", "extra-requires"], &build.extra_requires));
        problems.extend(validate::wheel(text, &self.wheel));
        problems.extend(text.patch_clashes());
        problems
    }

    /// All that [`Recipe::parse`] would refuse, and not just the first.
    pub fn faults(name: &str, text: &RecipeText) -> Vec<Problem> {
        #[derive(Deserialize)]
        struct OnlyPackage {
            package: Package,
        }
        #[derive(Deserialize)]
        struct OnlySource {
            source: SourceTable,
        }
        let files = text.files();
        let first = match Self::read(Rules::NEWEST, name, text.clone()) {
            Ok(recipe) => return recipe.invalid_settings(),
            Err(first) if files.iter().any(|file| file.refuse_if_long().is_err()) => return vec![first],
            Err(first) => first,
        };
        let mut faults = parse::faults::<RecipeFile>(files);
        let of_package = |OnlyPackage { package }| validate::package(text, &package);
        faults.extend(parse::parse(files).into_iter().flat_map(of_package));
        faults.extend(parse::parse(files).ok().and_then(|OnlySource { source }| source.resolve(text).err()));
        if !faults.iter().any(|fault| fault.message == first.message) {
            faults.push(first);
        }
        faults
    }

    pub fn schema() -> schemars::Schema {
        let mut schema = crate::text_value::schema::<RecipeFile>();
        let mut take_required = |table| schema.pointer_mut(table)?.as_object_mut()?.remove("required");
        // A file with `extends` may get these keys from another.
        let whole = json!({
            "required": take_required(""),
            "properties": {
                "package": { "required": take_required("/definitions/Package") },
                "matrix": { "required": take_required("/definitions/Matrix") },
            },
        });
        schema.insert("required".to_owned(), json!(["format"]));
        schema.insert("if".to_owned(), json!({ "required": ["extends"] }));
        schema.insert("else".to_owned(), whole);
        schema
    }

    pub fn uses_commit_date(&self) -> bool {
        self.package.label.as_ref().is_some_and(|label| label.uses("commit-date"))
    }

    /// Whether a git source lacks a value that is written on its first fetch: its tree digest, or its commit's date.
    pub fn lacks_pins(&self) -> bool {
        let lacks_date = self.uses_commit_date() && self.source.commit_date.is_none();
        matches!(&self.source.origin, Origin::Git { tree_sha256, .. } if tree_sha256.is_none() || lacks_date)
    }

    /// Whether the wheel that this recipe builds with one torch also serves another, SDK and all.
    pub fn serves(&self, built_with: &TorchVersion, other: &TorchVersion) -> bool {
        let pin = self.package.torch_pin;
        let has_same_sdk = built_with.runtime(pin.sdk_parts()) == other.runtime(pin.sdk_parts());
        built_with == other || (!pin.is_exact() && pin.serves(built_with, other) && has_same_sdk)
    }

    fn read(rules: &'static Rules, name: &str, text: RecipeText) -> Result<Self, Problem> {
        // A recipe's name becomes the name of folders in the store.
        if name.trim_matches(['.', ' ']).is_empty() {
            return Err(Problem::new(
                format!("`{}` gives the recipe no name", text.own().name),
                "name the file `NAME.toml`",
            ));
        }
        text.check_is_whole()?;
        let RecipeFile { package, source, matrix, build, wheel, mut verify, overrides, status, .. } =
            parse::parse_under(text.files(), rules)?;
        let source = source.resolve(&text)?;
        verify.gpu_test = verify.gpu_test.map(|path| inner_path(&text, &["verify", "gpu-test"], &path)).transpose()?;
        let mut overrides = overrides.0;
        for patch in overrides.iter_mut().flat_map(|entry| &mut entry.patches.0) {
            *patch = inner_path(&text, &["override"], patch)?;
        }
        Ok(Self {
            name: name.to_owned(),
            text,
            package,
            source,
            matrix,
            build,
            wheel,
            verify,
            overrides,
            status,
            rules,
        })
    }
}
