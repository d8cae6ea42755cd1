//! Which sections of two builds of a module differ, and for which GPU targets.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read, Seek, SeekFrom},
};

use object::{LittleEndian as LE, ReadRef, U32};
use spokeshave_digest::Sha256;

use super::report::NativeDifference;
use crate::{Format, Member, Module, Wheel, WheelError, gpu::Depth, hashing::digest};

pub(super) struct Compared {
    pub(super) difference: NativeDifference,
    /// A PE file's link time differs, and nothing but the sections that repeat it.
    pub(super) only_header_time: bool,
}

/// Digests by name. Several sections or code objects may share one.
type Digests = BTreeMap<String, Vec<Sha256>>;

struct Parts {
    sections: Digests,
    targets: Digests,
    link_time: Option<u32>,
}

/// `None` unless both are native modules.
pub(super) fn compare(a: &Wheel, ours: &Member, b: &Wheel, theirs: &Member) -> Result<Option<Compared>, WheelError> {
    let read = |wheel: &Wheel, member: &Member| {
        wheel.with_module(member, |file| parts(&member.name, file)).map(Option::flatten)
    };
    let Some((ours, theirs)) = read(a, ours)?.zip(read(b, theirs)?) else { return Ok(None) };
    let (sections, gpu_targets) =
        (differing(&ours.sections, &theirs.sections), differing(&ours.targets, &theirs.targets));
    Ok(Some(Compared {
        only_header_time: ours.link_time != theirs.link_time
            && sections.iter().all(|name| [".rdata", ".edata"].contains(&name.as_str())),
        difference: NativeDifference {
            only_host_code: !ours.targets.is_empty() && gpu_targets.is_empty(),
            sections,
            gpu_targets,
        },
    }))
}

fn differing(ours: &Digests, theirs: &Digests) -> Vec<String> {
    let names: BTreeSet<&String> = ours.keys().chain(theirs.keys()).collect();
    names.into_iter().filter(|name| ours.get(*name) != theirs.get(*name)).cloned().collect()
}

fn parts(path: &str, mut file: impl Read + Seek) -> io::Result<Option<Parts>> {
    let Some(module) = Module::read_to(Depth::Digests, path, &mut file)? else { return Ok(None) };
    let mut parts = Parts { sections: Digests::new(), targets: Digests::new(), link_time: None };
    // Read at most the file's size in all, so that a crafted file with overlapping sections cannot take for ever.
    let mut left = module.size;
    for (name, (offset, size)) in module.sections.iter().filter_map(|(name, place)| Some((name, (*place)?))) {
        file.seek(SeekFrom::Start(offset.min(module.size)))?;
        parts.sections.entry(name.clone()).or_default().push(digest(file.by_ref().take(size.min(left)))?);
        left = left.saturating_sub(size);
    }
    for object in module.units.iter().flat_map(|unit| &unit.objects) {
        parts.targets.entry(object.code.to_string()).or_default().extend(object.sha256.clone());
    }
    if module.format == Format::Pe {
        let data = &object::ReadCache::new(file);
        let field = |at: u64| data.read_at::<U32<LE>>(at).ok().map(|value| value.get(LE));
        parts.link_time = field(0x3c).and_then(|header| field(u64::from(header) + 8));
    }
    Ok(Some(parts))
}
