//! The program for people without Rust: as an archive, and as a wheel that holds it as a script.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{Invocation, files};
use spokeshave_recipe::{Os, Rules};
use spokeshave_wheel::{Normalize, Wheel, normalize};
use zip::write::SimpleFileOptions;

use crate::repository::{Repository, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// 1980-01-01, the earliest time that ZIP can hold.
const EPOCH: u64 = 315_532_800;
/// That of `ci/dist/setup.sh`, and the oldest that Rust supports.
const OLD_GLIBC_TAG: &str = "manylinux_2_17_x86_64";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the files go [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// For any machine: against glibc 2.17, which needs micromamba, or with MSVC's runtime linked in
    #[arg(long)]
    portable: bool,
    /// Pack this program and compile none. One that ends in `.exe` is for Windows
    #[arg(long, value_name = "FILE", conflicts_with = "portable")]
    program: Option<Utf8PathBuf>,
}

#[expect(clippy::print_stdout, reason = "the wheel's path is the chore's result")]
pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    let host = &repository.host;
    let program =
        args.program.as_ref().map_or_else(|| compile(repository, args.portable), |path| Ok(host.cwd.join(path)))?;
    let os = if program.extension() == Some("exe") { Os::Windows } else { Os::Linux };
    let (scratch, license) = (host.store.temp_dir()?, fs_err::read(repository.top.join("LICENSE"))?);
    let raw = pack(&program, os, scratch.path())?;
    let platform = Wheel::open(&raw)?.inspect()?.linux_tag();
    if args.portable && os == Os::Linux && platform.as_deref() != Some(OLD_GLIBC_TAG) {
        return Err(format!("the program earns the tag {platform:?}, and not {OLD_GLIBC_TAG}").into());
    }

    let out = args.out.as_ref().map_or_else(|| repository.top.join("target/dist"), |out| host.cwd.join(out));
    fs_err::create_dir_all(&out)?;
    let archive = archive(os, &fs_err::read(&program)?, &license, &out)?;
    let options = Normalize {
        version: None,
        rename: None,
        requires: Vec::new(),
        platform,
        licenses: [("LICENSE".to_owned(), license)].into(),
        dist_info_files: [].into(),
        epoch: EPOCH,
        threads: host.cores,
    };
    let wheel = normalize(Rules::NEWEST, &raw, &options, &out)?.path;
    for file in [&archive, &wheel] {
        let line = format!("{}  {}\n", files::digest_file(file)?, file.file_name().unwrap_or_default());
        files::write_atomic(format!("{file}.sha256"), line.as_bytes())?;
    }
    eprintln!("wrote {archive}");
    println!("{wheel}");
    Ok(())
}

fn compile(repository: &Repository, portable: bool) -> Result<Utf8PathBuf> {
    let build =
        ["build", "--locked", "--release", "--package", "spokeshave", "--message-format=json-render-diagnostics"];
    let mut cargo = repository.command("cargo")?.args(build);
    if portable {
        cargo = for_any_machine(repository, cargo)?;
    }
    eprintln!("compiling the release build");
    let program = cargo.read()?.lines().rev().find_map(|line| {
        serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str().map(Utf8PathBuf::from)
    });
    Ok(program.ok_or("cargo named no program")?)
}

/// A named target keeps these settings away from build scripts, which run on this machine.
fn for_any_machine(repository: &Repository, cargo: Invocation) -> Result<Invocation> {
    if Os::NATIVE == Os::Windows {
        let cargo = cargo.args(["--target", "x86_64-pc-windows-msvc"]);
        return Ok(cargo.env("CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS", "-C target-feature=+crt-static"));
    }
    let gcc = repository.set_up("dist")?.join("gcc/bin/x86_64-conda-linux-gnu-gcc");
    let cargo = cargo.args(["--target", "x86_64-unknown-linux-gnu"]);
    Ok(cargo
        .env("CC_x86_64_unknown_linux_gnu", gcc.as_str())
        .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", gcc.as_str()))
}

/// The program and its licence, in the form that the system opens with no other tool.
fn archive(os: Os, program: &[u8], license: &[u8], out: &Utf8Path) -> Result<Utf8PathBuf> {
    let members = [(os.exe("spokeshave"), program, 0o755), ("LICENSE".to_owned(), license, 0o644)];
    let ending = if os == Os::Windows { "zip" } else { "tar.gz" };
    let path = out.join(format!("spokeshave-{VERSION}-{os}-x86_64.{ending}"));
    let file = fs_err::File::create(&path)?;
    if os == Os::Windows {
        let mut zip = zip::ZipWriter::new(file);
        for (name, bytes, _) in members {
            zip.start_file(name, SimpleFileOptions::default())?;
            zip.write_all(bytes)?;
        }
        zip.finish()?;
    } else {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::default()));
        for (name, bytes, mode) in members {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            header.set_mode(mode);
            header.set_mtime(EPOCH);
            header.set_uid(0);
            header.set_gid(0);
            tar.append_data(&mut header, name, bytes)?;
        }
        tar.into_inner()?.finish()?;
    }
    Ok(path)
}

/// Writes a raw wheel. Normalising then fills in RECORD, and the manylinux tag that the program's symbols allow.
fn pack(program: &Utf8Path, os: Os, folder: &Utf8Path) -> Result<Utf8PathBuf> {
    let tag = if os == Os::Windows { "py3-none-win_amd64" } else { "py3-none-linux_x86_64" };
    let (stem, name) = (format!("spokeshave-{VERSION}"), os.exe("spokeshave"));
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
