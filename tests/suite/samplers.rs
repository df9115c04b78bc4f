//! Each sampler, against diffusers and on a problem whose answer is known.

use burn::Tensor;
use glyph_diffusion::{Denoiser, Level, NoiseTable, Sampler};
use glyph_nn::gaussian_noise;
use glyph_sdxl::{Design, Options, TextBox, Warning};
use glyph_tests::{Expected, assert_close, compatibility, exact, json, last_latent, tiny_sdxl};
use rand::{RngExt, SeedableRng};

#[test]
fn each_gives_plain_sdxl_what_diffusers_does() {
    let expected = Expected::open(&compatibility("expected.safetensors"));
    for ((sampler, name), steps) in Sampler::ALL.into_iter().flat_map(|each| [(each, 1), (each, 4)]) {
        assert_eq!((sampler.to_string().as_str(), name.parse()), (name, Ok(sampler)));
        let case = format!("{name}.{steps}");
        assert_close(last_latent(Vec::new(), sampler, steps), expected.images(&case), &case);
    }
}

#[test]
fn timesteps_are_rounded_as_in_diffusers() {
    let runs: std::collections::HashMap<String, Vec<Vec<f64>>> =
        serde_json::from_value(json(compatibility("timesteps.json"))).unwrap();
    for (name, timesteps) in runs.iter().flat_map(|(name, runs)| runs.iter().map(move |run| (name, run))) {
        let levels = NoiseTable::of_sdxl().levels(name.parse().unwrap(), timesteps.len());
        assert_eq!(&levels.iter().map(|level| level.timestep).collect::<Vec<_>>(), timesteps, "{name}");
    }
}

#[test]
fn every_run_has_its_steps_and_the_noise_only_falls() {
    let table = NoiseTable::of_sdxl();
    for (sampler, _) in Sampler::ALL {
        for steps in 1..=NoiseTable::step_limit(sampler) {
            let levels = table.levels(sampler, steps);
            assert!(levels.len() == steps && levels[steps - 1].sigma > 0.0, "{sampler} in {steps}");
            assert!(levels.is_sorted_by(|before, after| before.sigma > after.sigma), "{sampler} in {steps}");
        }
    }
}

/// The best denoiser for data that is unit Gaussian noise around 3, if `varies`, and else always 3.
struct Ideal {
    varies: bool,
}

impl Denoiser for Ideal {
    fn denoise(&self, noisy: Tensor<4>, Level { sigma, .. }: Level) -> Tensor<4> {
        (noisy - 3.0) * (f64::from(self.varies) / (1.0 + sigma * sigma)) + 3.0
    }
}

#[test]
fn no_noise_is_left_and_many_steps_reach_the_data() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let noises = || (0..).map(|seed| exact().tensor(gaussian_noise(seed, 4096), [1, 32, 32, 4]));
    let run = |sampler: Sampler, steps, varies| {
        let levels = NoiseTable::of_sdxl().levels(sampler, steps);
        sampler.steps(&Ideal { varies }, &levels, noises()).last().unwrap().noisy
    };
    for (sampler, name) in Sampler::ALL {
        for steps in [1, 2, random.random_range(3..=50)] {
            let found = run(sampler, steps, false);
            assert_close(found.clone(), found.full_like(3.0), name);
        }
        // LCM needs a distilled model.
        if !name.starts_with("lcm") {
            let values = glyph_nn::to_host(run(sampler, 200, true).flatten::<1>(0, 3).var(0)).unwrap();
            assert!((0.9..1.1).contains(&values[0]), "{name} has variance {}", values[0]);
        }
    }
}

#[test]
fn fresh_noise_follows_the_seed_and_a_late_start_is_warned_of() {
    let (pipeline, design) = (tiny_sdxl().load().unwrap(), Design::default().text(TextBox::new("Hi")).size(64, 64));
    let draw =
        |sampler, steps| pipeline.generate(&design, &Options { sampler, steps: Some(steps), ..Options::default() });
    let poster = draw(Sampler::EulerAncestral, 4).unwrap();
    assert_eq!(
        poster.image,
        pipeline.repeat(&poster.record, &poster.record.options(), glyph_sdxl::unobserved).unwrap().image
    );
    assert_ne!(poster.image, draw(Sampler::Euler, 4).unwrap().image);
    let is_late = |sampler, steps| {
        draw(sampler, steps).unwrap().warnings.iter().any(|it| matches!(it, Warning::StartsLate { .. }))
    };
    assert!(is_late(Sampler::Ddim, 1) && !is_late(Sampler::DdimTrailing, 1) && !is_late(Sampler::Ddim, 4));
    assert!(draw(Sampler::Lcm, 51).unwrap_err().to_string().contains("from 1 to 50"));
}
