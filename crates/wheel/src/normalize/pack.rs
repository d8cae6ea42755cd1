//! Streams a layout into the archive, and writes RECORD.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::num::NonZero;
use std::thread;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use camino::Utf8Path;
use spokeshave_digest::Sha256;
use spokeshave_recipe::Rules;
use tempfile::SpooledTempFile;

use super::dist_info::Contents;
use super::layout::Layout;
use super::options::Normalize;
use super::run_path;
use crate::zip::{CopyError, ZipWriter};
use crate::{Member, Wheel, WheelError};

const ELF: &[u8] = b"\x7fELF";
/// Scripts, ELF, and Mach-O thin and fat.
const EXECUTABLE_STARTS: [&[u8]; 4] = [b"#!", ELF, b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
/// On Windows, Python reports these as executable for their names alone.
const WINDOWS_PROGRAMS: [&str; 4] = [".bat", ".cmd", ".com", ".exe"];
/// Larger ELF files are edited on disk.
const ELF_IN_MEMORY: usize = 8 << 20;

/// Returns the SHA-256 of RECORD. `folder` holds `out`, and takes scratch files.
pub(super) fn pack(
    rules: &Rules,
    wheel: &Wheel,
    layout: &Layout<'_>,
    options: &Normalize,
    out: &mut File,
    folder: &Utf8Path,
) -> Result<Sha256, WheelError> {
    let threads = NonZero::new(options.threads).or_else(|| thread::available_parallelism().ok());
    let zip = ZipWriter::new(BufWriter::new(out), rules, options.epoch, threads.map_or(1, NonZero::get))
        .map_err(|source| write_error(folder, source))?;
    let (scripts, keeps_run_paths) = (layout.path_in("data", "scripts/"), layout.edits.is_some());
    let mut packer = Packer { wheel, folder, scripts, keeps_run_paths, zip, record: String::new() };

    for (path, member) in &layout.payload {
        match layout.edits.and_then(|edits| edits.replaced.get(&member.name)) {
            Some(module) => packer.add_module(path, module)?,
            None => packer.copy(path, member, rules.keeps_executable_bits && is_marked_executable(member))?,
        }
    }
    for (path, contents) in &layout.dist_info {
        let path = layout.path_in("dist-info", path);
        match contents {
            Contents::Copied(member) => packer.copy(&path, member, false)?,
            Contents::Written(bytes) => packer.write(&path, bytes)?,
        }
    }
    let path = layout.path_in("dist-info", "RECORD");
    let record = format!("{}{},,\n", packer.record, csv_field(&path));
    packer.write(&path, record.as_bytes())?;
    packer.zip.finish().map_err(|source| write_error(folder, source))?;
    Ok(Sha256::of(record))
}

struct Packer<'a> {
    wheel: &'a Wheel,
    folder: &'a Utf8Path,
    scripts: String,
    keeps_run_paths: bool,
    zip: ZipWriter<BufWriter<&'a mut File>>,
    record: String,
}

impl Packer<'_> {
    fn write(&mut self, path: &str, bytes: &[u8]) -> Result<(), WheelError> {
        self.add(path, self.looks_executable(path, bytes), bytes.len() as u64, bytes)
            .map_err(|(CopyError::Read(source) | CopyError::Write(source))| write_error(self.folder, source))
    }

    fn add_module(&mut self, path: &str, file: &Utf8Path) -> Result<(), WheelError> {
        let opened = fs_err::File::open(file).and_then(|file| Ok((file.metadata()?.len(), file)));
        let added = opened.map_err(CopyError::Read).and_then(|(size, file)| self.add(path, true, size, file));
        added.map_err(|(CopyError::Read(source) | CopyError::Write(source))| write_error(self.folder, source))
    }

    fn copy(&mut self, path: &str, member: &Member, is_marked: bool) -> Result<(), WheelError> {
        let (wheel, folder) = (self.wheel, self.folder);
        let copy_error = |error| match error {
            CopyError::Read(source) => wheel.read_error(member, source),
            CopyError::Write(source) => write_error(folder, source),
        };
        let mut reader = wheel.reader(member)?;
        let mut start = vec![0; member.size.min(4) as usize];
        reader.read_exact(&mut start).map_err(|source| wheel.read_error(member, source))?;
        let executable = is_marked || self.looks_executable(path, &start);
        let data = start.as_slice().chain(reader);
        if start != ELF || self.keeps_run_paths {
            return self.add(path, executable, member.size, data).map_err(copy_error);
        }
        // The dynamic section lies after the strings that it points to, so one pass cannot edit them.
        let mut elf = spool(data, folder).map_err(copy_error)?;
        let edits = run_path::edits(&mut elf)
            .map_err(|run_path::Entangled(run_path)| WheelError::RunPath { member: member.name.clone(), run_path })?;
        edits
            .iter()
            .try_for_each(|edit| edit.apply(&mut elf))
            .and_then(|()| elf.rewind())
            .map_err(|source| write_error(folder, source))?;
        self.add(path, executable, member.size, elf).map_err(copy_error)
    }

    /// Goes by the path and first bytes, since a build on Windows cannot mark a file.
    fn looks_executable(&self, path: &str, start: &[u8]) -> bool {
        path.starts_with(&self.scripts) || EXECUTABLE_STARTS.iter().any(|magic| start.starts_with(magic))
    }

    fn add(&mut self, path: &str, executable: bool, size: u64, data: impl Read) -> Result<(), CopyError> {
        let digest = self.zip.add(path, if executable { 0o755 } else { 0o644 }, size, data)?;
        self.record += &format!("{},sha256={},{size}\n", csv_field(path), URL_SAFE_NO_PAD.encode(digest));
        Ok(())
    }
}

fn is_marked_executable(member: &Member) -> bool {
    let name = member.name.to_ascii_lowercase();
    member.is_executable() && !WINDOWS_PROGRAMS.iter().any(|ending| name.ends_with(ending))
}

fn spool(mut data: impl Read, folder: &Utf8Path) -> Result<SpooledTempFile, CopyError> {
    let mut file = tempfile::spooled_tempfile_in(ELF_IN_MEMORY, folder);
    let mut buffer = vec![0; 1 << 18];
    loop {
        match data.read(&mut buffer).map_err(CopyError::Read)? {
            0 => return Ok(file),
            count => file.write_all(&buffer[..count]).map_err(CopyError::Write)?,
        }
    }
}

fn csv_field(text: &str) -> String {
    if text.contains([',', '"']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.to_owned() }
}

fn write_error(folder: &Utf8Path, source: io::Error) -> WheelError {
    WheelError::Write { folder: folder.into(), source }
}
