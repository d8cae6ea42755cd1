use camino::Utf8Path;
use spokeshave_recipe::{
    Os, Rules,
    ToolKind::{self, Gcc, Hipcc, Nvcc},
};

use super::*;
use crate::protocol::{Budget, Settings};

pub(crate) fn settings(os: Os, root: &str, python_headers: &str, targets: &str, rules: &str) -> Settings {
    Settings {
        rules: Rules::NEWEST,
        os,
        root: root.into(),
        tools: Vec::new(),
        python: "3.12".parse().unwrap(),
        python_headers: python_headers.into(),
        path_maps: Vec::new(),
        targets: targets.parse().unwrap_or_default(),
        torch: None,
        seed_header: None,
        flag_rules: serde_json::from_str(rules).unwrap(),
        budget: Budget::default(),
        out_of_memory: Vec::new(),
        history: "".into(),
        caching: None,
        shard: None,
        sampling: None,
    }
}

pub(crate) fn context<'a>(settings: &'a Settings, kind: ToolKind, cwd: &'a str) -> Context<'a> {
    Context { settings, kind, cwd: cwd.into(), earlier_calls: &|_| 0, on_rule: &|_| () }
}

/// The calls for a command line, with seeds as `N`.
fn calls(kind: ToolKind, targets: &str, rules: &str, line: &str) -> Vec<String> {
    let settings = settings(Os::Linux, "/r", "/home/me/py/include/python3.12", targets, rules);
    let words: Vec<String> = line.split(' ').map(Into::into).collect();
    let calls =
        plan(&context(&settings, kind, "/r/src"), &without_dropped_flags(settings.rules, &words)).unwrap_or_default();
    calls.iter().map(|call| call.args.join(" ")).collect()
}

fn masked(kind: ToolKind, targets: &str, rules: &str, line: &str) -> Vec<String> {
    let mask = |word: &str| match word.split_once("seed=").or(word.split_once("cuid=")) {
        Some(_) => "SEED".to_owned(),
        None if word.starts_with("/r/obj/") => format!("OBJ/{}", word.rsplit('/').next().unwrap()),
        None => word.to_owned(),
    };
    calls(kind, targets, rules, line)
        .iter()
        .map(|call| call.split(' ').map(mask).collect::<Vec<_>>().join(" "))
        .collect()
}

/// Each line that starts with `$` names a system, a compiler, targets and a command line. What the release ran follows.
#[test]
fn under_rules_1_every_argument_is_as_release_0_1_0_gave_it() {
    let released = include_str!("../../../spokeshave/tests/fixtures/release-0.1.0/shim-arguments.txt");
    let flag_rules = r#"[{"files": "ruled/*", "targets": "gfx1201", "remove": ["-std*"], "add": ["-DRULED"]}]"#;
    let cases: Vec<&str> = released.split("$ ").skip(1).collect();
    assert_eq!(cases.len(), 21);
    for case in cases {
        let (call, expected) = case.split_once('\n').unwrap();
        let (head, line) = call.split_once(" | ").unwrap();
        let [os, kind, targets] = head.split(' ').collect::<Vec<_>>().try_into().unwrap();
        let (os, kind) = (os.parse::<Os>().unwrap(), serde_json::from_value(kind.into()).unwrap());
        let root = Utf8Path::new(Rules::ONE.build_path(os));
        let settings = Settings {
            rules: Rules::ONE,
            path_maps: vec![("/sdk".into(), os.join(root, "sdk"))],
            ..settings(os, root.as_str(), "/py/include/python3.12", targets, flag_rules)
        };
        let words = without_dropped_flags(Rules::ONE, &line.split(' ').map(Into::into).collect::<Vec<_>>());
        let ran: Vec<String> = match plan(&context(&settings, kind, os.join(root, "src").as_str()), &words) {
            Some(calls) => calls.iter().map(|call| call.args.join(" ")).collect(),
            None => vec![words.join(" ")],
        };
        assert_eq!(ran, expected.lines().collect::<Vec<_>>(), "{call}");
    }
}

#[test]
fn queries_and_probes_pass_through() {
    for line in ["--version", "-v", "-dumpfullversion -dumpversion", "-E a.c", "-c build/CMakeFiles/CMakeScratch/t/a.c"]
    {
        assert!(calls(Gcc, "", "[]", line).is_empty(), "{line}");
    }
}

#[test]
fn python_paths_lose_their_version_and_native_tuning_goes() {
    let line = "-I/home/me/py/include/python3.12 -I /r/env/lib/python3.12/site-packages/t -march=native -c a.c -o a.o";
    assert_eq!(masked(Gcc, "", "[]", line), ["-I/r/include -I /r/env/lib/python/site-packages/t -c a.c -o a.o SEED"]);
}

#[test]
fn every_spelling_of_an_outside_runpath_is_dropped() {
    let spellings = "-Wl,-rpath,/py/lib -Wl,--rpath=/py/lib -Wl,-R/py/lib -Wl,-rpath -Wl,/py/lib -rpath /py/lib \
                     -Xlinker -rpath -Xlinker /py/lib -Wl,-O1,-rpath,$ORIGIN:/py/lib,-rpath-link,/x -Wl,-rpath,/r/src/b:/usr/x::";
    assert_eq!(
        calls(Gcc, "", "[]", &format!("-shared a.o {spellings}")),
        ["-shared a.o -Wl,-O1,-rpath=$ORIGIN,-rpath-link,/x -Wl,-rpath=/r/src/b:/usr/x::"]
    );
}

#[test]
fn nvcc_gets_the_cells_targets_in_order() {
    let line = "-c k.cu -o k.o -gencode arch=compute_75,code=sm_75 -gencode=arch=compute_90a,code=sm_90a --threads 4 -arch=native";
    assert_eq!(
        masked(Nvcc, "120 90", "[]", line),
        ["-c k.cu -o OBJ/k.o -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_120,code=sm_120 \
          --objdir-as-tempdir SEED"]
    );
}

#[test]
fn a_hip_call_that_compiles_and_links_is_split() {
    let line = "--offload-arch=native --offload-arch=gfx90a:xnack- -O3 --shared -o x.so a.hip b.hip c.o";
    let targets = "--offload-arch=gfx1201 --offload-arch=gfx90a:xnack-";
    assert_eq!(
        masked(Hipcc, "gfx90a gfx1201", "[]", line),
        [
            format!("-O3 a.hip -c -o OBJ/a.o {targets} SEED"),
            format!("-O3 b.hip -c -o OBJ/b.o {targets} SEED"),
            format!("-O3 --shared -o x.so OBJ/a.o OBJ/b.o c.o {targets}"),
        ]
    );
}

#[test]
fn a_seed_follows_the_files_but_not_the_python() {
    let call = |line| calls(Hipcc, "gfx1201", "[]", line);
    let usual = call("-c a.hip -o build/temp.linux-x86_64-cpython-312/a.o");
    assert_eq!(usual, call("-c a.hip -o /r/src/build/temp.linux-x86_64-/a.o"));
    assert_ne!(usual, call("-c a.hip -o build/temp.linux-x86_64-cpython-312/a_half.o"));
}

#[test]
fn a_dependency_file_is_named_after_the_projects_object() {
    assert_eq!(
        masked(Hipcc, "gfx1201", "[]", "-MD -c a.hip -o b/a.o"),
        ["-MD -c a.hip -o OBJ/a.o -MF b/a.d -MQ b/a.o --offload-arch=gfx1201 SEED"]
    );
}

#[test]
fn no_two_calls_share_a_seed_or_an_object_path() {
    let settings = settings(Os::Linux, "/r", "/py", "gfx1201", "[]");
    let seed_and_path = |cwd, source: &str, earlier: usize| {
        let context = Context { earlier_calls: &|_| earlier, ..context(&settings, Hipcc, cwd) };
        let call = plan(&context, &["-c".to_owned(), source.to_owned()]).unwrap().remove(0);
        [call.args.last().unwrap().clone(), call.object.unwrap().parent().unwrap().to_string()]
    };
    // The last two names have the same CRC.
    let calls = [("/r/src/a", "../k.hip", 0), ("/r/src/b", "../k.hip", 0), ("/r/src/b", "../k.hip", 1)];
    let calls = calls.into_iter().chain([("/r/src", "plumless.hip", 0), ("/r/src", "buckeroo.hip", 0)]);
    let all: std::collections::BTreeSet<_> =
        calls.flat_map(|(cwd, file, earlier)| seed_and_path(cwd, file, earlier)).collect();
    assert_eq!(all.len(), 10);
}

#[test]
fn rules_change_only_their_files() {
    let rules = r#"[{"files": "csrc/*sm90*", "targets": "90a", "remove": ["-std=*"], "add": ["-std=c++20"]}]"#;
    assert_eq!(
        masked(Nvcc, "80 90", rules, "-std=c++17 -c /r/src/csrc/q_sm90.cu"),
        [
            "-c /r/src/csrc/q_sm90.cu -o OBJ/q_sm90.o -gencode=arch=compute_90a,code=sm_90a --objdir-as-tempdir SEED -std=c++20"
        ]
    );
    assert!(masked(Nvcc, "80 90", rules, "-std=c++17 -c csrc/q.cu")[0].contains("sm_80 -gencode=arch=compute_90,"));
}

#[test]
fn nvccs_seed_has_32_bits() {
    for file in 0..20 {
        let call = calls(ToolKind::Nvcc, "90", "[]", &format!("-c {file}.cu")).remove(0);
        let seed = call.split(' ').find_map(|word| word.strip_prefix("--frandom-seed=")).unwrap();
        assert!(seed.parse::<u32>().is_ok(), "{call}");
    }
}
