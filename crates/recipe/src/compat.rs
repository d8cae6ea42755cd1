//! Names of release 0.1.0, kept so that programs written against it still compile.

use camino::Utf8Path;

use crate::{layout::Layout, platform::Os, reproducibility_rules::Rules};

impl Layout {
    #[deprecated(note = "use `Rules::build_path`")]
    pub fn canonical_root(os: Os) -> &'static Utf8Path {
        Utf8Path::new(Rules::NEWEST.build_path(os))
    }
}
