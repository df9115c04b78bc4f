//! The network as a denoiser of one whole poster.

use burn::Tensor;
use burn::tensor::{DType, Int, activation};
use glyph_design::{Color, FontMetrics, Size};
use glyph_diffusion::{Denoiser, Level};

use crate::SetBox;
use crate::network::{Conditioning, LAYERS, Network, trust};
use crate::sheet::{AREA, CELL, Cell, PERIOD, Reading, Sheet, Stroke, View, cells_under};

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

/// A poster's conditioning, and the network that draws it. Its sides are rounded up to whole cells.
pub struct Canvas<'a> {
    network: &'a Network,
    conditioning: Conditioning,
    pens: Vec<Pen>,
    rows: usize,
    columns: usize,
}

impl<'a> Canvas<'a> {
    /// `pan`, from −1 to 1, slides the scene sideways.
    pub(crate) fn new(
        network: &'a Network,
        size: Size,
        (reading, pan): (Reading, f32),
        boxes: &[(&SetBox, &FontMetrics, Color)],
    ) -> Self {
        let [columns, rows] = [size.width, size.height].map(|side| (side as usize).div_ceil(CELL));
        let (height, aspect) = (size.height as f32, size.width as f32 / size.height as f32);
        let view = View { left: (PERIOD - aspect) / 2.0 + 0.2 * pan * aspect.min(1.0), height };
        let corner = |index: usize| [index % columns, index / columns].map(|it| (it * CELL) as f32);
        let cells = (0..rows * columns).map(|index| Cell { scene: 0, view, corner: corner(index) }).collect();
        let mut sheet = Sheet { scenes: vec![reading], cells, strokes: Vec::new() };

        let compute = network.compute.exact();
        let mut pens = Vec::new();
        for (SetBox { font, typeset, .. }, metrics, color) in boxes {
            let first_stroke = sheet.strokes.len();
            for placed in &typeset.characters {
                let ink = placed.ink(*metrics, typeset.size);
                let visible = [ink[0].max(0.0), ink[1].max(0.0), ink[2].min(size.width as f32), ink[3].min(height)];
                let cells = cells_under(visible).map(|[column, row]| row as usize * columns + column as usize);
                sheet.strokes.extend(cells.map(|cell| Stroke {
                    cell,
                    glyph: (*font, placed.character),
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
        Self { network, conditioning: network.condition(&sheet), pens, rows, columns }
    }

    pub(crate) fn shape(&self) -> [usize; 4] {
        [1, self.rows * CELL, self.columns * CELL, 3]
    }
}

impl Denoiser for Canvas<'_> {
    fn denoise(&self, noisy: Tensor<4>, level: Level) -> Tensor<4> {
        let (rows, columns) = (self.rows, self.columns);
        let cells = noisy.reshape([rows, CELL, columns, CELL * 3]).swap_dims(1, 2).reshape([rows * columns, AREA * 3]);
        let prediction =
            self.network.forward((cells * trust(level.sigma)).cast(self.network.compute.dtype()), &self.conditioning);

        let shares = activation::softmax(prediction.layers.cast(DType::F32).swap_dims(1, 2).flatten::<2>(0, 1), 1);
        let palette = self.conditioning.palettes.clone().cast(DType::F32).reshape([LAYERS, 3]);
        let mut image = shares.matmul(palette).reshape([rows * columns, AREA, 3]);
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
