//! Which game plays each kind of part.

use faer::Mat;

use super::background::Background;
use super::products::{Axis, Products, Shape, Term};
use super::ridges::Ridges;
use super::walks::Walks;
use crate::Result;
use crate::basis::{Series, Tree, highest_orders};
use crate::dictionary::kernel::{self, KernelSum};
use crate::dictionary::{self, Atoms, Family};
use crate::model::{Part, Terms};
use crate::runtime::{Context, Random};

/// A series with more functions along its axes is sampled: a table of them would be too large.
const MOST_FUNCTIONS: usize = 1 << 14;

pub enum Game {
    Products(Products),
    /// Products of the columns of a table, which the tree makes from the features.
    Series(Tree, Products),
    Ridges(Ridges),
    Walks(Walks),
}

/// What the games of one part are made from.
struct Setting<'a> {
    background: &'a Background,
    /// The features of the background's values, and the player of each.
    z: Mat<f64>,
    owners: Vec<usize>,
    spread: f64,
}

fn plain(feature: usize) -> Axis {
    Axis { feature, scale: 1.0, centre: 0.0 }
}

impl Setting<'_> {
    fn term(&self, coefficient: f64, axes: impl Iterator<Item = Axis>) -> Term {
        Term::new(coefficient, axes, &self.owners)
    }

    fn products(&self, shape: Shape, terms: Vec<Term>) -> Game {
        Game::Products(Products::new(shape, terms, self.background, &self.z))
    }

    fn ridges(&self, mut terms: Vec<Term>) -> Game {
        terms.retain(|term| term.size() > 0);
        Game::Ridges(Ridges::new(terms, self.background, &self.z, self.spread))
    }

    fn linear(&self, slopes: &[f64]) -> Game {
        let term = |(k, &slope)| self.term(slope, [plain(k)].into_iter());
        self.products(Shape::Identity, slopes.iter().enumerate().map(term).collect())
    }

    fn atoms(&self, atoms: &Atoms) -> Vec<Game> {
        let axis = |axis: &dictionary::Axis| Axis {
            feature: axis.feature as usize,
            scale: axis.scale.into(),
            centre: axis.centre.into(),
        };
        let terms = |family: Family| -> Vec<Term> {
            let own = atoms.terms().filter(|(atom, _)| atom.family == family);
            own.map(|(atom, coefficient)| self.term(coefficient, atom.axes.iter().map(axis)))
                .collect()
        };
        let game = |family| match family {
            Family::Bump => self.products(Shape::Bump, terms(family)),
            Family::Gate => self.products(Shape::Gate, terms(family)),
            Family::Tanh => self.ridges(terms(family)),
        };
        Family::ALL.into_iter().map(game).collect()
    }

    fn kernel(&self, sum: &KernelSum) -> Option<Game> {
        let (kernel, points) = (sum.atoms.kernel(), sum.atoms.points());
        let terms = |axis: &dyn Fn(usize, usize) -> Axis| {
            let term = |(j, &c)| self.term(c, (0..kernel.scales.len()).map(|k| axis(j, k)));
            sum.coefficients.iter().enumerate().map(term).collect()
        };
        let centred = |j, k, scale| Axis { feature: k, scale, centre: points[(j, k)] };
        match kernel.family {
            kernel::Family::Gaussian => {
                let axis = |j, k| centred(j, k, kernel.scales[k] * std::f64::consts::FRAC_1_SQRT_2);
                Some(self.products(Shape::Bump, terms(&axis)))
            }
            kernel::Family::Heaviside => {
                Some(self.products(Shape::Step, terms(&|j, k| centred(j, k, 1.0))))
            }
            kernel::Family::Ridge => {
                let slope = |j, k: usize| points[(j, k + 1)] * kernel.scales[k];
                // The offset becomes the nearest point at which the ridge is zero.
                let square = |j| (0..kernel.scales.len()).map(|k| slope(j, k).powi(2)).sum::<f64>();
                let rates: Vec<f64> =
                    (0..points.nrows()).map(|j| -points[(j, 0)] / square(j)).collect();
                let axis =
                    |j, k| Axis { feature: k, scale: slope(j, k), centre: rates[j] * slope(j, k) };
                rates.iter().all(|rate| rate.is_finite()).then(|| self.ridges(terms(&axis)))
            }
            _ => None,
        }
    }

    fn series(&self, series: &Series) -> Option<Game> {
        let terms = series.terms();
        let tops = highest_orders(&terms, series.axes.len());
        if tops.iter().map(|&top| top as usize).sum::<usize>() > MOST_FUNCTIONS {
            return None;
        }
        let each =
            (0..).zip(tops).flat_map(|(axis, top)| (1..=top).map(move |order| (axis, order)));
        let functions: Vec<(u32, u32)> = each.collect();
        let owners: Vec<usize> =
            functions.iter().map(|each| self.owners[each.0 as usize]).collect();
        let place = |factor| plain(functions.partition_point(|other| other < factor));
        let products = terms.iter().zip(&series.coefficients);
        let products =
            products.map(|(term, &c)| Term::new(c, term.iter().map(place), &owners)).collect();
        let alone: Vec<_> = functions.iter().map(|&function| vec![function]).collect();
        let tree = Tree::new(&series.axes, &alone).flat_as_for(&terms);
        let table = tree.design(self.z.as_ref());
        Some(Game::Series(tree, Products::new(Shape::Identity, products, self.background, &table)))
    }
}

impl Game {
    /// The games that sum to a part. `spread` is the standard deviation of the predictions.
    pub fn of(
        context: &Context,
        part: &Part,
        background: &Background,
        spread: f64,
        random: &mut Random,
    ) -> Result<Vec<Self>> {
        let z = part.encoder.encode(background.x.as_ref(), None);
        let setting = Setting { background, z, owners: background.owners(&part.encoder), spread };
        let closed = if let Terms::Linear(linear) = &part.terms {
            Some(vec![setting.linear(&linear.slopes)])
        } else if let Terms::Atoms(atoms) = &part.terms {
            Some(setting.atoms(atoms))
        } else if let Terms::Kernel(sum) = &part.terms {
            setting.kernel(sum).map(|game| vec![game])
        } else if let Terms::Series(series) = &part.terms {
            setting.series(series).map(|game| vec![game])
        } else {
            None
        };
        match closed {
            Some(games) => Ok(games),
            None => Ok(vec![Self::Walks(Walks::new(context, part, background, spread, random)?)]),
        }
    }

    /// The game's value less the sum of its players' values, which is the same at every row.
    pub fn mean(&self) -> f64 {
        match self {
            Self::Products(products) | Self::Series(_, products) => products.mean,
            Self::Ridges(ridges) => ridges.mean(),
            Self::Walks(walks) => walks.mean(),
        }
    }

    /// Adds each player's value to its column of `out`. `z` has whole vectors of rows.
    pub fn add(
        &self,
        context: &Context,
        part: &Part,
        z: &Mat<f64>,
        out: &mut Mat<f64>,
    ) -> Result<()> {
        match self {
            Self::Products(products) => products.add(z, out),
            Self::Series(tree, products) => products.add(&tree.design(z.as_ref()), out),
            Self::Ridges(ridges) => ridges.add(z, out),
            Self::Walks(walks) => walks.add(context, part, z, out)?,
        }
        Ok(())
    }
}
