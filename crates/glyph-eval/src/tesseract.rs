//! Tesseract, as a child process.

use std::process::Command;

use image::RgbImage;

/// Nothing could be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OcrError {
    /// The program is missing, or its input could not be written.
    #[error("cannot run tesseract: {0}")]
    Io(#[from] std::io::Error),
    /// It ran and failed, most often for want of a language pack.
    #[error("tesseract failed: {0}")]
    Failed(String),
}

/// One box, cut out close to its ink. A whole poster, or much blank space, makes Tesseract lose and invent text.
#[derive(Clone, Debug)]
pub struct Passage {
    /// In colour, unscaled.
    pub image: RgbImage,
    /// Whether it has several lines.
    pub wraps: bool,
}

impl Passage {
    /// Cuts out `[left, top, right, bottom]` and a small margin, for text whose em is `size` pixels.
    pub fn cut(picture: &RgbImage, [left, top, right, bottom]: [f32; 4], size: f32, wraps: bool) -> Self {
        let margin = (size / 4.0).min(8.0);
        let [x, y, width, height] =
            [left - margin, top - margin, right - left + 2.0 * margin, bottom - top + 2.0 * margin].map(|it| it as u32);
        Self { image: image::imageops::crop_imm(picture, x, y, width, height).to_image(), wraps }
    }
}

/// Reads each passage, with one of Tesseract's language packs.
pub fn read(passages: &[Passage], pack: &str) -> Result<Vec<String>, OcrError> {
    let folder = tempfile::tempdir()?;
    let mut readings = vec![String::new(); passages.len()];
    // One process for each page layout: a block of text, or a single line.
    for (wraps, layout) in [(true, "6"), (false, "7")] {
        let chosen: Vec<_> = (0..passages.len()).filter(|&index| passages[index].wraps == wraps).collect();
        if chosen.is_empty() {
            continue;
        }
        for &index in &chosen {
            passages[index].image.save(folder.path().join(format!("{index}.png"))).map_err(std::io::Error::other)?;
        }
        std::fs::write(
            folder.path().join("list.txt"),
            chosen.iter().map(|index| format!("{index}.png\n")).collect::<String>(),
        )?;
        let arguments = ["list.txt", "stdout", "--oem", "1", "--psm", layout, "-l", pack];
        let output =
            Command::new("tesseract").args(arguments).current_dir(&folder).env("OMP_THREAD_LIMIT", "1").output()?;
        if !output.status.success() {
            return Err(OcrError::Failed(
                String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().into(),
            ));
        }
        for (&index, page) in chosen.iter().zip(String::from_utf8_lossy(&output.stdout).split('\x0c')) {
            readings[index] = page.trim().into();
        }
    }
    Ok(readings)
}
