//! Builds the catalogue into the binary, so that it works outside a checkout.

use std::{error::Error, fmt::Write, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut table = String::from("&[\n");
    for folder in ["patches", "recipes", "toolchains", "crates/build/released-toolchains"] {
        println!("cargo::rerun-if-changed=../../{folder}");
        for entry in walkdir::WalkDir::new(top.join(folder)).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                let name = entry.path().strip_prefix(&top)?.to_string_lossy().replace('\\', "/");
                writeln!(
                    table,
                    "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {name:?}))),"
                )?;
            }
        }
    }
    let out = std::env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?;
    Ok(std::fs::write(Path::new(&out).join("catalogue.rs"), table + "]")?)
}
