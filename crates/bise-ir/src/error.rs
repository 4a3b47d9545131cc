//! The one error type: a sentence for the user that names the cause.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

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
