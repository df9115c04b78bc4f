use std::path::{Path, PathBuf};

/// A file of weights cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WeightsError {
    /// It cannot be opened or written.
    #[error("{path}: {cause}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// It is damaged, or of another format.
    #[error("{path} is not a readable file of weights: {reason}")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What it is, and what to do.
        reason: String,
    },
    /// It is another kind of model, or its folder or a file beside it is not as it should be.
    #[error("{path}: {reason}")]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
    /// It lacks tensors that the network needs.
    #[error("{path} lacks the tensor {}", some_of(names))]
    Missing {
        /// The file.
        path: PathBuf,
        /// All that it lacks.
        names: Vec<String>,
    },
    /// It has tensors that the network has no place for.
    #[error("{path} has the unexpected tensor {}", some_of(names))]
    Unexpected {
        /// The file.
        path: PathBuf,
        /// All such tensors.
        names: Vec<String>,
    },
    /// A tensor has the wrong shape.
    #[error("{path}: {name} has shape {found:?}, but {expected} is needed")]
    Shape {
        /// The file.
        path: PathBuf,
        /// The tensor.
        name: String,
        /// Its shape.
        found: Vec<usize>,
        /// What would do.
        expected: String,
    },
}

impl WeightsError {
    /// A [`File`](Self::File).
    pub fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }

    pub(super) fn unreadable(path: &Path, reason: impl ToString) -> Self {
        Self::Unreadable { path: path.into(), reason: reason.to_string() }
    }
}

fn some_of(names: &[String]) -> String {
    match names.len() {
        0 | 1 => names.concat(),
        count => format!("{} and {} more", names[0], count - 1),
    }
}
