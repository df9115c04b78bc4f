//! From text to the tokens that the UNet reads.

use burn::Tensor;
use glyph_byt5::{ByteEncoder, GlyphFiles, GlyphPrompt, Mapper, T5Sizes};
use glyph_nn::{Compute, Dropping, Regions, Weights};
use glyph_unet::UnetConfig;

use super::part::Part;
use crate::{Clip, ClipTokenizer, SdxlError, SdxlFiles};

/// Both CLIPs.
pub struct CaptionEncoders([(ClipTokenizer, Part<Clip>); 2]);

impl CaptionEncoders {
    /// Checks that they fit the UNet.
    pub fn load(files: &SdxlFiles, compute: &Compute) -> Result<Self, SdxlError> {
        let ([(first, ..), (second, ..)], (unet, unet_file)) = (&files.clips, &files.unet);
        if first.hidden_size + second.hidden_size != unet.context_width
            || second.projection_dim + 6 * unet.size_width != unet.added_width
        {
            return Err(SdxlError::file(unet_file.path(), "its text encoders are not as wide as it expects"));
        }
        let clip = |index: usize| {
            let (config, file, folder) = files.clips[index].clone();
            let tokenizer = ClipTokenizer::open(&folder)?;
            if tokenizer.vocabulary() > config.vocab_size {
                return Err(SdxlError::file(&folder.path(), "it has more tokens than its encoder"));
            }
            let loras = files.loras.iter().map(|lora| lora.parts[1 + index].clone()).collect();
            let build = move |weights: &Weights| Clip::new(weights, &config, index == 1);
            Ok((tokenizer, Part::new(file, loras, compute.unquantised(), build)?))
        };
        Ok(Self([clip(0)?, clip(1)?]))
    }

    /// Each tokenizer's ids, in the same number of whole chunks.
    pub fn ids(&self, caption: &str) -> Result<[Vec<usize>; 2], SdxlError> {
        let ids = [self.0[0].0.encode(caption)?, self.0[1].0.encode(caption)?];
        let chunks = ClipTokenizer::chunks_for(ids[0].len().max(ids[1].len()));
        Ok([0, 1].map(|index| self.0[index].0.chunks(&ids[index], chunks)))
    }

    /// The tokens `[77·chunks, context_width]`, and the pooled vector of the first chunk.
    pub fn encode(&self, caption: &str) -> Result<(Tensor<2>, Tensor<2>), SdxlError> {
        let [first_ids, second_ids] = self.ids(caption)?;
        let first = self.0[0].1.run(|clip| clip.states(&first_ids))?;
        let end = second_ids.iter().take_while(|&&id| id != self.0[1].0.end()).count();
        let (second, pooled) = self.0[1].1.run(|clip| {
            let states = clip.states(&second_ids);
            (states.clone(), clip.pooled(states, &[end]))
        })?;
        Ok((Tensor::cat(vec![first, second], 1), pooled))
    }
}

/// ByT5 with its mapper, for the boxes. Both always run in `f32`.
pub struct GlyphEncoder {
    byt5: Part<ByteEncoder>,
    mapper: Part<Mapper>,
}

impl GlyphEncoder {
    /// Checks that they fit each other, the font table and the UNet.
    pub fn load(glyph: &GlyphFiles, unet: &UnetConfig, compute: &Compute) -> Result<Self, SdxlError> {
        let (byt5, mapper) = (glyph.part(glyph_byt5::Part::Byt5)?, glyph.part(glyph_byt5::Part::Mapper)?);
        let (vocabulary, sizes) = (glyph.fonts.vocabulary(), ByteEncoder::sizes(&byt5)?);
        let (mapper_sizes, width) = (T5Sizes { width: sizes.width, ..Mapper::sizes(&mapper)? }, unet.context_width);
        Ok(Self {
            byt5: Part::new(byt5, Vec::new(), compute.exact(), move |it| ByteEncoder::new(it, vocabulary, sizes))?,
            mapper: Part::new(mapper, Vec::new(), compute.exact(), move |it| Mapper::new(it, mapper_sizes, width))?,
        })
    }

    /// ByT5's states, and the mapper's tokens `[ids, context_width]`. All boxes see each other.
    pub fn encode(&self, prompt: &GlyphPrompt) -> Result<(Tensor<2>, Tensor<2>), SdxlError> {
        let all = Regions::sequences(1, prompt.ids.len());
        let states = self.byt5.run(|byt5| byt5.forward(&prompt.ids, &all))?;
        Ok((states.clone(), self.mapper.run(|mapper| mapper.forward(states, &all, &Dropping::default()))?))
    }
}
