//! Makes a compiler list the files that it reads.

use std::collections::BTreeSet;

use camino::Utf8Path;
use memchr::memmem;
use spokeshave_digest::key_list;
use spokeshave_host::{Invocation, Stream, raw_text};

use super::{Uncached, depfile};
use crate::{protocol::Settings, scratch};

/// Longer lines are passed on unread.
const LONGEST_NOTE: usize = 64 << 10;

/// How a compiler is asked for its files.
#[derive(Clone, Copy)]
pub(crate) enum ListingStyle {
    /// Make's dependency file, from gcc and nvcc. With this flag before it, `--MD` reaches the GNU assembler, which then
    /// writes one too.
    Depfile { to_assembler: Option<&'static str> },
    /// clang's list. Unlike its dependency file, that covers the GPU passes too.
    ClangDriver,
    /// The same list, from clang's front end.
    ClangFrontEnd,
    /// cl's notes, which come between its other output. They are passed on if the project asked for them too.
    ShowIncludes { is_asked_for: bool },
}

/// The list of one compile.
pub(crate) struct Listing {
    style: ListingStyle,
    /// Removed when this is dropped.
    file: tempfile::TempPath,
    assemblers_file: tempfile::TempPath,
    /// What cl's notes start with, in its language and code page.
    prefix: Vec<u8>,
    unfinished_lines: [Vec<u8>; 2],
    noted: Vec<String>,
}

impl Listing {
    /// Adds the request for the list to `command`. `compiler` has no arguments.
    pub(crate) fn ask(
        style: ListingStyle,
        settings: &Settings,
        compiler: &Invocation,
        command: &mut Invocation,
    ) -> Result<Self, Uncached> {
        // The file does not exist yet, so a compiler that ignores the request shows by leaving none.
        let reserve = || tempfile::Builder::new().rand_bytes(16).make_in(settings.scratch(), |_| Ok(()));
        let (file, assemblers_file) = (reserve()?.into_temp_path(), reserve()?.into_temp_path());
        let (path, mut prefix) = (spokeshave_host::files::utf8(file.to_path_buf())?, Vec::new());
        match style {
            ListingStyle::Depfile { to_assembler } => {
                command.args.extend(["-MD", "-MF", path.as_str()].map(Into::into));
                command.args.extend(to_assembler.map(|flag| format!("{flag}--MD={}", assemblers_file.display())));
            }
            ListingStyle::ClangDriver => {
                command.env.set("CC_PRINT_HEADERS", "1");
                command.env.set("CC_PRINT_HEADERS_FILE", path.as_str());
            }
            ListingStyle::ClangFrontEnd => {
                command.args.extend(["-sys-header-deps", "-header-include-file", path.as_str()].map(Into::into));
            }
            ListingStyle::ShowIncludes { is_asked_for } => {
                prefix = note_prefix(settings, compiler)?;
                command.args.splice(..0, (!is_asked_for).then(|| "/showIncludes".to_owned()));
            }
        }
        Ok(Self { style, file, assemblers_file, prefix, unfinished_lines: Default::default(), noted: Vec::new() })
    }

    /// Passes a compiler's output on, less the notes that only we asked for. Empty `bytes` end a stream.
    pub(crate) fn filter(&mut self, stream: Stream, bytes: &[u8], pass_on: &mut dyn FnMut(&[u8])) {
        let ListingStyle::ShowIncludes { is_asked_for } = self.style else { return pass_on(bytes) };
        let line = &mut self.unfinished_lines[stream as usize];
        for piece in bytes.split_inclusive(|byte| *byte == b'\n').chain(bytes.is_empty().then_some(bytes)) {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || piece.is_empty() || line.len() > LONGEST_NOTE {
                let file = line.strip_prefix(self.prefix.as_slice());
                self.noted.extend(file.map(|file| String::from_utf8_lossy(file.trim_ascii()).into_owned()));
                if file.is_none() || is_asked_for {
                    pass_on(line);
                }
                line.clear();
            }
        }
    }

    /// Each file once, with the source first.
    pub(crate) fn files(&self, source: &str) -> Result<Vec<String>, Uncached> {
        let read = || {
            fs_err::read(&self.file)
                .map(|bytes| raw_text::from_bytes(&bytes))
                .or_else(|_| Uncached::because("the compiler listed no files"))
        };
        let listed = match self.style {
            ListingStyle::Depfile { .. } => depfile::parse(&read()?),
            ListingStyle::ClangDriver | ListingStyle::ClangFrontEnd => depfile::parse_clang_list(&read()?),
            ListingStyle::ShowIncludes { .. } => self.noted.clone(),
        };
        let mut seen = BTreeSet::new();
        Ok([source.to_owned()].into_iter().chain(listed).filter(|file| seen.insert(file.clone())).collect())
    }

    /// Fails if inline assembly read a file. The assembler's search for it is not followed, so the object is not cached.
    pub(crate) fn with_assemblers_files(
        &self,
        cwd: &Utf8Path,
        mut files: Vec<String>,
    ) -> Result<Vec<String>, Uncached> {
        let ListingStyle::Depfile { to_assembler: Some(_) } = self.style else { return Ok(files) };
        let Ok(text) = fs_err::read(&self.assemblers_file) else {
            return Uncached::because("the assembler listed no files");
        };
        let source = Utf8Path::new(&files[0]).to_owned();
        // The compiler's temporary files are listed too, and are gone by now.
        let is_there = |file: &String| std::path::Path::new(&raw_text::to_os(cwd.join(file))).exists();
        for file in depfile::parse(&raw_text::from_bytes(&text)).into_iter().filter(is_there) {
            // `.file` gives the source's name without its folder, and another file may have that name here.
            match source.file_name() == Some(&file) {
                true => files.extend((cwd.join(&file) != cwd.join(&source)).then_some(file)),
                false => return Uncached::because(format!("its inline assembly reads `{file}`")),
            }
        }
        Ok(files)
    }
}

/// Learns the prefix once for each build, from a file that includes a known header.
fn note_prefix(settings: &Settings, compiler: &Invocation) -> Result<Vec<u8>, Uncached> {
    let name = key_list!["notes", compiler.program.as_str(), compiler.env.get("VSLANG")];
    let prefix = scratch::remembered(settings, &name, || {
        let folder = scratch::Folder::new(settings)?;
        let [source, header] = ["probe.c", "probe.h"].map(|name| folder.join(name));
        fs_err::write(&header, "int probe;\n")?;
        fs_err::write(&source, format!("#include \"{header}\"\n"))?;
        let output = compiler.clone().args(["/nologo", "/showIncludes", "/Zs", source.as_str()]).output()?;
        Ok(prefix_in(&[output.stdout, output.stderr].concat(), &header).unwrap_or_default())
    })?;
    if prefix.is_empty() { Uncached::because("`/showIncludes` lists no files") } else { Ok(prefix) }
}

fn prefix_in(output: &[u8], header: &Utf8Path) -> Option<Vec<u8>> {
    let header = header.as_str().to_ascii_lowercase();
    output.split(|byte| *byte == b'\n').find_map(|line| {
        Some(line[..memmem::find(&line.to_ascii_lowercase(), header.as_bytes())?].trim_ascii_end().to_vec())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_in_any_language_are_taken_out_of_cls_output() {
        let prefix = prefix_in(
            b"probe.c\r\nRemarque\xff: inclusion du fichier\xff:  c:\\r\\probe.h\r\n",
            r"C:\r\probe.h".into(),
        );
        let [file, assemblers_file] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap().into_temp_path());
        let (style, unfinished_lines) = (ListingStyle::ShowIncludes { is_asked_for: false }, Default::default());
        let mut listing =
            Listing { style, file, assemblers_file, prefix: prefix.unwrap(), unfinished_lines, noted: Vec::new() };
        let mut passed = Vec::new();
        for bytes in [&b"a.c\r\nRemarque\xff: inclusion"[..], b" du fichier\xff:    C:\\a b.h\r\nwarning", b""] {
            listing.filter(Stream::Stdout, bytes, &mut |bytes| passed.extend_from_slice(bytes));
        }
        assert_eq!(passed, b"a.c\r\nwarning");
        assert_eq!(listing.files("a.c").unwrap(), ["a.c", r"C:\a b.h"]);
    }
}
