//! The settings of one cell.

use crate::{
    Backend, Build, Cell, Channel, Conda, Document, GpuTarget, Package, Platform, Problem, RecipeText, Sdk, SdkKind,
    Source, Template, TorchVersion, Values, Verify, Version, VersionSpecifiers, WheelEdits, source::inner_path,
    validate,
};

/// All that the recipe and toolchain file say about one cell, with overrides applied.
#[derive(Debug, Clone)]
pub struct CellPlan {
    pub cell: Cell,
    pub package: Package,
    pub source: Source,
    pub build: Build,
    /// Build requirements from `sdk-components`, `extra-requires` and overrides, on top of the recipe's or the source's own.
    pub added_requires: Vec<String>,
    pub wheel: WheelEdits,
    pub verify: Verify,
    pub platform: Platform,
    pub sdk: Option<Sdk>,
    pub channel: Option<Channel>,
    /// Only locking needs it. The keys and the provenance hold the locked conda packages instead.
    pub conda: Option<Conda>,
}

impl CellPlan {
    /// Refuses a plan that no recipe could have given. Use it on one that was read from someone else's provenance.
    pub fn checked(self, origin: &str) -> Result<Self, Problem> {
        let file = RecipeText::from(Document { name: origin.to_owned(), text: String::new() });
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-.!".contains(c);
        // The id becomes a log's file name.
        if !self.cell.id.starts_with(&self.cell.os.to_string()) || !self.cell.id.chars().all(is_plain) {
            return Err(file.problem(&[], format!("{:?} is not a cell's id", self.cell.id), "fetch it again"));
        }
        for path in self.source.patches.iter().chain(&self.source.subdir).chain(&self.verify.gpu_test) {
            inner_path(&file, &[], path)?;
        }
        validate::settings(&file, &self.package, &self.build, &self.verify, &[])
            .into_iter()
            .chain(validate::wheel(&file, &self.wheel))
            .next()
            .map_or(Ok(self), Err)
    }

    pub fn backend(&self) -> Backend {
        self.sdk.as_ref().map_or(Backend::Cpu, |sdk| sdk.kind.backend())
    }

    /// Whether the build compiles GPU code, which is what makes a build long.
    pub fn compiles_kernels(&self) -> bool {
        !self.cell.targets.is_empty() && self.verify.gpu_code != Some(false)
    }

    /// The SDK version to ask for. `None` leaves it to torch's own requirements.
    pub fn sdk_version(&self) -> Option<String> {
        let from_torch = self.cell.torch.as_ref().and_then(TorchVersion::backend).map(|(_, version)| version);
        let default = self.sdk.as_ref().and_then(|sdk| sdk.version.as_ref()).filter(|_| self.cell.torch.is_none());
        self.build.sdk.as_ref().map(ToString::to_string).or(from_torch).or(default.map(ToString::to_string))
    }

    /// The templates of `[build]`.
    pub fn build_templates(&self) -> impl Iterator<Item = &Template> {
        let Build { env, config_settings, steps, .. } = &self.build;
        env.values().chain(config_settings.values().flat_map(|items| items.iter())).chain(steps.iter().flatten())
    }

    /// The added requirement that asks for more of the SDK.
    pub fn sdk_components(&self) -> Option<&String> {
        let start = format!("{}[", self.sdk.as_ref()?.package()?);
        self.added_requires.iter().find(|requirement| requirement.starts_with(&start))
    }

    /// The MSVC toolsets that go with this version of the SDK.
    pub fn msvc_range(&self, sdk_version: Option<&Version>) -> Option<&VersionSpecifiers> {
        let mut special = self.platform.msvc_for_sdk.iter();
        let special = special.find(|(sdks, _)| sdk_version.is_some_and(|version| sdks.contains(version)));
        special.map(|(_, toolsets)| toolsets).or(self.platform.msvc.as_ref())
    }

    /// The one family that holds all of the cell's targets. A target in none is a family of its own.
    fn family(&self) -> Option<String> {
        let targets = &self.cell.targets;
        let named =
            self.sdk.iter().flat_map(|sdk| &sdk.families).find(|(_, members)| targets.within(members) == *targets);
        named.map(|(name, _)| name.clone()).or((targets.iter().count() == 1).then(|| targets.to_string()))
    }

    /// The values of the placeholders that are known before a build starts.
    pub fn values(&self, torch: Option<&TorchVersion>) -> Values {
        let targets = &self.cell.targets;
        let spelt = |spell: &dyn Fn(&GpuTarget) -> String| targets.iter().map(spell).collect();
        let mut values = Values::default();
        values.set("os", self.cell.os);
        values.set("python", self.cell.python);
        values.set("version", &self.package.version);
        values.set("revision", self.package.revision);
        self.source.origin.commit().into_iter().for_each(|commit| values.set("commit", commit.short()));
        if let Some(torch) = torch.or(self.cell.torch.as_ref()) {
            values.set("torch", torch.public());
            if let Some(label) = torch.local() {
                values.set("torch-label", label);
            }
        }
        match self.backend() {
            Backend::Cpu => return values,
            Backend::Rocm => {
                values.set_list("gfx", spelt(&GpuTarget::bare));
                values.set_list("device-extras", spelt(&|target| format!("device-{target}")));
                targets.iter().take(1).for_each(|first| values.set("first-gfx", first));
                self.family().into_iter().for_each(|family| values.set("family", family));
            }
            Backend::Cuda => {
                values.set_list("sm", spelt(&GpuTarget::bare));
                values.set_list("sm-dotted", spelt(&GpuTarget::dotted));
            }
        }
        values.set("targets", self.cell.targets_label());
        values.set("sdk-specifier", "");
        if let Some(version) = self.sdk_version() {
            let is_series = self.sdk.as_ref().is_some_and(|sdk| sdk.kind == SdkKind::CudaWheels);
            values.set("sdk-specifier", format!("=={version}{}", if is_series { ".*" } else { "" }));
            values.set("sdk-version", version);
        }
        values
    }
}
