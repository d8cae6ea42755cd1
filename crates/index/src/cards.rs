//! GPU targets by the names that people know. `page/cards.js` matches names in the same way, from the same table.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Serialize};
use spokeshave_recipe::GpuTarget;

/// Graphics that are part of a processor. A machine that also has a card will use the card.
const INTEGRATED: [&str; 8] = ["gfx90c", "gfx1033", "gfx1035", "gfx1036", "gfx1103", "gfx1150", "gfx1152", "gfx1153"];

/// A product that the table knows.
#[derive(Debug, Serialize)]
pub struct KnownCard {
    /// With its vendor and series, as in `AMD Radeon RX 9070 XT`.
    pub name: String,
    pub target: GpuTarget,
    /// The words that a text must have, in a row.
    model: Vec<String>,
    /// The series words that may come before them.
    series: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Table {
    cards: Vec<KnownCard>,
    series_words: Vec<String>,
    integrated: &'static [&'static str],
}

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        words: BTreeMap<String, Vec<String>>,
        series: BTreeMap<String, BTreeMap<GpuTarget, Vec<String>>>,
    }
    let file: File = toml::from_str(include_str!("cards.toml")).expect("a tested file");
    let texts = |text: &str| words(text).into_iter().map(|word| word.text).collect::<Vec<_>>();
    let mut cards = Vec::new();
    for (name, targets) in &file.series {
        let series = [&file.words[name.split(' ').next().unwrap_or_default()], &texts(name)[..]].concat();
        for (target, models) in targets {
            cards.extend(models.iter().map(|model| KnownCard {
                name: format!("{name} {model}"),
                target: target.clone(),
                model: texts(model),
                series: series.clone(),
            }));
        }
    }
    Table { cards, series_words: file.words.into_values().flatten().collect(), integrated: &INTEGRATED }
});

/// A run of letters or of digits.
struct Word {
    text: String,
    /// No space or sign stands between it and the word before.
    is_joined: bool,
}

fn words(text: &str) -> Vec<Word> {
    let lower = text.to_lowercase().replace("(tm)", " ").replace("(r)", " ");
    // A driver's version, which Windows lists with the name, could hold a model's number.
    let parts = lower.split_whitespace().filter(|part| part.matches('.').count() < 2);
    let mut all = Vec::new();
    for part in parts.flat_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric())) {
        let runs = part.as_bytes().chunk_by(|one, other| one.is_ascii_digit() == other.is_ascii_digit());
        all.extend(
            runs.enumerate().map(|(place, run)| Word { text: run.escape_ascii().to_string(), is_joined: place > 0 }),
        );
    }
    all
}

impl KnownCard {
    /// Letters that are joined to a model make it another one: a 7700S is no 7700, and a W6800 no 6800.
    fn starts_at(&self, words: &[Word], start: usize) -> bool {
        let (before, rest) = words.split_at(start);
        let is_own = |word: &Word| self.series.contains(&word.text);
        let is_letters = |word: &Word| word.text.starts_with(|c: char| c.is_ascii_alphabetic());
        rest.iter().map(|word| &word.text).take(self.model.len()).eq(&self.model)
            && (!rest[0].is_joined || before.last().is_some_and(is_own))
            && !rest.get(self.model.len()).is_some_and(|next| next.is_joined && is_letters(next))
            && before.iter().rfind(|word| TABLE.series_words.contains(&word.text)).is_none_or(is_own)
    }
}

/// The card that a text names, as shops, Windows and drivers write it.
///
/// A laptop's name can hold several models: "TUF A16, Ryzen AI 9 HX 370, RTX 5070". One that follows a series word
/// wins, then a card over a processor's graphics, then one whose series word is next to it, then the first.
pub fn named_in(text: &str) -> Option<&'static KnownCard> {
    let words = words(text);
    let longest_at = |start| {
        let card =
            TABLE.cards.iter().filter(|card| card.starts_at(&words, start)).max_by_key(|card| card.model.len())?;
        Some((start, start + card.model.len(), card))
    };
    let found: Vec<_> = (0..words.len()).filter_map(longest_at).collect();
    // Of two models that overlap, the one that ends later counts: "Quadro RTX 4000 Ada" is no Quadro RTX 4000.
    let is_continued = |start, end| found.iter().any(|(from, to, _)| (start..end).contains(from) && *to > end);
    let best = found.iter().filter(|(start, end, _)| !is_continued(*start, *end)).min_by_key(|(start, _, card)| {
        let distance = words[..=*start].iter().rev().position(|word| card.series.contains(&word.text));
        (distance.is_none(), is_integrated(&card.target), distance > Some(1))
    });
    best.map(|(_, _, card)| *card)
}

/// Reads a target, or a card's name.
pub fn target_of(text: &str) -> Result<GpuTarget, String> {
    // A feature such as `:xnack-` is dropped, because wheels do not differ by it.
    let target = text.split(':').next().unwrap_or_default();
    target.parse().or_else(|reason| match named_in(text) {
        Some(card) => Ok(card.target.clone()),
        None if ["gfx", "sm"].iter().any(|start| target.trim().to_lowercase().starts_with(start)) => Err(reason),
        None => Err(format!(
            "unknown GPU `{text}`; write the card's whole name, such as \"RX 9070 XT\", or its target, such as \
             `gfx1201` or `sm_89`"
        )),
    })
}

/// Whether it is the graphics of a processor that is usually paired with a faster card.
pub fn is_integrated(target: &GpuTarget) -> bool {
    INTEGRATED.contains(&target.to_string().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_that_the_page_is_tested_with_too() {
        let names: BTreeMap<String, Option<(String, Option<String>)>> =
            serde_json::from_str(include_str!("../tests/card-names.json")).unwrap();
        for (text, expected) in names {
            let name = named_in(&text).map(|card| card.name.clone());
            assert_eq!(target_of(&text).ok().map(|target| (target.to_string(), name)), expected, "{text}");
        }
    }

    #[test]
    fn each_card_is_found_by_its_own_name() {
        for card in &TABLE.cards {
            assert_eq!(named_in(&card.name).map(|found| &found.name), Some(&card.name));
        }
    }
}
