//! Reading the index of a safetensors file or a PyTorch archive, and saying what any other file is.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pytorch_reader::{DType, PytorchReader};
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::stored::{Bytes, Element, SCALES};

const CUT_SHORT: &str = "it is cut short, as by an interrupted download; download it again";

#[derive(Clone)]
pub enum Place {
    Bytes(Arc<Bytes>),
    Archive(Arc<pytorch_reader::Tensor>),
}

#[derive(Clone)]
pub struct Listed {
    pub shape: Vec<usize>,
    /// The type's name, if it is not one that weights have.
    pub element: Result<Element, String>,
    pub place: Place,
    /// Its bytes there.
    pub range: Range<usize>,
    /// Whether those are of a matrix's transpose.
    pub transposed: bool,
}

impl Listed {
    fn new(shape: &[usize], element: Result<Element, String>, place: Place, range: Range<usize>) -> Self {
        // burn has no tensor without axes.
        Self { shape: if shape.is_empty() { vec![1] } else { shape.into() }, element, place, range, transposed: false }
    }
}

/// The tensors and the metadata.
pub type Index = (BTreeMap<String, Listed>, HashMap<String, String>);

/// It goes by a file's first bytes, since names often lie. The error is the reason that users are given.
pub fn read_index(path: &Path, bytes: Bytes) -> Result<Index, String> {
    let starts = |text: &str| bytes.trim_ascii_start().starts_with(text.as_bytes());
    let ends_as_a_zip = || bytes[bytes.len().saturating_sub(1 << 17)..].windows(4).any(|it| it == b"PK\x05\x06");
    Err(match &bytes[..] {
        [] => "it is empty; download or copy it again",
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => return of_safetensors(bytes),
        [b'P', b'K', 3, 4, ..] if !ends_as_a_zip() => CUT_SHORT,
        [b'P', b'K', 3, 4, ..] | [0x80, 2..=5, ..] => return of_archive(path, bytes.len()),
        _ if starts("version https://git-lfs") => {
            "it is a Git LFS pointer; run `git lfs pull`, or download the file itself"
        }
        _ if starts("<") => "it is a web page; download the file itself, and log in first if the site asks you to",
        _ if starts("GGUF") => "it is a GGUF file; get the model as safetensors",
        _ if bytes.len() <= 8 && bytes.contains(&0) => CUT_SHORT,
        _ => "it is neither safetensors nor a PyTorch archive",
    }
    .into())
}

fn of_safetensors(bytes: Bytes) -> Result<Index, String> {
    let bytes = Arc::new(bytes);
    let (header, index) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => CUT_SHORT.into(),
        other => format!("it is damaged ({other}); download it again"),
    })?;
    let data = size_of::<u64>() + header;
    let range = |info: &TensorInfo| data + info.data_offsets.0..data + info.data_offsets.1;
    let scales_of = |name: &str| {
        let (values, scales) = (index.info(name)?, index.info(&format!("{name}{SCALES}"))?);
        let fit = values.shape.get(..1) == Some(&scales.shape[..]) && !values.shape.contains(&0);
        (fit && (values.dtype, scales.dtype) == (Dtype::I8, Dtype::F32)).then(|| &bytes[range(scales)])
    };
    let is_scales = |name: &str| name.strip_suffix(SCALES).and_then(scales_of).is_some();
    let tensors = index.tensors().into_iter().filter(|(name, _)| !is_scales(name)).map(|(name, info)| {
        let element = match info.dtype {
            _ if let Some(scales) = scales_of(&name) => Ok(Element::Int8(bytemuck::pod_collect_to_vec(scales).into())),
            Dtype::F32 => Ok(Element::F32),
            Dtype::F16 => Ok(Element::F16),
            Dtype::BF16 => Ok(Element::Bf16),
            Dtype::F64 => Ok(Element::F64),
            Dtype::I64 => Ok(Element::I64),
            other => Err(format!("{other:?}")),
        };
        (name, Listed::new(&info.shape, element, Place::Bytes(bytes.clone()), range(info)))
    });
    Ok((tensors.collect(), index.metadata().clone().unwrap_or_default()))
}

/// The pickle is read as data, and nothing that it names is called.
fn of_archive(path: &Path, length: usize) -> Result<Index, String> {
    let reader = PytorchReader::new(path).map_err(|error| format!("{error}; get the model as safetensors"))?;
    let tensors = reader.into_tensors().into_iter().map(|(name, tensor)| {
        // PyTorch does not compress. Only a small tensor, such as a list of positions, is ever saved as an expanded view.
        if tensor.byte_len() > length.max(1 << 20) {
            return Err(format!("{name} claims more bytes than the whole file has; download it again"));
        }
        let element = match tensor.dtype() {
            DType::F32 => Ok(Element::F32),
            DType::F16 => Ok(Element::F16),
            DType::BF16 => Ok(Element::Bf16),
            DType::F64 => Ok(Element::F64),
            DType::I64 => Ok(Element::I64),
            other => Err(format!("{other:?}")),
        };
        let (shape, range) = (tensor.shape().to_vec(), 0..tensor.byte_len());
        // A trainer's checkpoint keeps its weights one level down.
        let name = name.strip_prefix("state_dict.").unwrap_or(&name).into();
        Ok((name, Listed::new(&shape, element, Place::Archive(Arc::new(tensor)), range)))
    });
    Ok((tensors.collect::<Result<_, _>>()?, HashMap::new()))
}
