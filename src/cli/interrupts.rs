//! The ways in which a command is told to stop. Each is caught from the moment that its function is called.

use std::io::Result;

use futures::stream::{self, BoxStream, StreamExt};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows;

pub type Interrupts = BoxStream<'static, ()>;

macro_rules! any_of {
    ($($listener:expr),+) => {
        Ok(stream::select_all([$({
            let mut listener = $listener?;
            stream::poll_fn(move |context| listener.poll_recv(context)).boxed()
        }),+]).boxed())
    };
}

pub fn ctrl_c() -> Result<Interrupts> {
    #[cfg(unix)]
    return any_of!(signal(SignalKind::interrupt()));
    #[cfg(windows)]
    return any_of!(windows::ctrl_c());
}

/// Ctrl-C, `kill`, and a terminal that closes.
pub fn all() -> Result<Interrupts> {
    #[cfg(unix)]
    return any_of!(signal(SignalKind::interrupt()), signal(SignalKind::terminate()), signal(SignalKind::hangup()));
    #[cfg(windows)]
    return any_of!(windows::ctrl_c(), windows::ctrl_break(), windows::ctrl_close());
}
