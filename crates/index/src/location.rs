//! An index as its readers name it: by address, by folder, or as the place that it was published to.

use spokeshave_host::{Host, HostError, redact};
use spokeshave_recipe::{Cell, Os, Problem, Version, normalize_name};
use spokeshave_wheel::WheelName;
use url::Url;

use crate::{Destination, Entry, Manifest, Result, Say, destination::local_path};

/// A published index, opened for reading.
pub struct Index {
    pub manifest: Manifest,
    /// The base for relative wheel URLs. `None` for `s3://` and `github://`, whose public URL is unknown.
    top: Option<Url>,
}

impl Index {
    /// A place that has no index yet gives an empty one, whose serial is 0.
    pub fn open(host: &Host, place: &str, say: Say) -> Result<Self> {
        let saved = host.cwd.join(place);
        if saved.is_file() && saved.extension() != Some("html") {
            let top = saved.parent().and_then(|folder| Url::from_directory_path(folder).ok());
            return Ok(Self { manifest: Manifest::parse(place, &fs_err::read(&saved)?)?, top });
        }
        // People paste the address of the web page, of the manifest, or of a group's index for pip.
        let place = if place.contains("://") { place.split('#').next().unwrap_or_default() } else { place }.trim();
        let place = place.trim_end_matches(Manifest::FILE).trim_end_matches("index.html");
        let is_group = |rest: &str| rest.trim_end_matches('/').matches('/').count() == 0 && !rest.is_empty();
        let place = place.rsplit_once("/simple/").filter(|(_, rest)| is_group(rest)).map_or(place, |(top, _)| top);
        if !["http://", "https://"].iter().any(|scheme| place.starts_with(scheme)) {
            let is_local = !place.contains("://") || place.starts_with("file://");
            let top = is_local.then(|| Url::from_directory_path(local_path(host, place).ok()?).ok()).flatten();
            return Ok(Self { manifest: Destination::open(host, place, say)?.load()?.0, top });
        }
        let top = format!("{}/", place.trim_end_matches('/'));
        let manifest = match host.download(&format!("{top}{}", Manifest::FILE), &|_, _| ()) {
            Ok(blob) => Manifest::parse(&redact(place), &fs_err::read(blob.path())?)?,
            Err(HostError::Gone { .. }) => Manifest::default(),
            Err(error) => return Err(error.into()),
        };
        Ok(Self { manifest, top: Url::parse(&top).ok() })
    }

    /// The name of a retired wheel of this version that served the cell.
    pub fn retired_wheel(&self, distribution: &str, version: &Version, cell: &Cell) -> Option<&str> {
        let served = |name: WheelName| {
            let is_for_system = name.is_pure() || name.platform.starts_with("win") == (cell.os == Os::Windows);
            normalize_name(&name.name) == normalize_name(distribution)
                && name.version == *version
                && name.supports_python(cell.python.minor)
                && is_for_system
        };
        let label = format!("-{version}-");
        self.manifest
            .retired
            .keys()
            .map(String::as_str)
            .find(|file| file.contains(&label) && file.parse().is_ok_and(served))
    }

    /// The wheel's URL, with the index's credentials if the wheel is on its server.
    pub fn address_of(&self, entry: &Entry) -> Result<Url> {
        let url = Url::options().base_url(self.top.as_ref()).parse(&entry.url).map_err(|_| {
            Problem::new(
                format!("`{}` has no public address here", entry.file),
                "name the index by its `https://` address",
            )
        })?;
        let is_local = self.top.as_ref().is_some_and(|top| top.scheme() == "file");
        if ["http", "https"].contains(&url.scheme()) || (is_local && url.scheme() == "file") {
            return Ok(url);
        }
        Err(Problem::new(
            format!("the index gives `{}` an address that is not on the web", entry.file),
            "do not trust this index",
        )
        .into())
    }
}
