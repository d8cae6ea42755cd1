//! The in-toto statement with a SLSA v1 predicate. It alone is enough to rebuild the wheel.

use std::{collections::BTreeMap, time::SystemTime};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use spokeshave_recipe::{Cell, CellLock, Check, Document, Identity, Problem, Sha256};

use crate::{FORMAT, SourceRecord};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://slsa.dev/provenance/v1";
const BUILD_TYPE: &str = "urn:spokeshave:build:v1";

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: [Resource; 1],
    predicate_type: String,
    predicate: Predicate,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Predicate {
    build_definition: Definition,
    run_details: Details,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    build_type: String,
    external_parameters: Inputs,
    internal_parameters: Conditions,
    resolved_dependencies: Vec<Resource>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Details {
    builder: Builder,
    metadata: Times,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Builder {
    id: String,
    version: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Times {
    started_on: String,
    finished_on: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Resource {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uri: Option<String>,
    digest: BTreeMap<String, String>,
}

/// What the maintainer chose. `digest` is the same on any machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// The numbered set of rules (build path, shim flags, container layout) that decide the bytes.
    pub rules: u32,
    pub build_path: String,
    pub compressor: String,
    pub sandbox: String,
    pub fingerprint: Sha256,
    pub tools: Vec<Identity>,
    /// The digest of the wheel's members, whatever their container.
    pub contents_sha256: String,
    /// Anything unusual about the toolchain.
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
}

/// One run of the pipeline.
pub struct Run {
    pub wheel_file: String,
    pub wheel_sha256: String,
    pub recipe_commit: Option<String>,
    pub started: SystemTime,
    pub finished: SystemTime,
}

/// A file in full: as text where it is UTF-8, so that people can read it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    #[serde(flatten)]
    content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Content {
    Text(String),
    Base64(String),
}

impl File {
    pub fn new(name: &str, bytes: &[u8]) -> Self {
        let content = match str::from_utf8(bytes) {
            Ok(text) => Content::Text(text.to_owned()),
            Err(_) => Content::Base64(BASE64_STANDARD.encode(bytes)),
        };
        Self { name: name.to_owned(), content }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Problem> {
        match &self.content {
            Content::Text(text) => Ok(text.clone().into_bytes()),
            Content::Base64(encoded) => BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| Problem::new(format!("{:?} is damaged in the provenance", self.name), "fetch it again")),
        }
    }
}

fn resource(name: &str, uri: Option<String>, digests: &[(&str, Option<&str>)]) -> Resource {
    let present = digests.iter().filter_map(|(kind, value)| Some(((*kind).to_owned(), (*value)?.to_owned())));
    Resource { name: name.to_owned(), uri, digest: present.collect() }
}

impl Statement {
    pub fn new(inputs: Inputs, conditions: Conditions, run: &Run) -> Self {
        let source = &inputs.source;
        let pins = [
            ("sha256", source.sha256.as_deref()),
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
            // SLSA wants another builder id wherever the isolation differs.
            builder: Builder {
                id: format!("urn:spokeshave:builder:sandbox-{}", conditions.sandbox),
                version: [("spokeshave".to_owned(), env!("CARGO_PKG_VERSION").to_owned())].into(),
            },
            metadata: Times { started_on: time(run.started), finished_on: time(run.finished) },
        };
        let build_definition = Definition {
            build_type: BUILD_TYPE.to_owned(),
            external_parameters: inputs,
            internal_parameters: conditions,
            resolved_dependencies: dependencies,
        };
        Self {
            statement_type: STATEMENT_TYPE.to_owned(),
            subject: [resource(&run.wheel_file, None, &[("sha256", Some(&run.wheel_sha256))])],
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: Predicate { build_definition, run_details },
        }
    }

    pub fn parse(file: &Document) -> Result<Self, Problem> {
        let unreadable = |error: serde_json::Error| {
            let message = format!("`{}` is not a spokeshave provenance statement: {error}", file.name);
            Problem::new(message, "fetch it again from where the wheel was published")
        };
        let value: serde_json::Value = serde_json::from_str(&file.text).map_err(unreadable)?;
        let format =
            value.pointer("/predicate/buildDefinition/externalParameters/format").and_then(|format| format.as_u64());
        if let Some(newer) = format.filter(|format| *format > FORMAT.into()) {
            let message = format!("`{}` has format {newer}, and this release reads format {FORMAT}", file.name);
            return Err(Problem::new(message, "upgrade spokeshave"));
        }
        serde_json::from_value(value).map_err(unreadable)
    }

    pub fn to_json(&self) -> Vec<u8> {
        crate::to_json(self)
    }

    pub fn add_check(&mut self, check: Check) {
        self.predicate.build_definition.internal_parameters.checks.push(check);
    }

    pub fn wheel_file(&self) -> &str {
        &self.subject[0].name
    }

    pub fn wheel_sha256(&self) -> &str {
        self.subject[0].digest.get("sha256").map_or("", String::as_str)
    }

    pub fn inputs(&self) -> &Inputs {
        &self.predicate.build_definition.external_parameters
    }

    pub fn conditions(&self) -> &Conditions {
        &self.predicate.build_definition.internal_parameters
    }
}
