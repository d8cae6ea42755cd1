//! Pinned sources, patches and tree digests.
