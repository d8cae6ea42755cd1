//! Recipe, toolchain and lock files as types, and the matrix as cells. Nothing here touches the machine.

mod cell;
mod check;
mod commit;
mod compat;
mod document;
mod edit;
mod key_inputs;
mod label;
mod layout;
mod list;
mod lock;
mod outline;
mod parse;
mod placeholders;
mod plan;
mod platform;
mod recipe;
mod rules;
mod source;
mod target;
mod template;
mod tool;
mod toolchain;
mod torch;
mod validate;

pub use cell::{Cell, Selector};
pub use check::{Check, CheckStatus};
pub use commit::CommitId;
pub use document::{Document, Problem, nearest};
pub use layout::Layout;
pub use list::List;
pub use lock::{CellLock, CondaPackage, CondaRole, Lock, LockedPackage, LockedWheel, Move};
pub use outline::Outline;
pub use parse::MOST_FAULTS;
pub use pep440_rs::{Version, VersionSpecifiers};
pub use plan::{CellPlan, plan};
pub use platform::{Os, PythonVersion};
pub use recipe::{Build, FlagRule, Method, Package, Recipe, Status, Verify};
pub use rules::Rules;
pub use source::{Origin, Source};
pub use spokeshave_digest::Sha256;
pub use target::{GpuTarget, TargetSet};
pub use template::{Template, Values};
pub use tool::{Tool, ToolKind};
pub use toolchain::{Backend, Channel, Compiler, Conda, HostToolchain, Identity, Platform, Sdk, SdkKind, Toolchain};
pub use torch::TorchVersion;
pub use validate::{is_distribution_name, is_requirement};

/// A distribution's name as indexes compare it: lower case, with each run of `-_.` as one `-`.
pub fn normalize_name(name: &str) -> String {
    let parts: Vec<&str> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

/// The normalised name of the distribution that a requirement such as `Torch[a]>=2` asks for.
pub fn requirement_name(requirement: &str) -> String {
    let mut parts = requirement.trim().split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    normalize_name(parts.next().unwrap_or_default())
}

/// Draft 7, which is what TOML editors read.
fn schema<T: schemars::JsonSchema>() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}

/// Serde through `FromStr` and `Display`, so that a bad value's message carries its place in the file.
macro_rules! serde_as_text {
    ($type:ty, $expecting:literal, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any($crate::document::TextVisitor::new($expecting))
            }
        }
    };
}
pub(crate) use serde_as_text;
