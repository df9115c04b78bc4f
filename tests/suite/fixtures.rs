//! Parity with diffusers and transformers, on a tiny model of our own.

use glyph_diffusion::Sampler;
use glyph_nn::{Compute, DeviceChoice, Precision};
use glyph_tests::{difference, exact, fixtures, json, load_case};

/// The error in the last latent, as a share of its largest value.
fn error(name: &str, compute: &Compute) -> f32 {
    let (model, layout, expected) = load_case(&fixtures(), name, compute);
    let flags = json(fixtures().join("cases").join(name).join("flags.json"));
    let guided = model.condition(&layout, flags["guidance"].as_f64().unwrap(), flags["negative"].as_str()).unwrap();
    let sampler: Sampler = flags["sampler"].as_str().unwrap().parse().unwrap();
    let levels = model.noise_table.levels(sampler, flags["steps"].as_u64().unwrap() as usize);
    let last = sampler.steps(&guided.for_steps(levels.len()), &levels, [expected.images("noise")]).last().unwrap();
    let (error, scale) = difference(last.noisy, expected.images("latent"));
    error / scale
}

#[test]
fn any_shape_with_a_negative_prompt_or_no_guidance() {
    for case in ["square", "wide-negative", "tall-unguided"] {
        let error = error(case, &exact());
        assert!(error <= 5e-5, "{case} is off by {error}");
    }
}

#[test]
fn narrow_precisions_stay_close() {
    for (precision, allowed) in [(Precision::F16, 3e-3), (Precision::Bf16, 3e-2), (Precision::Int8, 8e-2)] {
        let error = error("tall-unguided", &Compute::new(DeviceChoice::Cpu, precision).unwrap());
        assert!(error <= allowed, "{precision} is off by {error}");
    }
}
