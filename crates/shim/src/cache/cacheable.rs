//! Decides whether a call's only output is an object that can be cached, and which arguments affect that object.

use camino::Utf8Path;
use spokeshave_recipe::ToolKind;

use crate::rewrite::{
    arguments::{self, Argument},
    gnu::COMPILE_ONLY,
    msvc,
};

/// Prefixes of flags that write further files, or read files that no dependency list shows.
const UNCACHEABLE: &str = "-gsplit-dwarf --coverage -ftest-coverage -fprofile- -fauto-profile -save-temps --save-temps \
    -keep --keep -fstack-usage -fdump- -ftime-trace -fsave-optimization-record -fmodule -include-pch -Winvalid-pch \
    -fpch- -Wp,-M -Wa,-a -MJ -odir --output-directory /Yc /Yu -Yc -Yu /FA -FA";
const WRITES_DEPENDENCIES: [&str; 4] =
    ["-MD", "-MMD", "--generate-dependencies-with-compile", "--generate-nonsystem-dependencies-with-compile"];
const DEPENDENCY_FILE: [&str; 2] = ["-MF", "--dependency-output"];
const DEPENDENCY_TARGET: [&str; 2] = ["-MT", "-MQ"];

/// A compile of one source file to one object.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Cacheable {
    pub(crate) source: String,
    pub(crate) object: String,
    /// The call, less the project's own flags for a dependency file.
    pub(crate) args: Vec<String>,
    /// Those of `args` that decide the object's bytes.
    pub(crate) deciding: Vec<String>,
    /// The dependency file that the project asked for, and its rule's target.
    pub(crate) depfile: Option<(String, String)>,
}

impl Cacheable {
    pub(crate) fn of(kind: ToolKind, args: &[String]) -> Option<Self> {
        let refused = |word: &String| UNCACHEABLE.split_whitespace().any(|start| word.starts_with(start));
        let found = match kind {
            _ if args.iter().any(refused) => None,
            // cl lists its headers only in localised messages, and GPU kernels are not compiled by cl itself.
            ToolKind::Cl | ToolKind::Link => None,
            ToolKind::ClangCl => msvc::lone_compile(args).map(|(source, object)| Self {
                source,
                object,
                args: args.to_vec(),
                deciding: args.to_vec(),
                depfile: None,
            }),
            ToolKind::Gcc | ToolKind::Hipcc | ToolKind::Nvcc => Self::of_gnu_style(kind, args),
        };
        // No dependency list shows the files of an assembler's `.include`.
        found.filter(|call| !call.source.to_lowercase().ends_with(".s") && !call.object.starts_with("/dev/"))
    }

    fn of_gnu_style(kind: ToolKind, args: &[String]) -> Option<Self> {
        let mut arguments = arguments::parse(kind, args.iter().cloned());
        let mut files = arguments.iter().filter(|argument| match argument {
            Argument::Input(file) => !file.starts_with('@'),
            other => matches!(other, Argument::Source(_)),
        });
        let (Some(Argument::Source(source)), None) = (files.next().cloned(), files.next()) else { return None };
        let has = |flags: &[&str]| arguments.iter().any(|argument| argument.is_flag(flags));
        let value = |names: &[&str]| arguments.iter().rev().find_map(|argument| argument.value_of(names));
        let is_joined = |argument: &Argument| matches!(argument, Argument::Flag(flag) if ["-o", "-MF", "-MT"].iter().any(|start| flag.starts_with(start)));
        if !has(&COMPILE_ONLY) || has(&["-S"]) || (kind == ToolKind::Gcc && arguments.iter().any(is_joined)) {
            return None;
        }
        let by_default = format!("{}.o", Utf8Path::new(&source).file_stem()?);
        let object = arguments.iter().rev().find_map(Argument::output).map_or(by_default, Into::into);
        let depfile = has(&WRITES_DEPENDENCIES).then(|| {
            let beside = Utf8Path::new(&object).with_extension("d").into_string();
            (
                value(&DEPENDENCY_FILE).map_or(beside, Into::into),
                value(&DEPENDENCY_TARGET).unwrap_or(&object).to_owned(),
            )
        });
        arguments.retain(|argument| {
            let names = [DEPENDENCY_FILE, DEPENDENCY_TARGET].concat();
            !argument.is_flag(&WRITES_DEPENDENCIES)
                && !argument.is_flag(&["-MP"])
                && argument.value_of(&names).is_none()
        });
        let args = arguments::words(&arguments);
        // gcc keeps the object's path out of the object.
        arguments.retain(|argument| kind != ToolKind::Gcc || argument.output().is_none());
        Some(Self { source, object, args, deciding: arguments::words(&arguments), depfile })
    }

    /// Whether the object gets debug information, which records the folder that the compiler ran in.
    pub(crate) fn records_folder(&self) -> bool {
        let is_debug = |piece: &str| match piece.strip_prefix("-g") {
            Some(rest) => !["encode", "pu-", "no-", "0"].iter().any(|other| rest.starts_with(other)),
            None => ["-G", "--debug", "-debug", "--device-debug", "/Z7", "-Z7", "/Zi", "-Zi"].contains(&piece),
        };
        self.deciding
            .iter()
            .any(|word| word.starts_with('@') || word.split([',', '=', ':', ' ', '"', '\'']).any(is_debug))
    }
}

#[cfg(test)]
mod tests {
    use spokeshave_recipe::ToolKind::{Cl, ClangCl, Gcc, Nvcc};

    use super::*;

    fn of(kind: ToolKind, line: &str) -> Option<Cacheable> {
        Cacheable::of(kind, &line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_projects_dependency_file_and_gccs_output_decide_nothing() {
        let call = of(Gcc, "-MMD -MF b/a.o.d -O2 -c a.c -o b/a.o").unwrap();
        assert_eq!((call.args.join(" "), call.deciding.join(" ")), ("-O2 -c a.c -o b/a.o".into(), "-O2 -c a.c".into()));
        assert_eq!(call.depfile, Some(("b/a.o.d".into(), "b/a.o".into())));
        let call = of(Nvcc, "--generate-dependencies-with-compile --dependency-output k.d -c k.cu -o k.o").unwrap();
        assert_eq!(call.deciding.join(" "), "-c k.cu -o k.o");
        assert_eq!(of(ClangCl, r"/c /Tpk.cpp /Fob\k.obj").unwrap().object, r"b\k.obj");
    }

    #[test]
    fn calls_with_other_products_or_unlisted_inputs_are_not_kept() {
        for line in ["a.c -o a", "-c a.c b.c", "-c a.S", "-c a.c -gsplit-dwarf", "-c a.c -o /dev/null", "-c a.c -oa.o"]
        {
            assert_eq!(of(Gcc, line), None, "{line}");
        }
        assert_eq!([of(Cl, "/c a.c /Foa.obj"), of(ClangCl, r"/c a.c /Fob\")], [None, None]);
    }

    #[test]
    fn only_debug_information_ties_an_object_to_its_folder() {
        let records = |flags: &str| of(Nvcc, &format!("-c k.cu {flags}")).unwrap().records_folder();
        assert!(records("-g") && records("-Xcompiler=-O2,-ggdb") && records("-G"));
        assert!(!records("-lineinfo -gencode=arch=compute_90,code=sm_90 -g0"));
    }
}
