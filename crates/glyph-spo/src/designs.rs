//! The designs that a model draws while it is judged.

use std::path::Path;

use glyph_data::{DataError, DataRecipe, Kind, Prompts, Sample, Samples, shuffled};
use glyph_design::{Design, DesignError, Warning};
use glyph_train::{Plan, TrainError, require};
use serde_json::Value;

use crate::Policy;

/// One generated design in so many leaves its colours to the model.
const UNCOLORED: usize = 3;

/// A user's prompts, and generated designs for whatever those leave open.
pub struct Designs {
    samples: Samples,
    prompts: Option<Prompts>,
    /// So many of the last prompts.
    held_out: usize,
    seed: u64,
}

impl Designs {
    pub fn open(
        prompts: Option<&Path>,
        data: &DataRecipe,
        plan: Plan,
        policy: &dyn Policy,
    ) -> Result<Self, TrainError> {
        let needs = plan.needs(Kind::Designs, 1);
        let (prompts, samples) = (prompts.map(Prompts::open).transpose()?, Samples::open(data, needs)?);
        require([(
            prompts.as_ref().is_none_or(|prompts| prompts.count() > needs.held_out),
            "`validation.samples` takes all the `prompts`, and leaves none to train on",
        )])?;
        if let Some(Prompts::Designs(designs)) = &prompts {
            for (path, design) in designs {
                let checked = policy.check(&sized(design, &samples));
                checked.map_err(|error| DataError::File { path: path.clone(), reason: error.to_string() })?;
            }
        }
        Ok(Self { samples, prompts, held_out: needs.held_out, seed: needs.seed })
    }

    /// The one that training meets at `position`.
    pub fn at(&self, position: u64, policy: &dyn Policy) -> Result<Design, TrainError> {
        let index =
            self.prompts.as_ref().map_or(0, |it| shuffled(position, (it.count() - self.held_out) as u64, self.seed));
        self.design(index as usize, || self.samples.group(self.samples.at(position), 0), policy)
    }

    /// One that it never meets.
    pub fn held_out(&self, index: usize, policy: &dyn Policy) -> Result<Design, TrainError> {
        self.design(
            self.prompts.as_ref().map_or(0, |it| it.count() - 1 - index),
            || self.samples.held_out(index, 0),
            policy,
        )
    }

    fn design(
        &self,
        prompt: usize,
        generate: impl FnOnce() -> Result<Vec<Sample>, DataError>,
        policy: &dyn Policy,
    ) -> Result<Design, TrainError> {
        if let Some(Prompts::Designs(designs)) = &self.prompts {
            return Ok(sized(&designs[prompt].1, &self.samples));
        }
        let sample = generate()?.remove(0);
        let mut design = sample.annotation.design(sample.size()).map_err(TrainError::task)?;
        let is_colored = !design.caption.len().is_multiple_of(UNCOLORED);
        for text_box in &mut design.boxes {
            // The generator's fonts need not be the model's.
            (text_box.font, text_box.color) = (None, text_box.color.filter(|_| is_colored));
        }
        if let Some(Prompts::Captions(captions)) = &self.prompts {
            design.caption = captions[prompt].clone();
        }
        fitted(design, policy).map_err(TrainError::task)
    }

    /// Adds digests to a serialised recipe.
    pub fn describe(&self, recipe: &mut Value) -> Result<(), TrainError> {
        recipe["prompts"] = self.prompts.as_ref().map(Prompts::digest).into();
        Ok(self.samples.describe(&mut recipe["data"])?)
    }
}

fn sized(design: &Design, samples: &Samples) -> Design {
    let size = design.size.unwrap_or(samples.size());
    design.clone().size(size.width, size.height)
}

/// Shortens, or else drops, the texts that the model cannot set so small.
fn fitted(mut design: Design, policy: &dyn Policy) -> Result<Design, DesignError> {
    let crowded = |warning| if let Warning::TooSmall { number, .. } = warning { Some(number) } else { None };
    loop {
        let number = match policy.check(&design) {
            Err(DesignError::Overflow { number }) => Some(number),
            checked => checked?.into_iter().find_map(crowded),
        };
        let Some(index) = number.map(|number| number - 1) else { return Ok(design) };
        let text = &mut design.boxes[index].text;
        *text = text.chars().take(text.chars().count() * 2 / 3).collect::<String>().trim().into();
        if text.is_empty() {
            design.boxes.remove(index);
        }
    }
}
