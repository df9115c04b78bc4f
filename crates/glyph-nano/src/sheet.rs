//! What the network is asked to draw: cells of background, and the characters that touch them.

/// A cell is a square of this many pixels a side.
pub const CELL: usize = 4;
/// The pixels in a cell.
pub const AREA: usize = CELL * CELL;
/// A scene repeats sideways after this many heights.
pub const PERIOD: f32 = 1.5;

/// What the network reads in a caption: the motif, the ground's colour and the subject's, each as a class.
pub type Reading = [usize; 3];

/// The part of a scene that a canvas shows.
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// The scene's x at the canvas's left edge, in heights.
    pub left: f32,
    /// The scene's, in pixels.
    pub height: f32,
}

impl View {
    /// From pixels on the canvas to heights in the scene.
    pub fn point(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        [self.left + x / self.height, y / self.height]
    }
}

/// A font's number and a character.
pub type Glyph = (usize, char);

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// Among the sheet's scenes.
    pub scene: usize,
    pub view: View,
    /// Its top left pixel.
    pub corner: [f32; 2],
}

/// One character's part of one cell.
#[derive(Clone, Copy, Debug)]
pub struct Stroke {
    /// Among the sheet's cells.
    pub cell: usize,
    pub glyph: Glyph,
    /// `[left, top, right, bottom]` of the whole character's ink on the canvas, from the font's metrics.
    pub ink: [f32; 4],
    /// The em in pixels.
    pub size: f32,
}

/// Cells do not see each other, so a sheet may be one whole poster or scraps of many.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    pub scenes: Vec<Reading>,
    pub cells: Vec<Cell>,
    pub strokes: Vec<Stroke>,
}

/// `[column, row]` of each cell that a rectangle `[left, top, right, bottom]` of pixels touches.
pub fn cells_under([left, top, right, bottom]: [f32; 4]) -> impl Iterator<Item = [i32; 2]> {
    let span = |from: f32, to: f32| (from / CELL as f32).floor() as i32..(to / CELL as f32).ceil() as i32;
    span(top, bottom).flat_map(move |row| span(left, right).map(move |column| [column, row]))
}
