//! `checkpoint.safetensors`: all that a run needs to go on exactly as if it had not stopped.

use std::collections::HashMap;
use std::path::Path;

use glyph_nn::{Compute, Inventory, Parameters, Storage, TensorFile, save_tensors, to_host};

use crate::TrainError;
use crate::optimizer::{Moments, Optimizer};

const CHECKPOINT: &str = "checkpoint.safetensors";
const MODEL: &str = "model.safetensors";
const FORMAT: &str = "glyph-sdxl checkpoint 1";

pub struct Checkpoint {
    /// Steps taken.
    pub step: usize,
    pub parameters: Parameters,
    /// In the order of the parameters.
    pub moments: Vec<Moments>,
}

fn moment_name(name: &str, index: usize) -> String {
    format!("{name}.moment{}", index + 1)
}

impl Checkpoint {
    /// The folder's checkpoint, or the start of a run if it has none.
    pub fn resume(
        folder: &Path,
        inventory: &Inventory,
        recipe: &str,
        seed: u64,
        compute: &Compute,
    ) -> Result<Self, TrainError> {
        let refuse = |reason| TrainError::Folder { folder: folder.into(), reason };
        let mut start = Self::start(inventory, seed, compute);
        if !folder.join(CHECKPOINT).exists() {
            return match folder.join(MODEL).exists() {
                true => Err(refuse("it holds a model but no checkpoint, and the model would be replaced")),
                false => Ok(start),
            };
        }
        let file = TensorFile::open(&folder.join(CHECKPOINT))?;
        let step = file
            .metadata("step")
            .and_then(|step| step.parse().ok())
            .filter(|_| file.metadata("format") == Some(FORMAT));
        start.step = step.ok_or_else(|| refuse("its checkpoint has a format that this release does not know"))?;
        if file.metadata("recipe") != Some(recipe) {
            return Err(refuse("it holds a run of another recipe"));
        }
        for ((name, value), moments) in start.parameters.tensors.iter_mut().zip(&mut start.moments) {
            let moments = moments.iter_mut().enumerate().map(|(index, moment)| (moment_name(name, index), moment));
            for (name, tensor) in moments.chain([(name.clone(), value)]) {
                if file.shape(&name)? != tensor.dims() {
                    return Err(file.misshapen(&name, format!("{:?}", tensor.dims())).into());
                }
                *tensor = compute.exact().tensor(file.values(&name)?, tensor.dims());
            }
        }
        Ok(start)
    }

    fn start(inventory: &Inventory, seed: u64, compute: &Compute) -> Self {
        let parameters = Parameters::draw(inventory, seed, compute);
        let entries = inventory.0.values().zip(parameters.tensors.values());
        let moments = entries.map(|(entry, value)| vec![value.zeros_like(); Optimizer::moment_count(entry)]).collect();
        Self { step: 0, parameters, moments }
    }

    pub fn save(&self, folder: &Path, recipe: &str) -> Result<(), TrainError> {
        let mut tensors = Vec::new();
        for ((name, value), moments) in self.parameters.tensors.iter().zip(&self.moments) {
            let moments = moments.iter().enumerate().map(|(index, moment)| (moment_name(name, index), moment));
            for (name, tensor) in moments.chain([(name.clone(), value)]) {
                tensors.push((name, tensor.dims().to_vec(), to_host(tensor.clone())?));
            }
        }
        let metadata = [("format", FORMAT.into()), ("step", self.step.to_string()), ("recipe", recipe.into())];
        Ok(save_tensors(
            &folder.join(CHECKPOINT),
            tensors,
            Storage::F32,
            metadata.map(|(key, value)| (key.into(), value)).into(),
        )?)
    }

    /// Writes the weights alone, in 16 bits.
    pub fn save_model(
        &self,
        folder: &Path,
        inventory: &Inventory,
        metadata: HashMap<String, String>,
    ) -> Result<(), TrainError> {
        let tensors = inventory.0.iter().zip(self.parameters.tensors.values());
        let tensors =
            tensors.map(|((name, entry), value)| Ok((name.clone(), entry.shape.clone(), to_host(value.clone())?)));
        Ok(save_tensors(&folder.join(MODEL), tensors.collect::<Result<Vec<_>, TrainError>>()?, Storage::F16, metadata)?)
    }
}
