//! The examples at the end of each `--help`.

/// Each begins with its command.
const EXAMPLES: &[&str] = &[
    "new bitarray --pypi bitarray",
    "new kernels --git ../kernels --rev v1.2.0 --torch 2.13.0+rocm10.0.0 --gfx gfx1201",
    "build --recipe sage1-rocm",
    "build --recipe sage2-gfx12 --python 3.12 --deadline 5h30m",
    "build --recipe sage2-gfx12 --for ComfyUI --install",
    "build --recipe diso --recipe gsplat --torch 2.13.0",
    "plan --recipe sage2-gfx12 --os windows",
    "lock --recipe kernels",
    "lock --recipe kernels --rev v1.3.0",
    "lock --rev latest",
    "outdated",
    "shell --recipe kernels --python 3.12",
    "shell --recipe kernels -- python setup.py build_ext",
    "patch --recipe kernels fix-wave-size",
    "check",
    "check --recipe kernels --fetch",
    "list --json",
    "doctor --recipe sage2-gfx12",
    "cache --prune 20G",
    "inspect ANY.whl --gpu gfx1201",
    "verify dist/NAME.whl --key maintainer.pub",
    "diff published.whl rebuilt.whl",
    "diff yesterday.json https://example.org/wheels",
    "reproduce dist/NAME.whl",
    "vendor --recipe sage1-rocm --out inputs.tar",
    "keygen --out maintainer",
    "sign dist/NAME.whl --key maintainer.key",
    "matrix --format github --missing-from https://example.org/wheels",
    "publish dist --to site",
    "publish dist --to s3://wheels/nightly --keep 3",
    "publish downloads --to site --foreign",
    "select sageattention --index https://example.org/wheels --install",
    "select --index https://example.org/wheels --python ComfyUI",
    "select flash-attn==2.8.4 --index https://example.org/wheels --key maintainer.pub --build --install",
    "schema recipe",
    "completions bash",
];
/// For the help of the program as a whole.
const FIRST_STEPS: [&str; 3] = ["build --recipe sage1-rocm", "new bitarray --pypi bitarray", "help build"];

pub(crate) fn attach(program: clap::Command) -> clap::Command {
    program.after_help(section(FIRST_STEPS.iter())).mut_subcommands(|command| {
        let own = section(EXAMPLES.iter().filter(|example| example.split(' ').next() == Some(command.get_name())));
        command.after_help(own)
    })
}

fn section<'a>(examples: impl Iterator<Item = &'a &'a str>) -> String {
    examples.fold("Examples:".to_owned(), |text, example| format!("{text}\n  spokeshave {example}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_and_every_example_parses() {
        let program = crate::command_line();
        for command in program.get_subcommands() {
            assert!(command.get_after_help().unwrap().to_string().contains("spokeshave"), "{command}");
        }
        for example in EXAMPLES {
            program.clone().try_get_matches_from(["spokeshave"].into_iter().chain(example.split(' '))).unwrap();
        }
    }
}
