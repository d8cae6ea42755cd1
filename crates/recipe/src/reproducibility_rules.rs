//! The numbered sets of rules that decide a wheel's bytes.
//!
//! New builds use [`Rules::NEWEST`], and `reproduce` uses the set that the provenance names. A released set never
//! changes. To change any wheel's bytes, add a field here, give the released sets today's behaviour, and give the
//! newest set the new one. What all sets have in common, such as the flags that the shim adds, has no field yet. The
//! tests rebuild wheels of each released set, and fail if their bytes move.

use spokeshave_digest::Sha256;

use crate::{platform::Os, problem::Problem};

/// One numbered set of spokeshave's own choices that reach a wheel's bytes.
#[derive(Debug)]
pub struct Rules {
    /// What provenance records.
    pub number: u32,
    /// The time of every source file, header and wheel member, in seconds since 1970.
    pub epoch: u64,
    linux_build_path: &'static str,
    windows_build_path: &'static str,
    /// Variables that every build gets, on both systems.
    pub variables: &'static [(&'static str, &'static str)],
    /// Flags that the shim drops from each compiler's command line.
    pub dropped_flags: &'static [&'static str],
    /// Makes a compile's random seed from the names of its source and object.
    pub seed: fn(&[u8]) -> u64,
    /// Calls with the same file names, in two folders or with other flags, still get seeds of their own.
    pub seeds_tell_calls_apart: bool,
    /// The shim also edits the flags in response files, and those that one compiler hands on to another.
    pub edits_nested_flags: bool,
    /// `cl /Z7` always gets `/showIncludes`.
    pub lists_headers_with_z7: bool,
    /// A GPU compile's dependency file is named after the project's object, and not after the shim's.
    pub names_dependency_files: bool,
    /// CMake starts its compilers through the shim, wherever they are.
    pub launches_from_cmake: bool,
    /// The build backend is called directly. Otherwise pip calls it.
    pub calls_backend_directly: bool,
    /// An installed ROCm's device bitcode is one of the recorded tools.
    pub records_device_libraries: bool,
    /// A member that the build backend marked as executable stays so, whatever its first bytes.
    pub keeps_executable_bits: bool,
    /// A line of WHEEL such as `Tag: py2.py3-none-any` becomes one line for each tag.
    pub expands_tag_lines: bool,
    /// versioneer, pbr and some other tools get the recipe's version, as setuptools-scm does under all rules.
    pub supplies_git_versions: bool,
    /// A link out of a `path` source is replaced by what it leads to, which the tree digest then covers.
    pub follows_links_out: bool,
    /// A ROCm in `/usr` is shown as AMD lays one out, without the system's other headers and libraries.
    pub separates_system_rocm: bool,
    /// Toolchain `cuda` has a `libcuda.so` to link against.
    pub supplies_driver_stub: bool,
    /// Microsoft's librarian gets `/Brepro`, as its linker does.
    pub edits_librarian: bool,
    /// A sandbox shows the build a fixed `/proc/cpuinfo`, of a processor with only x86-64's first instructions.
    pub shows_baseline_cpu: bool,
    /// The machine's compilers reach the shim under all of their names, such as `gcc-12`. gcc and clang also drop
    /// [`Rules::dropped_flags`] themselves, for the calls that pass the shim by.
    pub shims_every_compiler_name: bool,
    /// A locked sdist is refused if, once built, it requires what the lock lacks.
    pub checks_sdists_requirements: bool,
    /// A file that a patch changes is dated after [`Rules::epoch`], so that what is generated from it is made again.
    pub dates_patched_files_later: bool,
    /// A `path` source holds the files that git lists, and no product of an earlier build.
    pub lists_path_source_as_git: bool,
    /// A file is added to a wheel as a licence only if it is a licence's text.
    pub adds_only_licence_texts: bool,
    /// Part of every cached object's key. Raise it with a change that reaches objects but not their flags, such as
    /// a new locale. Other changes must not cost users their cache.
    pub object_generation: u32,
    /// The deflate level of every wheel member.
    pub compression_level: i32,
    /// Members are deflated in independent chunks of this many bytes.
    pub compression_chunk: u64,
    /// The `format` of the record inside a wheel.
    pub record_format: u32,
    /// Tools that the record leaves out, so that equal modules make equal wheels.
    pub unrecorded_tools: &'static [&'static str],
    /// The targets that each GPU family name stands for, in recipes and in version labels.
    pub gpu_families: &'static [(&'static str, &'static [&'static str])],
}

impl Rules {
    /// Released in 0.1.0. Never edit it.
    pub const ONE: &Self = &Self {
        number: 1,
        // 2020-01-01, well inside what ZIP and Windows can hold.
        epoch: 1_577_836_800,
        linux_build_path: "/var/tmp/spokeshave",
        // Short, because MSVC stops at 260 characters, and not where a user would clone this repository.
        windows_build_path: r"C:\shave",
        variables: &[
            ("LC_ALL", "C.UTF-8"),
            ("TZ", "UTC"),
            ("USER", "builder"),
            ("LOGNAME", "builder"),
            ("PYTHONHASHSEED", "0"),
            ("PYTHONNOUSERSITE", "1"),
            ("PYTHONUNBUFFERED", "1"),
            ("PYTHONUTF8", "1"),
            ("PIP_NO_INDEX", "1"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            ("TORCH_NO_COMPILER_WRAPPER", "1"),
        ],
        dropped_flags: &["-march=native", "-mtune=native", "-mcpu=native"],
        seed: |names| crc32fast::hash(names).into(),
        seeds_tell_calls_apart: false,
        edits_nested_flags: false,
        lists_headers_with_z7: false,
        names_dependency_files: false,
        launches_from_cmake: false,
        calls_backend_directly: false,
        records_device_libraries: false,
        supplies_git_versions: false,
        follows_links_out: false,
        separates_system_rocm: false,
        supplies_driver_stub: false,
        edits_librarian: false,
        shows_baseline_cpu: false,
        shims_every_compiler_name: false,
        checks_sdists_requirements: false,
        dates_patched_files_later: false,
        lists_path_source_as_git: false,
        adds_only_licence_texts: false,
        keeps_executable_bits: false,
        expands_tag_lines: false,
        object_generation: 1,
        compression_level: 6,
        compression_chunk: 1 << 20,
        record_format: 1,
        // Neither Python's patch release nor an unused C++ compiler changes a module.
        unrecorded_tools: &["python", "c++"],
        gpu_families: &[
            ("gfx101x", &["gfx1010", "gfx1011", "gfx1012"]),
            ("gfx103x", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
            ("gfx110x", &["gfx1100", "gfx1101", "gfx1102", "gfx1103"]),
            ("gfx115x", &["gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
            ("gfx120x", &["gfx1200", "gfx1201"]),
        ],
    };

    /// Released in 0.2.0. Never edit it. A field that is not listed is as in set 1.
    pub const TWO: &Self = &Self {
        number: 2,
        // Among a few thousand files, two CRCs are too likely to be equal.
        seed: |names| u64::from_str_radix(Sha256::of(names).short(16), 16).unwrap_or_default(),
        seeds_tell_calls_apart: true,
        edits_nested_flags: true,
        lists_headers_with_z7: true,
        names_dependency_files: true,
        launches_from_cmake: true,
        calls_backend_directly: true,
        records_device_libraries: true,
        supplies_git_versions: true,
        follows_links_out: true,
        separates_system_rocm: true,
        supplies_driver_stub: true,
        edits_librarian: true,
        keeps_executable_bits: true,
        expands_tag_lines: true,
        ..*Self::ONE
    };

    /// Not yet released, so changes of bytes go here. A field that is not listed is as in set 2.
    pub const THREE: &Self = &Self {
        number: 3,
        shows_baseline_cpu: true,
        shims_every_compiler_name: true,
        checks_sdists_requirements: true,
        dates_patched_files_later: true,
        lists_path_source_as_git: true,
        adds_only_licence_texts: true,
        ..*Self::TWO
    };

    /// The set of new builds.
    pub const NEWEST: &Self = Self::THREE;

    /// Oldest first.
    pub const ALL: &[&Self] = &[Self::ONE, Self::TWO, Self::THREE];

    /// The set that a provenance statement names.
    pub fn numbered(number: u32) -> Result<&'static Self, Problem> {
        Self::ALL.iter().copied().find(|rules| rules.number == number).ok_or_else(|| {
            let known = Self::NEWEST.number;
            let message =
                format!("the wheel was built under set {number} of the rules, and this release knows 1 to {known}");
            Problem::new(message, "upgrade spokeshave")
        })
    }

    /// The time of the files that a cell's patch changes, if [`Rules::dates_patched_files_later`]. The first is number 1.
    pub fn patch_time(&self, number: u64) -> u64 {
        // A minute is more than any file system or archive rounds away.
        self.epoch + 60 * number
    }

    /// The folder that every build runs in. Compilers write it into their output, so it is the same on all machines.
    pub fn build_path(&self, os: Os) -> &'static str {
        match os {
            Os::Linux => self.linux_build_path,
            Os::Windows => self.windows_build_path,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Document, Recipe, TargetSet};

    /// A later set, in which one family has gained a card.
    const LATER: &Rules =
        &Rules { number: 99, gpu_families: &[("gfx120x", &["gfx1250", "gfx1200", "gfx1201"])], ..*Rules::NEWEST };

    #[test]
    fn a_family_grows_only_under_the_rules_that_say_so_and_both_sets_keep_its_name() {
        let text = "format = 1\npackage = { name = 'a', version = '1' }\nsource.path = 'a'\n\
                    matrix = { python = '3.12', gfx = 'gfx120x' }";
        let targets = |rules| {
            let file = Document { name: "a.toml".to_owned(), text: text.to_owned() };
            Recipe::parse(rules, "a", file).unwrap().matrix.gfx[0].clone()
        };
        let [old, new] = [Rules::ONE, LATER].map(targets);
        assert_eq!([&old, &new].map(TargetSet::to_string), ["gfx1200, gfx1201", "gfx1200, gfx1201, gfx1250"]);
        assert_eq!([&old, &new].map(|set| set.label_under(LATER)), ["gfx120x"; 2]);
        assert_eq!(new.label_under(Rules::ONE), "gfx1200.gfx1201.gfx1250");
    }

    #[test]
    fn a_later_set_asks_for_an_upgrade() {
        assert_eq!(Rules::numbered(1).unwrap().number, 1);
        assert_eq!(Rules::numbered(Rules::NEWEST.number + 1).unwrap_err().help, "upgrade spokeshave");
    }
}
