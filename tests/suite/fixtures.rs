//! Parity with diffusers and transformers, on a tiny model of our own.

use glyph_design::Design;
use glyph_diffusion::{FontTable, GlyphSdxl, Sampler, SdxlCatalog};
use glyph_nn::{Compute, DeviceChoice, Precision};
use glyph_tests::{Expected, difference, exact, fixtures, json, model_in};

/// The error in the last latent, as a share of its largest value.
fn error(name: &str, compute: &Compute) -> f32 {
    let (paths, case) = (model_in(&fixtures()), fixtures().join("cases").join(name));
    let (flags, expected) = (json(case.join("flags.json")), Expected::of(&case));
    let catalog = SdxlCatalog::new(FontTable::open(&paths.glyph).unwrap(), &paths.unet_config().unwrap());
    let layout = catalog.lay_out(&Design::open(case.join("design.json")).unwrap().0, false, &mut Vec::new()).unwrap();
    let model = GlyphSdxl::load(&paths, catalog.fonts(), compute).unwrap();
    let guided = model.condition(&layout, flags["guidance"].as_f64().unwrap(), flags["negative"].as_str()).unwrap();
    let sampler: Sampler = flags["sampler"].as_str().unwrap().parse().unwrap();
    let levels = model.noise_table.levels(sampler, flags["steps"].as_u64().unwrap() as usize);
    let last = sampler.steps(&guided.for_steps(levels.len()), &levels, expected.images("noise")).last().unwrap();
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
