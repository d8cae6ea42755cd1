//! The cell that a user's own environment needs, whether or not a recipe's matrix has it.

use crate::{
    Backend, Cell, GpuTarget, Os, Problem, PythonVersion, Recipe, RecipeText, SdkKind, Selector, TargetSet, Toolchain,
    TorchPin, TorchVersion, plan, plan::DEFAULT_CHANNEL,
};

/// CUDA 13 compiles for no earlier card.
const OLDEST_CAPABILITY: u16 = 75;

/// What a user runs: all that decides which cell's wheel fits.
#[derive(Debug, Clone)]
pub struct UserSetup {
    pub os: Os,
    pub python: PythonVersion,
    /// The installed torch, and what it was built for.
    pub torch: Option<(TorchVersion, Backend)>,
    /// The GPU runtime, with its version.
    pub sdk: Option<(Backend, String)>,
    pub gpu: Option<GpuTarget>,
}

/// Whether code that is built with one version of an SDK loads with the other. `pin` is how the code is tied to torch.
/// Code without torch needs only the same major version, and so does a version of which no more is known.
pub fn is_same_runtime(one: &str, other: &str, pin: Option<TorchPin>) -> bool {
    one.split('.').zip(other.split('.')).take(pin.map_or(1, TorchPin::sdk_parts)).all(|(one, other)| one == other)
}

impl Recipe {
    /// Every target that the matrix names.
    pub fn targets(&self) -> TargetSet {
        self.matrix.gfx.iter().chain(self.matrix.sm.iter()).flat_map(TargetSet::iter).cloned().collect()
    }

    /// Every target that `matrix.supports` names.
    fn supported_targets(&self) -> TargetSet {
        let Selector { gfx, sm, .. } = &self.matrix.supports;
        gfx.iter().chain(sm.iter()).cloned().collect()
    }

    /// Whether `matrix.supports` allows this target.
    pub fn supports(&self, target: &GpuTarget) -> bool {
        let supported = self.supported_targets();
        supported.is_empty() || supported.iter().any(|own| own.same_processor(target))
    }

    /// Whether the matrix or `matrix.supports` has this target.
    pub fn names(&self, target: &GpuTarget) -> bool {
        self.targets().iter().chain(self.supported_targets().iter()).any(|own| own.same_processor(target))
    }

    /// The cell for `setup`, which has only the axes that the matrix has. The error says why the recipe cannot serve it.
    pub fn cell_for(&self, toolchain: &Toolchain, setup: &UserSetup) -> Result<Cell, Problem> {
        let vendor = toolchain.sdk.as_ref().map_or(Backend::Cpu, |sdk| sdk.kind.backend());
        let torch = (!self.matrix.torch.is_empty()).then(|| self.torch_for(vendor, setup)).transpose()?;
        let target = (vendor != Backend::Cpu).then(|| self.target_for(vendor, setup)).transpose()?;
        let cell = Cell::new(self.rules, setup.os, setup.python, torch, target.into_iter().collect());
        let is_for_system = self.matrix.os.as_ref().is_none_or(|systems| systems.contains(&setup.os));
        if !is_for_system || toolchain.platform(setup.os).is_none() {
            return Err(self.refusal(&["matrix", "os"], format!("is not written for {}", setup.os), OTHER_RECIPE));
        }
        if !self.matrix.supports.matches(&cell) {
            let (what, help) = (format!("does not support `{}`", cell.id), "use what `matrix.supports` names");
            return Err(self.refusal(&["matrix", "supports"], what, help));
        }
        if self.matrix.exclude.iter().any(|selector| selector.matches(&cell)) {
            let (what, help) = (format!("excludes `{}`", cell.id), "use a Python and torch that it does not exclude");
            return Err(self.refusal(&["matrix", "exclude"], what, help));
        }
        Ok(cell)
    }

    fn torch_for(&self, vendor: Backend, setup: &UserSetup) -> Result<TorchVersion, Problem> {
        let known = self.matrix.torch.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
        let help = format!("install the torch that you will run, such as {known}; or {OTHER_RECIPE}");
        let what = match &setup.torch {
            Some((torch, backend)) if [*backend, Backend::Cpu].contains(&vendor) => return Ok(torch.clone()),
            Some((torch, backend)) => format!("needs a {vendor} build of torch, and {torch} is a {backend} build"),
            None => "needs torch, and the environment has none".to_owned(),
        };
        Err(self.refusal(&["matrix", "torch"], what, &help))
    }

    fn target_for(&self, vendor: Backend, setup: &UserSetup) -> Result<GpuTarget, Problem> {
        let Some(card) = setup.gpu.clone() else {
            let help = "name the card with `--gpu`, such as `--gpu \"RX 9070 XT\"`";
            return Err(Problem::new(format!("recipe `{}` needs a GPU, and none was found", self.name), help));
        };
        if card.backend() != vendor {
            let what = format!("is for {vendor}, and the card is {card}");
            return Err(self.refusal(&["build", "toolchain"], what, OTHER_RECIPE));
        }
        if let Some((other, version)) = setup.sdk.as_ref().filter(|(own, _)| ![vendor, Backend::Cpu].contains(own)) {
            let what = format!("is for {vendor}, and the environment has {other} {version}");
            return Err(self.refusal(&["build", "toolchain"], what, OTHER_RECIPE));
        }
        if !self.supports(&card) {
            let what = format!("builds only for {}, and the card is {card}", self.supported_targets());
            return Err(self.refusal(&["matrix", "supports"], what, OTHER_RECIPE));
        }
        let has_cuda_12 = setup.sdk.as_ref().is_some_and(|(_, version)| version.starts_with("12."));
        if matches!(card, GpuTarget::Sm { capability, .. } if capability < OLDEST_CAPABILITY) && !has_cuda_12 {
            let message = format!("CUDA 13 compiles for sm_{OLDEST_CAPABILITY} and later, and the card is {card}");
            return Err(Problem::new(message, "install a torch that is built for CUDA 12.6, and run this again"));
        }
        Ok(card)
    }

    fn refusal(&self, keys: &[&str], what: String, help: &str) -> Problem {
        self.text.problem(keys, format!("recipe `{}` {what}", self.name), help)
    }

    /// The recipe's text with `cell` in it, once for each channel that may hold the user's torch and SDK, likeliest
    /// first. A statement holds this text, so it says truly what was built.
    pub fn texts_for(&self, toolchain: &Toolchain, setup: &UserSetup, cell: &Cell) -> Result<Vec<RecipeText>, Problem> {
        let plans = plan(self, toolchain)?;
        let is_named_torch = |torch| self.matrix.torch.iter().any(|named| named.covers(torch));
        let sdk = self.sdk_for(toolchain, setup, cell);
        let is_as_written = match &cell.torch {
            Some(torch) => is_named_torch(torch),
            None => sdk.is_none() || sdk == plans[0].sdk_version(),
        };
        let mut file = match is_as_written && plans.iter().any(|plan| plan.cell == *cell) {
            true => self.text.clone(),
            false => self.text.with_only_cell(cell)?,
        };
        if is_as_written || toolchain.sdk.is_none() {
            return Ok(vec![file]);
        }
        if toolchain.sdk.as_ref().is_some_and(|sdk| sdk.kind != SdkKind::RocmSystem) {
            file = file.with("build", "sdk", sdk.as_deref())?;
        }
        let own = self.build.channel.as_deref().unwrap_or(DEFAULT_CHANNEL);
        let mut channels = channels_for(toolchain, setup);
        if !channels.contains(&own) {
            // A toolchain with no channel of its own takes torch from the user's index, which then comes first.
            channels.insert(if toolchain.channels.contains_key(own) { channels.len() } else { 0 }, own);
        }
        let on = |name| if name == own { Ok(file.clone()) } else { file.with("build", "channel", Some(name)) };
        channels.into_iter().map(on).collect()
    }

    /// The user's SDK version, unless the cell's torch names it.
    fn sdk_for(&self, toolchain: &Toolchain, setup: &UserSetup, cell: &Cell) -> Option<String> {
        let vendor = toolchain.sdk.as_ref()?.kind.backend();
        let installed = setup.sdk.clone().filter(|(backend, _)| *backend == vendor);
        let is_named = cell.torch.as_ref().and_then(TorchVersion::backend) == installed;
        installed.filter(|_| !is_named).map(|(_, version)| version)
    }
}

const OTHER_RECIPE: &str = "see `spokeshave list` for another recipe of the package";

fn channels_for<'a>(toolchain: &'a Toolchain, setup: &UserSetup) -> Vec<&'a str> {
    let version = match (&setup.torch, &setup.sdk) {
        (Some((torch, _)), _) => torch.to_string(),
        (None, Some((Backend::Rocm, sdk))) => format!("+rocm{sdk}"),
        _ => return Vec::new(),
    };
    let matches = |text: &String| glob::Pattern::new(text).is_ok_and(|glob| glob.matches(&version));
    let mut entries = toolchain.find_torch.iter().filter(|entry| entry.os.is_none_or(|os| os == setup.os));
    let found = entries.find(|entry| entry.versions.iter().any(matches));
    found.iter().flat_map(|entry| entry.channels.iter().map(String::as_str)).collect()
}
