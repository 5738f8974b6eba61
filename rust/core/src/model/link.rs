//! From the scale on which a model's terms add up to that of `y`.

/// The exponential of a number no larger in size is finite and positive.
const LARGEST_EXPONENT: f64 = 708.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Link {
    #[default]
    Identity,
    Log,
}

impl Link {
    /// `y` on the link's scale. What lies below the link's range becomes minus infinity.
    #[inline]
    pub fn apply(self, y: f64) -> f64 {
        match self {
            Self::Identity => y,
            Self::Log => y.max(0.0).ln(),
        }
    }

    #[inline]
    pub fn invert(self, linked: f64) -> f64 {
        match self {
            Self::Identity => linked,
            Self::Log => linked.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp(),
        }
    }

    /// The derivative of [`Self::invert`] where its value is `y`.
    pub fn slope(self, y: f64) -> f64 {
        match self {
            Self::Identity => 1.0,
            Self::Log => y,
        }
    }
}
