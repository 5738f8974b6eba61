//! The ways in which a call can fail.

/// Why a call failed. Messages name the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data, a setting or a stored model is not acceptable.
    #[error("{0}")]
    Invalid(String),
    /// The caller asked for the work to stop.
    #[error("cancelled")]
    Cancelled,
    /// A user's source or kernel, or the operating system, failed.
    #[error(transparent)]
    Foreign(Box<dyn std::error::Error + Send + Sync>),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
