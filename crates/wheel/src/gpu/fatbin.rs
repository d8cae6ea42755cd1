//! NVIDIA's fatbins. The format is undocumented, but each entry's header names its target, so nothing is inflated.

use std::io::{self, BufRead};

use super::{Code, CodeObject, Depth, MAX_ENTRIES, Unit, input::Input, invalid};

const MAGIC: u32 = 0xBA55_ED50;
const PTX: u16 = 1;
const CUBIN: u16 = 2;
const ARCHITECTURE_SPECIFIC: u64 = 1 << 20;
const FAMILY_SPECIFIC: u64 = 1 << 21;

pub(crate) fn is_fatbin(start: &[u8]) -> bool {
    start.starts_with(&MAGIC.to_le_bytes())
}

pub(crate) fn read_fatbins(section: impl BufRead, depth: Depth) -> io::Result<Vec<Unit>> {
    Input::new(section, depth).units("fatbin", |input| {
        let start = input.position;
        let (magic, version, header_size, size) = (input.u32()?, input.u16()?, input.u16()?, input.u64()?);
        if magic != MAGIC || version != 1 {
            return Err(invalid("it does not start as a version 1 fatbin does"));
        }
        input.skip_to(start + u64::from(header_size))?;
        let end = input.position.saturating_add(size);
        let mut objects = Vec::new();
        while input.position < end {
            objects.push(entry(input)?);
            if input.position > end || objects.len() as u64 > MAX_ENTRIES {
                return Err(invalid(format!("its entries run past its end, or number over {MAX_ENTRIES}")));
            }
        }
        Ok(Unit { objects })
    })
}

fn entry(input: &mut Input<impl BufRead>) -> io::Result<CodeObject> {
    let start = input.position;
    let (kind, _version, header_size, size) = (input.u16()?, input.u16()?, input.u32()?, input.u64()?);
    input.skip_to(start + 0x1c)?;
    let capability = u16::try_from(input.u32()?).map_err(|_| invalid("an entry names no known architecture"))?;
    input.skip_to(start + 0x28)?;
    let flags = input.u64()?;
    input.skip_to(start + u64::from(header_size))?;
    let sha256 = input.object_to(input.position.saturating_add(size), &[])?;
    let suffix = [(ARCHITECTURE_SPECIFIC, 'a'), (FAMILY_SPECIFIC, 'f')]
        .iter()
        .find(|(bit, _)| flags & bit != 0)
        .map(|(_, letter)| *letter);
    let code = match kind {
        PTX => Code::Ptx { capability, suffix },
        CUBIN => Code::Cubin { capability, suffix },
        other => Code::Other(format!("fatbin entry of kind {other:#x}")),
    };
    Ok(CodeObject { code, size, sha256, fault: (size == 0).then(|| "is empty".to_owned()) })
}
