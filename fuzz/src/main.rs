//! Feeds any bytes to the parsers of wheels: as an archive if they start like one, and else as a module.
#![no_main]

use std::{io::Cursor, sync::LazyLock};

use camino::Utf8PathBuf;
use spokeshave_wheel::{Expectations, Module, Secrets, Wheel, check};

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"PK") {
        as_wheel(bytes);
    } else if let Ok(Some(module)) = Module::read("c10.dll", Cursor::new(bytes)) {
        let card = "gfx90a:xnack+".parse().expect("a known card");
        std::hint::black_box((
            module.gpu_targets(),
            module.gpu_faults(),
            module.runs_on(&card),
            module.linkage.newest("GLIBC"),
        ));
    }
});

fn as_wheel(bytes: &[u8]) {
    let path = Utf8PathBuf::from_path_buf(FOLDER.path().join("a-1+gfx1201-py3-none-manylinux_2_17_x86_64.whl"))
        .expect("UTF-8");
    std::fs::write(&path, bytes).expect("room for a small file");
    let Ok(wheel) = Wheel::open_untrusted(&path) else { return };
    let Ok(inspection) = wheel.inspect() else { return };
    let secrets = Secrets { anyones: true, ..Secrets::default() };
    let expected = Expectations { recipe: None, libraries: Vec::new(), torch: Err(String::new()), secrets };
    std::hint::black_box(check(&wheel, &inspection, &expected).ok());
}
