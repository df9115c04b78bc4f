//! A model's files, on this machine or on Hugging Face.

use std::path::{Path, PathBuf};

use crate::WeightsError;
use crate::hub::Repository;

/// A folder of a model, or one within it.
#[derive(Clone, Debug)]
pub struct ModelFolder {
    root: PathBuf,
    /// Empty, or ending in a slash.
    within: String,
    repository: Option<Repository>,
}

/// A mistyped path should not be sent to a server, nor fetch a stranger's model of that name.
fn repository(name: &Path, from: &Path) -> Option<Repository> {
    let is_file =
        name.extension().is_some_and(|it| ["safetensors", "ckpt", "pt", "pth", "bin"].iter().any(|known| it == *known));
    Repository::named(name).filter(|_| !is_file && name.parent().is_some_and(|owner| !from.join(owner).exists()))
}

/// Makes a model's path start from `folder`, unless it is a name on Hugging Face.
pub fn anchor_model(model: &Path, folder: &Path) -> PathBuf {
    if repository(model, folder).is_some() { model.into() } else { folder.join(model) }
}

/// `model` itself if that is a file, and else the [first](ModelFolder::file) of `files` that it has.
pub fn model_file(model: &Path, files: &[&str]) -> Result<PathBuf, WeightsError> {
    if model.is_file() { Ok(model.into()) } else { ModelFolder::open(model)?.file(files) }
}

impl ModelFolder {
    /// `model` is a folder, or else a name such as `facebook/dinov2-base`. Nothing is downloaded yet.
    pub fn open(model: &Path) -> Result<Self, WeightsError> {
        match (repository(model, Path::new("")), model.metadata()) {
            (None, Err(cause)) => Err(WeightsError::Io { path: model.into(), cause }),
            (None, Ok(found)) if !found.is_dir() => Err(WeightsError::file(model, "it is not a folder")),
            (repository, _) => Ok(Self { root: model.into(), within: String::new(), repository }),
        }
    }

    /// A model on Hugging Face, whatever this machine has of that name.
    pub fn on_hub(name: &'static str) -> Self {
        Self { root: name.into(), within: String::new(), repository: Repository::named(name.as_ref()) }
    }

    /// The folder `name` within it.
    pub fn at(&self, name: &str) -> Self {
        Self { within: format!("{}{name}/", self.within), ..self.clone() }
    }

    /// As users would write it.
    pub fn path(&self) -> PathBuf {
        self.root.join(&self.within).components().collect()
    }

    /// Where a file is, if it is on this machine.
    pub fn present(&self, name: &str) -> Option<PathBuf> {
        match &self.repository {
            Some(repository) => repository.cached(&format!("{}{name}", self.within)),
            None => Some(self.path().join(name)).filter(|path| path.symlink_metadata().is_ok()),
        }
    }

    /// The first of `names` that is on this machine, or else the first that can be downloaded.
    pub fn file(&self, names: &[&str]) -> Result<PathBuf, WeightsError> {
        // Some names come from a model's own index.
        if let Some(name) = names.iter().find(|name| name.starts_with('.') || name.contains(['/', '\\', ':', '?', '#']))
        {
            return Err(WeightsError::file(&self.path(), format!("{name:?} is not the name of a file in it")));
        }
        if let Some(path) = names.iter().find_map(|name| self.present(name)) {
            return Ok(path);
        }
        for (repository, name) in self.repository.iter().flat_map(|it| names.iter().map(move |name| (it, name))) {
            let file = format!("{}{name}", self.within);
            let refuse = |error| format!("there is no such folder, and Hugging Face did not give its {file}: {error}");
            if let Some(path) = repository.download(&file).map_err(|it| WeightsError::file(&self.root, refuse(it)))? {
                return Ok(path);
            }
        }
        let place = if self.repository.is_some() { "there is no such folder, and on Hugging Face " } else { "" };
        Err(WeightsError::file(&self.path(), format!("{place}it has no {}", names[..names.len().min(2)].join(" or "))))
    }
}
