use burn::Tensor;
use glyph_kernels::Activation;

/// `function(x)`, times `factor` if there is one, in one pass.
pub fn activate<const D: usize>(function: Activation, x: Tensor<D>, factor: Option<Tensor<D>>) -> Tensor<D> {
    #[cfg(feature = "cpu")]
    if crate::cpu::holds(&x) {
        return crate::cpu::activate(function, x, factor);
    }
    factor.into_iter().fold(crate::portable::activate(function, x), |y, factor| y * factor)
}
