//! Runs a kernel on burn's CPU tensors, and tells autodiff how to go back through it.

use std::fmt;
use std::sync::Arc;

use burn::Tensor;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::tensor::{Shape, TensorData};

/// A type that both burn and the kernels know.
pub trait Element: glyph_kernels::Element + burn::tensor::Element {}

impl<E: glyph_kernels::Element + burn::tensor::Element> Element for E {}

/// No kernel takes more tensors than this.
const SLOTS: usize = 4;

/// The operands' values. An absent operand is `None`.
pub type Values<'a> = [Option<&'a [f32]>; SLOTS];
/// Each operand's gradient; `None` for one that is absent or not wanted.
pub type Slopes = [Option<Vec<f32>>; SLOTS];
type GoBack = dyn Fn(Values, &[f32], [bool; SLOTS]) -> Slopes + Send + Sync;

/// A contiguous tensor on the CPU, and its place in the graph if it has one.
pub struct Operand(FlexTensor, Option<NodeGuard>);

/// Whether the kernels can take this tensor.
pub fn holds<const D: usize>(tensor: &Tensor<D>) -> bool {
    tensor.clone().inner().try_into_primitive::<Flex>().is_ok()
}

impl Operand {
    pub fn of<const D: usize>(tensor: Tensor<D>) -> Self {
        const ELSEWHERE: &str = "the operands of a CPU kernel are on the CPU";
        if tensor.device().is_autodiff() {
            let (values, node) = tensor.try_into_primitive::<Autodiff<Flex>>().expect(ELSEWHERE).into_parts();
            Self(values.to_contiguous(), Some(node))
        } else {
            Self(tensor.try_into_primitive::<Flex>().expect(ELSEWHERE).to_contiguous(), None)
        }
    }

    /// For a kernel that has no backward pass.
    pub fn constant<const D: usize>(tensor: Tensor<D>) -> Self {
        assert!(!tensor.device().is_autodiff(), "gradients cannot pass through packed weights");
        Self::of(tensor)
    }

    /// Changes the values where they are, unless another tensor shares them.
    pub fn update<E: Element, const D: usize>(mut self, change: impl FnOnce(&mut [E])) -> Tensor<D> {
        change(self.values_mut());
        self.into_tensor()
    }

    pub fn values_mut<E: Element>(&mut self) -> &mut [E] {
        let (start, end) = self.0.layout().contiguous_offsets().expect("an operand is contiguous");
        &mut self.0.storage_mut()[start..end]
    }

    pub fn into_tensor<const D: usize>(self) -> Tensor<D> {
        Tensor::from_primitive::<Flex>(self.0)
    }

    pub fn values<E: Element>(&self) -> &[E] {
        slice(&self.0)
    }
}

fn slice<E: Element>(tensor: &FlexTensor) -> &[E] {
    tensor.as_slice().expect("the operands are contiguous and of one type")
}

fn primitive(values: Vec<impl Element>, shape: impl Into<Shape>) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

pub fn result<const D: usize>(values: Vec<impl Element>, shape: [usize; D]) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(primitive(values, shape))
}

/// Runs `forward`. `backward` gets the operands, the result's gradient, and which gradients are wanted.
pub fn differentiable<const D: usize>(
    operands: [Option<Operand>; SLOTS],
    shape: [usize; D],
    forward: impl FnOnce(Values) -> Vec<f32>,
    backward: impl Fn(Values, &[f32], [bool; SLOTS]) -> Slopes + Send + Sync + 'static,
) -> Tensor<D> {
    let output = forward(operands.each_ref().map(|operand| operand.as_ref().map(Operand::values)));
    if operands.iter().flatten().all(|operand| operand.1.is_none()) {
        return result(output, shape);
    }
    let inputs = operands.each_ref().map(|operand| operand.as_ref().map(|operand| operand.0.clone()));
    let outside_the_graph = || Operand::of(result(vec![0.0_f32], [1]).autodiff()).1.expect("it is an autodiff tensor");
    let nodes = operands.map(|operand| operand.and_then(|operand| operand.1).unwrap_or_else(outside_the_graph));
    let output = primitive(output, shape);
    Tensor::from_primitive::<Autodiff<Flex>>(
        match Kernel.prepare::<NoCheckpointing>(nodes).compute_bound().stateful() {
            OpsKind::Tracked(step) => step.finish(Saved { inputs, backward: Arc::new(backward) }, output),
            OpsKind::UnTracked(step) => step.finish(output),
        },
    )
}

#[derive(Clone)]
struct Saved {
    inputs: [Option<FlexTensor>; SLOTS],
    backward: Arc<GoBack>,
}

impl fmt::Debug for Saved {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.inputs.fmt(f)
    }
}

#[derive(Debug)]
struct Kernel;

impl Backward<Flex, SLOTS> for Kernel {
    type State = Saved;

    fn backward(self, step: Ops<Saved, SLOTS>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = gradients.consume::<Flex>(&step.node).to_contiguous();
        let Saved { inputs, backward } = step.state;
        let values = inputs.each_ref().map(|input| input.as_ref().map(slice));
        let slopes = backward(values, slice(&gradient), step.parents.each_ref().map(Option::is_some));
        for ((parent, input), slope) in step.parents.iter().zip(&inputs).zip(slopes) {
            if let (Some(parent), Some(input), Some(slope)) = (parent, input, slope) {
                gradients.register::<Flex>(parent.id, primitive(slope, input.shape()));
            }
        }
    }
}
