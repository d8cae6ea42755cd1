//! Finds the passwords and tokens in addresses.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;

use super::heuristics::{could_be_secret, is_blank, is_credential, looks_generated};

/// `testserver` is the host name of Django's test client.
const LOCAL_HOSTS: [&str; 3] = ["localhost", "host.docker.internal", "testserver"];
const BADGES: [&str; 2] = ["badge", "img.shields.io/"];
const PICTURES: [&str; 2] = [".svg?", ".png?"];

/// A value in an address that may give access.
pub(super) struct Login<'a> {
    pub(super) place: Place,
    scheme: &'a str,
    /// The address after its scheme.
    address: &'a str,
    written: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// GitHub and others take a token in the place of the user's name.
    User,
    Password,
    /// conda's channels have their token after `/t/`, where forums and chats have the words of a title.
    Path,
    Query,
}

impl Login<'_> {
    /// The value as written, and decoded.
    pub(super) fn spellings(&self) -> [String; 2] {
        [self.written.to_owned(), decoded(self.written)]
    }

    pub(super) fn looks_generated(&self) -> bool {
        self.spellings().iter().any(|text| looks_generated(text))
    }

    /// Whether the address is another machine's web server, for which even a plain password is likely to be real.
    pub(super) fn opens_remote_web_server(&self) -> bool {
        self.scheme.trim_end_matches('s').ends_with("http") && !self.is_for_local_server()
    }

    pub(super) fn is_for_local_server(&self) -> bool {
        let server = self.address.split('/').next().and_then(|server| server.rsplit('@').next()).unwrap_or_default();
        let host = match server.strip_prefix('[') {
            Some(ipv6) => ipv6.split(']').next(),
            None => server.split(|letter: char| !letter.is_ascii_alphanumeric() && !".-_".contains(letter)).next(),
        };
        let is_this_machine = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
        host.is_some_and(|host| LOCAL_HOSTS.contains(&host) || host.parse().is_ok_and(is_this_machine))
    }

    /// A badge's token is meant to be public, and so is the key in Sentry's `https://KEY@host/123`. The token of another
    /// picture may open a private repository.
    pub(super) fn is_public_or_blank(&self) -> bool {
        let has = |parts: &[&str]| self.place == Place::Query && parts.iter().any(|part| self.address.contains(part));
        let is_sentrys = self.place == Place::User
            && self.address.split_once('/').is_some_and(|(_, path)| path.parse::<u64>().is_ok());
        is_sentrys || has(&BADGES) || (has(&PICTURES) && !self.looks_generated()) || is_blank(self.written)
    }
}

/// The passwords and tokens in a text's addresses, in both their spellings.
pub(super) fn in_addresses(text: &str) -> impl Iterator<Item = String> {
    logins(text).flat_map(|login| login.spellings())
}

pub(super) fn logins(text: &str) -> impl Iterator<Item = Login<'_>> {
    text.split("://").zip(text.split("://").skip(1)).flat_map(|(before, after)| {
        let scheme = before.rsplit(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
        let address = after.split([' ', '\t', '\r', '\n', '"', '\'']).next().unwrap_or_default();
        values_in(address).map(move |(place, written)| Login { place, scheme, address, written })
    })
}

fn values_in(address: &str) -> impl Iterator<Item = (Place, &str)> {
    let account = address.split('/').next().and_then(|server| server.rsplit_once('@')).map_or("", |(own, _)| own);
    // A reference such as `{env:USER}` has a colon of its own.
    let mut is_in_braces = false;
    let ends_user = |letter| {
        is_in_braces = letter == '{' || (is_in_braces && letter != '}');
        letter == ':' && !is_in_braces
    };
    let (user, password) = account.split_once(ends_user).unwrap_or((account, ""));
    let token = Some(user).filter(|user| !could_be_secret(password) && looks_generated(&decoded(user)));
    // An account's name is often in the path too.
    let token = token.filter(|user| address.matches(user).count() == 1);
    let pairs = address.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
    let in_query = pairs.map(|(name, value)| (name, before_punctuation(value)));
    let in_query = in_query.filter(|(name, value)| is_credential(name, value)).map(|(_, value)| (Place::Query, value));
    let in_path = address.split("/t/").nth(1).and_then(|rest| rest.split('/').next()).map(before_punctuation);
    let in_path = in_path.filter(|text| looks_generated(text) && text.split('-').any(is_no_word));
    // By custom, the password of an anonymous login is a mail address.
    let password = Some(password).filter(|text| !(["anonymous", "ftp"].contains(&user) && decoded(text).contains('@')));
    let others = [(Place::User, token), (Place::Path, in_path), (Place::Password, password)];
    in_query.chain(others.into_iter().filter_map(|(place, text)| Some((place, text?))))
}

/// Cuts off the prose, Markdown or code that follows a value at the end of an address.
fn before_punctuation(value: &str) -> &str {
    let closes_outer = |at: usize, letter: char| {
        [('(', ')'), ('[', ']')].iter().any(|&(open, close)| letter == close && !value[..at].contains(open))
    };
    let end = value.char_indices().find(|&(at, letter)| "`#|".contains(letter) || closes_outer(at, letter));
    end.map_or(value, |(at, _)| &value[..at]).trim_end_matches(['.', ','])
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Whether one part of a text with dashes is random, as the longer parts of a UUID are.
fn is_no_word(part: &str) -> bool {
    // A date has eight digits too.
    let shortest = if part.bytes().all(|byte| byte.is_ascii_digit()) { 12 } else { 8 };
    looks_generated(part) || (part.len() >= shortest && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
