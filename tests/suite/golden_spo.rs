//! SPO's step, loss, selection and rollout, against the outputs of its authors' code.

use std::cell::Cell;

use burn::Tensor;
use glyph_diffusion::{Ddim, Denoiser, Level, NoiseTable};
use glyph_nn::to_host;
use glyph_spo::{Rollout, SpoSettings, clipped_log_ratio, pair_losses, select};
use glyph_tests::{difference, exact, golden, json};
use rand::SeedableRng;
use serde_json::{Value, from_value, json};

fn vectors() -> Value {
    json(golden().join("spo/spo.json"))
}

fn latent(row: &Value) -> Tensor<4> {
    exact().tensor(from_value(row.clone()).unwrap(), [1, 2, 2, 4])
}

fn number(value: &Value) -> Tensor<1> {
    exact().number(value.as_f64().unwrap())
}

#[track_caller]
fn assert_near<const D: usize>(found: Tensor<D>, expected: Tensor<D>) {
    let (error, _) = difference(found.inner(), expected);
    assert!(error <= 1e-4, "it is off by {error}");
}

/// With what the authors' latents are multiplied by to give ours, before it and after it.
fn step_at(timestep: &Value, eta: &Value) -> (Ddim, [f64; 2]) {
    let steps = Ddim::run(&NoiseTable::of_sdxl(), 20, eta.as_f64().unwrap());
    let step = steps.into_iter().find(|step| Some(step.from.timestep) == timestep.as_f64()).unwrap();
    (step, [step.from, step.to].map(|level| level.sigma.hypot(1.0)))
}

#[test]
#[ignore = "needs the golden vectors"]
fn steps_are_the_authors() {
    let (vectors, all) = (vectors(), Ddim::run(&NoiseTable::of_sdxl(), 20, 1.0));
    assert_eq!(all.iter().map(|step| step.from.timestep as u64).collect::<Value>(), vectors["scheduler"]["timesteps"]);
    for case in vectors["steps"].as_array().unwrap() {
        for (row, timestep) in case["t"].as_array().unwrap().iter().enumerate() {
            let ((step, [before, after]), of) = (step_at(timestep, &case["eta"]), |key: &str| latent(&case[key][row]));
            assert_eq!(Some(step.to.timestep), case["t_prev"][row].as_f64());
            assert_near(exact().number(step.deviation() / after), number(&case["sigma"][row]));
            let noisy = of("x") * before;
            let clean = noisy.clone() - of("eps") * step.from.sigma;
            assert_near(clean.clone(), of("x0"));
            assert_near(step.mean(noisy.clone(), clean.clone()) / after, of("mean"));
            let next = step.take(noisy.clone(), clean.clone(), of("z"));
            assert_near(next.clone() / after, of("x_next"));
            assert_near(step.log_probability(noisy, clean, next), number(&case["log_prob"][row]));
        }
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn the_loss_and_its_gradient_are_the_authors() {
    let (case, mut gradients_wanted) = (&vectors()["loss"], Vec::new());
    let ratios = ["win", "lose"].map(|side| {
        let ratios = case["t"].as_array().unwrap().iter().enumerate().map(|(row, timestep)| {
            let ((step, [before, after]), of) = (step_at(timestep, &case["eta"]), |key: &str| &case[side][key][row]);
            let (noisy, predicted) = (latent(of("x")) * before, latent(of("eps_policy")).autodiff().require_grad());
            gradients_wanted.push((predicted.clone(), latent(of("grad_eps_policy"))));
            let [policy, reference] = [predicted, latent(of("eps_ref"))].map(|noise| {
                step.log_probability(
                    noisy.clone(),
                    noisy.clone() - noise * step.from.sigma,
                    latent(of("x_next")) * after,
                )
            });
            assert_near(policy.clone(), number(of("log_prob_policy")));
            assert_near(reference.clone(), number(of("log_prob_ref")));
            let ratio = clipped_log_ratio(policy, reference, case["clip"].as_f64().unwrap());
            assert_near(ratio.clone().inner().exp(), number(of("ratio_clipped")));
            ratio
        });
        Tensor::cat(ratios.collect(), 0)
    });
    let loss = pair_losses(ratios, case["beta"].as_f64().unwrap()).mean();
    assert_near(loss.clone(), number(&case["loss"]));
    let mut gradients = loss.backward();
    for (predicted, wanted) in gradients_wanted {
        assert_near(predicted.grad_remove(&mut gradients).unwrap(), wanted);
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn the_same_pairs_are_selected() {
    let selection = &vectors()["selection"];
    let scores: Vec<Vec<f32>> = from_value(selection["scores"].clone()).unwrap();
    for case in selection["cases"].as_array().unwrap() {
        for prompt in 0..scores[0].len() {
            let scores: Vec<_> = scores.iter().map(|candidate| candidate[prompt]).collect();
            assert_eq!(json!(select(&scores, 0.0)), json!([case["winner"][prompt], case["loser"][prompt]]));
            assert_eq!(select(&scores, case["threshold"].as_f64().unwrap() as f32).is_some(), case["kept"][prompt]);
        }
    }
}

struct Counting(Cell<usize>);

impl Denoiser for Counting {
    fn denoise(&self, noisy: Tensor<4>, _: Level) -> Tensor<4> {
        self.0.set(self.0.get() + noisy.dims()[0]);
        noisy * 0.5
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn rollouts_branch_and_are_judged_where_the_authors_are() {
    for case in vectors()["rollout"].as_array().unwrap() {
        let of = |key: &str| case[key].as_u64().unwrap() as usize;
        let (divert_step, inner_steps, candidates) = (of("divert_step"), of("inner_steps"), of("candidates"));
        let settings = SpoSettings { divert_step, inner_steps, candidates, ..SpoSettings::default() };
        let (steps, denoiser, mut judged) =
            (Ddim::run(&NoiseTable::of_sdxl(), 20, 1.0), Counting(0.into()), Vec::new());
        let judge = |latents: Tensor<4>, timestep| {
            judged.push(timestep);
            Ok((0..latents.dims()[0]).map(|index| 5.0 * index as f32).collect())
        };
        let random = &mut rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let Rollout { starts, pairs, .. } =
            Rollout::draw((&denoiser, [1, 2, 2, 4]), (&steps, &settings), judge, &exact(), random).unwrap();
        assert_eq!(json!(judged), case["judged_at_t"]);
        assert_eq!(2 * denoiser.0.get(), of("unet_rows_with_guidance"));
        let each =
            |of: &dyn Fn([usize; 2]) -> Value| pairs.iter().map(|[a, b]| of([a.start, b.start])).collect::<Value>();
        assert_eq!(each(&|[winner, _]| (starts[winner].step.from.timestep as u64).into()), case["pair_t"]);
        assert_eq!(each(&|[winner, loser]| (winner == loser).into()), case["pair_shares_start"]);
        // Within a segment, each side goes on from where its own last step ended.
        for (earlier, later) in pairs.iter().zip(&pairs[1..]).filter(|(_, [a, b])| a.start != b.start) {
            for (earlier, later) in earlier.iter().zip(later) {
                assert_eq!(to_host(earlier.next.clone()).unwrap(), to_host(starts[later.start].noisy.clone()).unwrap());
            }
        }
    }
}
