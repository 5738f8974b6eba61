//! The constants of the rough kernel's fit.

/// One run of stochastic descent on the metric.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Whether features may mix, or only stretch.
    pub full: bool,
    pub steps: usize,
    /// The share by which a step may stretch a coordinate.
    pub rate: f32,
    /// The most coordinates. A full stage costs their square, and its noise grows with them.
    pub rank: usize,
    /// The most rows that a step maps and searches.
    pub rows: usize,
    /// The share of the gain asked for that the probe after this stage must show.
    pub promise: f64,
}

#[derive(Clone, Debug)]
pub struct Tuning {
    /// The most rows that are centres, and that are fitted. They bound a model's size and the
    /// memory of a fit, as does the number of values in the fitted rows' features.
    pub centres: usize,
    pub rows: usize,
    pub values: usize,
    /// The features read: as many as hold `step_values` values, which every step maps, but within
    /// this range. Weak columns still tell which rows are alike, so the least is generous.
    pub features: (usize, usize),
    pub step_values: usize,
    /// Folds are kept from the descent until they hold this many rows, or leave it this share.
    pub scored_rows: usize,
    pub learning_share: f64,

    /// The typical distance of a row from the mean, and the nugget, before any step.
    pub start_distance: f32,
    pub start_nugget: f32,
    /// Below this, single precision cannot resolve the nugget.
    pub least_nugget: f32,
    /// A diagonal metric, and a full one that starts from it.
    pub stages: [Stage; 2],
    /// The queries of a step. Fewer make the metric wander, which undoes weak features first.
    pub queries: usize,
    /// The neighbours of a query. More find no better metric.
    pub neighbours: usize,
    /// The step off the diagonal, as a share of that on it, times the root of the rank.
    pub mixing: f32,
    /// An error beyond this many standard deviations of `y` pulls no harder.
    pub error_limit: f32,
    /// A coordinate is dropped if the rows' spread along it is less than this share of the
    /// distance between neighbours.
    pub negligible: f64,

    /// The held-out rows of a probe, and the neighbours that each is kriged from.
    pub probe_rows: usize,
    pub probe_neighbours: usize,
    /// A base model of this many terms cost far more than the full stage will, so that stage runs
    /// whatever the first probe shows. Some tables gain from the full metric alone.
    pub large_base: usize,

    /// Up to this many rows share one cell, which is plain kernel ridge.
    pub one_cell: usize,
    /// There is an anchor for this many centres, and each centre joins the cells of its `overlap`
    /// nearest anchors. Cells twice as large cost 2.5 times as much, for 0.1% of the error.
    pub centres_per_anchor: usize,
    pub overlap: usize,
    /// The most centres in a cell. In many dimensions a few anchors are near most rows.
    pub cell_limit: usize,
    /// Rounds of Lloyd's algorithm, which even the cells out.
    pub lloyd_rounds: usize,

    /// Weights move in steps of one over this, while a step lowers the risk by `step_gain`.
    pub weight_steps: usize,
    pub step_gain: f64,
    /// A second metric stores the rows again, and must lower the risk by this share.
    pub second_metric: f64,
}

impl Tuning {
    /// `effort` is roughly the multiple of the default time. It buys calmer steps and larger cells.
    pub fn new(effort: f64) -> Self {
        let scaled = |count: usize, power: f64| (count as f64 * effort.powf(power)).ceil() as usize;
        let diagonal = Stage {
            full: false,
            steps: scaled(20, 0.25),
            rate: 0.2,
            rank: 256,
            rows: scaled(1 << 14, 0.25),
            promise: 0.2,
        };
        let full = Stage {
            full: true,
            steps: scaled(32, 0.25),
            rate: 0.13,
            rank: 48,
            rows: scaled(1 << 16, 0.25),
            promise: 0.6,
        };
        Self {
            centres: 1 << 18,
            rows: 1 << 19,
            values: 1 << 23,
            features: (96, 256),
            step_values: 1 << 20,
            scored_rows: 2000,
            learning_share: 0.55,
            start_distance: 0.5,
            start_nugget: 0.1,
            least_nugget: 1e-4,
            stages: [diagonal, full],
            queries: scaled(256, 0.5),
            neighbours: 16,
            mixing: 0.7,
            error_limit: 4.0,
            negligible: 0.02,
            probe_rows: 2048,
            probe_neighbours: 32,
            large_base: 1000,
            one_cell: 1024,
            centres_per_anchor: scaled(64, 0.4).clamp(32, 192),
            overlap: 4,
            cell_limit: scaled(640, 0.4).clamp(320, 1536),
            lloyd_rounds: 2,
            weight_steps: 20,
            step_gain: 0.001,
            second_metric: 0.005,
        }
    }
}
