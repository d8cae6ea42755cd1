//! Names of release 0.1.0, kept so that programs written against it still compile.

use camino::Utf8Path;
use spokeshave_recipe::Rules;

use crate::{Normalize, Normalized, WheelError, normalize_under};

/// The compressor of [`Rules::NEWEST`].
#[deprecated(note = "use `compressor`")]
pub const COMPRESSOR: &str = "zlib-rs 0.6.10, level 6, 1048576-byte chunks";

#[deprecated(note = "use `normalize_under`")]
pub fn normalize(raw: &Utf8Path, options: &Normalize, out_dir: &Utf8Path) -> Result<Normalized, WheelError> {
    normalize_under(Rules::NEWEST, raw, options, out_dir)
}

#[cfg(test)]
mod tests {
    #[test]
    #[allow(deprecated)]
    fn the_constant_follows_the_newest_rules() {
        assert_eq!(super::COMPRESSOR, crate::compressor(super::Rules::NEWEST));
    }
}
