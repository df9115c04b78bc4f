use burn::Tensor;

/// `−ln softmax(row)[class]` for each row of `logits`, in `f32`.
pub fn cross_entropy(logits: Tensor<2>, classes: &[usize]) -> Tensor<1> {
    #[cfg(feature = "cpu")]
    if crate::cpu::holds(&logits) {
        return crate::cpu::cross_entropy(logits, classes);
    }
    crate::portable::cross_entropy(logits, classes)
}
