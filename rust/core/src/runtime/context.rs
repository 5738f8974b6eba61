//! One call's threads, cancellation and progress.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::Trace;
use super::pool::{is_worker, pool};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(40);

/// How far a fit has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    pub stage: &'static str,
    pub done: usize,
    /// An upper bound on `done`; a stage may end early.
    pub total: usize,
    /// The least held-out error so far, in the units of `y` on the link's scale.
    pub error: Option<f64>,
}

/// Called on the calling thread every few hundredths of a second, with any news. An error stops
/// the work and is returned to the caller.
pub type Watcher = dyn Fn(Option<Progress>) -> Result<()> + Sync;

struct Watch {
    polled: Instant,
    news: Option<Progress>,
    error: Option<f64>,
    failure: Option<Error>,
}

/// Runs parallel work for one call. All parallelism goes through it, never rayon's global pool.
pub struct Context<'a> {
    threads: usize,
    caller: ThreadId,
    watcher: &'a Watcher,
    cancelled: AtomicBool,
    watch: Mutex<Watch>,
    trace: Option<&'a Trace>,
}

impl<'a> Context<'a> {
    pub fn new(threads: usize) -> Self {
        Self::watched(threads, &|_| Ok(()))
    }

    pub fn watched(threads: usize, watcher: &'a Watcher) -> Self {
        Self {
            // A user's kernel may call back in. A worker that waited for its own pool would hang.
            threads: if is_worker() { 1 } else { threads },
            caller: thread::current().id(),
            watcher,
            cancelled: AtomicBool::new(false),
            trace: None,
            watch: Mutex::new(Watch {
                polled: Instant::now(),
                news: None,
                error: None,
                failure: None,
            }),
        }
    }

    /// Cuts the work up as for `threads` threads, but runs it all on this one, and records it.
    pub fn traced(threads: usize, trace: &'a Trace) -> Self {
        Self { trace: Some(trace), ..Self::new(threads) }
    }

    /// For sizing buffers and tasks only: no result may depend on it.
    pub fn threads(&self) -> usize {
        self.threads
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn on_caller(&self) -> bool {
        thread::current().id() == self.caller
    }

    /// Records progress, for the watcher's next call.
    pub fn report(&self, stage: &'static str, done: usize, total: usize) {
        let mut watch = self.watch();
        watch.news = Some(Progress { stage, done, total, error: watch.error });
    }

    /// Records a held-out error, for the reports that follow.
    pub fn report_error(&self, error: f64) {
        self.watch().error = Some(error);
    }

    fn poll(&self) {
        if self.cancelled.load(Ordering::Relaxed) || self.watch().polled.elapsed() < POLL {
            return;
        }
        let news = self.watch().news.take();
        let outcome = (self.watcher)(news);
        let mut watch = self.watch();
        watch.polled = Instant::now();
        if let Err(error) = outcome {
            watch.failure = Some(error);
            self.cancelled.store(true, Ordering::Relaxed);
        }
    }

    /// Fails once the work is cancelled. Long loops call it at least every tenth of a second.
    pub fn check(&self) -> Result<()> {
        let on_caller = self.on_caller();
        if on_caller {
            self.poll();
        }
        if !self.cancelled.load(Ordering::Relaxed) {
            return Ok(());
        }
        let failure = if on_caller { self.watch().failure.take() } else { None };
        Err(failure.unwrap_or(Error::Cancelled))
    }

    /// Runs `work` inside the pool while the calling thread watches. Many short calls of
    /// [`Self::map`] are cheaper inside one `install`. Never read a `Source` from within it.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.threads == 1 || self.trace.is_some() || !self.on_caller() {
            return work();
        }
        let (sender, receiver) = mpsc::channel();
        let outcome = pool(self.threads)?.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(catch_unwind(AssertUnwindSafe(work)))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(outcome) => break outcome,
                    Err(_) => self.poll(),
                }
            }
        });
        let result = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        self.check()?;
        result
    }

    /// Applies `work` to each item in parallel. The results, or the first error, come in order.
    pub fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let items: Vec<I> = items.into_iter().collect();
        let checked = |item| self.check().and_then(|()| work(item));
        if self.threads == 1 || items.len() <= 1 {
            return items.into_iter().map(checked).collect();
        }
        if let Some(trace) = self.trace {
            return trace.map(items, checked).into_iter().collect();
        }
        self.install(|| {
            let results: Vec<_> = items.into_par_iter().with_max_len(1).map(&checked).collect();
            results.into_iter().collect()
        })
    }

    /// Applies `work` to `at_once` items at a time, and hands the results to `merge` in order:
    /// a reduction in bounded memory whose bits do not depend on the thread count.
    pub fn fold<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        at_once: usize,
        work: impl Fn(I) -> Result<T> + Sync,
        mut merge: impl FnMut(T),
    ) -> Result<()> {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            let wave = items.by_ref().take(at_once.max(self.threads));
            self.map(wave, &work)?.into_iter().for_each(&mut merge);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_keeps_order() {
        let squares = Context::new(3).map(0..100, |i| Ok(i * i)).unwrap();
        assert_eq!(squares, (0..100).map(|i| i * i).collect::<Vec<_>>());
    }

    #[test]
    fn the_watchers_error_stops_the_work() {
        for threads in [1, 2] {
            let context = Context::watched(threads, &|_| Err(Error::Invalid("stop".into())));
            let endless = |_| -> Result<()> {
                loop {
                    context.check()?;
                }
            };
            assert_eq!(context.map(0..4, endless).unwrap_err().to_string(), "stop");
        }
    }
}
