//! The index of a GPU vendor, which a toolchain file names as a channel.

use std::collections::BTreeMap;

use serde::Serialize;
use spokeshave_digest::{KeyInput, ToKeyInput, key_table};
use spokeshave_host::{Env, Invocation};
use spokeshave_recipe::{CellPlan, Problem};

use super::index::SDK_MIRROR;

/// A channel with its placeholders filled in for one cell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct VendorIndex {
    pub(super) url: String,
    pub(super) flat: bool,
    pub(super) env: BTreeMap<String, String>,
}

impl VendorIndex {
    pub(super) fn of(plan: &CellPlan) -> Result<Option<Self>, Problem> {
        let Some(channel) = &plan.channel else { return Ok(None) };
        let values = plan.values(None);
        let env = channel.env.iter().map(|(name, value)| Ok((name.clone(), value.expand(&values)?)));
        Ok(Some(Self {
            url: channel.index.expand(&values)?,
            flat: channel.flat,
            env: env.collect::<Result<_, Problem>>()?,
        }))
    }

    /// Adds the channel's variables to a command, but not its address.
    pub(super) fn with_variables(index: Option<&Self>, command: Invocation) -> Invocation {
        index.iter().flat_map(|index| &index.env).fold(command, |command, (name, value)| command.env(name, value))
    }

    /// Its own address, or that in the user's mirror, which has the vendor's folders below its own address.
    pub(super) fn address(&self, env: &Env) -> String {
        let path = self.url.splitn(4, '/').nth(3).unwrap_or_default();
        let mirrored = env.non_empty(SDK_MIRROR).map(|mirror| format!("{}/{path}", mirror.trim_end_matches('/')));
        mirrored.unwrap_or_else(|| self.url.clone())
    }

    /// Makes uv search this index before the user's.
    pub(super) fn apply(index: Option<&Self>, command: Invocation) -> Invocation {
        let Some(index) = index else { return command };
        let url = index.address(&command.env);
        let variable = if index.flat { "UV_FIND_LINKS" } else { "UV_INDEX" };
        let others = command.env.get(variable).map(|others| format!("{}{others}", if index.flat { "," } else { " " }));
        let command = command.env(variable, url + &others.unwrap_or_default());
        // Vendors mirror a few common packages in old versions, so the user's index must be searched too.
        if index.flat { command } else { command.env("UV_INDEX_STRATEGY", "unsafe-first-match") }
    }
}

impl ToKeyInput for VendorIndex {
    fn key_input(&self) -> KeyInput {
        let Self { url, flat, env } = self;
        key_table!["url" => url, "flat" => flat, "env" => env]
    }
}
