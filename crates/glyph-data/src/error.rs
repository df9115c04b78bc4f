use std::path::{Path, PathBuf};

/// Data cannot be made or read. Each prints as one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// A file or folder is at fault.
    #[error("{path}: {reason}")]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The settings are, or do not go with each other.
    #[error("{0}")]
    Settings(String),
    /// No font can draw what a language needs.
    #[error("{0}")]
    Fonts(String),
    /// The callback asked to stop.
    #[error("stopped; nothing was written")]
    Cancelled,
}

impl DataError {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }
}

/// Names the file that a failure is about.
pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T, DataError>;
}

impl<T, E: ToString> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T, DataError> {
        self.map_err(|error| DataError::file(path, error))
    }
}
