//! A function whose kernel launches are recorded once and then replayed, which spares a GPU from waiting for the host.

use std::cell::RefCell;
use std::rc::Rc;

use burn::Tensor;
use burn::tensor::{Graph, capture};

use crate::to_host;

/// An image and one number.
type Inputs = (Tensor<4>, Tensor<1>);
/// The result, and the inputs as the graph saw them.
type Outputs = (Tensor<4>, Inputs);

/// A function of tensors whose shapes do not change. It may not read anything back to the host.
pub struct Replay<'a> {
    function: Rc<dyn Fn(Tensor<4>, Tensor<1>) -> Tensor<4> + 'a>,
    /// The buffers that the graph reads. `Rc` also keeps it on the thread, and so the stream, that recorded it.
    inputs: Rc<RefCell<Inputs>>,
    graph: Option<Graph<Outputs, Box<dyn FnMut() -> Outputs + 'a>>>,
}

/// A tensor with a buffer of its own.
fn copy<const D: usize>(tensor: &Tensor<D>) -> Tensor<D> {
    tensor.clone() * 1.0
}

impl<'a> Replay<'a> {
    /// Records `function`, which burn runs four times to do so, and returns its result for `image` and `number`.
    pub fn record(
        function: impl Fn(Tensor<4>, Tensor<1>) -> Tensor<4> + 'a,
        image: Tensor<4>,
        number: Tensor<1>,
    ) -> (Self, Tensor<4>) {
        let (function, inputs) = (Rc::new(function), Rc::new(RefCell::new((image.zeros_like(), number.zeros_like()))));
        let (recorded, read) = (function.clone(), inputs.clone());
        let run: Box<dyn FnMut() -> Outputs + 'a> = Box::new(move || {
            let (image, number) = &*read.borrow();
            (recorded(image.clone(), number.clone()), (copy(image), copy(number)))
        });
        // Fusion is lazy, and the buffers must exist before the recording does.
        let _ = image.device().sync();
        let graph = Some(capture(&image.device(), run)).filter(Graph::is_hardware);
        let mut replay = Self { function, inputs, graph };
        let result = replay.run(image.clone(), number.clone());

        // burn does not promise that a write keeps its buffer. If one has moved, the graph would read stale inputs.
        let saw_inputs = |graph: &Graph<Outputs, _>| {
            let (seen_image, seen_number) = graph.output().1.clone();
            let error = (seen_image - image.clone()).abs().sum() + (seen_number - number.clone()).abs();
            to_host(error).is_ok_and(|error| error == [0.0])
        };
        match replay.graph.take_if(|graph| !saw_inputs(graph)) {
            Some(_) => {
                let result = replay.run(image, number);
                (replay, result)
            }
            None => (replay, result),
        }
    }

    /// Whether the device replays a graph. If not, the function is simply called.
    pub fn is_recorded(&self) -> bool {
        self.graph.is_some()
    }

    /// The function's result.
    pub fn run(&mut self, image: Tensor<4>, number: Tensor<1>) -> Tensor<4> {
        let Some(graph) = &mut self.graph else { return (self.function)(image, number) };
        {
            let (held_image, held_number) = &mut *self.inputs.borrow_mut();
            held_image.inplace(|held| held.slice_assign(image.dims().map(|side| 0..side), image));
            held_number.inplace(|held| held.slice_assign(.., number));
        }
        // SAFETY: the graph owns its inputs and outputs, and `'a` outlives all else that it reads, which nobody writes.
        // Inputs are written, and outputs read, on the thread that recorded it.
        #[allow(unsafe_code)]
        copy(&unsafe { graph.replay() }.0)
    }
}
