//! Characters that look alike, found by comparing their blurred pictures.

use std::sync::OnceLock;

use glyph_design::Color;
use image::{RgbImage, imageops};

use crate::{Font, Lettering};

const SIDE: usize = 32;
const NEIGHBOURS: usize = 5;

struct Shape {
    character: String,
    /// Less the mean of all, and of unit length.
    pixels: Vec<f32>,
    neighbours: OnceLock<Vec<String>>,
}

/// For each character of a set, the five that look most like it.
pub struct SimilarShapes(Vec<Shape>);

fn dot(a: &[f32], b: &[f32]) -> f32 {
    // Partial sums let the compiler use vectors.
    let pairs = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    pairs.fold([0.0; 16], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])).iter().sum()
}

impl SimilarShapes {
    /// Leaves out the characters that the font cannot draw.
    pub fn new(font: &Font, characters: &[String]) -> Self {
        let picture = |character: &String| {
            let mut image = RgbImage::new(SIDE as u32, SIDE as u32);
            Lettering::new(font, character)?.draw(
                &mut image,
                [0.0, -3.0, SIDE as f32, SIDE as f32 + 6.0],
                Color::WHITE,
            );
            let pixels = imageops::blur(&imageops::grayscale(&image), 1.0).iter().map(|&grey| grey.into()).collect();
            Some(Shape { character: character.clone(), pixels, neighbours: OnceLock::new() })
        };
        let mut shapes: Vec<_> = characters.iter().filter_map(picture).collect();
        shapes.sort_by(|a, b| a.character.cmp(&b.character));
        let mut mean = vec![0.0; SIDE * SIDE];
        for shape in &shapes {
            mean.iter_mut().zip(&shape.pixels).for_each(|(mean, pixel)| *mean += pixel / shapes.len() as f32);
        }
        for Shape { pixels, .. } in &mut shapes {
            pixels.iter_mut().zip(&mean).for_each(|(pixel, mean)| *pixel -= mean);
            let length = dot(pixels, pixels).sqrt().max(f32::MIN_POSITIVE);
            pixels.iter_mut().for_each(|pixel| *pixel /= length);
        }
        Self(shapes)
    }

    /// The nearest first, or none for a character outside the set.
    pub fn of(&self, character: &str) -> &[String] {
        let Ok(index) = self.0.binary_search_by(|shape| shape.character.as_str().cmp(character)) else { return &[] };
        self.0[index].neighbours.get_or_init(|| {
            let others = self.0.iter().filter(|other| other.character != character);
            let mut ranked: Vec<_> =
                others.map(|other| (dot(&self.0[index].pixels, &other.pixels), &other.character)).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.into_iter().take(NEIGHBOURS).map(|(_, character)| character.clone()).collect()
        })
    }
}
