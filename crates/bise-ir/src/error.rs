//! The one error type: a sentence for the user that names the cause.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

/// Makes an [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($text:tt)*) => { $crate::Error(format!($($text)*)) };
}

/// Returns an [`Error`] made from a format string.
#[macro_export]
macro_rules! refuse {
    ($($text:tt)*) => { return Err($crate::error!($($text)*).into()) };
}
