//! A native module, found by its content: what it links to, and what GPU code it holds.

mod budget;
mod elf;
mod linkage;
mod pe;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use serde::Serialize;
use spokeshave_recipe::Backend;

use self::budget::Budget;
pub use self::linkage::{CxxAbi, Linkage};
use self::linkage::{PythonSymbols, Sections, Tables};
use crate::gpu::{self, Code, CodeObject, Depth, Unit, invalid};

/// How many leading bytes are needed to recognise a file's format.
pub(crate) const START: u64 = 4096;
/// A file with less than a whole header is data, such as a test's sample.
const SHORTEST_ELF: usize = 64;
const KPACK_WRAPPER: [u8; 4] = 0x4B50_4948_u32.to_le_bytes();

/// A native module's file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Elf,
    Pe,
    /// A file of GPU code alone: a code object, a bundle or a fatbin.
    Gpu,
}

/// A shared library, program or file of GPU code in a wheel.
#[derive(Debug, Clone)]
pub struct Module {
    pub path: String,
    pub size: u64,
    pub format: Format,
    pub linkage: Linkage,
    pub units: Vec<Unit>,
    /// ROCm's kpack moved the device code into other files, so this one does not say which targets exist.
    pub kpack: bool,
    /// A Linux library that asks the loader for an executable stack, which glibc refuses from 2.41 on.
    pub executable_stack: bool,
    pub(crate) sections: Sections,
    pub(crate) python: PythonSymbols,
}

impl Format {
    pub(crate) fn of(start: &[u8]) -> Option<Self> {
        if gpu::is_bundle(start) || gpu::is_fatbin(start) || Code::of_elf(start).is_some() {
            Some(Self::Gpu)
        } else if matches!(start, [0x7f, b'E', b'L', b'F', 1 | 2, 1 | 2, 1, ..]) && start.len() >= SHORTEST_ELF {
            Some(Self::Elf)
        } else {
            pe::is_pe(start).then_some(Self::Pe)
        }
    }
}

impl Module {
    /// What [`Module::executable_stack`] means for users, as the end of a sentence about the module.
    pub const STACK_PROBLEM: &str = "asks for an executable stack, so glibc 2.41 and later refuse to load it";
    /// What to do about [`Module::executable_stack`].
    pub const STACK_CURE: &str = "link it with `-Wl,-z,noexecstack`, unless it calls GCC's nested functions through \
        pointers; the usual cause is an assembly file without a `.note.GNU-stack` section";

    /// `None` for a file that is not native code.
    pub fn read(path: &str, file: impl Read + Seek) -> io::Result<Option<Self>> {
        Self::read_to(Depth::Targets, path, file)
    }

    pub(crate) fn read_to(depth: Depth, path: &str, mut file: impl Read + Seek) -> io::Result<Option<Self>> {
        let size = file.seek(SeekFrom::End(0))?;
        let start = start_of(&mut file)?;
        let Some(format) = Format::of(&start) else { return Ok(None) };
        let mut module = Self {
            path: path.to_owned(),
            size,
            format,
            linkage: Linkage::default(),
            units: Vec::new(),
            kpack: false,
            executable_stack: false,
            sections: Vec::new(),
            python: PythonSymbols::default(),
        };
        if format == Format::Gpu {
            module.units = match Code::of_elf(&start) {
                Some(code) => {
                    let sha256 = gpu::digest_of(part(&mut file, (0, size))?, size, depth)?;
                    vec![Unit { objects: vec![CodeObject { code, size, fault: None, sha256 }] }]
                }
                None if gpu::is_fatbin(&start) => gpu::read_fatbins(part(&mut file, (0, size))?, depth)?,
                None => gpu::read_bundles(part(&mut file, (0, size))?, size, depth)?,
            };
            return Ok(Some(module));
        }
        let Tables { linkage, sections, python, executable_stack } = read_tables(format, path, &mut file)?;
        module.read_gpu_code(depth, &sections, &mut file)?;
        Ok(Some(Self { linkage, executable_stack, sections, python, ..module }))
    }

    /// The linkage alone, which spares reading gigabytes of a torch library's GPU code.
    pub(crate) fn linkage(path: &str, mut file: impl Read + Seek) -> io::Result<Linkage> {
        match Format::of(&start_of(&mut file)?) {
            None | Some(Format::Gpu) => Ok(Linkage::default()),
            Some(format) => Ok(read_tables(format, path, file)?.linkage),
        }
    }

    fn read_gpu_code(&mut self, depth: Depth, sections: &Sections, file: &mut (impl Read + Seek)) -> io::Result<()> {
        // A linked PE file keeps only the first eight characters of a section's name.
        let find = |name: &str| {
            sections.iter().find(|(found, _)| *found == name || *found == name[..8]).map(|(_, place)| *place)
        };
        self.kpack = find(".rocm_kpack_ref").or(find(".kpackrf")).is_some();
        if let Some(Some(wrappers)) = find(".hipFatBinSegment") {
            let mut magic = [0; 4];
            self.kpack |= part(file, wrappers)?.read_exact(&mut magic).is_ok() && magic == KPACK_WRAPPER;
        }
        for (code, wrappers, backend) in
            [(".hip_fatbin", ".hipFatBinSegment", Backend::Rocm), (".nv_fatbin", ".nvFatBinSegment", Backend::Cuda)]
        {
            let place = match (find(code).flatten(), find(wrappers)) {
                _ if self.kpack && backend == Backend::Rocm => continue,
                (Some(place), _) => place,
                (None, Some(Some((_, 1..)))) => {
                    return Err(invalid(format!("it registers GPU code, but has no `{code}` section")));
                }
                (None, _) => continue,
            };
            if place.0.checked_add(place.1).is_none_or(|end| end > self.size) {
                return Err(invalid(format!("its `{code}` section runs past the end of the file")));
            }
            let mut section = part(file, place)?;
            if place.1 > 0 && io::BufRead::fill_buf(&mut section)?.iter().all(|byte| *byte == 0) {
                return Err(invalid(format!("its `{code}` section is blank")));
            }
            let units = if backend == Backend::Rocm {
                gpu::read_bundles(section, place.1, depth)
            } else {
                gpu::read_fatbins(section, depth)
            };
            self.units.extend(units?);
        }
        Ok(())
    }

    /// Each target once, with the size of its code in all translation units.
    pub fn gpu_targets(&self) -> BTreeMap<&Code, u64> {
        let mut sizes = BTreeMap::new();
        let objects = self.units.iter().flat_map(|unit| &unit.objects);
        for object in objects.filter(|object| object.fault.is_none() && object.code.backend().is_some()) {
            *sizes.entry(&object.code).or_default() += object.size;
        }
        sizes
    }

    /// Describes the entries that cannot run on the target that they are labelled with.
    pub fn gpu_faults(&self) -> BTreeSet<String> {
        let objects = self.units.iter().flat_map(|unit| &unit.objects);
        objects.filter_map(|object| Some(format!("its {} entry {}", object.code, object.fault.as_ref()?))).collect()
    }

    /// The bytes of its debug sections.
    pub fn debug_size(&self) -> u64 {
        let debug =
            self.sections.iter().filter(|(name, _)| name.starts_with(".debug_") || name.starts_with(".zdebug_"));
        debug.filter_map(|(_, place)| *place).fold(0, |sum, (_, size)| size.saturating_add(sum))
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

fn start_of(file: &mut (impl Read + Seek)) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    part(file, (0, START))?.read_to_end(&mut start)?;
    Ok(start)
}

fn read_tables(format: Format, path: &str, file: impl Read + Seek) -> io::Result<Tables> {
    let cache = object::ReadCache::new(file);
    let data = Budget::new(&cache);
    let parsed = if format == Format::Elf { elf::read(&data) } else { pe::read(&data, path) };
    parsed.map_err(|error| data.explain(&*error))
}

fn part<R: Read + Seek>(file: &mut R, (offset, size): (u64, u64)) -> io::Result<BufReader<io::Take<&mut R>>> {
    file.seek(SeekFrom::Start(offset))?;
    Ok(BufReader::with_capacity(64 << 10, file.take(size)))
}
