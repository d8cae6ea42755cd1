//! Carries out one planned call, whole or pass by pass, and reports it.

use std::sync::atomic::AtomicBool;

use spokeshave_host::raw_text;
use spokeshave_recipe::{Os, ToolKind};

use crate::{
    cache::{AssemblyCheck, Cacheable, CallKey, ListingStyle, Lookups, Programs, SearchPath, Uncached},
    compiler::Compiler,
    error::Result,
    job::{Ending, Job, Made, Product, Task},
    printed::Printed,
    protocol::{CompileReport, Entry, Journal, Settings},
    rewrite::{Call, arguments},
    shard,
    split::{self, DriverPlan},
};

/// Returns the compiler's exit code.
pub(crate) fn run(settings: &Settings, compiler: &Compiler, call: &Call) -> Result<i32> {
    let cwd = compiler.command.cwd.as_path();
    let is_in_shard = settings.shard.is_some() && !shard::is_compiler_test(settings, cwd, call);
    if let Some(library) = call.library.as_ref().filter(|_| is_in_shard) {
        return Ok(fs_err::write(raw_text::to_os(cwd.join(library)), "").map(|()| 0)?);
    }
    let task = Task {
        settings,
        compiler,
        call,
        journal: Journal::new(&settings.root),
        lookups: Lookups::default(),
        is_sharded: is_in_shard && shard::is_divided(settings, call),
        has_started: AtomicBool::new(false),
        has_failed: AtomicBool::new(false),
    };
    let cacheable = Cacheable::of(compiler.kind, call, cwd, &compiler.command.env);
    let is_hip = call.has_gpu_code() && matches!(compiler.kind, ToolKind::Hipcc | ToolKind::ClangCl);
    let plan = cacheable.as_ref().ok().filter(|_| is_hip).and_then(|cacheable| DriverPlan::ask(&task, &cacheable.args));
    let by_passes =
        plan.as_ref().zip(cacheable.as_ref().ok()).map(|(plan, cacheable)| split::run(&task, plan, cacheable));
    let (ending, writes_depfile) = match by_passes.transpose()?.flatten() {
        Some(ending) => (ending, true),
        None => (whole(&task, cacheable.as_ref(), plan.as_ref())?, settings.caching.is_some()),
    };

    let cacheable = cacheable.ok();
    if let Some(Cacheable { depfile: Some(depfile), .. }) = cacheable.as_ref().filter(|_| writes_depfile) {
        let text = match &ending {
            Ending::Made(made) => Some(depfile.text(&made.files)),
            Ending::NotRun => Some(depfile.text(&[])),
            Ending::Failed(_) => None,
        };
        text.iter()
            .try_for_each(|text| fs_err::write(raw_text::to_os(cwd.join(&depfile.path)), raw_text::to_bytes(text)))?;
    }
    let object = cacheable.map(|cacheable| cwd.join(cacheable.object));
    match ending {
        Ending::Made(made) => report(&task, made, object.and_then(|object| Some(object.metadata().ok()?.len())))?,
        // The project goes on with an empty object for another shard's.
        Ending::NotRun => object.into_iter().try_for_each(|object| fs_err::write(object, ""))?,
        Ending::Failed(code) => {
            if settings.shard.is_none() || task.is_sharded && !call.sources.is_empty() {
                task.journal.write(&Entry::Failed)?;
            }
            return Ok(code);
        }
    }
    Ok(0)
}

/// Runs the call as it is, in one job.
fn whole(task: &Task, cacheable: Result<&Cacheable, &Uncached>, plan: Option<&DriverPlan>) -> Result<Ending> {
    let Task { settings, compiler, call, .. } = *task;
    let cacheable = Uncached::if_off(settings).and(cacheable.map_err(Clone::clone));
    if cacheable.is_ok() && !task.includes(0, 1) {
        return Ok(Ending::NotRun);
    }
    let programs =
        cacheable.clone().and_then(|cacheable| Programs::of(settings, compiler, &cacheable.source, &cacheable.args));
    let product = cacheable.as_ref().ok().map(|cacheable| {
        // With link-time optimisation the assembler may not run, and the object would record our flag.
        let is_listed = programs.as_ref().is_ok_and(|programs| programs.is_gnu)
            && !cacheable.args.iter().any(|word| word.contains("-flto"));
        Product {
            path: compiler.command.cwd.join(&cacheable.object),
            source: &cacheable.source,
            front_end: 0,
            listing: listing_style(compiler, call, is_listed),
            search_path: SearchPath::Ask(&cacheable.args),
            assembly: if is_listed { AssemblyCheck::NotNeeded } else { assembly_check(task, &cacheable.args) },
        }
    });
    let args = cacheable.as_ref().map_or(&call.args, |cacheable| &cacheable.args);
    let key = cacheable.and_then(|cacheable| {
        let bitcode = plan.into_iter().flat_map(DriverPlan::bitcode);
        let flags: Vec<String> = cacheable.deciding.iter().chain(bitcode).cloned().collect();
        let planned = plan.into_iter().flat_map(DriverPlan::programs).map(|name| split::program_named(task, name));
        let planned = Programs::exactly(settings, &compiler.command, planned.filter(|program| program.is_file()))?;
        let key = CallKey::new(settings, compiler, &programs?, &cacheable.source, &flags)?;
        Ok(key.with_gpu_compiler(&planned))
    });
    let targets = if call.has_gpu_code() { settings.targets.to_string() } else { String::new() };
    let job =
        Job { commands: vec![compiler.with_arguments(settings, args)?], targets, product, key, is_elsewhere: false };
    let mut printed = Printed::live(settings);
    let ending = job.run(task, &mut printed)?;
    if matches!(ending, Ending::Made(Made { miss: None, .. })) {
        printed.replay()?;
    }
    Ok(ending)
}

/// For a call whose assembler lists no files.
fn assembly_check(task: &Task, args: &[String]) -> AssemblyCheck {
    let Task { settings, compiler, .. } = *task;
    let preprocessing: Vec<String> = match compiler.kind {
        // Microsoft's compiler has no inline assembly for x86-64.
        ToolKind::Cl | ToolKind::Link => return AssemblyCheck::NotNeeded,
        ToolKind::Nvcc if settings.os == Os::Windows => return AssemblyCheck::NotNeeded,
        // `nvcc -E` gives the text for a GPU, and not the host's.
        ToolKind::Nvcc => return AssemblyCheck::Impossible,
        ToolKind::ClangCl => ["/EP".to_owned()].into_iter().chain(args.iter().cloned()).collect(),
        ToolKind::Gcc | ToolKind::Hipcc => {
            let mut arguments = arguments::parse(compiler.kind, args.iter().cloned());
            arguments.retain(|argument| argument.output().is_none());
            [arguments::words(&arguments), ["-E", "-P", "-w"].map(Into::into).into()].concat()
        }
    };
    compiler.with_arguments(settings, &preprocessing).map_or(AssemblyCheck::Impossible, AssemblyCheck::Preprocess)
}

fn listing_style(compiler: &Compiler, call: &Call, asks_assembler: bool) -> ListingStyle {
    let is_clang = compiler.command.program.file_name().is_some_and(|name| name.contains("clang"));
    match compiler.kind {
        ToolKind::Cl => ListingStyle::ShowIncludes {
            is_asked_for: call.args.iter().any(|word| word.get(1..) == Some("showIncludes")),
        },
        ToolKind::Nvcc => ListingStyle::Depfile { to_assembler: asks_assembler.then_some("-Xcompiler=-Xassembler,") },
        ToolKind::Gcc if !is_clang => ListingStyle::Depfile { to_assembler: asks_assembler.then_some("-Wa,") },
        _ => ListingStyle::ClangDriver,
    }
}

fn report(task: &Task, made: Made, size: Option<u64>) -> Result<()> {
    let Made { seconds, peak: memory, miss, .. } = made;
    let mut reports = task.call.sources.iter().map(|file| CompileReport {
        file: file.clone(),
        seconds,
        memory,
        size,
        miss: miss.clone(),
    });
    Ok(reports.try_for_each(|report| task.journal.write(&Entry::Finished(report)))?)
}
