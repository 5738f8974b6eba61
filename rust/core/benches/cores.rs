//! The default fit's speed-up on more cores, simulated: `cargo bench -p sievefit-core --bench cores`.
//!
//! The fit runs on one thread, and records each task's duration and what it waits for. A scheduler
//! then deals the tasks to idle cores. It charges for every fork, but knows nothing of caches or of
//! memory bandwidth, so real machines will do worse. The figure for two cores can be checked.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use faer::Mat;
use rand::RngExt;
use serde_json::json;
use sievefit_core::fit::{Solver, fit};
use sievefit_core::problem::{Limits, Problem, Task};
use sievefit_core::runtime::{Context, Mark, Trace, random};
use sievefit_core::table::{Batch, Matrix};

const COLUMNS: usize = 8;
const CORES: usize = 16;
/// What a fork costs for each doubling of its tasks, up to the cores.
const FORK_NANOSECONDS: u64 = 1000;

/// A stretch of serial work. It starts when all that name it as a follower have ended.
#[derive(Default)]
struct Strand {
    nanoseconds: u64,
    followers: Vec<usize>,
    /// The tasks of the fork that it ends in.
    width: usize,
}

fn strands(start: Instant, marks: &[(Mark, Instant)], end: Instant) -> Vec<Strand> {
    let (mut strands, mut last) = (vec![Strand::default()], start);
    // For each open fork: the strand before it, and the last strand of each task.
    let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
    for &(mark, time) in marks {
        let (current, next) = (strands.len() - 1, strands.len());
        strands[current].nanoseconds +=
            (time - std::mem::replace(&mut last, time)).as_nanos() as u64;
        if mark == Mark::Fork {
            open.push((current, Vec::new()));
        }
        let (parent, ends) = open.last_mut().expect("a fork is open");
        if mark != Mark::Fork {
            ends.push(current);
        }
        if mark == Mark::Join {
            strands[*parent].width = ends.len() - 1;
            ends.iter().for_each(|&end| strands[end].followers.push(next));
            open.pop();
        } else {
            strands[*parent].followers.push(next);
        }
        strands.push(Strand::default());
    }
    strands.last_mut().expect("there is a strand").nanoseconds += (end - last).as_nanos() as u64;
    strands
}

/// The seconds that the strands take, if an idle core always starts the earliest that is ready.
fn simulate(strands: &[Strand], cores: usize) -> f64 {
    let mut waits = vec![0; strands.len()];
    strands.iter().flat_map(|strand| &strand.followers).for_each(|&next| waits[next] += 1);
    let (mut ready, mut running, mut now) = (BinaryHeap::from([Reverse(0)]), BinaryHeap::new(), 0);
    loop {
        while running.len() < cores
            && let Some(Reverse(next)) = ready.pop()
        {
            let Strand { nanoseconds, width, .. }: &Strand = &strands[next];
            let doublings = u64::from((*width).min(cores).next_power_of_two().ilog2());
            running.push(Reverse((now + nanoseconds + doublings * FORK_NANOSECONDS, next)));
        }
        let Some(Reverse((time, ended))) = running.pop() else { return now as f64 / 1e9 };
        now = time;
        for &next in &strands[ended].followers {
            waits[next] -= 1;
            ready.extend((waits[next] == 0).then_some(Reverse(next)));
        }
    }
}

/// Kinks and a jump, which make the greedy solver work, under noise.
fn table(rows: usize) -> (Mat<f64>, Mat<f64>) {
    let random = &mut random(0, 0);
    let x = Mat::from_fn(rows, COLUMNS, |_, _| random.random::<f64>());
    let y = Mat::from_fn(rows, 1, |i, _| {
        let x = x.row(i);
        let ridge = (6.0 * (x[0] * x[1] + x[2] * x[3] - x[7])).sin();
        ridge
            + 3.0 * (x[4] - x[5]).abs()
            + x[0] * f64::from(x[6] > 0.6)
            + random.random_range(-0.3..0.3)
    });
    (x, y)
}

fn main() {
    let column = |k: usize| json!({ "name": format!("x{k}"), "kind": "number" });
    let columns = Vec::from_iter((0..COLUMNS).map(column));
    let task = json!({
        "schema": { "columns": columns, "target": "y", "missing": true },
        "split": "random", "bound": "auto", "loss": "squared", "seed": 0, "memory": 1 << 30,
    });
    let task: Task = serde_json::from_value(task).expect("the task is well formed");
    for rows in [100_000, 1_000_000] {
        let (x, y) = table(rows);
        let (x, y) = (Matrix::Double(x.as_ref()), Matrix::Double(y.as_ref()));
        let batch = Batch { x, y, weights: None, keys: None };
        let run = |context: &Context| {
            let (start, solver) = (Instant::now(), Solver::Sieve(Limits::default()));
            fit(&Problem::new(context, &task, &batch), &solver).expect("the fit succeeds");
            (start, Instant::now())
        };
        let trace = Trace::default();
        let (start, end) = run(&Context::traced(CORES, &trace));
        let strands = strands(start, &trace.into_marks(), end);
        let (alone, on_two) = (simulate(&strands, 1), run(&Context::new(2)));
        println!(
            "{rows} rows: {alone:.2} s on one core; speed-up on 2 cores {:.2} measured, {:.2} simulated; on {CORES} cores {:.1} simulated",
            alone / (on_two.1 - on_two.0).as_secs_f64(),
            alone / simulate(&strands, 2),
            alone / simulate(&strands, CORES),
        );
    }
}
