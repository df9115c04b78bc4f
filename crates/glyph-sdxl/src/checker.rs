use glyph_diffusion::{NoiseTable, SdxlCatalog, SdxlLayout};
use glyph_nano::{Catalog, FusionCatalog, FusionLayout, Layout};

use crate::{Design, Error, ModelKind, Options, Size, Warning};

#[derive(Clone, Debug)]
pub(crate) enum Knowledge {
    Nano(Catalog),
    Fusion(FusionCatalog),
    Sdxl(SdxlCatalog),
}

/// What a model can draw. It holds no weights.
#[derive(Clone, Debug)]
pub struct Checker(pub(crate) Knowledge);

impl Checker {
    /// The errors and warnings that generating would give.
    pub fn check(&self, design: &Design, options: &Options) -> Result<Vec<Warning>, Error> {
        match &self.0 {
            Knowledge::Nano(catalog) => Ok(lay_out_for_nano(catalog, design, &[], options)?.1),
            Knowledge::Fusion(catalog) => Ok(lay_out_for_fusion(catalog, design, options)?.1),
            Knowledge::Sdxl(catalog) => Ok(lay_out_for_sdxl(catalog, design, options)?.1),
        }
    }

    /// That of the poster.
    pub(crate) fn size(&self, design: &Design, options: &Options) -> Result<Size, Error> {
        let mut blank = design.clone();
        blank.boxes.clear();
        Ok(match &self.0 {
            Knowledge::Nano(catalog) => lay_out_for_nano(catalog, &blank, &[], options)?.0.size,
            Knowledge::Fusion(catalog) => lay_out_for_fusion(catalog, &blank, options)?.0.size,
            Knowledge::Sdxl(catalog) => lay_out_for_sdxl(catalog, &blank, options)?.0.size,
        })
    }

    /// The model's network.
    pub fn kind(&self) -> ModelKind {
        match self.0 {
            Knowledge::Nano(_) => ModelKind::Nano,
            Knowledge::Fusion(_) => ModelKind::Fusion,
            Knowledge::Sdxl(_) => ModelKind::Sdxl,
        }
    }

    /// The fonts that a design can name.
    pub fn fonts(&self) -> Vec<&str> {
        match &self.0 {
            Knowledge::Nano(catalog) => catalog.fonts.iter().map(|font| font.name.as_str()).collect(),
            Knowledge::Fusion(catalog) => catalog.fonts.names().collect(),
            Knowledge::Sdxl(catalog) => catalog.fonts().collect(),
        }
    }
}

fn overridden(design: &Design, options: &Options) -> Result<Design, Error> {
    options.check()?;
    let mut design = design.clone();
    design.size = options.size.or(design.size);
    Ok(design)
}

pub(crate) fn lay_out_for_nano(
    catalog: &Catalog,
    design: &Design,
    takes: &[Option<u64>],
    options: &Options,
) -> Result<(Layout, Vec<Warning>), Error> {
    let mut warnings = Vec::new();
    let layout = catalog.lay_out_takes(&overridden(design, options)?, takes, &mut warnings)?;
    check_small(layout.shape(), options, warnings).map(|warnings| (layout, warnings))
}

pub(crate) fn lay_out_for_fusion(
    catalog: &FusionCatalog,
    design: &Design,
    options: &Options,
) -> Result<(FusionLayout, Vec<Warning>), Error> {
    let mut warnings = Vec::new();
    let layout = catalog.lay_out(&overridden(design, options)?, &mut warnings)?;
    check_small(layout.shape(), options, warnings).map(|warnings| (layout, warnings))
}

fn check_small(shape: [usize; 4], options: &Options, mut warnings: Vec<Warning>) -> Result<Vec<Warning>, Error> {
    options.noise.iter().try_for_each(|noise| noise.check(shape))?;
    if options.negative().is_some() || options.guidance.is_some_and(|guidance| guidance > 1.0) {
        warnings.push(Warning::GuidanceIgnored);
    }
    Ok(warnings)
}

pub(crate) fn lay_out_for_sdxl(
    catalog: &SdxlCatalog,
    design: &Design,
    options: &Options,
) -> Result<(SdxlLayout, Vec<Warning>), Error> {
    let mut warnings = Vec::new();
    let layout = catalog.lay_out(&overridden(design, options)?, options.grow_boxes, &mut warnings)?;
    options.noise.iter().try_for_each(|noise| noise.check(layout.shape()))?;
    if options.negative().is_some() && options.guidance() <= 1.0 {
        warnings.push(Warning::NegativeIgnored);
    }
    let first = NoiseTable::of_sdxl().levels(options.sampler, options.steps(ModelKind::Sdxl))[0].timestep as usize;
    if first < NoiseTable::TIMESTEPS * 3 / 4 {
        warnings.push(Warning::StartsLate { timestep: first });
    }
    Ok((layout, warnings))
}
