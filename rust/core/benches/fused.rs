//! The fused kernels on one core, in atom-rows a second: `cargo bench -p sievefit-core`.

use std::hint::black_box;
use std::time::Instant;

use faer::Mat;
use sievefit_core::dictionary::fused::{self, BLOCK};
use sievefit_core::dictionary::{Atom, Axis, Design, Family};
use sievefit_core::vectorize;

const COLUMNS: usize = 8;
const REPEATS: usize = 200_000;

fn report(title: &str, mut run: impl FnMut()) {
    let once = |_| {
        let started = Instant::now();
        run();
        started.elapsed().as_secs_f64()
    };
    let seconds = (0..5).map(once).fold(f64::INFINITY, f64::min);
    println!("{title:48} {:.2e}", (REPEATS * BLOCK) as f64 / seconds);
}

fn main() {
    let double = Mat::from_fn(BLOCK, COLUMNS, |i, k| ((i * COLUMNS + k) as f64).sin());
    let single = fused::pad::<f32>(&double);
    for family in Family::ALL {
        let axis = |feature| Axis { feature, scale: 0.4, centre: 0.1 };
        let atom = Atom { family, axes: (0..COLUMNS as u32).map(axis).collect() };
        let (mut values, mut sums, mut gradient) =
            ([0f32; BLOCK], [0f64; BLOCK], [[0f32; 2]; COLUMNS]);
        report(&format!("{family:?}, float32, evaluate"), || {
            vectorize!(simd => for _ in 0..REPEATS {
                fused::evaluate(simd, black_box(&atom), &single, black_box(&mut values));
            })
        });
        report(&format!("{family:?}, float32, evaluate and differentiate"), || {
            vectorize!(simd => for _ in 0..REPEATS {
                fused::evaluate(simd, black_box(&atom), &single, &mut values);
                fused::chain(simd, family, single.col_as_slice(0), &mut values);
                fused::differentiate(simd, &atom, &single, &values, black_box(&mut gradient));
            })
        });
        report(&format!("{family:?}, float64, accumulate"), || {
            vectorize!(simd => for _ in 0..REPEATS {
                fused::accumulate(simd, black_box(&atom), 0.5, &double, black_box(&mut sums));
            })
        });
    }

    // A pass keeps a block of each atom between its two sweeps, which may not fit in the cache.
    for count in [250, 1000, 4000] {
        let axis = |feature| Axis { feature, scale: 0.4, centre: 0.1 };
        let atoms = vec![Atom { family: Family::Bump, axes: (0..3).map(axis).collect() }; count];
        let design = Design { linear: &single, first_slope: 0, z: &single, atoms: &atoms };
        let (vector, mut sums) = (Mat::ones(design.size(), 1), vec![0.0; design.size()]);
        report(&format!("a pass with {count} bumps in three features"), || {
            (0..REPEATS / count).for_each(|_| design.round_trip(vector.as_ref(), |v| v, &mut sums))
        });
    }
}
