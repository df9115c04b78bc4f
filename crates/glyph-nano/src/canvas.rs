//! The network as a denoiser of one whole poster.

use burn::Tensor;
use burn::tensor::{DType, Int, activation};
use glyph_design::{Area, Color, FontMetrics, Size};
use glyph_diffusion::{Denoiser, Level};

use crate::layout::whole_cells;
use crate::network::{Conditioning, Network, trust};
use crate::sheet::{AREA, CELL, Cell, Reading, Sheet, Stroke, cells_under};
use crate::{Look, Nano, SetBox};

/// A sigmoid never reaches 0 or 1. Stretching it by this much makes solid ink exactly the text's colour.
const INK_STRETCH: f32 = 0.06;

/// Where one box's ink goes.
struct Pen {
    first_stroke: usize,
    /// The cells that the box touches, and each stroke's place among them.
    cells: Tensor<1, Int>,
    places: Tensor<1, Int>,
    /// `[1, 1, 3]`
    color: Tensor<3>,
}

/// The conditioning of a poster or a part of one, and the network that draws it. Cells do not see each other, so a part
/// comes out as it would in the whole.
pub struct Canvas<'a> {
    network: &'a Network,
    conditioning: Conditioning,
    /// `[LAYERS, 3]`
    palette: Option<Tensor<2>>,
    pens: Vec<Pen>,
    /// What it draws: whole cells, which may reach past the poster.
    pub area: Area,
}

impl<'a> Canvas<'a> {
    /// Without a scene the background is black.
    pub(crate) fn new(
        network: &'a Network,
        (size, part): (Size, Area),
        scene: Option<(Reading, Look)>,
        fonts: &[FontMetrics],
        boxes: &[(&SetBox, Color)],
    ) -> Self {
        let (reading, look) = (scene.map(|scene| scene.0), scene.map_or(Look::default(), |scene| scene.1));
        let [first_column, first_row] = [part.left, part.top].map(|edge| edge as usize / CELL);
        let (columns, rows) =
            ((part.right as usize).div_ceil(CELL) - first_column, (part.bottom as usize).div_ceil(CELL) - first_row);
        let [left, top, right, bottom] =
            [first_column, first_row, first_column + columns, first_row + rows].map(|it| (it * CELL) as u32);
        let view = look.view(size);
        let corner =
            |index: usize| [first_column + index % columns, first_row + index / columns].map(|it| (it * CELL) as f32);
        let cells = (0..rows * columns).map(|index| Cell { scene: 0, view, corner: corner(index) }).collect();
        let mut sheet = Sheet { scenes: Vec::from_iter(reading), cells, strokes: Vec::new() };

        let compute = network.compute.exact();
        let mut pens = Vec::new();
        for (SetBox { fonts: chosen, typeset, .. }, color) in boxes {
            let first_stroke = sheet.strokes.len();
            for (placed, &font) in typeset.characters.iter().zip(chosen) {
                let ink = placed.ink(&fonts[font], typeset.size);
                let visible = [
                    ink[0].max(left as f32),
                    ink[1].max(top as f32),
                    ink[2].min(right as f32),
                    ink[3].min(bottom as f32),
                ];
                let cells = cells_under(visible)
                    .map(|[column, row]| (row as usize - first_row) * columns + column as usize - first_column);
                sheet.strokes.extend(cells.map(|cell| Stroke {
                    cell,
                    glyph: (font, placed.character),
                    ink,
                    size: typeset.size,
                }));
            }
            let touched = sheet.strokes[first_stroke..].iter().map(|stroke| stroke.cell);
            let cells: Vec<_> = touched.clone().collect::<std::collections::BTreeSet<_>>().into_iter().collect();
            pens.extend((!cells.is_empty()).then(|| Pen {
                first_stroke,
                places: compute.indices(touched.map(|cell| cells.partition_point(|&other| other < cell))),
                cells: compute.indices(cells),
                color: compute.tensor(color.fractions().map(|value| 2.0 * value - 1.0).into(), [1, 1, 3]),
            }));
        }
        let conditioning = network.condition(&sheet);
        let palette = conditioning.background.as_ref().map(|(_, it)| look.toned(it.clone().cast(DType::F32), &compute));
        Self { network, conditioning, palette, pens, area: Area { left, top, right, bottom } }
    }

    /// That of the image being denoised.
    pub fn shape(&self) -> [usize; 4] {
        whole_cells(self.area.size())
    }

    /// What it draws in one step, from no noise at all.
    pub fn at_once(&self) -> Tensor<4> {
        self.denoise(Tensor::zeros(self.shape(), (self.network.compute.device(), DType::F32)), Nano::levels(1)[0])
    }
}

impl Denoiser for Canvas<'_> {
    fn denoise(&self, noisy: Tensor<4>, level: Level) -> Tensor<4> {
        let (rows, columns) = (self.shape()[1] / CELL, self.shape()[2] / CELL);
        let cells = noisy.reshape([rows, CELL, columns, CELL * 3]).swap_dims(1, 2).reshape([rows * columns, AREA * 3]);
        let prediction =
            self.network.forward((cells * trust(level.sigma)).cast(self.network.compute.dtype()), &self.conditioning);

        let mut image = match prediction.layers.zip(self.palette.clone()) {
            Some((layers, palette)) => {
                let shares = activation::softmax(layers.cast(DType::F32).swap_dims(1, 2).flatten::<2>(0, 1), 1);
                shares.matmul(palette).reshape([rows * columns, AREA, 3])
            }
            None => Tensor::full([rows * columns, AREA, 3], -1.0, (self.network.compute.device(), DType::F32)),
        };
        if let Some(logits) = prediction.ink {
            let ink = (activation::sigmoid(logits.cast(DType::F32)) * (1.0 + INK_STRETCH) - INK_STRETCH / 2.0)
                .clamp(0.0, 1.0);
            for Pen { first_stroke, cells, places, color } in &self.pens {
                let strokes = ink.clone().narrow(0, *first_stroke, places.dims()[0]);
                let blank = Tensor::zeros([cells.dims()[0], AREA], (&ink.device(), DType::F32));
                let alpha =
                    blank.select_assign(0, places.clone(), strokes, burn::tensor::IndexingUpdateOp::Add).clamp_max(1.0);
                let change = (color.clone() - image.clone().select(0, cells.clone())) * alpha.unsqueeze_dim(2);
                image = image.select_assign(0, cells.clone(), change, burn::tensor::IndexingUpdateOp::Add);
            }
        }
        image.reshape([rows, columns, CELL, CELL * 3]).swap_dims(1, 2).reshape(self.shape())
    }
}
