//! Applies git's binary diffs with libgit2. diffy could, but only by inflating with the crate that we pin for wheels.

use diffy::binary::{BinaryBlock, BinaryBlockKind, BinaryPatch};
use git2::{Diff, FileMode, ObjectType, Odb, Oid, Repository};

/// The file's name in the scratch repository.
const NAME: &str = "file";

/// A binary diff has no context, so the original's git id, and the reverse diff, show whether the file has changed.
pub(super) fn apply(original: &[u8], diff: &BinaryPatch, old_blob: Option<&str>) -> Result<Vec<u8>, String> {
    const DIFFERS: &str = "the file is not the one that the binary diff was made from";
    let BinaryPatch::Full { forward, reverse } = diff else { return Err("the binary diff has no data".to_owned()) };
    if let Some(expected) = old_blob.filter(|id| id.len() <= 40) {
        let actual = Oid::hash_object(ObjectType::Blob, original).map_err(|error| error.to_string())?;
        if !actual.to_string().starts_with(expected) {
            return Err(DIFFERS.to_owned());
        }
    }
    apply_in_memory(original, [forward, reverse])
        .map_err(|error| format!("{DIFFERS}, or the binary diff is damaged: {}", error.message()))
}

/// libgit2 patches only trees, so the file goes into a repository in memory. It checks the reverse diff itself.
fn apply_in_memory(original: &[u8], blocks: [&BinaryBlock; 2]) -> Result<Vec<u8>, git2::Error> {
    let mut text =
        format!("diff --git a/{NAME} b/{NAME}\nindex 1111111..2222222 100644\nGIT binary patch\n").into_bytes();
    for BinaryBlock { kind, data } in blocks {
        let kind = if *kind == BinaryBlockKind::Literal { "literal" } else { "delta" };
        text.extend([format!("{kind} {}\n", data.size).as_bytes(), data.data.trim_ascii_end(), b"\n\n"].concat());
    }
    let objects = Odb::new()?;
    objects.add_new_mempack_backend(1)?;
    let repository = Repository::from_odb(objects)?;
    let mut tree = repository.treebuilder(None)?;
    tree.insert(NAME, repository.blob(original)?, FileMode::Blob.into())?;
    let patched = repository.apply_to_tree(&repository.find_tree(tree.write()?)?, &Diff::from_buffer(&text)?, None)?;
    let entry = patched.get(0).ok_or_else(|| git2::Error::from_str("it leaves no file"))?;
    Ok(repository.find_blob(entry.id)?.content().to_vec())
}
