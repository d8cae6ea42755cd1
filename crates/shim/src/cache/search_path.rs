//! The folders in which a compiler looks for headers, those that do not exist included.

use std::collections::BTreeSet;

use camino::Utf8Path;
use spokeshave_digest::{KeyInput, key_list};
use spokeshave_recipe::{Os, ToolKind};

use super::{Uncached, command_line::CommandLine};
use crate::{
    compiler::Compiler,
    paths,
    protocol::Settings,
    rewrite::{
        arguments::{self, Argument},
        gnu::COMPILE_ONLY,
    },
    scratch,
};

const VARIABLES: [&str; 5] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "INCLUDE", "EXTERNAL_INCLUDE"];
/// Starts of flags that differ from file to file and move no folder, or with which a compiler cannot just preprocess.
const NOT_FOR_ASKING: &str = "-D -U -frandom-seed --frandom-seed -cuid --objdir-as-tempdir -gencode -include -imacros";

/// Where a call's search path is learnt from, besides its flags and variables.
pub(crate) enum SearchPath<'a> {
    /// The flags name every folder, as those of clang's front end do.
    InFlags,
    /// The compiler is asked, with the call's arguments. Nothing else shows its built-in folders, or a wrapper script's.
    Ask(&'a [String]),
}

impl SearchPath<'_> {
    pub(super) fn folders(
        &self,
        settings: &Settings,
        compiler: &Compiler,
        line: &CommandLine,
    ) -> Result<BTreeSet<String>, Uncached> {
        let lists = VARIABLES.iter().filter_map(|name| compiler.command.env.get(name));
        let listed = lists.flat_map(|list| paths::split_list(settings.os, list));
        let mut folders: BTreeSet<String> = line.search_folders().chain(listed).map(Into::into).collect();
        // On Windows a toolchain's own folders are in `INCLUDE`, or in an SDK whose digest is in the key.
        let has_own_folders = settings.os == Os::Linux || compiler.kind == ToolKind::Gcc;
        if let (Self::Ask(args), true) = (self, has_own_folders) {
            folders.extend(ask(settings, compiler, args)?);
        }
        Ok(folders)
    }
}

/// The answer is kept for the build's other calls with the same flags.
fn ask(settings: &Settings, compiler: &Compiler, args: &[String]) -> Result<Vec<String>, Uncached> {
    let mut question = compiler.command.clone().env("LC_ALL", "C");
    let mut empty = settings.scratch().join("empty");
    for argument in arguments::parse(compiler.kind, args.iter().cloned()) {
        let is_left_out = NOT_FOR_ASKING.split(' ').any(|start| argument.words()[0].starts_with(start));
        match argument {
            Argument::Source(file) => {
                empty.set_extension(Utf8Path::new(&file).extension().unwrap_or_default());
                question = question.arg(&empty);
            }
            _ if is_left_out || argument.output().is_some() || argument.is_flag(&COMPILE_ONLY) => {}
            _ => question = question.args(argument.words()),
        }
    }
    let question = question.arg("-E").args(match compiler.kind {
        ToolKind::Nvcc => &["-Xcompiler=-v"][..],
        ToolKind::Hipcc => &["-v", "--offload-host-only"],
        _ => &["-v"],
    });
    let variables = question.env.iter().filter(|(name, _)| *name != "_").map(|(name, value)| key_list![name, value]);
    let name = key_list![question.program.as_str(), question.cwd.as_str(), &question.args, KeyInput::list(variables)];
    let answer = scratch::remembered(settings, &name, || {
        fs_err::OpenOptions::new().create(true).append(true).open(&empty)?;
        Ok(question.output()?.stderr)
    })?;
    parse(&String::from_utf8_lossy(&answer))
        .ok_or_else(|| Uncached("the compiler does not tell its search path".to_owned()))
}

/// Reads what gcc and clang print for `-v`.
fn parse(answer: &str) -> Option<Vec<String>> {
    let (mut folders, mut is_in_list) = (Vec::new(), false);
    for line in answer.lines() {
        if let Some((_, quoted)) = line.strip_prefix("ignoring ").and_then(|rest| rest.split_once('"')) {
            folders.push(quoted.trim_end_matches('"').to_owned());
        } else if is_in_list && line.starts_with(' ') {
            folders.push(line[1..].to_owned());
        } else {
            is_in_list = line.ends_with("search starts here:");
        }
    }
    answer.contains("End of search list.").then_some(folders)
}
