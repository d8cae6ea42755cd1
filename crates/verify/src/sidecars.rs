//! The checks of the two files beside a wheel: its provenance and its signature.

use camino::{Utf8Path, Utf8PathBuf};
use miette::Diagnostic;
use spokeshave_host::{Host, files};
use spokeshave_provenance::{PublicKey, Statement, statement_name};
use spokeshave_recipe::Check;

use crate::{
    error::Result,
    published::{PublishedWheel, read_document},
};

pub fn check_signature(host: &Host, wheel: &Utf8Path, key: Option<&PublicKey>) -> Check {
    const NAME: &str = "signature";
    let Some(key) = key else { return Check::not_run(NAME, "no key was given") };
    match PublishedWheel::open(host, wheel.as_str(), Some(key)) {
        Ok(_) => Check::passed(NAME, format!("by the key {}", key.id())),
        Err(error) => {
            Check::failed(NAME, error.to_string(), error.help().map(|help| help.to_string()).unwrap_or_default())
        }
    }
}

/// Also returns the statement, if there is one.
pub fn check_provenance(wheel: &Utf8Path) -> Result<(Check, Option<Statement>)> {
    const NAME: &str = "provenance";
    let path = Utf8PathBuf::from(statement_name(wheel.as_str()));
    if !path.exists() {
        return Ok((Check::not_run(NAME, "there is none beside the wheel"), None));
    }
    let statement = Statement::parse(&read_document(&path)?)?;
    let actual = files::digest_file(wheel)?;
    // A statement that cannot be resolved is reported by the checks that need its cell.
    let disagreement = statement.resolution().ok().and_then(|resolution| statement.disagreement(&resolution));
    let check = if !statement.describes(&actual) {
        let detail = format!("it describes {:?}, but this file is {actual}", statement.wheel_sha256());
        Check::failed(NAME, detail, "fetch both files again")
    } else if let Some(disagreement) = disagreement {
        Check::failed(NAME, disagreement, "fetch it again; if it still contradicts itself, do not trust its recipe")
    } else {
        Check::passed(NAME, format!("describes this file, {actual}"))
    };
    Ok((check, Some(statement)))
}
