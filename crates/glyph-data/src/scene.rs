//! A background: a motif, painted in six flat colours.

use crate::{Hue, Motif};

/// The sky's top and bottom, far and near shapes, and the subject's strong and pale tones.
pub const LAYERS: usize = 6;

/// What a caption says about a background.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scene {
    /// What is drawn.
    pub motif: Motif,
    /// The colour of the background, as in "on navy".
    pub ground: Option<Hue>,
    /// The colour of the motif, as in "gold stars".
    pub subject: Option<Hue>,
}

impl Scene {
    /// A scene repeats sideways after this many heights. Its centre of interest is in the middle.
    pub const PERIOD: f32 = 1.5;

    /// Each layer's red, green and blue, from 0 to 1.
    pub fn palette(&self) -> [[f32; 3]; LAYERS] {
        let (usual_ground, usual_subject) = self.motif.usual_hues();
        let (ground, subject) = match (self.ground, self.subject) {
            (Some(ground), Some(subject)) => (ground, subject),
            (None, None) => (usual_ground, usual_subject),
            // A landscape is made of the ground's tones, so "purple mountains" turns all of it purple.
            (None, Some(subject)) if !self.motif.is_landscape() && subject != usual_ground => (usual_ground, subject),
            (Some(ground), None) | (None, Some(ground)) => (ground, ground.companion()),
        };
        let ([top, bottom, far, near], [strong, pale]) = (ground.ground_tones(), subject.subject_tones());
        [top, bottom, far, near, strong, pale]
    }
}
