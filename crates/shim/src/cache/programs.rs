//! The programs behind a compiler's name: its driver, what that starts, and their libraries and settings files.
//!
//! Their digests are in every key. Nothing tells what a script or a wrapper reads, so their objects are not cached.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use spokeshave_digest::{KeyInput, Sha256, key_list};
use spokeshave_host::{FilesRead, Invocation, files};
use spokeshave_recipe::{Layout, Os, ToolKind};

use super::{Uncached, command_line::CommandLine};
use crate::{compiler::Compiler, protocol::Settings, rewrite::response, scratch};

/// Starts of flags that make a driver choose other programs.
const CHOOSING_PROGRAMS: [&str; 5] = ["--target=", "-fno-integrated-as", "-no-integrated-as", "--gcc-", "-m32"];
/// How gcc and clang name a file that changes what they do.
const SETTINGS_FILES: [&str; 2] = ["Reading specs from ", "Configuration file: "];
/// `cl.exe` only loads these.
const CL_PASSES: [&str; 3] = ["c1.dll", "c1xx.dll", "c2.dll"];
/// A file that is written twice within this time may keep its change time.
const CLOCK_TICK: Duration = Duration::from_secs(2);
/// How often a compiler's files may change during one build before its objects are no longer cached.
const MOST_UPGRADES: u32 = 32;

/// What a compiler is made of.
#[derive(Serialize, Deserialize)]
pub(crate) struct Programs {
    pub(crate) digest: Sha256,
    /// Whether gcc compiles the host's code, and so the GNU assembler assembles it.
    pub(crate) is_gnu: bool,
    /// The files that the digest was taken from. An upgrade may replace them while a build runs.
    pub(crate) files: FilesRead,
}

impl Programs {
    /// Those that the compiler would run for this call.
    pub(crate) fn of(
        settings: &Settings,
        compiler: &Compiler,
        source: &str,
        args: &[String],
    ) -> Result<Self, Uncached> {
        let (command, line) = (&compiler.command, CommandLine::new(args, &compiler.command.env));
        let own = identity(settings, command, &command.program)?;
        let behind = match compiler.kind {
            _ if settings.os == Os::Windows => {
                let passes = CL_PASSES.map(|name| command.program.with_file_name(name));
                Self::exactly(settings, command, passes.into_iter().filter(|file| file.is_file()))?
            }
            // The passes of the toolchain's nvcc are in a locked package.
            ToolKind::Nvcc if !command.program.starts_with(&settings.root) => {
                return Uncached::because("this nvcc is not the toolchain's");
            }
            ToolKind::Nvcc => {
                let host = Invocation::new(host_compiler(settings, command, &line)?, &command.env, &command.cwd);
                Self::ask(settings, &host, ToolKind::Gcc, &[], "cc")?
            }
            ToolKind::Gcc => {
                let language = line.language().into_iter().flat_map(|name| ["-x", name]);
                let choosing =
                    line.words().filter(|word| CHOOSING_PROGRAMS.iter().any(|start| word.starts_with(start)));
                let extension = Utf8Path::new(source).extension().unwrap_or("c");
                Self::ask(settings, command, ToolKind::Gcc, &Vec::from_iter(language.chain(choosing)), extension)?
            }
            kind => Self::ask(settings, command, kind, &[], "c")?,
        };
        let digest = key_list![own.digest, behind.digest].digest();
        Ok(Self { digest, is_gnu: behind.is_gnu, files: behind.files.after(&own.files) })
    }

    /// Programs that the shim runs itself, so that no driver has a say. `command` gives their variables.
    pub(crate) fn exactly(
        settings: &Settings,
        command: &Invocation,
        programs: impl Iterator<Item = Utf8PathBuf>,
    ) -> Result<Self, Uncached> {
        let each = programs.map(|program| identity(settings, command, &program)).collect::<Result<Vec<_>, _>>()?;
        let files = each.iter().fold(FilesRead::default(), |files, program| files.after(&program.files));
        let digests = Vec::from_iter(each.into_iter().map(|program| program.digest));
        Ok(Self { digest: key_list![digests].digest(), is_gnu: false, files })
    }

    /// Asks a driver how it would compile an empty file.
    fn ask(
        settings: &Settings,
        driver: &Invocation,
        kind: ToolKind,
        flags: &[&str],
        extension: &str,
    ) -> Result<Self, Uncached> {
        let empty = format!("empty.{extension}");
        let question = Invocation::new(&driver.program, &driver.env, settings.scratch()).env("LC_ALL", "C");
        let question = question.args(["-###", "-c"]).args(flags).args([&empty, "-o", "empty.o"]);
        let variables = driver.env.iter().filter(|(name, _)| !["_", "PWD", "OLDPWD"].contains(name));
        let variables = KeyInput::list(variables.map(|(name, value)| key_list![name, value]));
        once(settings, &key_list!["programs", driver.program.as_str(), &question.args, variables], || {
            let own = identity(settings, driver, &driver.program)?;
            fs_err::OpenOptions::new().create(true).append(true).open(question.cwd.join(&empty))?;
            let answer = question.output()?.stderr_text();
            let commands = answer.lines().filter(|line| line.starts_with(' ') && line.trim() != "(in-process)");
            let commands: Vec<Vec<String>> =
                commands.map(response::split_gnu).filter(|words| !words.is_empty()).collect();
            let find = |name: &str| driver.env.which(name).ok_or_else(|| Uncached(format!("`{name}` is not on PATH")));
            let started = commands.iter().map(|words| find(&words[0])).collect::<Result<Vec<_>, _>>()?;
            let gcc = answer.lines().find_map(|line| line.strip_prefix("COLLECT_GCC=")).map(find).transpose()?;
            let Some(real) = gcc.as_ref().or(started.first()) else {
                return Uncached::because("the compiler does not tell which programs it runs");
            };
            let [real, called] = [real, &driver.program].map(|program| files::canonicalize(program).ok());
            // hipcc, and AMD's `amdclang` beside its clang, are an SDK's own ways to start clang.
            let is_beside =
                real.as_ref().zip(called.as_ref()).is_some_and(|(real, called)| real.parent() == called.parent());
            if real != called && kind != ToolKind::Hipcc && (gcc.is_some() || !is_beside) {
                return Uncached::because(format!(
                    "`{}` is a wrapper around another compiler",
                    name_of(&driver.program)
                ));
            }
            let named =
                answer.lines().filter_map(|line| SETTINGS_FILES.iter().find_map(|start| line.strip_prefix(start)));
            let mut read = own.files;
            let named = named.inspect(|file| read.add(file)).map(files::digest_file).collect::<Result<Vec<_>, _>>()?;
            // The assembler's input has a random name.
            let words = commands.iter().flat_map(|words| &words[1..]).filter(|word| !word.ends_with(".s"));
            let started = Self::exactly(settings, driver, started.into_iter())?;
            let digest = key_list![own.digest, started.digest, named, KeyInput::list(words)].digest();
            Ok(Self { digest, is_gnu: gcc.is_some(), files: started.files.after(&read) })
        })
    }
}

/// The real compiler that nvcc gives the host's code to.
fn host_compiler(settings: &Settings, nvcc: &Invocation, line: &CommandLine) -> Result<Utf8PathBuf, Uncached> {
    let named = line.host_compiler().or(nvcc.env.non_empty("NVCC_CCBIN")).unwrap_or("gcc");
    let path = nvcc.cwd.join(named);
    let found = match named.contains('/') {
        true if path.is_dir() => Some(path.join("gcc")),
        true => Some(path),
        false => nvcc.env.which(named),
    };
    let real = found.and_then(|path| settings.tool_at(&path).map_or(Some(path.clone()), |tool| tool.real.clone()));
    real.ok_or_else(|| Uncached(format!("there is no host compiler `{named}`")))
}

/// A program with the libraries that it loads.
fn identity(settings: &Settings, command: &Invocation, program: &Utf8Path) -> Result<Programs, Uncached> {
    if [Layout::SOURCE, Layout::TEMP].iter().any(|folder| program.starts_with(settings.path(folder))) {
        return Uncached::because(format!("the project brings its own `{}`", name_of(program)));
    }
    let loader_settings = ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(|name| command.env.get(name));
    once(settings, &key_list!["program", program.as_str(), loader_settings[0], loader_settings[1]], || {
        let mut read = FilesRead::default();
        read.add(program);
        let start = files::read_up_to(program, 4)?;
        if !start.starts_with(b"\x7fELF") && !start.starts_with(b"MZ") {
            return Uncached::because(format!("`{}` is a script, which may read any file", name_of(program)));
        }
        let mut digests = BTreeSet::from([file_digest(settings, program)?]);
        if settings.os == Os::Linux {
            // glibc's loader lists the libraries and runs nothing. A static program prints its version.
            let ask = Invocation::new(program, &command.env, settings.scratch()).env("LD_TRACE_LOADED_OBJECTS", "1");
            for line in ask.arg("--version").output()?.stdout_text().lines() {
                let path = line.rsplit_once(" (0x").and_then(|(start, _)| start.rsplit("=> ").next()).map(str::trim);
                if let Some(library) = path.filter(|path| path.starts_with('/')) {
                    read.add(library);
                    digests.insert(file_digest(settings, library.into())?);
                }
            }
        }
        Ok(Programs { digest: KeyInput::list(digests).digest(), is_gnu: false, files: read })
    })
}

/// Compilers are large, so a file is read again only when the file system says that it has changed.
fn file_digest(settings: &Settings, file: &Utf8Path) -> Result<Sha256, Uncached> {
    let real = files::canonicalize(file)?;
    let state = || {
        // Opened, so that the file counts among those that the finished wheel depends on.
        let found = std::fs::File::open(&real).and_then(|file| file.metadata()).ok()?;
        let changed = files::changed_at(&found)?;
        let is_settled = changed + CLOCK_TICK < SystemTime::now();
        is_settled.then(|| format!("{} {:?} {changed:?} ", found.len(), found.modified().ok()))
    };
    let (note, before) = (settings.history.join(format!("program-{}", Sha256::of(real.as_str()).short(20))), state());
    let noted = || fs_err::read_to_string(&note).ok()?.strip_prefix(before.as_ref()?)?.parse().ok();
    if let Some(digest) = noted() {
        return Ok(digest);
    }
    let digest = files::digest_file(&real)?;
    if let Some(state) = before.filter(|before| Some(before) == state().as_ref()) {
        // Without the note, the next build reads the file again.
        let _ = fs_err::write(&note, format!("{state}{digest}"));
    }
    Ok(digest)
}

/// What `work` gives, or why it fails. It is done once for each build and `question`, and again after an upgrade.
fn once(
    settings: &Settings,
    question: &KeyInput,
    work: impl Fn() -> Result<Programs, Uncached>,
) -> Result<Programs, Uncached> {
    let as_json = || Ok(serde_json::to_vec(&work().map_err(|Uncached(reason)| reason)).map_err(std::io::Error::from)?);
    for upgrades in 0..MOST_UPGRADES {
        let answer = scratch::remembered(settings, &key_list![question, upgrades], as_json)?;
        let answer: Result<Programs, String> = serde_json::from_slice(&answer).map_err(std::io::Error::from)?;
        let programs = answer.map_err(Uncached)?;
        if programs.files.first_change().is_none() {
            return Ok(programs);
        }
    }
    Uncached::because("the compiler keeps changing")
}

fn name_of(program: &Utf8Path) -> &str {
    program.file_name().unwrap_or_default()
}
