//! What a file holds, apart from the types that do the work.
//!
//! The names and fields here are the file format, and the view that Python reads
//! (`_files/view.py`). Each stored type converts from its working type and back, by a full
//! destructuring, so that a change to a working type cannot pass unnoticed. Unknown keys are refused.
//!
//! Every file that was ever written must still open:
//! - a new field takes `#[serde(default)]`, with the default that older files meant;
//! - a new kind of part, transform or calibration is a new variant of its enum;
//! - anything else is a step in `_files/migrate.py`.
//!
//! A list of numbers takes `#[serde(serialize_with = "array")]`, and reaches Python as a NumPy array.

/// Declares the stored twin of an enum whose variants hold nothing.
macro_rules! mirror {
    ($stored:ident = $working:ty: $($variant:ident),+) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum $stored {
            $($variant),+
        }

        impl $stored {
            fn store(working: $working) -> Self {
                match working {
                    $(<$working>::$variant => Self::$variant),+
                }
            }

            fn restore(self) -> $working {
                match self {
                    $(Self::$variant => <$working>::$variant),+
                }
            }
        }
    };
}

mod array;
mod atoms;
mod calibration;
mod column;
mod encoder;
mod kernel;
mod later;
mod local;
mod marginals;
mod model;
mod part;
mod process;
mod report;
mod series;
mod support;

pub use array::{ARRAY_BYTES, ARRAY_TYPE};
pub use marginals::Marginals;
pub use model::Model;
pub use report::Report;

use array::array;
