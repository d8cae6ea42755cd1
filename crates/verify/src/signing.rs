//! Key files, and the signature beside a wheel.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_host::{FolderLock, Host, files};
use spokeshave_provenance::{PrivateKey, PublicKey, bundle_name, statement_name};
use spokeshave_recipe::Problem;

use crate::{
    error::Result,
    published::{PublishedWheel, read_document},
    secrets::keys,
};

/// From now on, the key is among the secrets that must not leave this machine.
pub fn private_key(host: &Host, path: &Utf8Path) -> Result<PrivateKey> {
    let key = PrivateKey::parse(&read_document(path)?)?;
    keys::remember(host, &key, path);
    Ok(key)
}

pub fn public_key(path: &Utf8Path) -> Result<PublicKey> {
    Ok(PublicKey::parse(&read_document(path)?)?)
}

/// Writes `NAME.key` and `NAME.pub`, and never over a key that exists.
pub fn generate(host: &Host, name: &Utf8Path) -> Result<[Utf8PathBuf; 2]> {
    let paths = ["key", "pub"].map(|ending| Utf8PathBuf::from(format!("{name}.{ending}")));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Problem::new(
            format!("`{taken}` exists already"),
            "choose another `--out`; a lost key cannot be made again",
        )
        .into());
    }
    let key = PrivateKey::generate()?;
    // Readers of PEM pass over text outside the block.
    let private = format!("{}Keep this file secret: it is the {}\n", key.to_pem(), keys::id_of(&key).label());
    let folder = name.parent().unwrap_or(name);
    fs_err::create_dir_all(folder)?;
    // A temporary file is created readable by its owner alone, so the key is never exposed.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(private.as_bytes())?;
    file.persist_noclobber(&paths[0]).map_err(|failure| failure.error)?;
    files::write_atomic(&paths[1], key.public().to_pem().as_bytes())?;
    keys::remember(host, &key, &paths[0]);
    Ok(paths)
}

/// Signs the provenance beside a wheel, if it describes that wheel, and returns the bundle's path.
pub fn sign(host: &Host, wheel: &Utf8Path, key: &PrivateKey) -> Result<Utf8PathBuf> {
    // A build must not replace the provenance between our reading and our signing it.
    let folder = host.cwd.join(wheel).parent().filter(|folder| folder.is_dir()).map(Utf8Path::to_owned);
    let _folder_lock = folder.as_deref().map(FolderLock::exclusive).transpose()?;
    let wheel = PublishedWheel::open(host, wheel.as_str(), None)?.wheel;
    let bundle = Utf8PathBuf::from(bundle_name(wheel.as_str()));
    files::write_atomic(&bundle, &key.sign(&read_document(statement_name(wheel.as_str()).as_ref())?)?)?;
    Ok(bundle)
}
