//! Builds a recipe twice, under conditions that differ in every way that should not matter.

use serde_json::Value;

use crate::support::{PROGRAM, Run, Shop, provenance_of};

pub(crate) struct Pair {
    pub(crate) usual: Shop,
    pub(crate) odd: Shop,
}

impl Pair {
    /// Two roots with a store each. `fill` gets each in turn.
    pub(crate) fn new(fill: impl Fn(&Shop)) -> Self {
        let odd = Shop::named("a much longer röot")
            .env("TZ", "Asia/Kolkata")
            .env("LC_ALL", "C")
            .env("SPOKESHAVE_CCACHE", "off")
            .env("SOURCE_DATE_EPOCH", "1234567890")
            .env("CC", "false")
            .env("CFLAGS", "-O0 -DINHERITED")
            .env("CXXFLAGS", "-O0")
            .env("LDFLAGS", "-s")
            .env("NVCC_APPEND_FLAGS", "-G")
            .env("PYTHONHASHSEED", "7");
        let pair = Self { usual: Shop::new(), odd };
        fill(&pair.usual);
        fill(&pair.odd);
        pair
    }

    /// Gives the odd root a uv cache of its own too, so that its packages are unpacked at another time.
    pub(crate) fn with_own_downloads(self) -> Self {
        let cache = self.odd.top.join("uv-cache");
        Self { odd: self.odd.env("UV_CACHE_DIR", cache), ..self }
    }

    /// Builds in bubblewrap with the cache, then later with neither and another umask. Returns the first build's cells.
    pub(crate) fn build_alike(&self, args: &str) -> Vec<Value> {
        let first = self.usual.build(&format!("{args} --sandbox bubblewrap"));
        // ZIP times count in steps of two seconds.
        std::thread::sleep(std::time::Duration::from_secs(2));
        let script = format!("umask 077; exec \"$0\" build --json --sandbox none {args}");
        let second = Run::of(self.odd.command("sh").args(["-c", &script, PROGRAM])).cells();

        assert_eq!(first.len(), second.len());
        for (first, second) in first.iter().zip(&second) {
            assert_eq!([&first["status"], &second["status"]], ["built", "built"]);
            assert_eq!(first["sha256"], second["sha256"], "{}", first["wheel"]);
            assert_eq!([sandbox_of(first), sandbox_of(second)], ["bubblewrap", "none"]);
        }
        first
    }
}

pub(crate) fn sandbox_of(cell: &Value) -> Value {
    provenance_of(cell)["predicate"]["buildDefinition"]["internalParameters"]["sandbox"].clone()
}
