//! The colours that a caption can name.

/// A family of tones, and the words for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hue(usize);

struct Row {
    words: &'static [&'static str],
    /// As a background: the sky's top and bottom, then far and near shapes.
    ground: [u32; 4],
    /// As a subject: strong and pale.
    subject: [u32; 2],
    /// The subject colour that goes with this background.
    companion: &'static str,
}

const fn row(words: &'static [&'static str], ground: [u32; 4], subject: [u32; 2], companion: &'static str) -> Row {
    Row { words, ground, subject, companion }
}

#[rustfmt::skip]
const ROWS: [Row; 16] = [
    row(&["navy", "dark blue", "navy blue", "indigo"], [0x0b1437, 0x24397a, 0x1a2a63, 0x0a1130], [0x1d2f6f, 0x6f86c9], "gold"),
    row(&["blue", "cobalt", "sapphire"], [0x1449b3, 0x3a86e0, 0x1d5cc4, 0x0f3585], [0x2472e8, 0xa9cdfb], "white"),
    row(&["light blue", "sky blue", "pale blue", "azure", "cyan"], [0xa5d8f7, 0xe6f5fd, 0x7dbdea, 0x3f8fcb], [0x62bdf2, 0xd3edfc], "white"),
    row(&["teal", "turquoise", "aqua"], [0x06505a, 0x13898c, 0x0b6b72, 0x053e47], [0x17b3ad, 0xa6ebe2], "yellow"),
    row(&["green", "emerald", "dark green", "olive"], [0x0f4529, 0x2f8a4f, 0x1d6a3c, 0x0b3520], [0x2fa457, 0xb2e3a8], "cream"),
    row(&["mint", "light green", "lime", "pale green"], [0xbfeccf, 0xf0fbe8, 0x8fd3a8, 0x46a375], [0x6fd69b, 0xd6f7df], "white"),
    row(&["yellow", "lemon"], [0xffd83d, 0xfff0a0, 0xf9c422, 0xe39b0b], [0xffd93b, 0xfff3b0], "red"),
    row(&["gold", "golden", "amber", "mustard"], [0xe0a526, 0xf6d477, 0xcf9118, 0x99650c], [0xf2b93b, 0xfbe6ae], "white"),
    row(&["orange", "coral", "peach"], [0xff9447, 0xffd694, 0xf07a3c, 0xb8472b], [0xff7f2a, 0xffd0a1], "yellow"),
    row(&["red", "crimson", "scarlet", "burgundy"], [0x9e1523, 0xd93a35, 0xb52029, 0x740e1c], [0xe5383b, 0xffb3a9], "gold"),
    row(&["pink", "rose", "magenta"], [0xffc2d4, 0xffecef, 0xf9a3bf, 0xe5688f], [0xf7649b, 0xffd3e2], "red"),
    row(&["purple", "violet", "lavender", "lilac"], [0x2f1160, 0x7a3aa8, 0x522389, 0x230c4a], [0x9552dd, 0xdcc2f7], "pink"),
    row(&["brown", "chocolate", "sepia"], [0x3d2417, 0x7a4c2c, 0x5a361f, 0x2b180f], [0x8f5630, 0xdcb893], "cream"),
    row(&["cream", "beige", "ivory", "tan"], [0xfdf3dc, 0xf9e5bd, 0xeed29f, 0xcf9f5e], [0xf5deae, 0xfff8e8], "orange"),
    row(&["white", "grey", "gray", "silver"], [0xffffff, 0xeef1f5, 0xd9dee6, 0x9aa5b5], [0xffffff, 0xdfe9f2], "blue"),
    row(&["black", "charcoal"], [0x0a0a0d, 0x26262e, 0x33333d, 0x131317], [0x16161a, 0x6b6b76], "gold"),
];

fn fractions(color: u32) -> [f32; 3] {
    let [_, channels @ ..] = color.to_be_bytes();
    glyph_design::Color(channels).fractions()
}

impl Hue {
    /// How many there are.
    pub const COUNT: usize = ROWS.len();

    /// All of them, in the order of their indices.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// Its number.
    pub fn index(self) -> usize {
        self.0
    }

    /// What captions call it; the first is its name.
    pub fn words(self) -> &'static [&'static str] {
        ROWS[self.0].words
    }

    pub(crate) fn named(name: &str) -> Self {
        Self::all().find(|hue| hue.words()[0] == name).expect("the tables name only their own hues")
    }

    pub(crate) fn companion(self) -> Self {
        Self::named(ROWS[self.0].companion)
    }

    pub(crate) fn ground_tones(self) -> [[f32; 3]; 4] {
        ROWS[self.0].ground.map(fractions)
    }

    pub(crate) fn subject_tones(self) -> [[f32; 3]; 2] {
        ROWS[self.0].subject.map(fractions)
    }
}
