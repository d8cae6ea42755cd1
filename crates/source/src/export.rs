//! A source as a tar file, from its listing and not from a checkout, so that Windows keeps links and executable bits.

use camino::Utf8Path;

use crate::SourceError;
use crate::tree::{Node, Tree};

pub(crate) fn write_tar(tree: &Tree, objects: &Utf8Path, file: &Utf8Path) -> Result<(), SourceError> {
    let mut archive = tar::Builder::new(std::io::BufWriter::new(fs_err::File::create(file)?));
    for (path, node) in &tree.nodes {
        // A reader strips a single top folder, so there must be one.
        let name = format!("source/{path}");
        let mut header = tar::Header::new_gnu();
        header.set_mode(if matches!(node, Node::File { executable: false, .. }) { 0o644 } else { 0o755 });
        header.set_size(0);
        match node {
            Node::File { sha256, .. } => {
                let contents = fs_err::File::open(objects.join(sha256.as_str()))?;
                header.set_size(contents.metadata()?.len());
                archive.append_data(&mut header, name, contents)?;
            }
            Node::Link { target } => {
                header.set_entry_type(tar::EntryType::Symlink);
                archive.append_link(&mut header, name, target)?;
            }
            Node::Folder => {
                header.set_entry_type(tar::EntryType::Directory);
                archive.append_data(&mut header, name, std::io::empty())?;
            }
        }
    }
    Ok(std::io::Write::flush(&mut archive.into_inner()?)?)
}
