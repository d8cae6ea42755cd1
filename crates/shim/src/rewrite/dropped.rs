//! Drops flags such as `-march=native`, which tie a wheel to the builder's processor.

use spokeshave_recipe::Rules;

/// Options whose value is a flag for another compiler. nvcc's take a list.
const HANDING_ON: [&str; 3] = ["-Xcompiler", "--compiler-options", "-Xarch_host"];

/// Probes lose the flags too, or a project would detect instructions that its real compiles then lack.
pub(crate) fn without_dropped_flags(rules: &Rules, words: &[String]) -> Vec<String> {
    let is_dropped = |word: &str| rules.dropped_flags.contains(&word);
    let rest_of = |list: &str| {
        let flags = || list.split([',', ' ']).filter(|flag| !flag.is_empty());
        if !flags().any(is_dropped) {
            return Some(list.to_owned());
        }
        Some(flags().filter(|flag| !is_dropped(flag)).collect::<Vec<_>>().join(",")).filter(|rest| !rest.is_empty())
    };
    let hands_on = |option: &str| rules.edits_nested_flags && HANDING_ON.contains(&option);
    let (mut words, mut kept) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        if let Some(list) = hands_on(word).then(|| words.next()).flatten() {
            kept.extend(rest_of(list).into_iter().flat_map(|rest| [word.clone(), rest]));
        } else if let Some((option, list)) = word.split_once('=').filter(|(option, _)| hands_on(option)) {
            kept.extend(rest_of(list).map(|rest| format!("{option}={rest}")));
        } else if !is_dropped(word) {
            kept.push(word.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_for_the_host_compiler_goes_with_its_option() {
        let line = "-Xcompiler -march=native -c -Xcompiler=-O2,-mtune=native,-g -Xarch_host -O1 -mcpu=native";
        let words: Vec<String> = line.split(' ').map(Into::into).collect();
        assert_eq!(without_dropped_flags(Rules::TWO, &words).join(" "), "-c -Xcompiler=-O2,-g -Xarch_host -O1");
    }
}
