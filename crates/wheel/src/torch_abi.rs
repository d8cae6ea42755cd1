//! Whether a wheel uses only torch's stable C interface, and so loads with every later torch.

use serde::Serialize;

use crate::{Inspection, Module};

/// The starts of the stable interface's functions. They are plain C names in ELF and in PE.
const STABLE_STARTS: [&str; 2] = ["aoti_torch_", "torch_"];

/// Which of torch's interfaces native code links to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TorchAbi {
    Stable,
    /// It needs a symbol that any torch release may change.
    Unstable,
}

impl Inspection {
    /// The symbols of torch that one module needs, less those that the wheel defines itself.
    pub(crate) fn torch_imports<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = &'a String> {
        let is_own = |symbol: &String| self.modules.iter().any(|other| other.linkage.torch_exports.contains(symbol));
        module.linkage.torch_imports.iter().filter(move |symbol| !is_own(symbol))
    }

    /// The symbols of torch that one module needs, and that are outside the stable interface.
    pub fn unstable_torch_imports<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = &'a String> {
        self.torch_imports(module).filter(|symbol| !STABLE_STARTS.iter().any(|start| symbol.starts_with(start)))
    }

    /// `None` for a module that needs no symbol of torch.
    pub fn torch_abi_of(&self, module: &Module) -> Option<TorchAbi> {
        let unstable = self.unstable_torch_imports(module).next().map(|_| TorchAbi::Unstable);
        unstable.or(self.torch_imports(module).next().map(|_| TorchAbi::Stable))
    }

    /// The interface of the wheel's least stable module.
    pub fn torch_abi(&self) -> Option<TorchAbi> {
        self.modules.iter().filter_map(|module| self.torch_abi_of(module)).max()
    }
}
