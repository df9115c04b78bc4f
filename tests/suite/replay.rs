//! Recorded steps. On the CPU, which records nothing, the same results must come the plain way.

use burn::Tensor;
use glyph_diffusion::Sampler;
use glyph_nn::{Replay, gaussian_noise};
use glyph_tests::{assert_close, exact, golden, load_case};

#[test]
fn a_replay_sees_new_inputs_and_keeps_old_results() {
    let compute = exact();
    let image = |seed| compute.tensor(gaussian_noise(seed, 96), [1, 4, 8, 3]);
    let offset = image(9);
    let function =
        |x: Tensor<4>, number: Tensor<1>| (x.clone() * number.unsqueeze() + offset.clone()).exp() - x.sum_dim(2);
    let (mut replay, first) = Replay::record(function, image(0), compute.number(0.0));
    assert_eq!(replay.is_recorded(), !compute.on_cpu());
    let later: Vec<_> = (1..4).map(|step| replay.run(image(step), compute.number(0.2 * step as f64))).collect();
    for (step, found) in (0..).zip([first].into_iter().chain(later)) {
        assert_close(found, function(image(step), compute.number(0.2 * step as f64)), "a replayed result");
    }
}

#[test]
fn threads_may_record_at_once() {
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(a_replay_sees_new_inputs_and_keeps_old_results);
        }
    });
}

#[test]
#[ignore = "needs the golden vectors"]
fn a_golden_case_comes_out_of_a_recorded_step() {
    let compute = exact();
    let (model, layout, expected) = load_case(&golden().join("glyph-tiny"), "latin", &compute);
    let (guided, levels) =
        (model.condition(&layout, 5.0, None).unwrap(), model.noise_table.levels(Sampler::default(), 5));
    // As if the run were long.
    let run = guided.for_steps(50);
    let last = Sampler::default().steps(&run, &levels, [expected.images("noise")]).last().unwrap();
    assert_eq!(run.is_recorded(), !compute.on_cpu());
    assert_close(last.noisy, expected.images("dpm.latents").narrow(0, 4, 1), "the last latent");
}
