//! Finds out which sandboxes work. Being installed proves little, because containers often forbid namespaces.

use crate::{Host, HostError, Invocation, Sandbox, Workspace, supervisor};

/// The strongest sandbox that works.
pub fn detect_sandbox(host: &Host) -> Sandbox {
    let works = |sandbox: &Sandbox| sandbox_works(host, *sandbox);
    [Sandbox::Bubblewrap, Sandbox::Unshare].into_iter().find(works).unwrap_or(Sandbox::None)
}

pub fn sandbox_works(host: &Host, sandbox: Sandbox) -> bool {
    sandbox == Sandbox::None || (cfg!(target_os = "linux") && probe_sandbox(host, sandbox).is_ok())
}

/// Runs a small command in the sandbox. The error says why it does not work.
pub fn probe_sandbox(host: &Host, sandbox: Sandbox) -> Result<(), HostError> {
    if sandbox == Sandbox::None {
        return Ok(());
    }
    let parent = host.store.temp_dir()?;
    let workspace = Workspace::open(host, sandbox, &parent.path().join("probe"), &|| {})?;
    let command = Invocation::new("/bin/sh", &host.env, workspace.inside()).args(["-c", ": > written"]);
    let command = workspace.wrap(command);
    if let Err(error) = command.read() {
        // A launcher that cannot start has an error and an exit code of its own, which a supervisor cannot pass on.
        if matches!(error, HostError::Failed { code: Some(supervisor::NOT_STARTED), .. }) {
            Invocation::new(&command.program, &command.env, &command.cwd).arg("--version").output()?;
        }
        return Err(error);
    }
    fs_err::metadata(workspace.outside().join("written"))?;
    Ok(())
}
