//! Threads, cancellation, progress, SIMD dispatch and vector maths.

mod context;
mod pool;
pub mod simd;
mod trace;

pub use context::{Context, Progress, Watcher};
pub use pool::thread_count;
pub use trace::{Mark, Trace};

/// The seeded generator behind every random choice.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// Scrambles 64 bits: the finaliser of SplitMix64.
#[inline(always)]
pub fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The generator for one of a seed's independent streams.
pub fn random(seed: u64, stream: u64) -> Random {
    rand::SeedableRng::seed_from_u64(mix(seed).wrapping_add(stream))
}

/// Cuts `rows` into consecutive ranges of `size`; the last may be shorter.
pub fn blocks(
    rows: std::ops::Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> {
    let end = rows.end;
    rows.step_by(size).map(move |start| start..end.min(start + size))
}
