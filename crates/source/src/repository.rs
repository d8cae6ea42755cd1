//! The repository that holds a recipe.

use camino::Utf8Path;

/// The commit that is checked out, if `file` is tracked there and unchanged.
pub fn head_commit(file: &Utf8Path) -> Option<String> {
    let repository = git2::Repository::discover(file.parent()?).ok()?;
    let (file, top) = (file.canonicalize().ok()?, repository.workdir()?.canonicalize().ok()?);
    repository.status_file(file.strip_prefix(top).ok()?).ok().filter(git2::Status::is_empty)?;
    Some(repository.head().ok()?.peel_to_commit().ok()?.id().to_string())
}
