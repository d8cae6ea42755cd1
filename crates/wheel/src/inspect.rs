//! What is in a wheel, read with no SDK, GPU or Python.

use std::{
    io::{self, Cursor, Read},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde::Serialize;
use spokeshave_recipe::GpuTarget;

use crate::{Card, Format, Member, Module, Wheel, WheelError, module::START};

/// A larger module passes through a temporary file, so that memory does not grow with the wheel.
const IN_MEMORY: u64 = 24 << 20;
const MAX_THREADS: usize = 4;

pub(crate) trait Seekable: Read + io::Seek {}
impl<T: Read + io::Seek> Seekable for T {}

/// A wheel's native modules.
#[derive(Debug, Clone)]
pub struct Inspection {
    /// In the archive's order.
    pub modules: Vec<Module>,
}

/// Whether code runs on a card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runs {
    Yes,
    /// The driver compiles it at first use, from PTX or SPIR-V.
    AfterCompiling,
    /// Some modules or translation units have code for the card, and others do not.
    Partly,
    No,
    /// The code is in kpack files.
    Unknown,
    NoGpuCode,
}

impl Wheel {
    /// Fails if any module, or any GPU code in one, cannot be read.
    pub fn inspect(&self) -> Result<Inspection, WheelError> {
        let modules =
            self.for_each_member(|member| self.with_module(member, |file| Module::read(&member.name, file)))?;
        Ok(Inspection { modules: modules.into_iter().flatten().flatten().collect() })
    }

    /// Lets `read` seek in a member. `None` for one that is not native code.
    pub(crate) fn with_module<T>(
        &self,
        member: &Member,
        read: impl FnOnce(&mut dyn Seekable) -> io::Result<T>,
    ) -> Result<Option<T>, WheelError> {
        let mut reader = self.reader(member)?;
        let damaged = |source| self.read_error(member, source);
        let mut bytes = Vec::new();
        reader.by_ref().take(START).read_to_end(&mut bytes).map_err(damaged)?;
        if Format::of(&bytes).is_none() {
            return Ok(None);
        }
        let module = if member.size <= IN_MEMORY {
            bytes.reserve_exact(member.size as usize - bytes.len());
            reader.read_to_end(&mut bytes).map_err(damaged)?;
            read(&mut Cursor::new(bytes))
        } else {
            let mut file = tempfile::tempfile().map_err(|source| WheelError::Scratch { source })?;
            let mut whole = io::BufReader::with_capacity(1 << 20, bytes.chain(reader));
            io::copy(&mut whole, &mut file).map_err(|source| match source.kind() {
                io::ErrorKind::StorageFull => WheelError::Scratch { source },
                _ => damaged(source),
            })?;
            read(&mut file)
        };
        module.map(Some).map_err(|source| WheelError::Module {
            wheel: self.path().into(),
            member: member.name.clone(),
            source,
        })
    }

    /// The results in the members' order, worked out on several threads.
    pub(crate) fn for_each_member<T: Send>(
        &self,
        work: impl Fn(&Member) -> Result<T, WheelError> + Sync,
    ) -> Result<Vec<T>, WheelError> {
        let next = AtomicUsize::new(0);
        let take_members = || {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indexes.map_while(|index| Some((index, work(self.members().get(index)?)))).collect::<Vec<_>>()
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let mut results: Vec<_> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(take_members)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// The members that hold the debug information of its Windows modules.
    pub fn debug_files<'a>(&'a self, inspection: &'a Inspection) -> impl Iterator<Item = &'a Member> {
        self.members().iter().filter(|member| inspection.modules.iter().any(|module| member.is_debug_file_of(module)))
    }

    /// The bytes of debug information and of all members, unpacked, if the first is over half and worth a mention.
    pub fn mostly_debug(&self, inspection: &Inspection) -> Option<(u64, u64)> {
        const LEAST: u64 = 1 << 20;
        let of_windows = self.debug_files(inspection).map(|member| member.size);
        let debug = inspection.modules.iter().map(Module::debug_size).chain(of_windows).fold(0, u64::saturating_add);
        let whole = self.members().iter().map(|member| member.size).fold(0, u64::saturating_add);
        (debug >= LEAST && debug > whole / 2).then_some((debug, whole))
    }

    /// The members in `.dist-info` that are licences or notices.
    pub fn legal_files(&self) -> impl Iterator<Item = &str> {
        let inside =
            self.members().iter().filter_map(|member| member.name.strip_prefix(self.dist_info())?.strip_prefix('/'));
        inside.filter_map(|name| name.strip_prefix("licenses/").or(is_legal_file(name).then_some(name)))
    }
}

impl Member {
    /// Whether it is a `.pdb` file beside a module of Windows. Files of protein structures have that ending too.
    fn is_debug_file_of(&self, module: &Module) -> bool {
        let stem = |path: &str| path.rsplit_once('.').map(|(stem, _)| stem.to_ascii_lowercase());
        module.format == Format::Pe && self.name.ends_with(".pdb") && stem(&self.name) == stem(&module.path)
    }
}

/// Whether a file's name marks it as a licence or a notice.
pub fn is_legal_file(name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or_default().to_ascii_uppercase();
    let is_code = [".PY", ".C", ".H", ".CPP", ".SH", ".CMAKE"].iter().any(|ending| name.ends_with(ending));
    !is_code && ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start))
}

impl Module {
    pub fn runs_on(&self, card: &Card) -> Runs {
        if self.kpack {
            return if card.target.backend() == spokeshave_recipe::Backend::Rocm { Runs::Unknown } else { Runs::No };
        }
        let has_target = |unit: &&crate::Unit| unit.objects.iter().any(|object| object.code.backend().is_some());
        Runs::of_all(self.units.iter().filter(has_target).map(|unit| {
            match unit.codes().filter(|code| code.runs_on(card)).map(crate::Code::is_portable).min() {
                Some(false) => Runs::Yes,
                Some(true) => Runs::AfterCompiling,
                None => Runs::No,
            }
        }))
    }
}

impl Runs {
    fn of_all(parts: impl Iterator<Item = Self>) -> Self {
        parts.fold(Self::NoGpuCode, |all, part| match (all, part) {
            (Self::NoGpuCode, only) | (only, Self::NoGpuCode) => only,
            (first, second) if first == second => first,
            (Self::Yes | Self::AfterCompiling, Self::Yes | Self::AfterCompiling) => Self::AfterCompiling,
            (Self::Unknown | Self::No, Self::Unknown | Self::No) => Self::Unknown,
            _ => Self::Partly,
        })
    }
}

impl Inspection {
    /// A wheel may serve both vendors, so the other vendor's modules count only if the card's vendor has none.
    pub fn runs_on(&self, card: &Card) -> Runs {
        let vendor = Some(card.target.backend());
        let is_vendors = |module: &&Module| {
            module.runs_on(card) == Runs::Unknown
                || module.units.iter().flat_map(|unit| &unit.objects).any(|object| object.code.backend() == vendor)
        };
        match Runs::of_all(self.modules.iter().filter(is_vendors).map(|module| module.runs_on(card))) {
            Runs::NoGpuCode => Runs::of_all(self.modules.iter().map(|module| module.runs_on(card))),
            runs => runs,
        }
    }

    /// Whether a test of the wheel makes sense on this GPU.
    pub fn serves(&self, gpu: &GpuTarget) -> bool {
        self.runs_on(&gpu.clone().into()) != Runs::No
    }
}
