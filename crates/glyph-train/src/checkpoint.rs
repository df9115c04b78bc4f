//! `checkpoint.safetensors`: all that a run needs to go on exactly as if it had not stopped.

use std::path::Path;

use burn::Tensor;
use glyph_nn::{Compute, Inventory, Named, Parameters, Storage, TensorFile, save_tensors};
use rayon::prelude::*;

use crate::optimizer::{Moments, Optimizer};
use crate::{MODEL, Task, TrainError, first_change};

pub const CHECKPOINT: &str = "checkpoint.safetensors";
const FORMAT: &str = "glyph-sdxl checkpoint 1";

pub struct Checkpoint {
    /// Steps taken.
    pub step: usize,
    pub parameters: Parameters,
    /// In the order of the parameters.
    moments: Vec<Moments>,
    inventory: Inventory,
    fingerprint: String,
}

fn moment_name(name: &str, index: usize) -> String {
    format!("{name}.moment{}", index + 1)
}

impl Checkpoint {
    /// The folder's checkpoint, or the start of a run if it has none.
    pub fn resume(folder: &Path, task: &dyn Task, compute: &Compute) -> Result<Self, TrainError> {
        let refuse = |reason: &str| TrainError::Folder { folder: folder.into(), reason: reason.into() };
        let (inventory, fingerprint) = (Inventory::of(compute, |weights| task.survey(weights)), task.fingerprint()?);
        let file = Some(folder.join(CHECKPOINT))
            .filter(|path| path.exists())
            .map(|path| TensorFile::open(&path))
            .transpose()?;
        let mut step = 0;
        if let Some(file) = &file {
            let then = file.metadata("recipe").and_then(|text| serde_json::from_str(text).ok());
            let known = file.metadata("step").and_then(|step| step.parse().ok()).zip(then);
            let known = known.filter(|_| file.metadata("format") == Some(FORMAT));
            let (taken, then) =
                known.ok_or_else(|| refuse("its checkpoint has a format that this release does not know"))?;
            if let Some(change) = first_change(&then, &fingerprint) {
                return Err(refuse(&format!("it holds a run of another recipe: {change}")));
            }
            step = taken;
        } else if folder.join(MODEL).exists() {
            return Err(refuse("it holds a model but no checkpoint, and the model would be replaced"));
        }

        let read = |name: &str, count: usize| match &file {
            Some(file) if file.shape(name)? != [count] => Err(file.misshapen(name, format!("[{count}]"))),
            Some(file) => Ok(compute.exact().tensor(file.values(name)?, [count])),
            None => Ok(compute.exact().tensor(vec![0.0; count], [count])),
        };
        let parameters = match file {
            None => {
                let mut parameters =
                    Parameters::start(&inventory, &task.earlier(), task.plan().schedule.seed, compute)?;
                task.start(&mut parameters);
                parameters
            }
            Some(_) => {
                let tensors = inventory.0.iter().map(|(name, entry)| Ok((name.clone(), read(name, entry.count())?)));
                Parameters { tensors: tensors.collect::<Result<_, TrainError>>()? }
            }
        };
        let optimizer = Optimizer::new(task.plan());
        let moments = inventory.0.iter().map(|(name, entry)| {
            (0..optimizer.moment_count(entry)).map(|index| read(&moment_name(name, index), entry.count())).collect()
        });
        let moments = moments.collect::<Result<_, _>>()?;
        Ok(Self { step, parameters, moments, inventory, fingerprint: fingerprint.to_string() })
    }

    /// A number that processes can compare.
    pub fn fingerprint_digest(&self) -> f32 {
        (xxhash_rust::xxh3::xxh3_64(self.fingerprint.as_bytes()) >> 40) as f32
    }

    /// Takes the next step, by gradients that are first multiplied by `shrink`.
    pub fn update(&mut self, task: &dyn Task, rate: f64, gradients: Vec<Tensor<1>>, shrink: f32) {
        self.step += 1;
        let (optimizer, step) = (Optimizer::new(task.plan()), self.step);
        let entries = self.inventory.0.iter().map(|(name, entry)| (entry, task.treatment(name, entry)));
        // Taken out, so that nothing else holds a tensor and it can be changed where it is.
        let tensors: Vec<_> = entries.zip(std::mem::take(&mut self.parameters.tensors)).zip(gradients).collect();
        let updated = tensors.into_par_iter().zip(&mut self.moments).with_max_len(1).map(
            |((((entry, treatment), (name, value)), gradient), moments)| {
                (name, optimizer.update((entry, treatment), (step, rate, shrink), [value, gradient], moments))
            },
        );
        self.parameters.tensors = updated.collect();
    }

    pub fn save(&self, folder: &Path) -> Result<(), TrainError> {
        let tensors = self.parameters.tensors.iter().zip(&self.moments).flat_map(|((name, value), moments)| {
            let moments = moments.iter().enumerate().map(|(index, moment)| (moment_name(name, index), moment));
            moments.chain([(name.clone(), value)]).map(|(name, tensor)| (name, tensor.dims().to_vec(), tensor.clone()))
        });
        let metadata =
            [("format", FORMAT.into()), ("step", self.step.to_string()), ("recipe", self.fingerprint.clone())];
        let metadata = metadata.map(|(key, value)| (key.into(), value)).into();
        Ok(save_tensors(&folder.join(CHECKPOINT), tensors, Storage::F32, metadata)?)
    }

    /// The weights alone.
    pub fn model(&self) -> Vec<Named> {
        let tensors = self.inventory.0.iter().zip(self.parameters.tensors.values());
        tensors.map(|((name, entry), value)| (name.clone(), entry.shape.clone(), value.clone())).collect()
    }
}
