//! Compiles a HIP file pass by pass: each target's code side by side, then the bundle with the host's code.
//!
//! The passes are the very commands that clang's driver would run, so the object has the same bytes as the driver's.

mod plan;

use std::{sync::atomic::Ordering, thread};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::KeyInput;
use spokeshave_host::{Invocation, Stream, files, parallel, raw_text};
use spokeshave_recipe::Os;

pub(crate) use self::plan::DriverPlan;
use self::plan::{Device, Passes};
use crate::{
    cache::{AssemblyCheck, Cacheable, CallKey, ListingStyle, Programs, SearchPath, Uncached},
    error::Result,
    job::{Ending, Job, Made, Product, Task},
    printed::{self, Printed},
    protocol::Entry,
    rewrite::response::LONGEST_MICROSOFT_LINE,
    scratch,
};

/// The exit codes, on Linux and on Windows, of a program whose libraries were not found.
const NOT_LOADED: [i32; 2] = [127, -1_073_741_515];

/// `None` if the call has to be left to the driver.
pub(crate) fn run(task: &Task, plan: &DriverPlan, cacheable: &Cacheable) -> Result<Option<Ending>> {
    let Some(passes) = plan.passes().filter(|passes| can_start(task, passes)) else { return Ok(None) };
    let count = passes.devices.len().max(1);
    if !(0..count).any(|pass| task.includes(pass, count)) {
        return Ok(Some(Ending::NotRun));
    }
    let split = Split { task, source: &cacheable.source, folder: scratch::Folder::new(task.settings)?, passes };
    let mut done: Vec<(Ending, Printed)> = thread::scope(|scope| {
        let split = &split;
        let start =
            |(position, device)| scope.spawn(move || split.device_pass(device, !task.includes(position, count)));
        let threads: Vec<_> = split.passes.devices.iter().enumerate().map(start).collect();
        threads.into_iter().map(parallel::result_of).collect::<Result<_>>()
    })?;
    if done.iter().all(|(ending, _)| matches!(ending, Ending::Made(_))) {
        done.push(split.host_pass()?);
    }
    // A wrapper script may set up what its compiler needs to start.
    if done.iter().any(|(ending, _)| matches!(ending, Ending::Failed(code) if NOT_LOADED.contains(code))) {
        task.has_failed.store(false, Ordering::SeqCst);
        return Ok(None);
    }

    printed::show(Stream::Stderr, &raw_text::to_bytes(&plan.warnings));
    let (mut made, mut is_whole) = (Vec::new(), true);
    for (ending, printed) in done {
        printed.replay()?;
        match ending {
            Ending::Made(pass) => made.push(pass),
            Ending::NotRun => is_whole = false,
            failed @ Ending::Failed(_) => return Ok(Some(failed)),
        }
    }
    if !is_whole {
        // A shard reports the passes that it has made, and the project goes on with an empty object.
        fs_err::write(split.object(), "")?;
    }
    Ok(Some(Ending::Made(sum(made))))
}

fn can_start(task: &Task, passes: &Passes) -> bool {
    let fits = |command: &[String]| {
        task.settings.os == Os::Linux
            || command.iter().map(|word| word.len() + 3).sum::<usize>() < LONGEST_MICROSOFT_LINE
    };
    let mut commands = passes.devices.iter().flat_map(|device| device.commands).chain(passes.host);
    commands.all(|command| fits(command) && program_of(task, command).is_file())
}

/// clang may name a program without its `.exe`.
fn program_of(task: &Task, command: &[String]) -> Utf8PathBuf {
    program_named(task, command.first().map_or("", String::as_str))
}

pub(crate) fn program_named(task: &Task, name: &str) -> Utf8PathBuf {
    task.compiler.command.cwd.join(task.settings.os.exe(name.trim_end_matches(".exe")))
}

/// A command of clang's front end, changed to print its preprocessed text.
fn preprocessing(mut front_end: Invocation) -> Invocation {
    front_end.args.retain(|word| !["-emit-obj", "-emit-llvm-bc", "-emit-llvm", "-S"].contains(&word.as_str()));
    front_end.args(["-E", "-P", "-o", "-"])
}

/// A file counts as compiled if any of its passes was.
fn sum(passes: Vec<Made>) -> Made {
    let mut seen = std::collections::BTreeSet::new();
    Made {
        seconds: passes.iter().map(|pass| pass.seconds).sum(),
        peak: passes.iter().map(|pass| pass.peak).max().unwrap_or(0),
        miss: passes.iter().find_map(|pass| pass.miss.clone()),
        files: passes.into_iter().flat_map(|pass| pass.files).filter(|file| seen.insert(file.clone())).collect(),
    }
}

struct Split<'a> {
    task: &'a Task<'a>,
    source: &'a str,
    passes: Passes<'a>,
    /// Holds the files that go from one command to the next.
    folder: scratch::Folder,
}

impl Split<'_> {
    fn device_pass(&self, device: &Device, is_elsewhere: bool) -> Result<(Ending, Printed)> {
        let job = self.job(device.target, device.commands, self.in_folder(device.code).into(), 0);
        let (ending, printed) = self.run(Job { is_elsewhere, ..job })?;
        if let Ending::Made(made) = &ending {
            let (file, target) = (self.task.call.sources.concat(), device.target.to_owned());
            self.task.journal.write(&Entry::Pass { file, target, was_cached: made.miss.is_none() })?;
        }
        Ok((ending, printed))
    }

    fn host_pass(&self) -> Result<(Ending, Printed)> {
        let Passes { devices, host, .. } = &self.passes;
        let targets: Vec<&str> = devices.iter().map(|device| device.target).chain(["host"]).collect();
        let job = self.job(&targets.join(" "), host, self.object(), host.len() - 1);
        let key = job.key.and_then(|key| {
            let code = devices.iter().map(|device| files::digest_file(self.in_folder(device.code)));
            Ok(key.with("its GPU code", KeyInput::list(code.collect::<Result<Vec<_>, _>>()?)))
        });
        self.run(Job { key, ..job })
    }

    fn run(&self, job: Job) -> Result<(Ending, Printed)> {
        let mut printed = Printed::held_back(self.task.settings);
        let ending = job.run(self.task, &mut printed)?;
        self.task.has_failed.fetch_or(matches!(ending, Ending::Failed(_)), Ordering::SeqCst);
        Ok((ending, printed))
    }

    fn job(&self, targets: &str, commands: &[Vec<String>], path: Utf8PathBuf, front_end: usize) -> Job<'_> {
        let Invocation { env, cwd, .. } = &self.task.compiler.command;
        let invocation = |command: &Vec<String>| {
            Invocation::new(program_of(self.task, command), env, cwd)
                .args(command.iter().skip(1).map(|word| self.in_folder(word)))
        };
        let (listing, search_path) = (ListingStyle::ClangFrontEnd, SearchPath::InFlags);
        let assembly = AssemblyCheck::Preprocess(preprocessing(invocation(&commands[front_end])));
        Job {
            commands: commands.iter().map(invocation).collect(),
            targets: targets.to_owned(),
            product: Some(Product { path, source: self.source, front_end, listing, search_path, assembly }),
            key: self.key(commands),
            is_elsewhere: false,
        }
    }

    /// Nothing in it tells which other targets the file is compiled for.
    fn key(&self, commands: &[Vec<String>]) -> Result<CallKey, Uncached> {
        let Task { settings, compiler, .. } = *self.task;
        Uncached::if_off(settings)?;
        // clang is always told its folder, and records it only with debug information, which the key sees to.
        let names_folder = |word: &&String| word.ends_with(&format!("-compilation-dir={}", compiler.command.cwd));
        let words = commands.iter().flat_map(|command| command.iter().skip(1)).filter(|word| !names_folder(word));
        let masked = |word: &String| match self.temporary_in(word) {
            Some((option, _)) => format!("{option}<temporary>"),
            None if word == self.passes.object => "<object>".to_owned(),
            None => word.clone(),
        };
        let programs = commands.iter().map(|command| program_of(self.task, command));
        let programs = Programs::exactly(settings, &compiler.command, programs)?;
        CallKey::new(settings, compiler, &programs, self.source, &words.map(masked).collect::<Vec<_>>())
    }

    fn object(&self) -> Utf8PathBuf {
        self.task.compiler.command.cwd.join(self.passes.object)
    }

    /// What comes before the temporary file that a word ends with, and that file.
    fn temporary_in<'w>(&self, word: &'w str) -> Option<(&'w str, &str)> {
        self.passes.temporary.iter().find_map(|file| Some((word.strip_suffix(file)?, *file)))
    }

    /// The driver's temporary names are reserved no longer, so the files go to a folder of our own.
    fn in_folder(&self, word: &str) -> String {
        let Some((option, file)) = self.temporary_in(word) else { return word.to_owned() };
        format!("{option}{}", self.folder.join(Utf8Path::new(file).file_name().unwrap_or(file)))
    }
}
