//! Finds out which sandbox works. Being installed proves little, because containers often forbid namespaces.

use std::sync::PoisonError;

use super::enclosure::Enclosure;
use crate::{Env, Host, HostError, Invocation, Sandbox};

impl Host {
    /// The sandbox that the user named, or else the first one that works. On Linux it is `None` only by their word.
    pub fn sandbox(&self) -> Result<Sandbox, HostError> {
        let mut working = self.policy.working.lock().unwrap_or_else(PoisonError::into_inner);
        let candidates = match (*working, self.policy.wanted) {
            (Some(known), _) | (_, Some(known @ Sandbox::None)) => return Ok(known),
            (_, Some(wanted)) => vec![wanted],
            (_, None) if cfg!(target_os = "linux") => Sandbox::ENFORCING.into(),
            (_, None) => return Ok(Sandbox::None),
        };
        let mut reasons = Vec::new();
        for sandbox in candidates {
            match self.try_out(sandbox) {
                Ok(()) => return Ok(*working.insert(sandbox)),
                Err(HostError::Failed { stderr, .. }) if !stderr.is_empty() => {
                    reasons.push(format!("{sandbox}: {}", stderr.trim_start_matches("error: ")));
                }
                Err(
                    error @ (HostError::Failed { .. } | HostError::MissingProgram { .. } | HostError::Spawn { .. }),
                ) => {
                    reasons.push(format!("{sandbox}: {error}"));
                }
                Err(other) => return Err(other),
            }
        }
        Err(HostError::NoSandbox { reasons })
    }

    /// A closed view for other people's code.
    pub fn enclosure(&self) -> Result<Enclosure, HostError> {
        Enclosure::under(self, self.sandbox()?)
    }

    fn try_out(&self, sandbox: Sandbox) -> Result<(), HostError> {
        let mut enclosure = Enclosure::under(self, sandbox)?;
        enclosure.show_baseline_cpu()?;
        let folder = enclosure.scratch()?;
        let script = "read line < /proc/cpuinfo && : > written";
        let command = enclosure.wrap(Invocation::new("/bin/sh", &Env::native(), &folder).args(["-c", script]));
        command.read()?;
        if folder.join("written").exists() {
            return Ok(());
        }
        Err(HostError::Failed { command: command.to_string(), code: Some(0), stderr: "it ran no command".to_owned() })
    }
}
