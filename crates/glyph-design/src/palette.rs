//! The 138 CSS colours that Glyph-SDXL has tokens for.

use std::cmp::Reverse;
use std::sync::LazyLock;

use crate::Color;

/// In the order of their tokens.
#[rustfmt::skip]
const NAMES: [&str; 138] = [
    "white", "black", "darkslategray", "dimgray", "darkolivegreen", "midnightblue", "saddlebrown", "sienna",
    "whitesmoke", "darkslateblue", "indianred", "linen", "maroon", "khaki", "sandybrown", "gray", "gainsboro",
    "teal", "peru", "gold", "snow", "firebrick", "crimson", "chocolate", "tomato", "brown", "goldenrod",
    "antiquewhite", "rosybrown", "steelblue", "floralwhite", "seashell", "darkgreen", "oldlace", "darkkhaki",
    "burlywood", "red", "darkgray", "orange", "royalblue", "seagreen", "lightgray", "tan", "coral", "beige",
    "palevioletred", "wheat", "lavender", "darkcyan", "slateblue", "slategray", "orangered", "silver", "olivedrab",
    "forestgreen", "darkgoldenrod", "ivory", "darkorange", "yellow", "hotpink", "ghostwhite", "lightcoral",
    "indigo", "bisque", "darkred", "darksalmon", "lightslategray", "dodgerblue", "lightpink", "mistyrose",
    "mediumvioletred", "cadetblue", "deeppink", "salmon", "palegoldenrod", "blanchedalmond", "lightseagreen",
    "cornflowerblue", "yellowgreen", "greenyellow", "navajowhite", "papayawhip", "mediumslateblue", "purple",
    "blueviolet", "pink", "cornsilk", "lightsalmon", "mediumpurple", "moccasin", "turquoise", "mediumseagreen",
    "lavenderblush", "mediumblue", "darkseagreen", "mediumturquoise", "paleturquoise", "skyblue", "lemonchiffon",
    "olive", "peachpuff", "lightyellow", "lightsteelblue", "mediumorchid", "plum", "darkturquoise", "aliceblue",
    "mediumaquamarine", "orchid", "powderblue", "blue", "darkorchid", "violet", "lightskyblue", "lightcyan",
    "lightgoldenrodyellow", "navy", "thistle", "honeydew", "mintcream", "lightblue", "darkblue", "darkmagenta",
    "deepskyblue", "magenta", "limegreen", "darkviolet", "cyan", "palegreen", "aquamarine", "lawngreen",
    "lightgreen", "azure", "chartreuse", "green", "mediumspringgreen", "lime", "springgreen",
];

/// A row of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableColor(usize);

impl TableColor {
    /// The number of rows.
    pub const COUNT: usize = NAMES.len();

    /// Every row, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// The row nearest in RGB. As in the authors' code, a tie goes to the name that is last in the alphabet.
    pub fn nearest(color: Color) -> Self {
        let rank = |row: &Self| {
            let squares = row.color().0.into_iter().zip(color.0).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2));
            // Two colours are sorted under their older names.
            let name = match row.name() {
                "cyan" => "aqua",
                "magenta" => "fuchsia",
                name => name,
            };
            (squares.sum::<u32>(), Reverse(name))
        };
        Self::all().min_by_key(rank).expect("the table is not empty")
    }

    /// Its place in the table.
    pub fn index(self) -> usize {
        self.0
    }

    /// Its CSS name.
    pub fn name(self) -> &'static str {
        NAMES[self.0]
    }

    /// Its value.
    pub fn color(self) -> Color {
        static COLORS: LazyLock<[Color; NAMES.len()]> =
            LazyLock::new(|| NAMES.map(|name| name.parse().expect("every row is a CSS name")));
        COLORS[self.0]
    }
}
