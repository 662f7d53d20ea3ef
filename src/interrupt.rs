//! How a caller ends long work early.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Result, error};
use crate::os;

/// The least time between two questions. Asking may be slow, as it is when it takes Python's lock, and a person does
/// not notice a delay this short.
pub(crate) const POLLING: Duration = Duration::from_millis(50);

/// A question that long work asks now and then: should it stop? The default never stops it.
///
/// Work that is stopped fails with [`ErrorKind::Interrupted`]. Give one to
/// [`Context::with_interrupt`](crate::io::Context::with_interrupt),
/// [`Model::with_interrupt`](crate::Model::with_interrupt) and the like.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// let deadline = Instant::now() + Duration::from_secs(10);
/// let interrupt = jebena::Interrupt::when(move || Instant::now() > deadline);
/// let context = jebena::io::Context::new().with_interrupt(interrupt);
/// ```
#[derive(Clone, Default)]
pub struct Interrupt(Option<Arc<Question>>);

type ShouldStop = Box<dyn Fn() -> bool + Send + Sync>;

struct Question {
    should_stop: AssertUnwindSafe<ShouldStop>,
    /// `None` if there is no clock. The question is then asked at every step.
    created: Option<Instant>,
    /// The milliseconds after `created` at which the answer last was no.
    last_asked: AtomicU64,
}

impl Interrupt {
    /// Stops work once `should_stop` returns true. It is called about 20 times a second, on the caller's thread.
    pub fn when(should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(Question {
            should_stop: AssertUnwindSafe(Box::new(should_stop)),
            created: os::now(),
            last_asked: AtomicU64::new(0),
        })))
    }

    /// For long work to call between its steps. It asks only if the last question is some time ago.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(question) = &self.0 else {
            return Ok(());
        };
        let last_asked = Duration::from_millis(question.last_asked.load(Ordering::Relaxed));
        let is_due = |created: Instant| created.elapsed() > last_asked + POLLING;
        if question.created.is_none_or(is_due) {
            self.check_now()?;
        }
        Ok(())
    }

    /// Asks at once, for when a signal has cut a wait short.
    pub(crate) fn check_now(&self) -> Result<()> {
        let Some(question) = &self.0 else {
            return Ok(());
        };
        if (question.should_stop.0)() {
            return Err(error!("interrupted").of_kind(ErrorKind::Interrupted));
        }
        if let Some(created) = question.created {
            let now = created.elapsed().as_millis() as u64;
            question.last_asked.store(now, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interrupt")
            .field("is_set", &self.0.is_some())
            .finish()
    }
}
