//! Clang's offload bundles, plain or compressed. A section holds one for each translation unit.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::{Mutex, PoisonError},
};

use super::{Code, CodeObject, Depth, MAX_ENTRIES, Unit, input::Input, invalid};
use crate::inflate::Inflater;

const PLAIN: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8; 4] = b"CCOB";
const LONGEST_ID: u64 = 256;
/// A module's bundles may inflate to this much, plus so many times their own size. Many targets of one source
/// compress well, but real modules stay far below.
const FREE_INFLATION: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;
/// zstd keeps a window of up to 128 MiB, so only one bundle above this size is inflated at a time.
const LARGE: u64 = 16 << 20;
static ONE_LARGE_BUNDLE: Mutex<()> = Mutex::new(());

pub(crate) fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(PLAIN) || matches!(start.strip_prefix(COMPRESSED), Some([1..=9, 0, 0 | 1, 0, ..]))
}

pub(crate) fn read_bundles(section: impl BufRead, size: u64, depth: Depth) -> io::Result<Vec<Unit>> {
    let mut allowance = size.saturating_mul(MAX_RATIO).saturating_add(FREE_INFLATION);
    Input::new(section, depth).units("offload bundle", |input| {
        let start = input.position;
        match input.array()? {
            magic if magic == *COMPRESSED => compressed(input, start, &mut allowance),
            magic => plain(input, start, magic),
        }
    })
}

fn compressed(input: &mut Input<impl BufRead>, start: u64, allowance: &mut u64) -> io::Result<Unit> {
    let (version, method) = (input.u16()?, input.u16()?);
    let (total, inflated) = match version {
        1 => (None, input.u32()?.into()),
        2 => (Some(input.u32()?.into()), input.u32()?.into()),
        3 => (Some(input.u64()?), input.u64()?),
        _ => return Err(invalid(format!("it has version {version}, and versions 1 to 3 are known"))),
    };
    let _hash = input.u64()?;
    *allowance = allowance.checked_sub(inflated).ok_or_else(|| {
        invalid(format!(
            "it claims to inflate to {inflated} bytes, over the limit of {MAX_RATIO} times the module's bundles"
        ))
    })?;
    let _lock = (inflated > LARGE).then(|| ONE_LARGE_BUNDLE.lock().unwrap_or_else(PoisonError::into_inner));

    let end = total.map(|total: u64| start.saturating_add(total));
    let left = end.map_or(u64::MAX, |end| end.saturating_sub(input.position));
    let depth = input.depth;
    let data = input.by_ref().take(left);
    let decoder: Box<dyn Read> = match method {
        0 => Box::new(Inflater::zlib(data)),
        1 => Box::new(zstd::Decoder::with_buffer(data)?.single_frame()),
        _ => return Err(invalid(format!("it uses compression method {method}, and zlib and zstd are known"))),
    };
    let mut inner = Input::new(BufReader::with_capacity(128 << 10, decoder.take(inflated.saturating_add(1))), depth);
    let magic = inner.array()?;
    let unit = plain(&mut inner, 0, magic)?;
    // Read to the end: version 1 has no total size, so only the decoder knows where the next bundle starts.
    inner.skip_to(inflated)?;
    if !inner.fill_buf()?.is_empty() {
        return Err(invalid("it inflates to more than it says"));
    }
    drop(inner);
    end.map_or(Ok(()), |end| input.skip_to(end))?;
    Ok(unit)
}

fn plain(input: &mut Input<impl BufRead>, start: u64, magic: [u8; 4]) -> io::Result<Unit> {
    if magic != PLAIN[..4] || input.array::<20>()? != PLAIN[4..] {
        return Err(invalid("it does not start as a bundle does"));
    }
    let count = input.u64()?;
    if count > MAX_ENTRIES {
        return Err(invalid(format!("it lists {count} entries, over the limit of {MAX_ENTRIES}")));
    }
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size, length) = (input.u64()?, input.u64()?, input.u64()?);
        if length > LONGEST_ID {
            return Err(invalid("an entry's id is too long"));
        }
        let mut id = vec![0; length as usize];
        input.read_exact(&mut id)?;
        entries.push((start.saturating_add(offset), size, id));
    }
    entries.sort();
    let mut objects = Vec::new();
    for (offset, size, id) in entries {
        let (mut header, mut sha256) = ([0; 64], None);
        if size > 0 {
            input.skip_to(offset)?;
            input.read_exact(&mut header[..size.min(64) as usize])?;
            sha256 = input.object_to(offset.saturating_add(size), &header)?;
        }
        objects.extend(code_of(&id)?.map(|code| CodeObject { fault: fault(&code, size, &header), code, size, sha256 }));
    }
    Ok(Unit { objects })
}

/// An id is `KIND-ARCH-VENDOR-SYSTEM-[ENVIRONMENT-]TARGET`, and the target may hold dashes too.
fn code_of(id: &[u8]) -> io::Result<Option<Code>> {
    let id = str::from_utf8(id).ok().filter(|id| id.bytes().all(|byte| byte.is_ascii_graphic()));
    let id = id.ok_or_else(|| invalid("an entry's id is not text"))?;
    Ok(if id.starts_with("host-") {
        None
    } else if id.contains("spirv") {
        Some(Code::Spirv)
    } else if let Some(at) = id.find("-gfx") {
        let mut parts = id[at + 1..].split(':').map(str::to_owned);
        Some(Code::Amd { processor: parts.next().unwrap_or_default(), features: parts.collect() })
    } else {
        Some(Code::Other(id.to_owned()))
    })
}

/// clang-cl has been seen to store one target's code under every target's id, and to leave entries empty.
fn fault(code: &Code, size: u64, header: &[u8; 64]) -> Option<String> {
    let Code::Amd { processor, .. } = code else { return None };
    let is_bitcode = header.starts_with(b"BC\xc0\xde");
    match Code::of_elf(header) {
        _ if size == 0 => Some("is empty".to_owned()),
        Some(Code::Amd { processor: actual, .. }) if actual != *processor => Some(format!("holds code for {actual}")),
        None if !is_bitcode => Some("is not a code object".to_owned()),
        _ => None,
    }
}
