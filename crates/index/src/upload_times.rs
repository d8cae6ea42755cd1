//! When each wheel was first listed. Installers that are given a cut-off date pass over a file without a time.

use std::{collections::BTreeMap, time::SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// By file name, in UTC as RFC 3339 spells it. A wheel that release 0.1.0 published has the time of the next change.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct UploadTimes(BTreeMap<String, String>);

impl UploadTimes {
    pub(crate) fn get(&self, file: &str) -> Option<&String> {
        self.0.get(file)
    }

    /// Gives the present time to each file that has none. An earlier guess could defeat an installer's cut-off.
    pub(crate) fn stamp<'a>(&mut self, files: impl Iterator<Item = &'a String>) {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        self.0 = files.map(|file| (file.clone(), self.0.remove(file).unwrap_or_else(|| now.clone()))).collect();
    }
}
