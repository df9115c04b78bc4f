use std::fmt;
use std::str::FromStr;

use crate::DesignError;

/// An opaque sRGB colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub [u8; 3]);

impl Color {
    /// `#000000`
    pub const BLACK: Self = Self([0; 3]);
    /// `#ffffff`
    pub const WHITE: Self = Self([255; 3]);

    /// Red, green and blue from 0 to 1.
    pub fn fractions(self) -> [f32; 3] {
        self.0.map(|channel| f32::from(channel) / 255.0)
    }

    /// WCAG's contrast ratio, from 1 to 21.
    pub fn contrast(self, other: Self) -> f32 {
        let [a, b] = [self, other].map(|color| {
            let [red, green, blue, _] = color.css().to_linear_rgba();
            0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
        });
        a.max(b) / a.min(b)
    }

    /// Black or white, whichever stands out more from these colours.
    pub fn standing_out(behind: impl IntoIterator<Item = Self>) -> Self {
        // Summing the reciprocal lets the worst places count most.
        let favours_white = |pixel: Self| pixel.contrast(Self::BLACK).recip() - pixel.contrast(Self::WHITE).recip();
        if behind.into_iter().map(favours_white).sum::<f32>() > 0.0 { Self::WHITE } else { Self::BLACK }
    }

    /// Whether people would see two colours: 0.02 in Oklab is just noticeable side by side, and this asks for twice that.
    pub fn differs_visibly(self, other: Self) -> bool {
        let squares = self.css().to_oklaba().into_iter().zip(other.css().to_oklaba()).map(|(a, b)| (a - b).powi(2));
        squares.sum::<f32>().sqrt() > 0.04
    }

    fn css(self) -> csscolorparser::Color {
        self.0.into()
    }
}

impl FromStr for Color {
    type Err = DesignError;

    fn from_str(text: &str) -> Result<Self, DesignError> {
        match csscolorparser::parse(text).map(|color| color.to_rgba8()) {
            Ok([red, green, blue, 255]) => Ok(Self([red, green, blue])),
            _ => Err(DesignError::Color(text.into())),
        }
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}
