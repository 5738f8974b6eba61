//! A record of where a call's work forks and joins, from which a benchmark can tell how it would
//! run on more cores than it has.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// Tasks that could run at once follow, one after another. They may fork too.
    Fork,
    /// One of them has ended.
    Done,
    /// All of them have.
    Join,
}

#[derive(Default)]
pub struct Trace(Mutex<Vec<(Mark, Instant)>>);

impl Trace {
    fn mark(&self, mark: Mark) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((mark, Instant::now()));
    }

    pub(super) fn map<I, T>(&self, items: Vec<I>, work: impl Fn(I) -> T) -> Vec<T> {
        self.mark(Mark::Fork);
        let task = |item| {
            let result = work(item);
            self.mark(Mark::Done);
            result
        };
        let results = items.into_iter().map(task).collect();
        self.mark(Mark::Join);
        results
    }

    pub fn into_marks(self) -> Vec<(Mark, Instant)> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
