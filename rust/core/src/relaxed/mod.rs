//! The practical estimator of Temlyakov (2005, section 4).
//!
//! Level `j` runs `j` steps of RGA(theta) from zero on its own net, and the level with the least
//! penalised risk is chosen. Levels that share a net share one run.

mod cost;
mod gram;
mod nets;
pub mod run;
mod sketch;
mod tune;
mod tuning;

use serde::Deserialize;
use serde_json::json;

use self::cost::{Cost, likely_horizon};
use self::gram::{Gram, Reader};
use self::nets::{DEFAULT_ATOMS, Nets};
use self::run::Run;
use self::tune::Choice;
use self::tuning::{CLEAR_GAIN, DENSE_LEVELS, FEW_SLOPES, FIRST_FORECAST, LEVEL_SPACING, SAMPLE};
use crate::dictionary::kernel::net::Layout;
use crate::dictionary::kernel::{Family, KernelSum, Spec};
use crate::encode::Warp;
use crate::gp::trend::{self, Trend};
use crate::model::Terms;
use crate::passes::kernel_sums::KernelInputs;
use crate::problem::{Fit, Problem};
use crate::ridge::row_count;
use crate::sample::Sample;
use crate::selection::{Path, Stop, size_penalty};
use crate::table::pick;
use crate::validate::HeldOut;
use crate::{Result, ensure};

/// The longest path.
pub const MOST_LEVELS: usize = 1 << 22;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Net {
    /// A net for each level.
    Layout(Layout),
    /// One net for all levels, point after point.
    Points { dimension: usize, values: Vec<f64> },
}

/// The data choose whatever is `None`. The default is the automatic fit.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub kernel: Spec,
    pub net: Option<Net>,
    /// `b`, in the units of `y`. Stating it makes the fit literal.
    pub budget: Option<f64>,
    /// `A`, in the units of `y` squared.
    pub penalty: Option<f64>,
    /// `q`: level `j` has at most `j^q` atoms.
    pub exponent: Option<f64>,
    pub theta: f64,
    pub max_level: Option<usize>,
    /// Whether to go on after no level can win.
    pub full_path: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            kernel: Spec::new(Family::Gaussian),
            net: None,
            budget: None,
            penalty: None,
            exponent: None,
            theta: 2.0,
            max_level: None,
            full_path: false,
        }
    }
}

fn sample<'a>(problem: &'a Problem) -> Result<&'a Sample> {
    problem.sample_of(SAMPLE)
}

/// The path over the levels, and the fit at the chosen one.
#[derive(Default)]
struct LevelPath {
    path: Path,
    terms: Option<KernelSum>,
    gap: f64,
    net_size: usize,
    passes: usize,
}

fn run_levels(
    reader: &Reader,
    (settings, nets): (&Settings, &Nets),
    choice: &Choice,
    (last, m): (usize, f64),
) -> Result<LevelPath> {
    let context = reader.problem.context;
    let penalty = |level: usize| size_penalty(choice.penalty, level, m);
    // No level beyond this can win, since its penalty alone reaches the best score.
    let horizon =
        |path: &Path| match path.size.is_empty() || settings.full_path || penalty(1) == 0.0 {
            true => last,
            false => last.min(((path.score(path.chosen) / penalty(1)) as usize).max(1)),
        };
    let (mut found, mut level) = (LevelPath::default(), 1);
    let (mut next_forecast, mut nets_run, mut nets_in_all) = (FIRST_FORECAST, 0, None);
    while level <= horizon(&found.path) {
        let size = nets.size(level);
        if size > DEFAULT_ATOMS {
            nets.check(horizon(&found.path))?;
        }
        let atoms = nets.atoms(&choice.kernel, size);
        let (mut gram, target) = Gram::new(reader, &atoms, horizon(&found.path))?;
        let (mut run, mut best) = (Run::new(&target, choice.budget, settings.theta), None);
        while level <= horizon(&found.path) && nets.size(level) == size {
            match nets_in_all {
                Some(total) => context.report("nets", nets_run, total),
                None => context.report("levels", level, horizon(&found.path)),
            }
            while run.picks.len() < level {
                context.check()?;
                let column = gram.column(&run, horizon(&found.path))?;
                run.step(column);
            }
            ensure!(run.risk().is_finite(), "the risk overflows; lower the budget");
            if found.path.push(level, run.risk(), f64::NAN, penalty(level)) {
                (best, found.gap) = (Some(level), run.gap());
            }
            level += 1;
        }
        (found.passes, nets_run) = (found.passes + gram.passes, nets_run + 1);
        if level >= next_forecast && settings.exponent.is_some() {
            let likely = match settings.full_path || penalty(1) == 0.0 {
                true => last,
                false => last.min(likely_horizon(&found.path, penalty(1)) as usize),
            };
            let rows = reader.problem.extent()?.rows as f64;
            let cost = Cost::new(nets, (level, likely), |size| gram.reading(rows, size));
            if settings.max_level.is_none() {
                cost.refuse_if_absurd()?;
            }
            nets_in_all = (cost.is_long() || nets_in_all.is_some()).then_some(nets_run + cost.nets);
            next_forecast = 2 * level;
        }
        if let Some(level) = best {
            let all = run.coefficients(level);
            let used: Vec<usize> = (0..all.len()).filter(|&atom| all[atom] != 0.0).collect();
            found.terms =
                Some(KernelSum { atoms: atoms.select(&used), coefficients: pick(&all, &used) });
            found.net_size = atoms.size();
        }
    }
    if level <= last {
        found.path.stop = Stop::Penalty;
    }
    Ok(found)
}

pub fn fit(problem: &Problem, settings: &Settings) -> Result<Fit> {
    let (columns, literal) = (problem.task.schema.columns.len(), settings.budget.is_some());
    let mut inputs = KernelInputs::literal(columns);
    if !literal {
        let sample = sample(problem)?;
        let stated = settings.kernel.widths.is_some();
        inputs = trend::inputs(problem, if stated { Warp::Never } else { Warp::WhereUneven })?;
        inputs.removed = Trend::new(problem.context, sample, &inputs)?.coefficients;
    }
    let kernel = settings.kernel.on(&inputs.encoder, columns)?;
    let nets = Nets::new(problem, &inputs, settings)?;

    let m = row_count(problem, literal)?;
    let asked = settings.max_level.unwrap_or((m * (1.0 + 1e-12)) as usize).max(1);
    let last = asked.min(MOST_LEVELS);
    ensure!(
        asked <= MOST_LEVELS || !settings.full_path,
        "a path of {asked} levels is too long to hold (the limit is {MOST_LEVELS}); set max_level"
    );
    if settings.full_path || settings.max_level.is_some() {
        nets.check(last)?;
    }

    let mut choice = match (settings.budget, settings.penalty, settings.kernel.is_open()) {
        (Some(budget), Some(penalty), false) => {
            Choice { kernel, budget, penalty, held_out: HeldOut::default() }
        }
        _ => tune::choose((problem, &inputs), settings, (kernel, &nets), (last, m))?,
    };
    // Many slopes on few rows add noise that no atom can take back, so a constant may do better.
    if inputs.removed.len() > FEW_SLOPES {
        let (sample, mut flat) = (sample(problem)?, inputs.clone());
        flat.linear = Some(Default::default());
        flat.removed = Trend::new(problem.context, sample, &flat)?.coefficients;
        let stated = settings.kernel.on(&flat.encoder, columns)?;
        let other = tune::choose((problem, &flat), settings, (stated, &nets), (last, m))?;
        if problem.scorer()?.compare(&other.held_out, &choice.held_out).gain > CLEAR_GAIN {
            (inputs, choice) = (flat, other);
        }
    }
    let reader = Reader { problem, inputs: &inputs };
    let mut found = run_levels(&reader, (settings, &nets), &choice, (last, m))?;
    if found.path.stop == Stop::Complete && last < asked {
        found.path.stop = Stop::SizeLimit;
    }

    if !literal && !settings.full_path && settings.max_level.is_none() {
        found.path.thin(DENSE_LEVELS, LEVEL_SPACING);
    }

    let scale = inputs.units.scale;
    let details = json!({
        "level": found.path.size[found.path.chosen],
        "net_size": found.net_size,
        "budget": choice.budget * scale,
        "penalty": settings.penalty.unwrap_or(choice.penalty * scale * scale),
        "gap": found.gap * scale * scale,
        "widths": choice.kernel.widths(&inputs.encoder, columns),
        "passes": found.passes,
    });
    let terms = found.terms.map(Terms::Kernel);
    Ok(Fit {
        sum: inputs.sum(&inputs.removed, terms),
        units: inputs.units,
        held_out: if literal { HeldOut::default() } else { choice.held_out },
        path: found.path,
        details,
    })
}
