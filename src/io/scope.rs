//! What a host program, such as Python, decides for the length of a call on its thread.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::error::{Cause, Result, error};

/// Asking the host may be slow, so work asks no more often than this.
pub const POLLING: Duration = Duration::from_millis(50);

/// The rules of one call.
#[derive(Clone, Copy)]
pub struct Scope {
    /// Whether a name may be a shell command.
    pub allow_pipes: bool,
    /// Asked now and then; true ends the call with an error.
    pub is_interrupted: fn() -> bool,
}

thread_local! {
    /// With the time when the host was last asked.
    static CURRENT: Cell<Option<(Scope, Instant)>> = const { Cell::new(None) };
}

impl Scope {
    /// Runs `work` under these rules.
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let outer = CURRENT.replace(Some((self, Instant::now())));
        let result = work();
        CURRENT.set(outer);
        result
    }
}

pub fn check_pipe(command: &str) -> Result<()> {
    let reason = match CURRENT.get() {
        Some((scope, _)) => (!scope.allow_pipes).then_some("pipes are not allowed"),
        None => std::env::var_os("JEBENA_NO_PIPES")
            .filter(|value| !value.is_empty() && value != "0")
            .map(|_| "JEBENA_NO_PIPES is set"),
    };
    let command = crate::error::excerpt(command.trim().as_bytes());
    reason.map_or(Ok(()), |reason| {
        Err(error!("the command \"{command}\" was not run: {reason}").caused_by(Cause::Pipe))
    })
}

/// For when a signal has cut a wait short.
pub fn check_interrupt_now() -> Result<()> {
    let Some((scope, _)) = CURRENT.get() else {
        return Ok(());
    };
    if (scope.is_interrupted)() {
        return Err(error!("interrupted").caused_by(Cause::Interrupted));
    }
    CURRENT.set(Some((scope, Instant::now())));
    Ok(())
}

/// For long work to call between its steps.
pub fn check_interrupt() -> Result<()> {
    if CURRENT
        .get()
        .is_some_and(|(_, asked)| asked.elapsed() > POLLING)
    {
        check_interrupt_now()
    } else {
        Ok(())
    }
}
