//! The shim leaves what goes into a compiler, and what comes out of it, as it is.

use super::{MANY, SCRIPTED, hook, misses, scripted};
use crate::support::{PROGRAM, Shop, member, output, wheel_of};

const SCRIPT: &str = r#"
echo 'const char *name = NAME;' > name.c
gcc "-DNAME=\"$(printf 'caf\351')\"" -c name.c -o out/argument.object
printf -- '-DNAME=\\"caf\351\\"' > bytes.rsp; gcc @bytes.rsp -c name.c -o out/response.object
echo 'int plain;' > plain.c
echo 'int from_stdin;' | gcc -r plain.c -x c - -o out/stdin.object
echo 'int from_pipe;' | gcc -include /dev/stdin -c plain.c -o out/pipe.object
env -i PATH="$PATH" gcc -c plain.c -o homeless.o
gcc -fno-rtti -c plain.c -o warned.o 2> out/warning.txt
echo '-O2 -march=native' > native.rsp; printf '#ifdef __SSE3__\n#error tuned\n#endif\n' > native.c
gcc @native.rsp -c native.c
gcc @native.rsp -E native.c > /dev/null
"#;

#[test]
fn bytes_stdin_and_warnings_get_through_whether_or_not_the_cache_has_the_object() {
    let shop = scripted(Shop::new(), SCRIPTED, SCRIPT);
    let first = shop.build("--recipe scripted").remove(0);
    let expected: [(_, &[u8]); 5] = [
        ("argument.object", b"caf\xe9\0"),
        ("response.object", b"caf\xe9\0"),
        ("stdin.object", b"from_stdin"),
        ("pipe.object", b"from_pipe"),
        ("warning.txt", b"but not for C"),
    ];
    let again = shop.write("scripted/unrelated.h", "").build("--recipe scripted").remove(0);
    for (name, bytes) in expected {
        assert!(member(wheel_of(&again), name).windows(bytes.len()).any(|part| part == bytes), "{name}");
    }
    assert_eq!(
        (&first["compiles"]["cached"], &again["compiles"]["cached"]),
        (&0.into(), &5.into()),
        "{:?}",
        misses(&again)
    );
}

#[test]
fn output_comes_while_the_compiler_runs_and_does_not_fill_memory() {
    // The compiler waits until its first line has been read.
    let script = "gcc -c k.c 2>&1 | (read -r; touch seen; wc -c > out/count.txt)";
    let shop = scripted(super::shop(MANY), SCRIPTED, script);
    let wait = "for _ in $(seq 600); do [ -e seen ] || sleep 0.05; done";
    hook(&shop, "k.c", &format!("echo first; {wait}; [ -e seen ] && head -c 300000000 /dev/zero >&2"));
    let measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr); \
                   print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)";
    for round in ["compiled", "cached"] {
        shop.write("scripted/k.c", "").write("scripted/round.txt", round);
        // bubblewrap would keep its processes out of the count.
        let build = ["-c", measure, PROGRAM, "build", "--recipe", "scripted", "--sandbox", "none"];
        let peak: u64 = output(shop.command("python3").args(build)).parse().unwrap();
        let cell = shop.build("--recipe scripted").remove(0);
        assert_eq!(member(wheel_of(&cell), "count.txt"), b"300000000\n", "{round}");
        assert!(peak < 150, "{round}: {peak} MiB");
        hook(&shop, "k.c", "exit 1");
    }
}
