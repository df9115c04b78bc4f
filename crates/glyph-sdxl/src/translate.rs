//! One design in several languages, over one background.

use std::ops::ControlFlow;

use crate::record::{Origin, Redraw};
use crate::redraw::next_seed;
use crate::sampling::Observer;
use crate::{
    Checker, Design, Error, ModelKind, Options, Pipeline, Poster, Progress, Record, Size, TextBox, Translation, Warning,
};

impl Checker {
    /// Gives each box of a translation the place that it has in the original, and lets go of a font that is made for
    /// another script.
    pub fn adapt(&self, original: &Design, translation: &Translation, options: &Options) -> Result<Design, Error> {
        let size: Size = self.size(original, options)?;
        let mut design = translation.design.clone().size(size.width, size.height);
        design.boxes.iter_mut().zip(original.pinned(size)?.boxes).for_each(|(it, pinned)| it.rect = pinned.rect);
        for warning in self.check(&design, options)? {
            if let Warning::OtherScript { number, .. } | Warning::Untrained { number, .. } = warning {
                design.boxes[number - 1].font = None;
            }
        }
        Ok(design)
    }
}

impl Pipeline {
    /// A poster for each design, as it is asked for. They must differ only in their texts, fonts and languages, as those of
    /// [`Checker::adapt`] do. Beyond the boxes and their [margin](crate::MARGIN), every pixel is the same in all.
    pub fn generate_translations<'a>(
        &'a self,
        designs: &'a [Design],
        options: &'a Options,
        mut observe: impl FnMut(&Progress) -> ControlFlow<()> + 'a,
    ) -> impl Iterator<Item = Result<Poster, Error>> + 'a {
        let mut backdrop = None;
        designs.iter().map(move |design| {
            if filled(design) != filled(&designs[0]) {
                return Err(Error::Options(
                    "translations must share their caption, boxes, colours, size and seed".into(),
                ));
            }
            // The embedded model's background does not depend on the text.
            if self.kind() == ModelKind::Nano {
                return self.generate_with(design, options, &mut observe);
            }
            let backdrop = match &backdrop {
                Some(backdrop) => backdrop,
                None => backdrop.insert(self.backdrop(design, options, &mut observe)?),
            };
            self.letter(backdrop, design, &mut observe)
        })
    }

    /// The background, drawn around text that is the same for every language. Any one of them can then be repeated alone.
    pub(crate) fn backdrop(&self, design: &Design, options: &Options, observe: Observer) -> Result<Poster, Error> {
        self.generate_with(&filled(design), options, observe)
    }

    pub(crate) fn letter(&self, backdrop: &Poster, design: &Design, observe: Observer) -> Result<Poster, Error> {
        let Record { origin, design: Design { seed, .. }, .. } = backdrop.record;
        let origin = if origin == Origin::Drawn { Origin::Shared } else { origin };
        let record =
            self.record(&design.clone().seed(seed), backdrop.record.size(), &backdrop.record.options(), origin)?;
        let all: Vec<_> = (1..=design.boxes.len()).collect();
        // Repairs go on from the seed that follows the design's, so this one is apart from theirs.
        let redraw = Redraw { seed: !next_seed(seed), boxes: all.clone(), kept: all };
        let mut poster = self.redrawn(Poster { record, ..backdrop.clone() }, redraw, observe)?;
        poster.record.redraws.clear();
        Ok(poster)
    }
}

fn filled(design: &Design) -> Design {
    let mut filled = design.clone();
    filled.language = None;
    for text_box in &mut filled.boxes {
        let original = std::mem::replace(text_box, TextBox::new("Text"));
        (text_box.rect, text_box.color) = (original.rect, original.color);
    }
    filled
}
