//! `manifest.json`: all that an index holds. Every other page is made from it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use spokeshave_digest::Sha256;
use spokeshave_recipe::{
    Backend, CheckStatus, GpuTarget, Os, Problem, PythonVersion, Rules, TargetSet, TorchPin, TorchVersion, Version,
};
use spokeshave_wheel::{STABLE_CHECK, WheelName};

use crate::{gpus, retired::Retired, signers::Signers, upload_times::UploadTimes};

const FORMAT: u32 = 1;

/// Every wheel of a spokeshave index.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Manifest {
    pub format: u32,
    /// Raised by each change.
    pub serial: u64,
    /// Sorted by file name.
    pub wheels: Vec<Entry>,
    #[serde(default)]
    pub(crate) upload_times: UploadTimes,
    #[serde(default)]
    pub(crate) signers: Signers,
    /// The wheels that are listed no more, by file name.
    #[serde(default)]
    pub(crate) retired: Retired,
}

/// One published wheel.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// The wheel's file name.
    pub file: String,
    /// The distribution's normalised name.
    pub name: String,
    #[schemars(with = "String")]
    pub version: Version,
    /// Absolute, or relative to the manifest. Add `.provenance.json`, `.metadata` or `.sigstore.json` for those files.
    pub url: String,
    pub sha256: Sha256,
    pub size: u64,
    pub metadata_sha256: Sha256,
    pub provenance_sha256: Sha256,
    /// Whether there is a `.sigstore.json` that signs the provenance.
    pub signed: bool,
    /// The reason, which may be empty, if the wheel is withdrawn.
    pub yanked: Option<String>,
    /// The manifest's serial when this entry last changed.
    pub serial: u64,
    /// The folder below `simple/` whose index lists it.
    pub group: String,
    pub summary: Option<String>,
    /// Absent when it installs anywhere.
    pub os: Option<Os>,
    /// The series that its tags and `requires_python` allowed when it was published.
    pub pythons: Vec<PythonVersion>,
    pub requires_python: Option<String>,
    /// Its requirements, less those of extras.
    pub requires: Vec<String>,
    /// One release, or a series such as `2.13.*`. If the check `torch-stable` passed, all later releases too.
    pub torch: Option<TorchVersion>,
    pub sdk: Option<Sdk>,
    /// What it was built for. Empty when it needs no particular GPU.
    pub targets: TargetSet,
    /// The processors that can run the code for `targets`.
    pub gpus: Vec<GpuTarget>,
    /// Variables that must be set to run it.
    pub runtime_env: BTreeMap<String, String>,
    /// The file names of this index's wheels that it must be installed with. Another Python or system needs the same
    /// versions under its own tags.
    pub needs: Vec<String>,
    /// Empty for a wheel that was built elsewhere. That has no provenance, and its entry has `"foreign": true`.
    pub recipe: String,
    pub cell: String,
    /// The inputs digests that are known to give this wheel.
    pub inputs: BTreeSet<Sha256>,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sdk {
    pub backend: Backend,
    pub version: String,
}

/// The gist of the provenance.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub source: Option<String>,
    pub commit: Option<String>,
    pub patches: Vec<String>,
    pub toolchain: String,
    /// Versions by name.
    pub tools: BTreeMap<String, String>,
    /// Results by name.
    pub checks: BTreeMap<String, String>,
    /// The set of rules that it was built under.
    #[serde(default = "first_rules")]
    pub rules: u32,
}

/// Release 0.1.0 did not write the number.
fn first_rules() -> u32 {
    Rules::ONE.number
}

pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Manifest)
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            format: FORMAT,
            serial: 0,
            wheels: Vec::new(),
            upload_times: UploadTimes::default(),
            signers: Signers::default(),
            retired: Retired::default(),
        }
    }
}

impl Manifest {
    pub(crate) const FILE: &str = "manifest.json";

    pub(crate) fn parse(place: &str, bytes: &[u8]) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let unreadable = |reason: String| {
            let message = format!("the `{}` of `{place}` is not a spokeshave manifest: {reason}", Manifest::FILE);
            Problem::new(message, "name the top of an index that `spokeshave publish` wrote, or an empty place")
        };
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        let parsed = serde_json::from_slice::<Self>(bytes);
        // A later format may not parse, and should then be refused for its number.
        let format = match &parsed {
            Ok(manifest) => manifest.format,
            Err(_) => serde_json::from_slice::<Header>(bytes).map_err(|error| unreadable(error.to_string()))?.format,
        };
        if format > FORMAT {
            let message = format!("the index `{place}` has format {format}, and this release reads format {FORMAT}");
            return Err(Problem::new(message, "upgrade spokeshave"));
        }
        let mut manifest = parsed.map_err(|error| unreadable(error.to_string()))?;
        if let Some(entry) = manifest.wheels.iter().find(|entry| !entry.is_well_formed()) {
            return Err(unreadable(format!("the entry {:?} is malformed", entry.file)));
        }
        manifest.wheels.iter_mut().for_each(|entry| entry.gpus = gpus::as_read(&entry.targets, &entry.gpus));
        manifest.wheels.sort_by(|one, other| one.file.cmp(&other.file));
        if let Some(file) = manifest.retired.keys().find(|file| !is_wheel_file(file)) {
            return Err(unreadable(format!("the retired name {file:?} is malformed")));
        }
        Ok(manifest)
    }

    /// One line for each wheel, which keeps the file small and a change easy to read.
    pub(crate) fn to_json(&self) -> Vec<u8> {
        let Self { serial, wheels, .. } = self;
        let line = |entry: &Entry| {
            let mut line = serde_json::json!(entry);
            if entry.is_foreign() {
                line["foreign"] = true.into();
            }
            line.to_string()
        };
        let wheels = wheels.iter().map(line).collect::<Vec<_>>().join(",\n");
        let [times, signers, retired] =
            [serde_json::json!(self.upload_times), serde_json::json!(self.signers), serde_json::json!(self.retired)];
        let additions = format!("\"upload_times\":{times:#},\"signers\":{signers:#},\"retired\":{retired:#}");
        format!("{{\"format\":{FORMAT},\"serial\":{serial},\"wheels\":[\n{wheels}\n],{additions}}}\n").into_bytes()
    }

    pub(crate) fn position(&self, file: &str) -> Result<usize, usize> {
        self.wheels.binary_search_by(|entry| entry.file.as_str().cmp(file))
    }

    pub fn get(&self, file: &str) -> Option<&Entry> {
        self.position(file).ok().map(|position| &self.wheels[position])
    }
}

impl Entry {
    /// Checks the fields that become paths or parts of command lines.
    fn is_well_formed(&self) -> bool {
        is_wheel_file(&self.file)
            && is_plain(&self.name, "-")
            && is_plain(&self.group, "-_.")
            && self.runtime_env.keys().all(|name| is_plain(name, "_"))
    }

    pub(crate) fn checked(self) -> Result<Self, Problem> {
        let message = format!("`{}` has a name, or a run-time variable's name, that an index cannot hold", self.file);
        self.is_well_formed().then_some(self).ok_or_else(|| Problem::new(message, "use ASCII letters, digits and `_`"))
    }

    pub fn supports_python(&self, python: PythonVersion) -> bool {
        self.file.parse::<WheelName>().is_ok_and(|name| name.supports_python(python.minor))
    }

    /// Whether it was built elsewhere, and so has no provenance.
    pub fn is_foreign(&self) -> bool {
        self.recipe.is_empty()
    }

    /// `None` if it needs no particular torch.
    pub fn torch_pin(&self) -> Option<TorchPin> {
        let is_stable = self.origin.checks.get(STABLE_CHECK) == Some(&CheckStatus::Passed.to_string());
        Some(match self.torch.as_ref()? {
            TorchVersion::Exact(_) => TorchPin::Exact,
            TorchVersion::Series(_) if is_stable => TorchPin::Stable,
            TorchVersion::Series(_) => TorchPin::Series,
        })
    }

    /// The torches that it serves, for people: `2.13.0+cu130`, `2.13.*` or `2.13 and later`.
    pub fn torch_served(&self) -> Option<String> {
        Some(self.torch_pin()?.describe(self.torch.as_ref()?))
    }

    /// The torches that it serves, as the names of indexes spell them.
    pub(crate) fn torch_label(&self) -> Option<String> {
        Some(self.torch_pin()?.label(self.torch.as_ref()?))
    }

    /// What lets other bytes be published, as the end of a sentence.
    pub(crate) fn how_to_rename(&self) -> String {
        match self.is_foreign() {
            true => "get a build with another version".to_owned(),
            false => format!("raise `revision` in recipe `{}`, and build again", self.recipe),
        }
    }
}

fn is_plain(text: &str, others: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
}

fn is_wheel_file(name: &str) -> bool {
    name.parse::<WheelName>().is_ok() && is_plain(name, "-_.+!")
}
