use rand::{Rng, RngExt};

/// What the negatives of one sample all change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    /// The spelling.
    Text,
    /// The font.
    Font,
    /// The colour.
    Color,
}

impl Variation {
    /// With the authors' odds: 85, 10 and 5 in a hundred.
    pub fn draw(random: &mut impl Rng) -> Self {
        match random.random_range(0..100) {
            0..85 => Self::Text,
            85..95 => Self::Font,
            _ => Self::Color,
        }
    }
}
