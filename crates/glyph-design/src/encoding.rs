use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::DesignError;

const BYTE_LIMIT: u64 = 1 << 20;

/// The text of a user's file, in UTF-8 or, with a byte order mark, UTF-16. The error says what to do about any other.
pub fn decode_text(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err("its encoding is not UTF-8; save it as that"),
    }
}

/// The text of such a file, of up to 1 MiB. `malformed` makes the error for one that is larger, or not text.
pub(crate) fn read_text(path: &Path, malformed: fn(String) -> DesignError) -> Result<String, DesignError> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    file.and_then(|file| file.take(BYTE_LIMIT + 1).read_to_end(&mut bytes)).map_err(DesignError::Io)?;
    if bytes.len() as u64 > BYTE_LIMIT {
        return Err(malformed("it is larger than 1 MiB".into()));
    }
    decode_text(&bytes).map_err(|reason| malformed(reason.into()))
}

/// Reads a file of JSON, such as those beside a model's weights. The error does not name the file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = decode_text(&std::fs::read(path).map_err(|error| error.to_string())?)?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}
