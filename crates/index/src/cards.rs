//! GPU targets by the names that people know.

use std::collections::BTreeMap;

use spokeshave_recipe::GpuTarget;

pub(crate) fn by_target() -> BTreeMap<GpuTarget, Vec<String>> {
    toml::from_str(include_str!("cards.toml")).expect("a tested file")
}

/// Reads a target, or a card's name as people type it and as Windows lists it.
pub fn target_of(text: &str) -> Result<GpuTarget, String> {
    let words = |text: &str| {
        let lower = text.to_lowercase();
        let words = lower.split(|c: char| !c.is_ascii_alphanumeric());
        let telling = words.filter(|word| !["", "radeon", "instinct", "tesla", "rx", "tm"].contains(word));
        format!(" {} ", telling.collect::<Vec<_>>().join(" "))
    };
    let named = by_target().into_iter().find(|(_, names)| names.iter().any(|name| words(text).contains(&words(name))));
    // A feature such as `:xnack-` is dropped, because wheels do not differ by it.
    text.split(':').next().unwrap_or_default().parse().or_else(|reason| named.map(|(target, _)| target).ok_or(reason))
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_names_and_targets() {
        for (text, target) in [
            ("AMD Radeon RX 9070 XT, 32.0.21013.1000", "gfx1201"),
            ("7900 xtx", "gfx1100"),
            ("AMD Radeon(TM) 8060S Graphics", "gfx1151"),
            ("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89"),
            ("NVIDIA A100-SXM4-80GB", "sm_80"),
            ("gfx90a:sramecc+:xnack-", "gfx90a"),
            ("8.9", "sm_89"),
        ] {
            assert_eq!(super::target_of(text).unwrap().to_string(), target, "{text}");
        }
        assert!(super::target_of("AMD Radeon(TM) Graphics").is_err());
    }
}
