//! Picks the paths and credentials that the checks `leaks` and `secrets` look for in a new wheel.

use std::io::Read;

use spokeshave_recipe::{Layout, Origin};
use spokeshave_verify::secrets::{is_path, may_be_upstreams, of_machine, whole_file};
use spokeshave_wheel::{Secret, Secrets};

use crate::{resolve::ResolvedCell, session::Session};

/// The bytes of a source file that are read at a time.
const PIECE: u64 = 1 << 20;

/// This machine's secrets, less those that the build path or the source holds anyway, such as `/root/` in a README or
/// the password `postgres`. A credential in a `path` source still counts, because it may be the user's real one.
/// So does the text of each of its private files, unless another file has the same.
pub(super) fn to_look_for(session: &Session, layout: &Layout, cell: &ResolvedCell) -> Secrets {
    let origin = &cell.plan().source.origin;
    let (mut secrets, is_local) =
        (of_machine(&session.host.env, session.confidential()), matches!(origin, Origin::Path { .. }));
    secrets.known.retain(|secret| !layout.inside("").as_str().starts_with(&secret.text));
    let (source, private) = (layout.outside(Layout::SOURCE), &cell.source.private);
    secrets.confidential.tokens.extend(cell.source_secrets.iter().cloned());
    let mut texts = Vec::from_iter(private.iter().filter_map(|path| whole_file(&source.join(path), path)));
    let lengths =
        secrets.known.iter().chain(&secrets.confidential.tokens).chain(&texts).map(|secret| secret.text.len());
    let (mut piece, longest) = (Vec::new(), 2 * lengths.max().unwrap_or(0));
    let entries = walkdir::WalkDir::new(&source).into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let Ok(mut file) = fs_err::File::open(entry.path()) else { continue };
        let is_private = private.iter().any(|path| source.join(path) == entry.path());
        piece.clear();
        while (&mut file).take(PIECE).read_to_end(&mut piece).is_ok_and(|length| length > 0) {
            let is_absent = |secret: &Secret| memchr::memmem::find(&piece, secret.text.as_bytes()).is_none();
            secrets.known.retain(|secret| (is_local && !is_path(secret)) || is_absent(secret));
            secrets.confidential.tokens.retain(|token| !(may_be_upstreams(token, origin) && token.is_in(&piece)));
            texts.retain(|text| is_private || !text.is_in(&piece));
            // A secret may lie across two pieces, and is twice as long in UTF-16.
            piece.drain(..piece.len().saturating_sub(longest));
        }
    }
    secrets.confidential.tokens.extend(texts);
    secrets
}
