//! One picture's metadata, as it is read.

use serde::Deserialize;

use crate::{Annotation, Style};

/// Of the rows that we write. Other datasets have none.
pub(super) const VERSION: u32 = 1;

/// Other keys are passed over, and `null` counts as absent.
#[derive(Default, Deserialize)]
pub(super) struct Row {
    pub file_name: Option<String>,
    pub text: Option<String>,
    caption: Option<String>,
    glyph_sdxl: Option<u32>,
    texts: Option<Vec<String>>,
    styles: Option<Vec<Style>>,
    bbox: Option<serde_json::Value>,
    lang: Option<String>,
    negative: Option<serde_json::Value>,
}

impl Row {
    pub fn into_annotation(self) -> Result<Annotation, String> {
        if let Some(version) = self.glyph_sdxl.filter(|&version| version != VERSION) {
            return Err(format!("it has version {version}, and this release reads {VERSION}"));
        }
        let (texts, styles) = (self.texts.unwrap_or_default(), self.styles.unwrap_or_default());
        // Other datasets use `bbox` for other things.
        let bbox = self.bbox.filter(|_| !texts.is_empty()).map(serde_json::from_value::<Vec<[f64; 4]>>);
        let bbox = bbox.transpose().map_err(|error| format!("bbox: {error}"))?.unwrap_or_default();
        if styles.len() != texts.len() || bbox.len() != texts.len() {
            return Err(format!("it has {} texts, {} styles and {} boxes", texts.len(), styles.len(), bbox.len()));
        }
        let caption = self.text.or(self.caption).unwrap_or_default().trim().into();
        let is_negative = self.glyph_sdxl.and(self.negative).is_some_and(|number| number != 0);
        Ok(Annotation { caption, texts, styles, bbox, lang: self.lang.unwrap_or_default(), is_negative })
    }
}
