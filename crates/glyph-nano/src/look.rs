//! How one scene differs from poster to poster.

use burn::Tensor;
use glyph_design::Size;
use glyph_nn::Compute;
use serde::{Deserialize, Serialize};

use crate::network::LAYERS;
use crate::sheet::{PERIOD, View};

/// The model's latent: pan, framing, the ground's tone, its gradient, the subject's tone, and warmth. Untuned, each is
/// about a unit Gaussian. Its effect is bounded, so that no look turns a scene into another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Look(pub [f32; Look::VALUES]);

impl Look {
    /// How many numbers it is.
    pub const VALUES: usize = 6;

    fn bounded(self) -> [f32; Self::VALUES] {
        self.0.map(|value| (0.8 * value).tanh())
    }

    /// The scene slides sideways, and may grow by an eighth. It grows downwards, since a cut moon shows and a cut hill does not.
    pub(crate) fn view(self, size: Size) -> View {
        let [pan, framing, ..] = self.bounded();
        let zoom = 1.0 + 0.125 * framing.max(0.0);
        let shown = size.width as f32 / size.height as f32 / zoom;
        View { left: (PERIOD - shown) / 2.0 + 0.25 * pan * shown.min(1.0), height: size.height as f32 * zoom }
    }

    /// From a palette from −1 to 1 to `[LAYERS, 3]`. Powers change a colour's tone and keep its hue.
    pub(crate) fn toned(self, palette: Tensor<2>, compute: &Compute) -> Tensor<2> {
        let [_, _, ground, gradient, subject, warmth] = self.bounded();
        let lighter = [0.3 * gradient, -0.3 * gradient, 0.0, 0.0].map(|tilt| 0.55 * ground + tilt);
        let layers = lighter.into_iter().chain([0.5 * subject; 2]);
        let powers = layers.flat_map(|layer| [0.15, 0.0, -0.15].map(|tint| (-layer - tint * warmth).exp2()));
        let fractions = ((palette.reshape([LAYERS, 3]) + 1.0) / 2.0).clamp(1e-4, 1.0);
        fractions.powf(compute.tensor(powers.collect(), [LAYERS, 3])) * 2.0 - 1.0
    }
}
