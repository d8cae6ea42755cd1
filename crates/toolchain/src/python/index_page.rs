//! Reads an index's page ourselves, for wheels that it lists without a digest, as AMD's do.
//!
//! uv would download each of those whole, in silence, every time that it is asked to name their files.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use spokeshave_host::{Body, Host, Request};
use spokeshave_recipe::{Os, PythonVersion, Version, normalize_name};
use url::Url;

use crate::listing::names_in;

/// The oldest glibc that Linux cells resolve for.
const GLIBC_MINOR: u32 = 28;

/// A wheel on an index's page.
pub(super) struct Link {
    pub(super) file: String,
    pub(super) url: Url,
    pub(super) has_digest: bool,
}

/// The wheels of one release that a cell could install. Empty if the page cannot be read, which leaves it to uv.
pub(super) fn wheels(host: &Host, page: &str, release: (&str, &Version), os: Os, python: PythonVersion) -> Vec<Link> {
    let mut found = read(host, page).map(|(url, html)| links(&url, &html)).unwrap_or_default();
    found.retain(|link| fits(&link.file, release, os, python));
    found
}

/// The names of the packages that an index's top page lists. `None` if that page cannot be read.
pub(super) fn names(host: &Host, index: &str) -> Option<BTreeSet<String>> {
    let top = format!("{}/", index.trim_end_matches('/'));
    let names = match Url::parse(&top).ok().filter(|url| url.scheme() == "file") {
        Some(folder) => names_in(&Utf8PathBuf::from_path_buf(folder.to_file_path().ok()?).ok()?).ok()?,
        None => {
            let (url, html) = read(host, &top)?;
            let last =
                |url: &Url| Some(url.path_segments()?.rfind(|part| !["", "index.html"].contains(part))?.to_owned());
            links(&url, &html).iter().filter_map(|link| last(&link.url)).collect()
        }
    };
    Some(BTreeSet::from_iter(names.iter().map(|name| normalize_name(name)))).filter(|names| !names.is_empty())
}

fn read(host: &Host, page: &str) -> Option<(Url, String)> {
    let url = Url::parse(page).ok().filter(|url| url.scheme().starts_with("http"))?;
    let headers = vec![("accept", "text/html".to_owned())];
    let reply = host.send(&Request { method: "GET", url: url.clone(), headers, body: Body::Bytes(&[]) }).ok()?;
    (reply.status == 200).then(|| (url, String::from_utf8_lossy(&reply.body).into_owned()))
}

fn links(page: &Url, html: &str) -> Vec<Link> {
    let Ok(document) = tl::parse(html, tl::ParserOptions::default()) else { return Vec::new() };
    let anchors = document
        .nodes()
        .iter()
        .filter_map(tl::Node::as_tag)
        .filter(|tag| tag.name().as_bytes().eq_ignore_ascii_case(b"a"));
    let link = |anchor: &tl::HTMLTag| {
        let href = anchor.attributes().get("href")??.as_utf8_str();
        let mut url = page.join(&html_escape::decode_html_entities(&href)).ok()?;
        let has_digest = url.fragment().is_some_and(|fragment| fragment.starts_with("sha256="));
        url.set_fragment(None);
        let file = percent_encoding::percent_decode_str(url.path_segments()?.next_back()?).decode_utf8().ok()?;
        // A page on a server must not make us read this machine's files.
        url.scheme().starts_with("http").then(|| Link { file: file.to_string(), url: url.clone(), has_digest })
    };
    anchors.filter_map(link).collect()
}

fn fits(file: &str, (name, version): (&str, &Version), os: Os, python: PythonVersion) -> bool {
    let parts: Vec<&str> = file.strip_suffix(".whl").unwrap_or_default().split('-').collect();
    let [own_name, own_version, .., pythons, abi, platforms] = parts[..] else { return false };
    let is_for_python = |tag: &str| {
        let minor = |start| tag.strip_prefix(start).and_then(|minor| minor.parse::<u8>().ok());
        match abi {
            "none" => tag == "py3" || tag == python.tag() || minor("py3").is_some_and(|minor| minor <= python.minor),
            "abi3" => minor("cp3").is_some_and(|minor| minor <= python.minor),
            _ => tag == python.tag() && abi == tag,
        }
    };
    let is_for_system = |tag: &str| match (os, tag.strip_suffix("_x86_64")) {
        (Os::Linux, Some("linux" | "manylinux1" | "manylinux2010" | "manylinux2014")) => true,
        (Os::Linux, Some(system)) => system
            .strip_prefix("manylinux_2_")
            .and_then(|minor| minor.parse().ok())
            .is_some_and(|minor: u32| minor <= GLIBC_MINOR),
        _ => tag == "any" || (os == Os::Windows && tag == "win_amd64"),
    };
    normalize_name(own_name) == name
        && own_version.parse::<Version>().is_ok_and(|own| own == *version)
        && pythons.split('.').any(is_for_python)
        && platforms.split('.').any(is_for_system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_releases_wheels_for_that_python_and_system_fit() {
        let fits = |os, end: &str| {
            let release = ("a-b", &"1.0+rocm7".parse().unwrap());
            fits(&format!("A_b-1.0{end}"), release, os, "3.12".parse().unwrap())
        };
        for tags in ["cp312-cp312-linux_x86_64", "1-py2.py3-none-any", "cp39-abi3-manylinux_2_28_x86_64"] {
            assert!(fits(Os::Linux, &format!("+rocm7-{tags}.whl")), "{tags}");
        }
        let others = ["cp313-abi3-any", "cp312-cp312t-any", "py3-none-win_amd64", "py3-none-manylinux_2_39_x86_64"];
        for tags in others.into_iter().chain(["py3-none-linux_aarch64", "py3-none-musllinux_1_2_x86_64"]) {
            assert!(!fits(Os::Linux, &format!("+rocm7-{tags}.whl")), "{tags}");
        }
        assert!(fits(Os::Windows, "+rocm7-py3-none-win_amd64.whl") && !fits(Os::Windows, "-py3-none-any.whl"));
    }

    #[test]
    fn links_are_resolved_and_decoded() {
        let html =
            "<A href='../a-1%2Bx.whl?s=1&amp;t=2'>a</A><a href=\"b.whl#sha256=00\"></a><a href='file:///c.whl'></a>";
        let found = links(&"https://i.test/simple/a/".parse().unwrap(), html);
        let found: Vec<_> = found.iter().map(|link| (link.file.as_str(), link.url.as_str(), link.has_digest)).collect();
        assert_eq!(
            found,
            [
                ("a-1+x.whl", "https://i.test/simple/a-1%2Bx.whl?s=1&t=2", false),
                ("b.whl", "https://i.test/simple/a/b.whl", true)
            ]
        );
    }
}
