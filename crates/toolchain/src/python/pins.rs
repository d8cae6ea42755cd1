//! Requirements and addresses, spelt so that uv takes exactly one file.

use camino::Utf8Path;
use spokeshave_recipe::LockedPackage;

/// A line of a requirements file that admits only the locked file: at this address, or else from an index.
pub(super) fn pin(LockedPackage { name, version, sha256, .. }: &LockedPackage, address: Option<&str>) -> String {
    let wanted = address.map_or_else(|| format!("=={version}"), |address| format!(" @ {address}"));
    format!("{name}{wanted} --hash=sha256:{sha256}\n")
}

/// A requirement for this very wheel. uv would read its bare path only up to a `#`.
pub(super) fn requirement_for(wheel: &Utf8Path) -> String {
    let name = wheel.file_name().and_then(|name| name.split('-').next()).unwrap_or_default();
    format!("{name} @ {}", address_of(wheel))
}

/// A file's `file:` address, in which no character of its path has a meaning for uv.
pub(super) fn address_of(path: &Utf8Path) -> String {
    let escape =
        |url: url::Url| url.as_str().replace(',', "%2C").replace(';', "%3B").replace('[', "%5B").replace('$', "%24");
    url::Url::from_file_path(path).map_or_else(|()| path.to_string(), escape)
}
