//! Follows macros to the header names that `#include` and `__has_include` may be given.

use std::collections::{BTreeMap, BTreeSet};

/// A chain of macros that is longer than this is taken for a loop.
const LONGEST_CHAIN: usize = 8;

/// Every `#define` and `#if` of a compile's files, whether or not the compiler reached it.
#[derive(Default)]
pub(super) struct Macros {
    /// A name can have several definitions. Conditions are kept as those of the empty name.
    definitions: BTreeMap<String, Vec<Definition>>,
}

/// A header that `__has_include` is asked about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Asked {
    pub(super) name: String,
    /// Whether it is looked for beside files too, and not only on the search path.
    pub(super) is_quoted: bool,
}

impl Asked {
    fn at_start_of(text: &str) -> Option<Self> {
        Some(Self { name: header_name(text)?.to_owned(), is_quoted: text.starts_with('"') })
    }
}

struct Definition {
    parameters: Vec<String>,
    body: String,
}

impl Macros {
    /// `text` is what follows `#define`.
    pub(super) fn define(&mut self, text: &str) {
        let (name, rest) = split_word(text.trim_start());
        let (list, body) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
        let parameters = words(list).map(|(_, word)| word).chain(list.contains("...").then_some("__VA_ARGS__"));
        let definition = Definition { parameters: parameters.map(Into::into).collect(), body: body.trim().to_owned() };
        self.definitions.entry(name.to_owned()).or_default().push(definition);
    }

    /// `text` is what follows `#if`.
    pub(super) fn test(&mut self, text: &str) {
        let condition = Definition { parameters: Vec::new(), body: text.trim().to_owned() };
        self.definitions.entry(String::new()).or_default().push(condition);
    }

    /// Fails with the text of a question whose header only a preprocessor could tell.
    pub(super) fn names_asked_about(&self) -> Result<BTreeSet<Asked>, &str> {
        let mut names = BTreeSet::new();
        // The operators, and the macros that hand their argument on to one.
        let mut askers = vec!["__has_include", "__has_include_next"];
        let mut next = 0;
        while let Some(&asker) = askers.get(next) {
            next += 1;
            let finder = memchr::memmem::Finder::new(asker);
            let all = self.definitions.iter().flat_map(|(name, all)| all.iter().map(move |one| (name.as_str(), one)));
            for (name, definition) in all.filter(|(_, one)| finder.find(one.body.as_bytes()).is_some()) {
                let body = definition.body.as_str();
                for (at, _) in words(body).filter(|(_, word)| *word == asker) {
                    if body[..at].trim_end_matches(['(', ' ', '\t']).ends_with("defined") {
                        continue;
                    }
                    let argument = body[at + asker.len()..].trim_start().strip_prefix('(').map(str::trim_start);
                    let (word, after) = split_word(argument.unwrap_or_default());
                    let is_one_word = !word.is_empty() && after.trim_start().starts_with(')');
                    // A name in a condition is not expanded when it goes straight to the operator.
                    let is_expanded = !name.is_empty() || !asker.starts_with("__has_include");
                    // Only a macro's first argument is read where it is used.
                    if body == asker || (is_one_word && definition.parameters.first().is_some_and(|own| own == word)) {
                        askers.extend((!askers.contains(&name) && !name.is_empty()).then_some(name));
                    } else if let Some(literal) = argument.and_then(Asked::at_start_of).filter(|_| !is_expanded) {
                        names.insert(literal);
                    } else {
                        let text = if is_one_word { word } else { argument.ok_or(body)? };
                        names.extend(self.resolve(text, &definition.parameters, LONGEST_CHAIN).ok_or(body)?);
                    }
                }
            }
        }
        Ok(names)
    }

    /// The header names that are written in these texts, or in any macro that they lead to.
    pub(super) fn names_behind<'a>(&'a self, texts: &'a [String]) -> Vec<&'a str> {
        let texts = || texts.iter().map(String::as_str);
        let names = |text: &'a str| text.match_indices(['<', '"']).filter_map(|(at, _)| header_name(&text[at..]));
        texts().chain(self.bodies_behind(texts())).flat_map(names).collect()
    }

    /// The bodies of the macros that these texts name, and of those that the bodies name in turn.
    pub(super) fn bodies_behind<'a>(&'a self, texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        self.definitions_behind(texts).into_iter().map(|definition| definition.body.as_str()).collect()
    }

    fn definitions_behind<'a>(&'a self, texts: impl Iterator<Item = &'a str>) -> Vec<&'a Definition> {
        let (mut pending, mut seen, mut found) = (Vec::from_iter(texts), BTreeSet::new(), Vec::new());
        while let Some(text) = pending.pop() {
            for (_, word) in words(text).filter(|(_, word)| seen.insert(*word)) {
                for definition in self.definitions.get(word).into_iter().flatten() {
                    pending.push(&definition.body);
                    found.push(definition);
                }
            }
        }
        found
    }

    /// For those of these `#include`s whose name is written nowhere, every word that it can be put together from, and
    /// `..` if it can lead upwards.
    pub(super) fn pieces_behind(&self, includes: &[String]) -> BTreeSet<String> {
        let pasted =
            includes.iter().map(|text| text.trim()).filter(|text| self.resolve(text, &[], LONGEST_CHAIN).is_none());
        let (pasted, mut pasted_macros) = (Vec::from_iter(pasted), Vec::new());
        loop {
            let definitions = self.definitions_behind(pasted.iter().chain(&pasted_macros).copied());
            let texts = pasted.iter().map(|text| (*text, &[][..]));
            let (mut pieces, mut has_pasting) = (BTreeSet::new(), false);
            for (text, parameters) in
                texts.chain(definitions.iter().map(|one| (one.body.as_str(), &one.parameters[..])))
            {
                let own = words(text).map(|(_, word)| word).filter(|word| parameters.iter().all(|name| name != word));
                pieces.extend(own.chain(text.contains("..").then_some("..")).map(String::from));
                has_pasting |= text.contains("##");
            }
            // A macro's own name may be pasted together too, and then its words count.
            let names =
                self.definitions.keys().filter(|name| has_pasting && !name.is_empty() && is_made_of(name, &pieces));
            let names = Vec::from_iter(names.map(String::as_str));
            if names.len() == pasted_macros.len() {
                return pieces;
            }
            pasted_macros = names;
        }
    }

    /// The names that `text` can stand for.
    fn resolve(&self, text: &str, parameters: &[String], depth: usize) -> Option<Vec<Asked>> {
        if let Some(asked) = Asked::at_start_of(text) {
            let is_macro = |word: &str| self.definitions.contains_key(word) || parameters.iter().any(|own| own == word);
            let is_fixed = asked.is_quoted || !words(&asked.name).any(|(_, word)| is_macro(word));
            return is_fixed.then(|| vec![asked]);
        }
        let ((word, ""), Some(depth)) = (split_word(text), depth.checked_sub(1)) else { return None };
        if parameters.iter().any(|own| own == word) {
            return None;
        }
        let definitions = self.definitions.get(word).filter(|_| !word.is_empty()).into_iter().flatten();
        let names = definitions.map(|definition| self.resolve(&definition.body, &definition.parameters, depth));
        Some(names.collect::<Option<Vec<_>>>()?.concat())
    }
}

/// The name in the `<name>` or `"name"` that `text` starts with.
pub(super) fn header_name(text: &str) -> Option<&str> {
    let end = if text.starts_with('<') { '>' } else { '"' };
    Some(text.strip_prefix(['<', '"'])?.split_once(end)?.0)
}

pub(super) fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The identifier that `text` starts with, and the rest.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter| !is_word_letter(letter)).unwrap_or(text.len()))
}

/// Whether each identifier in `text` is a row of these pieces and of digits, which built-in macros supply.
pub(super) fn is_made_of(text: &str, pieces: &BTreeSet<String>) -> bool {
    words(text).all(|(_, word)| {
        let mut ends = vec![0];
        for end in (1..=word.len()).filter(|end| word.is_char_boundary(*end)) {
            let is_piece = |part: &str| pieces.contains(part) || part.bytes().all(|byte| byte.is_ascii_digit());
            if ends.iter().any(|start| is_piece(&word[*start..end])) {
                ends.push(end);
            }
        }
        ends.last() == Some(&word.len())
    })
}

/// Each identifier, with its position.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let starts =
        text.char_indices().filter(|(at, letter)| is_word_letter(*letter) && !text[..*at].ends_with(is_word_letter));
    starts.map(|(at, _)| (at, split_word(&text[at..]).0))
}
