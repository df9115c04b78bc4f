//! Fonts, each alone: a text is drawn wholly in one, or not at all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cosmic_text::fontdb::{Database, FaceInfo, Source};
use cosmic_text::{Attrs, AttrsList, Family, FontSystem, ShapeLine, Shaping};
use swash::FontRef;
use swash::scale::ScaleContext;
use swash::scale::outline::Outline;

use crate::error::InFile;
use crate::files::{files_under, has_extension};
use crate::{DataError, Language};

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

const BUNDLED: [(&str, &[u8]); 6] = [
    ("sans", include_bytes!("../fonts/NotoSans-Bold.ttf")),
    ("serif", include_bytes!("../fonts/Vollkorn-Bold.ttf")),
    ("italic", include_bytes!("../fonts/NotoSerif-BoldItalic.ttf")),
    ("condensed", include_bytes!("../fonts/YanoneKaffeesatz-Medium.otf")),
    ("mono", include_bytes!("../fonts/NotoSansMono-Bold.ttf")),
    ("cjk", include_bytes!("../fonts/NotoSansCJKsc-Regular.otf")),
];
const JAPANESE: (&str, &[u8]) = ("japanese", include_bytes!("../fonts/NotoSansCJKjp-Regular.otf"));
/// The share of a language's characters that a font must have to be used for it.
const COVERAGE: f64 = 0.9;

/// One face of a font file.
pub struct Font {
    name: String,
    bytes: Bytes,
    face: FaceInfo,
    key: (u32, swash::CacheKey),
    /// Idle shapers. Each knows only this face, so it has nothing to fall back on.
    shapers: Mutex<Vec<FontSystem>>,
}

impl Font {
    /// Five fonts for the alphabets, and `cjk`, which has all ten languages.
    pub fn bundled() -> Vec<Arc<Self>> {
        BUNDLED.into_iter().map(Self::in_the_program).collect()
    }

    /// Those, and `japanese`, which is `cjk` with the shapes that Japan gives its characters.
    pub fn of_the_embedded_model() -> Vec<Arc<Self>> {
        BUNDLED.into_iter().chain([JAPANESE]).map(Self::in_the_program).collect()
    }

    fn in_the_program((name, bytes): (&str, &'static [u8])) -> Arc<Self> {
        Arc::new(Self { name: name.into(), ..Self::faces(Arc::new(bytes)).remove(0) })
    }

    /// Every face in these files and folders, in the order of their PostScript names. Of two with one name, the first counts.
    pub fn find(paths: &[PathBuf]) -> Result<Vec<Arc<Self>>, DataError> {
        let mut fonts = BTreeMap::new();
        for path in paths {
            let mut files = files_under(path)?;
            files.retain(|file| has_extension(file, &["ttf", "otf", "ttc", "otc"]));
            if files.is_empty() {
                return Err(DataError::file(path, "there is no .ttf, .otf or .ttc font there"));
            }
            for file in files {
                for font in Self::open(&file)? {
                    fonts.entry(font.name.clone()).or_insert_with(|| Arc::new(font));
                }
            }
        }
        Ok(fonts.into_values().collect())
    }

    fn open(path: &Path) -> Result<Vec<Self>, DataError> {
        let file = std::fs::File::open(path).in_file(path)?;
        // SAFETY: as for any mapped file, nobody may rewrite it in place while it is open.
        #[allow(unsafe_code)]
        let faces = Self::faces(Arc::new(unsafe { memmap2::Mmap::map(&file) }.in_file(path)?));
        if faces.is_empty() { Err(DataError::file(path, "it is damaged, or not a font")) } else { Ok(faces) }
    }

    fn faces(bytes: Bytes) -> Vec<Self> {
        let mut database = Database::new();
        database.load_font_source(Source::Binary(bytes.clone()));
        let font = |face: &FaceInfo| {
            let key =
                FontRef::from_index((*bytes).as_ref(), face.index as usize).map(|font| (font.offset, font.key))?;
            let (name, bytes, shapers) = (face.post_script_name.clone(), bytes.clone(), Mutex::default());
            let font = Self { name, bytes, face: face.clone(), key, shapers };
            // The shaper would panic on a face that it cannot load.
            let mut shaper = font.new_shaper();
            let id = shaper.db().faces().next()?.id;
            shaper.get_font(id, face.weight).map(|_| font)
        };
        database.faces().filter_map(font).collect()
    }

    /// What designs call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it has a glyph for this, blank or not.
    pub fn has(&self, character: char) -> bool {
        self.tables().charmap().map(character) != 0
    }

    /// Changes if its file does.
    pub fn digest(&self) -> String {
        crate::provenance::digest((*self.bytes).as_ref())
    }

    pub(crate) fn tables(&self) -> FontRef<'_> {
        FontRef { data: (*self.bytes).as_ref(), offset: self.key.0, key: self.key.1 }
    }

    /// Whether it has nearly all of the language's characters, and is not one that the language avoids.
    pub fn suits(&self, language: &Language) -> bool {
        let map = self.tables().charmap();
        let present = language.characters.iter().filter(|it| it.chars().all(|character| map.map(character) != 0));
        present.count() as f64 >= COVERAGE * language.characters.len() as f64
            && !language.avoid_fonts.iter().any(|part| self.name.to_lowercase().contains(&part.to_lowercase()))
    }

    fn new_shaper(&self) -> FontSystem {
        let mut database = Database::new();
        database.push_face_info(self.face.clone());
        FontSystem::new_with_locale_and_db("en".into(), database)
    }

    /// Shapes one paragraph.
    pub(crate) fn shape(&self, paragraph: &str) -> ShapeLine {
        const POISONED: &str = "nothing panics while it holds the list";
        let idle = self.shapers.lock().expect(POISONED).pop();
        let (mut shaper, FaceInfo { families, weight, style, stretch, .. }) =
            (idle.unwrap_or_else(|| self.new_shaper()), &self.face);
        let family = families.first().map_or(Family::SansSerif, |(name, _)| Family::Name(name));
        let attributes = AttrsList::new(&Attrs::new().family(family).weight(*weight).style(*style).stretch(*stretch));
        let line = ShapeLine::new(&mut shaper, paragraph, &attributes, Shaping::Advanced, 1);
        self.shapers.lock().expect(POISONED).push(shaper);
        line
    }

    /// The glyphs' outlines at an em of 1, with y upwards. One that has none is empty.
    pub(crate) fn outlines(&self, glyphs: impl Iterator<Item = u16>) -> BTreeMap<u16, Outline> {
        thread_local!(static CONTEXT: RefCell<ScaleContext> = RefCell::new(ScaleContext::with_max_entries(64)));
        let to_ems = 1.0 / f32::from(self.tables().metrics(&[]).units_per_em.max(1));
        CONTEXT.with_borrow_mut(|context| {
            let (mut scaler, mut outlines) = (context.builder(self.tables()).build(), BTreeMap::new());
            for glyph in glyphs {
                outlines.entry(glyph).or_insert_with(|| {
                    let mut outline = scaler.scale_outline(glyph).unwrap_or_default();
                    outline.transform(&swash::zeno::Transform::scale(to_ems, to_ems));
                    outline
                });
            }
            outlines
        })
    }
}
