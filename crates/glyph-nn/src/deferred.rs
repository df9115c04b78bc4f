//! Trading time for memory: parts of a graph that are run without a record, and again when their gradient is known.
//! That is both gradient checkpointing (Chen et al. 2016) and gradient caching (Gao et al. 2021).

use burn::Tensor;
use burn::tensor::Gradients;

/// Takes a result's gradient out of a backward pass that reached it.
type Take = Box<dyn Fn(&mut Gradients) -> Option<Tensor<1>>>;

struct Part<'a> {
    take: Take,
    gradient: Option<Tensor<1>>,
    again: Box<dyn FnOnce() -> Tensor<1> + 'a>,
}

/// The parts of one loss that have yet to be differentiated, in the order in which they were run.
#[derive(Default)]
pub struct Deferred<'a>(Vec<Part<'a>>);

impl<'a> Deferred<'a> {
    /// Stands for the result of `again`, whose `value` is already known.
    pub fn defer<const D: usize>(&mut self, value: Tensor<D>, again: impl FnOnce() -> Tensor<D> + 'a) -> Tensor<D> {
        let result = value.inner().autodiff().require_grad();
        let leaf = result.clone();
        self.0.push(Part {
            take: Box::new(move |gradients| leaf.grad_remove(gradients).map(|it| it.flatten(0, D - 1))),
            gradient: None,
            again: Box::new(move || again().flatten(0, D - 1)),
        });
        result
    }

    /// A backward pass uses up its graph, so a tensor that several parts read must pass through here.
    pub fn share<const D: usize>(&mut self, x: Tensor<D>) -> Tensor<D> {
        if x.is_tracked() { self.defer(x.clone(), move || x) } else { x }
    }

    /// Differentiates `loss`. The gradient is the sum over all the passes, each of which `collect` is shown.
    pub fn backward(mut self, mut loss: Tensor<1>, mut collect: impl FnMut(&mut Gradients)) {
        loop {
            let mut gradients = loss.backward();
            collect(&mut gradients);
            for part in &mut self.0 {
                part.gradient = part.gradient.take().into_iter().chain((part.take)(&mut gradients)).reduce(Tensor::add);
            }
            drop(gradients);
            let mut latest = std::iter::from_fn(|| self.0.pop());
            let Some((gradient, again)) = latest.find_map(|part| Some((part.gradient?, part.again))) else { return };
            loss = (again() * gradient).sum();
        }
    }
}
