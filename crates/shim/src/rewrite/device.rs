//! The flags of GPU compilers: the cell's targets in place of the project's, and a fixed seed for each file.

use camino::Utf8Path;
use spokeshave_recipe::ToolKind;
use spokeshave_recipe::{GpuTarget, TargetSet};

use super::arguments::Argument;
use super::call::SEED_MACRO;

const HIP_TARGET_OPTIONS: [&str; 3] = ["--offload-arch", "--amdgpu-target", "--cuda-gpu-arch"];
const NVCC_TARGET_OPTIONS: [&str; 6] =
    ["-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code"];

/// Returns the targets that the project had named.
pub(crate) fn set_targets(kind: ToolKind, arguments: &mut Vec<Argument>, targets: &TargetSet) -> TargetSet {
    let options: &[&str] = if kind == ToolKind::Nvcc { &NVCC_TARGET_OPTIONS } else { &HIP_TARGET_OPTIONS };
    let values = arguments.iter().filter_map(|argument| argument.value_of(options));
    let mut asked: Vec<String> =
        values.flat_map(|value| value.split([',', ';', '=', '[', ']', '"'])).map(Into::into).collect();
    asked.sort();
    asked.dedup();
    arguments.retain(|argument| argument.value_of(options).is_none());
    if kind == ToolKind::Nvcc {
        // Each nvcc thread costs as much memory as a whole compile, on top of the jobs that run side by side.
        arguments.retain(|argument| argument.value_of(&["-t", "--threads"]).is_none());
        arguments.extend(targets.iter().map(|target| gencode(target, &asked)));
    } else {
        arguments.extend(targets.iter().flat_map(|target| offload_archs(target, &asked)));
    }
    asked.iter().filter_map(|word| word.replace("compute_", "sm_").split(':').next()?.parse().ok()).collect()
}

/// If the project asks for `90a` and the cell says `90`, `90a` stays, because the project's code uses its instructions.
fn gencode(target: &GpuTarget, asked: &[String]) -> Argument {
    let asked = asked.iter().filter_map(|word| word.strip_prefix("sm_")?.parse::<GpuTarget>().ok());
    let special = asked.filter(|asked| asked.same_processor(target)).max();
    let plain = matches!(target, GpuTarget::Sm { suffix: None, .. });
    let number = special.as_ref().filter(|_| plain).unwrap_or(target).bare();
    Argument::Flag(format!("-gencode=arch=compute_{number},code=sm_{number}"))
}

/// Keeps the features, such as `:xnack-`, that the project gave this target.
fn offload_archs(target: &GpuTarget, asked: &[String]) -> Vec<Argument> {
    let name = target.to_string();
    let mut spellings: Vec<&String> = asked.iter().filter(|word| word.starts_with(&format!("{name}:"))).collect();
    if spellings.is_empty() {
        spellings.push(&name);
    }
    spellings.iter().map(|spelling| Argument::Flag(format!("--offload-arch={spelling}"))).collect()
}

/// Without a seed, clang derives a file's id from the whole command line, and nvcc from its process id.
pub(crate) fn set_identity(kind: ToolKind, arguments: &mut Vec<Argument>, seed: u64, header: Option<&Utf8Path>) {
    let own_names = || Argument::Flag("--objdir-as-tempdir".to_owned());
    let flags = match (kind, header) {
        // nvcc 13.2 overflows a buffer on a longer seed.
        (ToolKind::Nvcc, None) => vec![own_names(), Argument::Flag(format!("--frandom-seed={}", seed & 0xFFFF_FFFF))],
        (ToolKind::Nvcc, Some(header)) => vec![
            own_names(),
            Argument::Flag(format!("{SEED_MACRO}spokeshave_seed_{seed}")),
            Argument::Pair("-include".to_owned(), header.to_string()),
        ],
        _ => vec![Argument::Flag(format!("-cuid={seed:08x}"))],
    };
    arguments.retain(|argument| argument.value_of(&["-cuid", "--frandom-seed", "-frandom-seed"]).is_none());
    arguments.extend(flags);
}

/// Keeps the time out of a Windows object or DLL. clang's flag is its spelling of `/Brepro`.
pub(crate) fn without_time_stamps(kind: ToolKind, only_links: bool) -> &'static str {
    match kind {
        ToolKind::Nvcc if only_links => "-Xlinker=/Brepro",
        ToolKind::Nvcc => "-Xcompiler=/Brepro",
        _ => "-mno-incremental-linker-compatible",
    }
}
