//! The commands that clang's driver would run for a HIP compile, as `-###` prints them.

use spokeshave_host::raw_text;

use crate::{job::Task, rewrite::response};

/// The driver's commands, each with its program first.
pub(crate) struct DriverPlan {
    commands: Vec<Vec<String>>,
    /// What the driver itself has to say of the call.
    pub(super) warnings: String,
}

/// A plan whose shape we know: for each target the front end and the linker, then the bundler and the host's front end.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Passes<'a> {
    pub(super) devices: Vec<Device<'a>>,
    /// Without device passes, it has no bundler.
    pub(super) host: &'a [Vec<String>],
    /// The files that one command hands to the next. The driver names them at random.
    pub(super) temporary: Vec<&'a str>,
    pub(super) object: &'a str,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Device<'a> {
    /// With its features, as in `gfx90a:xnack-`.
    pub(super) target: &'a str,
    pub(super) commands: &'a [Vec<String>],
    pub(super) code: &'a str,
}

impl DriverPlan {
    /// `None` if the driver refuses the call, or does not answer as clang does.
    pub(crate) fn ask(task: &Task, args: &[String]) -> Option<Self> {
        // The answer has one command on each line.
        if args.iter().any(|word| word.contains(['\n', '\r'])) {
            return None;
        }
        let mut question = task.compiler.with_arguments(task.settings, args).ok()?;
        question.args.insert(0, "-###".to_owned());
        let answer = question.output().ok().filter(spokeshave_host::Output::success)?;
        Self::parse(&raw_text::from_bytes(&answer.stderr))
    }

    fn parse(answer: &str) -> Option<Self> {
        let (commands, others): (Vec<&str>, Vec<&str>) = answer.lines().partition(|line| line.starts_with(" \""));
        let warnings =
            others.iter().filter(|line| line.contains("warning: ")).map(|line| format!("{line}\n")).collect();
        let is_sound = !commands.is_empty() && !others.iter().any(|line| line.contains("error: "));
        is_sound.then(|| Self { commands: commands.into_iter().map(response::split_gnu).collect(), warnings })
    }

    /// The program of each command.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().filter_map(|command| Some(command.first()?.as_str()))
    }

    /// The device libraries that the driver has chosen.
    pub(crate) fn bitcode(&self) -> impl Iterator<Item = &String> {
        let pairs = self.commands.iter().flat_map(|command| command.windows(2));
        pairs.filter(|pair| pair[0].starts_with("-mlink-")).map(|pair| &pair[1])
    }

    pub(super) fn passes(&self) -> Option<Passes<'_>> {
        let has = |command: &[String], word: &str| command.iter().any(|own| own == word);
        // With `-fgpu-rdc` the targets' code is linked later. A recorded command line would have our `-###` in it.
        if self.commands.iter().flatten().any(|word| word == "-fgpu-rdc" || word.contains("-###")) {
            return None;
        }
        let (devices, host) = self.commands.split_at(self.commands.len().saturating_sub(2));
        let (front_end, bundler) = host.split_last()?;
        if !has(front_end, "-cc1") || has(front_end, "-fcuda-is-device") {
            return None;
        }
        let mut passes = Passes { devices: Vec::new(), host, temporary: Vec::new(), object: value(front_end, "-o")? };
        let Some(bundler) = bundler.first() else { return Some(passes) };

        let (bundle, inputs) = (value(bundler, "-output")?, values(bundler, "-input").skip(1));
        let names = value(bundler, "-targets")?.split(',').skip(1);
        for ((commands, code), name) in devices.chunks(2).zip(inputs).zip(names) {
            let [compiler, linker] = commands else { return None };
            let compiled = value(compiler, "-o")?;
            let is_chain = has(compiler, "-fcuda-is-device") && has(linker, compiled) && value(linker, "-o")? == code;
            passes.devices.extend(is_chain.then_some(Device { target: name.rsplit_once("--")?.1, commands, code }));
            passes.temporary.extend([compiled, code]);
        }
        passes.temporary.push(bundle);
        let is_whole =
            passes.devices.len() * 2 == devices.len() && values(bundler, "-input").count() == passes.devices.len() + 1;
        (is_whole && value(front_end, "-fcuda-include-gpubinary")? == bundle).then_some(passes)
    }
}

/// The values of an option, written as `-a VALUE` or `-a=VALUE`.
fn values<'a>(command: &'a [String], option: &'static str) -> impl DoubleEndedIterator<Item = &'a str> {
    command.iter().enumerate().filter_map(move |(position, word)| match word.strip_prefix(option)? {
        "" => command.get(position + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

fn value<'a>(command: &'a [String], option: &'static str) -> Option<&'a str> {
    values(command, option).next_back()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Shortened from clang 19's, with Windows' paths.
    const KNOWN: &str = r#"clang version 19.1.7
clang++: warning: argument unused during compilation: '-L.'
 "C:\\l\\clang.exe" "-cc1" "-fcuda-is-device" "-mlink-builtin-bitcode" "ocml.bc" "-DA=\"\$\"" "-o" "C:\\t\\k-1.o" "k.hip"
 "C:\\l\\lld.exe" "-shared" "-o" "C:\\t\\k-2.out" "C:\\t\\k-1.o"
 "C:\\l\\clang-offload-bundler.exe" "-targets=host-x86_64,hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-" "-input=NUL" "-input=C:\\t\\k-2.out" "-output=C:\\t\\k.hipfb"
 "C:\\l\\clang.exe" "-cc1" "-fcuda-include-gpubinary" "C:\\t\\k.hipfb" "-o" "k.obj" "k.hip"
"#;

    #[test]
    fn a_known_plan_gives_its_passes() {
        let plan = DriverPlan::parse(KNOWN).unwrap();
        let passes = plan.passes().unwrap();
        assert_eq!(
            passes.devices,
            [Device { target: "gfx90a:xnack-", commands: &plan.commands[..2], code: r"C:\t\k-2.out" }]
        );
        assert_eq!((passes.temporary, passes.object), (vec![r"C:\t\k-1.o", r"C:\t\k-2.out", r"C:\t\k.hipfb"], "k.obj"));
        assert_eq!(
            (plan.commands[0][5].as_str(), Vec::from_iter(plan.bitcode())),
            ("-DA=\"$\"", vec![&"ocml.bc".into()])
        );
        assert_eq!(plan.warnings.lines().count(), 1);
    }

    #[test]
    fn any_other_shape_is_left_to_the_driver() {
        let lines: Vec<&str> = KNOWN.lines().collect();
        let without = |line: usize| [&lines[..line], &lines[line + 1..]].concat().join("\n");
        let others = [without(2), without(3), without(4), without(5), format!("{KNOWN} \"strip\" \"-o\" \"k.obj\"")];
        for plan in others.into_iter().chain([KNOWN.replace("-shared", "-fgpu-rdc"), KNOWN.repeat(2)]) {
            assert_eq!(DriverPlan::parse(&plan).unwrap().passes(), None, "{plan}");
        }
    }
}
