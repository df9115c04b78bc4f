//! The CPU kernels on SDXL's shapes. One element is one floating-point operation, so Gelem/s reads as GFLOPS.
//! `GLYPH_ISA` chooses another instruction set than the best.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use glyph_kernels::{Attention, ChannelAffine, Convolution, Dense, Format, Isa, Region, Resample};
use glyph_nn::gaussian_noise;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn random_row(output: usize, row: &mut [f32]) {
    row.copy_from_slice(&gaussian_noise(output as u64, row.len()));
}

fn time(criterion: &mut Criterion, name: String, operations: usize, kernel: impl Fn() -> Vec<f32>) {
    let mut group = criterion.benchmark_group(Isa::best().name());
    group.throughput(Throughput::Elements(operations as u64)).bench_function(name, |bencher| bencher.iter(&kernel));
}

fn linear(criterion: &mut Criterion, format: Format) {
    for [rows, inputs, outputs] in [[1024, 1280, 1280], [1024, 5120, 1280], [4096, 640, 640]] {
        let (dense, x) =
            (Dense::new(Isa::best(), format, [outputs, inputs], &random_row), gaussian_noise(0, rows * inputs));
        let name = format!("linear {rows}x{inputs}x{outputs} {format:?}");
        time(criterion, name, 2 * rows * inputs * outputs, || dense.apply(&x, None));
    }
    let (dense, x) = (Dense::geglu(Isa::best(), format, [5120, 1280], &random_row), gaussian_noise(0, 1024 * 1280));
    time(criterion, format!("geglu 1024x1280x10240 {format:?}"), 2 * 1024 * 1280 * 10240, || dense.apply(&x, None));
}

/// With the GroupNorm and SiLU that come before it.
fn convolution(criterion: &mut Criterion, format: Format) {
    for (side, width) in [(32, 1280), (128, 320), (512, 128)] {
        let (isa, x, ones) = (Isa::best(), gaussian_noise(0, side * side * width), vec![1.0; width]);
        let convolution = Convolution::new(isa, format, [width; 2], Resample::Keep, &random_row);
        time(criterion, format!("conv {width} at {side} {format:?}"), 18 * (side * width).pow(2), || {
            let norm = ChannelAffine::group_norm(isa, &x, 1, 32, (&ones, &ones), 1e-5);
            convolution.apply(&x, [1, side, side], Some(&norm), &ones)
        });
    }
}

fn attention(criterion: &mut Criterion, format: Format) {
    for (heads, cells, keys) in [(20, 1024, 1024), (10, 4096, 4096), (20, 1024, 77)] {
        let [query, key, value] =
            &[(0, cells), (1, keys), (2, keys)].map(|(seed, rows)| gaussian_noise(seed, rows * heads * 64));
        let regions = &[Region { queries: (0..cells).collect(), keys: (0..keys).collect() }];
        let attention =
            Attention { query, key, value, heads, head_width: 64, scale: 0.125, regions, relative_bias: None };
        let name = format!("attention {heads}x{cells}x{keys} {format:?}");
        time(criterion, name, 4 * heads * cells * keys * 64, || attention.apply(Isa::best(), format));
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let formats = [Format::F32, Isa::best().two_byte_format(), Format::Int8];
    for format in formats {
        println!(
            "peak in {format:?}: {:.0} GFLOPS",
            glyph_kernels::peak(Isa::best(), format, Duration::from_secs(1)) / 1e9
        );
    }
    formats.into_iter().for_each(|format| linear(&mut criterion, format));
    formats.into_iter().for_each(|format| convolution(&mut criterion, format));
    [Format::F32, Format::Bf16].into_iter().for_each(|format| attention(&mut criterion, format));
}
