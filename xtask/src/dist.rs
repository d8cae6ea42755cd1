//! A wheel that holds the program as a script, so that pip can install it without Rust.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_recipe::Rules;
use spokeshave_wheel::{Normalize, Wheel, normalize_under};
use zip::write::SimpleFileOptions;

use crate::repository::{Repository, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// 1980-01-01, the earliest time that ZIP can hold.
const EPOCH: u64 = 315_532_800;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the wheel goes [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
}

#[expect(clippy::print_stdout, reason = "the path is the chore's result")]
pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    let host = &repository.host;
    let build =
        ["build", "--locked", "--release", "--package", "spokeshave", "--message-format=json-render-diagnostics"];
    eprintln!("compiling the release build");
    let messages = repository.command("cargo")?.args(build).read()?;
    let program = messages.lines().rev().find_map(|line| {
        serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str().map(Utf8PathBuf::from)
    });
    let scratch = host.store.temp_dir()?;
    let raw = pack(&program.ok_or("cargo named no program")?, scratch.path())?;

    let out = args.out.as_ref().map_or_else(|| repository.top.join("target/dist"), |out| host.cwd.join(out));
    fs_err::create_dir_all(&out)?;
    let options = Normalize {
        version: None,
        rename: None,
        requires: Vec::new(),
        platform: Wheel::open(&raw)?.inspect()?.linux_tag(),
        licenses: [("LICENSE".to_owned(), fs_err::read(repository.top.join("LICENSE"))?)].into(),
        dist_info_files: [].into(),
        epoch: EPOCH,
        threads: host.cores,
    };
    println!("{}", normalize_under(Rules::NEWEST, &raw, &options, &out)?.path);
    Ok(())
}

/// Writes a raw wheel. Normalising then fills in RECORD, and the manylinux tag that the program's symbols allow.
fn pack(program: &Utf8Path, folder: &Utf8Path) -> Result<Utf8PathBuf> {
    let tag = if cfg!(windows) { "py3-none-win_amd64" } else { "py3-none-linux_x86_64" };
    let (stem, name) = (format!("spokeshave-{VERSION}"), program.file_name().unwrap_or_default());
    let metadata = format!(
        "Metadata-Version: 2.4\nName: spokeshave\nVersion: {VERSION}\n\
         Summary: Builds reproducible GPU wheels from TOML recipes\nLicense-Expression: {}\n",
        env!("CARGO_PKG_LICENSE")
    );
    let members = [
        (format!("{stem}.data/scripts/{name}"), fs_err::read(program)?),
        (format!("{stem}.dist-info/METADATA"), metadata.into()),
        (format!("{stem}.dist-info/WHEEL"), format!("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n").into()),
        (format!("{stem}.dist-info/RECORD"), Vec::new()),
    ];
    let raw = folder.join(format!("{stem}-{tag}.whl"));
    let mut archive = zip::ZipWriter::new(fs_err::File::create(&raw)?);
    for (path, bytes) in members {
        archive.start_file(path, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))?;
        archive.write_all(&bytes)?;
    }
    archive.finish()?;
    Ok(raw)
}
