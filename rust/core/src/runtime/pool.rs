//! Private thread pools that survive `fork`.
//!
//! A forked child inherits a pool but none of its workers, so pools are keyed by process id. They
//! sit in an append-only list, whose readers take no lock that a fork could leave held.

use std::sync::OnceLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

struct Entry {
    key: (u32, usize),
    pool: ThreadPool,
    next: OnceLock<Box<Entry>>,
}

static FIRST: OnceLock<Box<Entry>> = OnceLock::new();

/// Whether this thread belongs to a pool.
pub(super) fn is_worker() -> bool {
    rayon::current_thread_index().is_some()
}

/// This process's pool of `threads` workers, started on first use.
pub(super) fn pool(threads: usize) -> Result<&'static ThreadPool> {
    let key = (std::process::id(), threads);
    let mut slot = &FIRST;
    loop {
        match slot.get() {
            Some(entry) if entry.key == key => return Ok(&entry.pool),
            Some(entry) => slot = &entry.next,
            None => {
                let pool = ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .thread_name(|index| format!("sievefit-{index}"))
                    .build()
                    .map_err(|error| Error::Foreign(error.into()))?;
                // Whoever wins a race for the slot, the next turn of the loop reads it.
                let _ = slot.set(Box::new(Entry { key, pool, next: OnceLock::new() }));
            }
        }
    }
}

/// The threads that `n_jobs` asks for. As in joblib, -1 is every allowed core and -2 all but one.
/// `OMP_NUM_THREADS`, which joblib sets in its workers, limits the cores allowed.
pub fn thread_count(n_jobs: Option<i64>) -> usize {
    const MOST: i64 = 1024;
    let asked = n_jobs.unwrap_or(-1);
    if asked > 0 {
        return asked.min(MOST) as usize;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as i64;
    let limit = std::env::var("OMP_NUM_THREADS")
        .ok()
        .and_then(|text| text.split(',').next()?.trim().parse().ok())
        .filter(|&limit: &i64| limit > 0);
    (limit.unwrap_or(cores).min(cores) + 1 + asked).max(1) as usize
}
