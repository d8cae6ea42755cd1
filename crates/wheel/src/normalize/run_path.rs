//! Removes absolute RUNPATH and RPATH entries from an ELF file, moving nothing else in it.

use std::io::{self, Read, Seek, SeekFrom, Write};

use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endian, Endianness, ReadCache, ReadRef, elf};

/// Bytes to write over a part of the file.
pub(super) struct Edit {
    offset: u64,
    bytes: Vec<u8>,
}

impl Edit {
    pub(super) fn apply(&self, file: &mut (impl Write + Seek)) -> io::Result<()> {
        file.seek(SeekFrom::Start(self.offset))?;
        file.write_all(&self.bytes)
    }
}

/// A run path that cannot be shortened without risk to another string.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entangled(pub(super) String);

/// Gives no edits for a file without a readable dynamic section: an object file, or data that only starts like ELF.
pub(super) fn edits(file: impl Read + Seek) -> Result<Vec<Edit>, Entangled> {
    let data = &ReadCache::new(file);
    let dynamic = Dynamic::read::<elf::FileHeader64<Endianness>>(data)
        .or_else(|| Dynamic::read::<elf::FileHeader32<Endianness>>(data));
    dynamic.map_or(Ok(Vec::new()), Dynamic::clean)
}

/// The dynamic section and string table of a file that has a run path.
struct Dynamic {
    offset: u64,
    entry_size: usize,
    big_endian: bool,
    entries: Vec<Entry>,
    strings_offset: u64,
    strings: Vec<u8>,
    /// Where the names of symbols and versions start. Unknown in a file without section headers.
    names: Option<Vec<usize>>,
}

struct Entry {
    bytes: Vec<u8>,
    /// Where its string starts, if it has one.
    string: Option<usize>,
    is_run_path: bool,
}

impl Dynamic {
    fn read<'a, Elf: FileHeader<Endian = Endianness>>(data: impl ReadRef<'a>) -> Option<Self> {
        let header = Elf::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, data).ok()?;
        let segment = segments.iter().find(|segment| segment.p_type(endian) == elf::PT_DYNAMIC)?;
        let table = segment.dynamic(endian, data).ok()??;
        let table = table.split(|entry| entry.tag(endian) == elf::DT_NULL).next()?;
        let entry = |entry: &Elf::Dyn| Entry {
            bytes: object::bytes_of(entry).to_vec(),
            string: usize::try_from(entry.val(endian)).ok().filter(|_| entry.is_string(endian)),
            is_run_path: [elf::DT_RUNPATH, elf::DT_RPATH].contains(&entry.tag(endian)),
        };
        let entries: Vec<Entry> = table.iter().map(entry).collect();
        if !entries.iter().any(|entry| entry.is_run_path) {
            return None;
        }

        let value = |tag| table.iter().find(|entry| entry.tag(endian) == tag).map(|entry| entry.val(endian));
        let address = value(elf::DT_STRTAB)?;
        let strings_offset = segments.iter().filter(|load| load.p_type(endian) == elf::PT_LOAD).find_map(|load| {
            let (offset, size) = load.file_range(endian);
            address.checked_sub(load.p_vaddr(endian).into()).filter(|&within| within < size)?.checked_add(offset)
        })?;
        Some(Self {
            offset: segment.p_offset(endian).into(),
            entry_size: size_of::<Elf::Dyn>(),
            big_endian: endian.is_big_endian(),
            entries,
            strings_offset,
            strings: data.read_bytes_at(strings_offset, value(elf::DT_STRSZ)?).ok()?.to_vec(),
            names: names(header, endian, data),
        })
    }

    fn clean(mut self) -> Result<Vec<Edit>, Entangled> {
        let size = self.entries.len() * self.entry_size;
        let run_paths = self.entries.iter().filter(|entry| entry.is_run_path);
        let mut starts: Vec<usize> = run_paths.filter_map(|entry| entry.string).collect();
        starts.sort_unstable();
        starts.dedup();
        for start in starts {
            let is_this = |entry: &Entry| entry.is_run_path && entry.string == Some(start);
            let others = self.names.as_ref().map(|names| {
                let strings = self.entries.iter().filter(|entry| !is_this(entry)).filter_map(|entry| entry.string);
                strings.chain(names.iter().copied()).collect::<Vec<_>>()
            });
            let Some(moved) = shorten(&mut self.strings, start, others.as_deref())? else {
                self.entries.retain(|entry| !is_this(entry));
                continue;
            };
            // An entry is a tag and a value, one word each.
            let word = self.entry_size / 2;
            for entry in self.entries.iter_mut().filter(|entry| is_this(entry)) {
                entry.string = Some(moved);
                entry.bytes[word..].copy_from_slice(&(moved as u64).to_le_bytes()[..word]);
                if self.big_endian {
                    entry.bytes[word..].reverse();
                }
            }
        }
        let mut table: Vec<u8> = self.entries.into_iter().flat_map(|entry| entry.bytes).collect();
        // Zeros are DT_NULL, which ends the table.
        table.resize(size, 0);
        Ok(vec![Edit { offset: self.offset, bytes: table }, Edit { offset: self.strings_offset, bytes: self.strings }])
    }
}

fn names<'a, Elf: FileHeader>(header: &Elf, endian: Elf::Endian, data: impl ReadRef<'a>) -> Option<Vec<usize>> {
    let sections = header.section_headers(endian, data).ok()?;
    let symbols = sections.iter().find(|section| section.sh_type(endian) == elf::SHT_DYNSYM)?;
    let symbols: &[Elf::Sym] = symbols.data_as_array(endian, data).ok()?;
    let mut names: Vec<u32> = symbols.iter().map(|symbol| symbol.st_name(endian)).collect();
    for section in sections {
        if let Some((mut needs, _)) = section.gnu_verneed(endian, data).ok()? {
            while let Some((need, mut versions)) = needs.next().ok()? {
                names.push(need.vn_file.get(endian));
                while let Some(version) = versions.next().ok()? {
                    names.push(version.vna_name.get(endian));
                }
            }
        }
        if let Some((mut definitions, _)) = section.gnu_verdef(endian, data).ok()? {
            while let Some((_, mut versions)) = definitions.next().ok()? {
                while let Some(version) = versions.next().ok()? {
                    names.push(version.vda_name.get(endian));
                }
            }
        }
    }
    Some(names.into_iter().map(|name| name as usize).collect())
}

/// Drops the absolute entries of the run path at `start`, and returns where what is left starts, if anything is.
///
/// Linkers store a string that ends another only once: the symbol `lib` may be the tail of `/opt/lib`. So bytes that
/// any of the `others` reaches stay as they are, and when those are unknown, all do.
fn shorten(strings: &mut [u8], start: usize, others: Option<&[usize]>) -> Result<Option<usize>, Entangled> {
    let Some(length) = strings.get(start..).and_then(|rest| rest.iter().position(|&byte| byte == 0)) else {
        return Ok(Some(start));
    };
    let end = start + length;
    let old = strings[start..end].to_vec();
    let entries = || old.split(|&byte| byte == b':');
    if !entries().any(|entry| entry.starts_with(b"/")) {
        return Ok(Some(start));
    }
    let relative: Vec<&[u8]> = entries().filter(|entry| !entry.is_empty() && !entry.starts_with(b"/")).collect();
    let relative = relative.join(&b':');

    let whole = strings[..start].iter().rposition(|&byte| byte == 0).map_or(0, |nul| nul + 1);
    let free_end = others.map_or(start, |others| {
        others.iter().filter(|other| (whole..end).contains(other)).min().map_or(end, |&other| other.max(start))
    });
    if relative.len() < free_end - start {
        strings[start..free_end].fill(0);
        strings[start..start + relative.len()].copy_from_slice(&relative);
        Ok((!relative.is_empty()).then_some(start))
    } else if old.ends_with(&relative) {
        let tail = end - relative.len();
        strings[start..free_end.min(tail)].fill(0);
        Ok((!relative.is_empty()).then_some(tail))
    } else {
        Err(Entangled(String::from_utf8_lossy(&old).into_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `.` stands for NUL.
    fn check(before: &str, start: usize, others: Option<&[usize]>, after: &str, moved: Option<usize>) {
        let mut strings = before.replace('.', "\0").into_bytes();
        assert_eq!(shorten(&mut strings, start, others), Ok(moved));
        assert_eq!(String::from_utf8(strings).unwrap().replace('\0', "."), after);
    }

    #[test]
    fn erases_absolute_entries() {
        check("./a:/b.x.", 1, Some(&[7]), ".......x.", None);
        check("./a:$ORIGIN::/b:c.", 1, Some(&[]), ".$ORIGIN:c........", Some(1));
        check(".$ORIGIN:.", 1, Some(&[]), ".$ORIGIN:.", Some(1));
    }

    #[test]
    fn spares_shared_bytes() {
        check("./opt/lib.", 1, Some(&[6]), "......lib.", None);
        check(".$ORIGIN:/lib.", 1, Some(&[10]), ".$ORIGIN..lib.", Some(1));
        check("./a:$ORIGIN/lib.", 1, Some(&[5]), "....$ORIGIN/lib.", Some(4));
        check(".x/opt.", 2, Some(&[1]), ".x/opt.", None);
    }

    #[test]
    fn only_repoints_when_the_other_names_are_unknown() {
        check("./a:$ORIGIN.", 1, None, "./a:$ORIGIN.", Some(4));
        assert_eq!(shorten(&mut b"$ORIGIN:/a\0".to_owned(), 0, None), Err(Entangled("$ORIGIN:/a".into())));
    }
}
