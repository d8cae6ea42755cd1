//! The in-toto statement with a SLSA v1 predicate. It alone is enough to rebuild the wheel.

use std::{collections::BTreeMap, time::SystemTime};

use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{
    Cell, CellLock, CellPlan, Check, CheckStatus, Document, Identity, Problem, Recipe, RecipeText, Rules, Toolchain,
    plan,
};

use crate::{
    FORMAT, File, PlatformTag, Resolution, SourceRecord,
    resolution::{RecordedResolution, without_new_cards},
};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://slsa.dev/provenance/v1";
const BUILD_TYPE: &str = "urn:spokeshave:build:v1";

/// A wheel's provenance: its digest, every input of its build, and the tools that ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: [Resource; 1],
    predicate_type: String,
    predicate: Predicate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Predicate {
    build_definition: Definition,
    run_details: Details,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    build_type: String,
    external_parameters: External,
    internal_parameters: Internal,
    resolved_dependencies: Vec<Resource>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct External {
    #[serde(flatten)]
    inputs: Inputs,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extends: Vec<File>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Internal {
    #[serde(flatten)]
    conditions: Conditions,
    /// Release 0.1.0 did not write it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resolved_cell: Option<RecordedResolution>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier_digests: Vec<Sha256>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source_paths: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source_order: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Details {
    builder: Builder,
    metadata: Times,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Builder {
    id: String,
    version: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    started_on: String,
    finished_on: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Resource {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    digest: BTreeMap<String, String>,
}

/// What the maintainer chose. `digest` is the same on any machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub format: u32,
    pub digest: Sha256,
    pub cell: Cell,
    pub recipe: File,
    pub toolchain: File,
    /// The toolchain file that the recipe's `build.host` names.
    pub host_toolchain: Option<File>,
    pub patches: Vec<File>,
    pub gpu_test: Option<File>,
    pub lock: CellLock,
    /// The statements of the other recipes' wheels that the build used.
    pub wheels: Vec<Statement>,
    pub source: SourceRecord,
}

/// What the machine and this program added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// The numbered set of rules (build path, shim flags, container layout) that decide the bytes.
    pub rules: u32,
    pub build_path: String,
    pub compressor: String,
    pub sandbox: String,
    /// Whether `--allow-read` showed the build more of the machine. Its folders are the builder's own affair.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_read: bool,
    pub fingerprint: Sha256,
    pub tools: Vec<Identity>,
    /// The digest of the wheel's members, whatever their container.
    pub contents_sha256: Sha256,
    /// Notes on the toolchain and the object cache.
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
}

/// The wheel that one build made, and when.
pub struct Run {
    pub wheel_file: String,
    pub wheel_sha256: Sha256,
    pub recipe_commit: Option<String>,
    pub started: SystemTime,
    pub finished: SystemTime,
}

fn lacks_its_cell() -> Problem {
    Problem::new("the provenance's recipe does not have its cell", "fetch the provenance again")
}

fn resource(name: &str, uri: Option<String>, digests: &[(&str, Option<&str>)]) -> Resource {
    let present = digests.iter().filter_map(|(kind, value)| Some(((*kind).to_owned(), (*value)?.to_owned())));
    Resource { name: name.to_owned(), uri, digest: present.collect() }
}

impl Statement {
    pub fn new(inputs: Inputs, conditions: Conditions, run: &Run) -> Self {
        let source = &inputs.source;
        let pins = [
            ("sha256", source.sha256.as_ref().map(Sha256::as_str)),
            ("gitCommit", source.commit.as_deref()),
            ("spokeshaveTree", Some(source.tree_sha256.as_str())),
        ];
        let mut dependencies = vec![resource("source", source.location.clone(), &pins)];
        dependencies.extend(run.recipe_commit.iter().map(|id| resource("recipes", None, &[("gitCommit", Some(id))])));
        dependencies.extend(
            inputs
                .lock
                .build
                .iter()
                .map(|locked| resource(&locked.file, None, &[("sha256", Some(locked.sha256.as_str()))])),
        );
        let time = |time| humantime::format_rfc3339_seconds(time).to_string();
        let run_details = Details {
            // SLSA asks for a separate builder id for each level of isolation.
            builder: Builder {
                id: format!("urn:spokeshave:builder:sandbox-{}", conditions.sandbox),
                version: [("spokeshave".to_owned(), env!("CARGO_PKG_VERSION").to_owned())].into(),
            },
            metadata: Times { started_on: time(run.started), finished_on: time(run.finished) },
        };
        let build_definition = Definition {
            build_type: BUILD_TYPE.to_owned(),
            external_parameters: External { inputs, extends: Vec::new() },
            internal_parameters: Internal {
                conditions,
                resolved_cell: None,
                earlier_digests: Vec::new(),
                source_paths: None,
                source_order: None,
            },
            resolved_dependencies: dependencies,
        };
        Self {
            statement_type: STATEMENT_TYPE.to_owned(),
            subject: [resource(&run.wheel_file, None, &[("sha256", Some(run.wheel_sha256.as_str()))])],
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: Predicate { build_definition, run_details },
        }
    }

    pub fn parse(file: &Document) -> Result<Self, Problem> {
        let unreadable = |error: serde_json::Error| {
            let message = format!("`{}` is not a spokeshave provenance statement: {error}", file.name);
            Problem::new(message, "fetch it again from where the wheel was published")
        };
        let parsed = serde_json::from_str::<Self>(&file.text);
        // A later format may not parse, and should then be refused for its number.
        let format = match &parsed {
            Ok(statement) => Some(statement.inputs().format.into()),
            Err(_) => serde_json::from_str::<serde_json::Value>(&file.text)
                .ok()
                .and_then(|value| value.pointer("/predicate/buildDefinition/externalParameters/format")?.as_u64()),
        };
        if let Some(newer) = format.filter(|format| *format > FORMAT.into()) {
            let message = format!("`{}` has format {newer}, and this release reads format {FORMAT}", file.name);
            return Err(Problem::new(message, "upgrade spokeshave"));
        }
        parsed.map_err(unreadable)
    }

    pub fn to_json(&self) -> Vec<u8> {
        crate::to_json(self)
    }

    pub fn add_check(&mut self, check: Check) {
        self.predicate.build_definition.internal_parameters.conditions.checks.push(check);
    }

    /// Adds a check, or replaces the one of its name. A check that did not run replaces nothing that did.
    pub fn update_check(&mut self, check: Check) {
        let checks = &mut self.predicate.build_definition.internal_parameters.conditions.checks;
        match checks.iter_mut().find(|earlier| earlier.name == check.name) {
            Some(earlier) if check.status == CheckStatus::NotRun && earlier.status != CheckStatus::NotRun => {}
            Some(earlier) => *earlier = check,
            None => checks.push(check),
        }
    }

    pub fn remove_check(&mut self, name: &str) {
        self.predicate.build_definition.internal_parameters.conditions.checks.retain(|check| check.name != name);
    }

    pub fn wheel_file(&self) -> &str {
        &self.subject[0].name
    }

    pub fn wheel_sha256(&self) -> &str {
        self.subject[0].digest.get("sha256").map_or("", String::as_str)
    }

    pub fn inputs(&self) -> &Inputs {
        &self.predicate.build_definition.external_parameters.inputs
    }

    /// The files that the recipe extends, each named by its path from the root.
    pub fn extended_files(&self) -> &[File] {
        &self.predicate.build_definition.external_parameters.extends
    }

    pub fn with_extended_files(mut self, files: Vec<File>) -> Self {
        self.predicate.build_definition.external_parameters.extends = files;
        self
    }

    /// The recipe, with the files that it extends.
    pub fn recipe_text(&self) -> Result<RecipeText, Problem> {
        let recipe = &self.inputs().recipe;
        let read = |path: &str| {
            self.extended_files().iter().find(|file| file.name == path).map(|file| file.document(path)).transpose()
        };
        RecipeText::gather(recipe.document(&format!("recipes/{}.toml", recipe.name))?, &read)
    }

    pub fn conditions(&self) -> &Conditions {
        &self.predicate.build_definition.internal_parameters.conditions
    }

    /// Records the resolved cell, which later rebuilds start from, and the [`Statement::earlier_digests`].
    pub fn with_resolution(mut self, resolution: &Resolution, earlier_digests: Vec<Sha256>) -> Self {
        let internal = &mut self.predicate.build_definition.internal_parameters;
        internal.resolved_cell = Some(RecordedResolution::new(resolution));
        internal.earlier_digests = earlier_digests;
        self
    }

    /// The inputs digests that the same recipe, patches and lock had under earlier releases' built-in files.
    pub fn earlier_digests(&self) -> &[Sha256] {
        &self.predicate.build_definition.internal_parameters.earlier_digests
    }

    /// A short digest of each path in a `path` source, which tells its files from the others in a copy of its folder.
    pub fn source_paths(&self) -> Option<&str> {
        self.predicate.build_definition.internal_parameters.source_paths.as_deref()
    }

    pub fn with_source_paths(mut self, paths: Option<String>) -> Self {
        self.predicate.build_definition.internal_parameters.source_paths = paths;
        self
    }

    /// Which files of a `path` source were dated later than the rest, and in what order.
    pub fn source_order(&self) -> Option<&str> {
        self.predicate.build_definition.internal_parameters.source_order.as_deref()
    }

    pub fn with_source_order(mut self, order: Option<String>) -> Self {
        self.predicate.build_definition.internal_parameters.source_order = order;
        self
    }

    pub fn describes(&self, wheel: &Sha256) -> bool {
        self.wheel_sha256() == wheel.as_str()
    }

    pub fn rules(&self) -> Result<&'static Rules, Problem> {
        Rules::numbered(self.conditions().rules)
    }

    /// The cell as it was built. A statement of release 0.1.0 does not record it, so its recipe is planned again under
    /// its rules.
    pub fn resolution(&self) -> Result<Resolution, Problem> {
        let (rules, inputs) = (self.rules()?, self.inputs());
        // The name becomes a folder's in the store.
        let name = &inputs.recipe.name;
        if name.trim_matches(['.', ' ']).is_empty() || name.contains(['/', '\\']) {
            return Err(Problem::new(format!("{name:?} in the provenance is not a recipe's name"), "fetch it again"));
        }
        match &self.predicate.build_definition.internal_parameters.resolved_cell {
            Some(recorded) => recorded.read(rules, &inputs.cell),
            None => {
                let named_tag = self.wheel_file().trim_end_matches(".whl").rsplit('-').next().unwrap_or_default();
                let platform_tag = PlatformTag::OfFileName(named_tag.to_owned());
                let plan =
                    Some(self.plan_again()?).filter(|plan| plan.cell == inputs.cell).ok_or_else(lacks_its_cell)?;
                Ok(Resolution::new(rules, plan, Some(&inputs.lock))?.with_platform_tag(platform_tag))
            }
        }
    }

    /// How the recorded cell differs from what the statement's recipe and toolchain file say. People read those files,
    /// and a rebuild follows the recorded cell, so they must be told of a difference.
    pub fn disagreement(&self, resolution: &Resolution) -> Option<String> {
        let planned = self.plan_again().and_then(|plan| {
            let plan = without_new_cards(plan, &resolution.plan);
            Resolution::new(resolution.rules, plan, Some(&self.inputs().lock))
        });
        let differences = planned.map_or_else(|problem| vec![problem.message], |own| resolution.changes_since(&own));
        (!differences.is_empty()).then(|| {
            let differences = differences.join(", ");
            format!("the provenance's resolved cell is not what its recipe and toolchain file give: {differences}")
        })
    }

    fn plan_again(&self) -> Result<CellPlan, Problem> {
        let (rules, Inputs { recipe, toolchain, cell, .. }) = (self.rules()?, self.inputs());
        let recipe = Recipe::parse(rules, &recipe.name, self.recipe_text()?)?;
        let toolchain = Toolchain::parse(rules, toolchain.document(&format!("toolchains/{}.toml", toolchain.name))?)?;
        let found = plan(&recipe, &toolchain)?.into_iter().find(|plan| plan.cell.id == cell.id);
        found.ok_or_else(lacks_its_cell)
    }
}
