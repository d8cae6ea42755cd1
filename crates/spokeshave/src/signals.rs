//! Ctrl-C and its relatives end every process that we started, and then let the work unwind and clean up.

use std::sync::atomic::{AtomicBool, Ordering};

use spokeshave_host::HostError;

use crate::failure::Failure;

static IS_HANDED_OVER: AtomicBool = AtomicBool::new(false);

/// From here on, Ctrl-C and a closing terminal end only the user's command, so that spokeshave can save its edits.
pub(crate) fn hand_over_terminal() {
    IS_HANDED_OVER.store(true, Ordering::SeqCst);
    #[cfg(unix)]
    drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup()));
}

async fn first_stop(mut interrupt: impl AsyncFnMut() -> Option<()>, terminate: impl Future<Output = Option<()>>) {
    let ours = async { while interrupt().await.is_some() && IS_HANDED_OVER.load(Ordering::SeqCst) {} };
    tokio::select! { () = ours => (), _ = terminate => () }
}

pub(crate) fn until_interrupted<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(HostError::from)?;
    runtime.block_on(async {
        let stop = listen().map_err(HostError::from)?;
        let mut work = tokio::task::spawn_blocking(work);
        let ended = tokio::select! {
            ended = &mut work => ended,
            () = stop => {
                spokeshave_host::cancel();
                work.await
            }
        };
        ended.unwrap_or_else(|panicked| std::panic::resume_unwind(panicked.into_panic()))
    })
}

#[cfg(unix)]
fn listen() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // SIGHUP is left alone: listening for it would undo `nohup`.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move { first_stop(async || interrupt.recv().await, terminate.recv()).await })
}

#[cfg(windows)]
fn listen() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};
    let (mut interrupt, mut terminate) = (ctrl_c()?, ctrl_break()?);
    Ok(async move { first_stop(async || interrupt.recv().await, terminate.recv()).await })
}
