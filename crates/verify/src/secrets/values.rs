//! Reads a password whole, whatever punctuation or spaces it has, by the quoting of the file that holds it.

const QUOTES: [char; 2] = ['"', '\''];

/// The values that a line gives as `name = "value"` or `"name": "value"`, if `counts` takes that name and value.
pub(super) fn quoted(line: &str, counts: impl Fn(&str, &str) -> bool) -> impl Iterator<Item = String> {
    assignments(line).filter_map(move |(name, rest)| unquote(rest).filter(|value| counts(name, value)))
}

/// The values that a line gives to a name, with or without quotes, if `counts` takes that name and value.
pub(super) fn assigned(line: &str, counts: impl Fn(&str, &str) -> bool + Copy) -> impl Iterator<Item = String> {
    quoted(line, counts).chain(unquoted(line, counts))
}

/// A value without quotes is the rest of a line that starts with its name, and else one word.
fn unquoted(line: &str, counts: impl Fn(&str, &str) -> bool) -> impl Iterator<Item = String> {
    let plain = assignments(line).filter(|(_, rest)| !rest.starts_with(['"', '\'', '[', '{']));
    plain.filter_map(move |(name, rest)| {
        let value =
            if line.starts_with(name) { before_comment(rest) } else { rest.split([' ', '\t', '"', '\'']).next()? };
        counts(name, value).then(|| value.to_owned())
    })
}

/// Each name that is followed by `=` or `:`, with the rest of the line. Names in an address's query are left out.
fn assignments(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.match_indices(['=', ':']).filter_map(move |(at, _)| {
        let before = line[..at].trim_end().trim_end_matches(QUOTES);
        let name = before.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter)).next()?;
        let is_in_query = before.strip_suffix(name)?.ends_with(['?', '&']);
        (!is_in_query).then(|| (name, line[at + 1..].trim_start()))
    })
}

/// What comes before a line's comment. A `#` in quotes or inside a word starts none.
pub(super) fn before_comment(line: &str) -> &str {
    let mut open_quote = None;
    let start = line.char_indices().find(|&(at, letter)| {
        match open_quote {
            None if QUOTES.contains(&letter) => open_quote = Some(letter),
            Some(quote) if quote == letter => open_quote = None,
            _ => {}
        }
        let follows_space = at == 0 || line[..at].ends_with(char::is_whitespace);
        (letter == ';' && at == 0) || (letter == '#' && follows_space && open_quote.is_none())
    });
    start.map_or(line, |(at, _)| &line[..at]).trim_end()
}

/// The passwords of a netrc file, in which only white space ends a word, and a line's end means nothing.
pub(super) fn of_netrc(text: &str) -> Vec<String> {
    let text = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with('#'))).join("\n");
    let words = Vec::from_iter(text.split_whitespace());
    if !matches!(words[..], ["machine" | "macdef", ..] | ["default", "login" | "password", ..]) {
        return Vec::new();
    }
    let passwords = text.match_indices("password").filter_map(|(at, keyword)| {
        let is_word = text[..at].ends_with(char::is_whitespace);
        let rest = text[at + keyword.len()..].strip_prefix(char::is_whitespace).filter(|_| is_word)?.trim_start();
        unquote(rest).or_else(|| rest.split_whitespace().next().map(str::to_owned))
    });
    passwords.collect()
}

/// The string that `text` starts with, without its quotes and escapes.
fn unquote(text: &str) -> Option<String> {
    let mut letters = text.chars();
    let quote = letters.next().filter(|first| QUOTES.contains(first))?;
    let mut value = String::new();
    loop {
        match letters.next()? {
            letter if letter == quote => return Some(value),
            '\\' if quote == '"' => value.push(letters.next()?),
            letter => value.push(letter),
        }
    }
}
