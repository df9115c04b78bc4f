//! The settings beside the weights.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::SdxlError;

/// Reads a JSON file. `assumed` has the settings that the code takes for granted and that no tensor's shape would betray.
pub fn read_config<Config: DeserializeOwned>(path: &Path, assumed: Value) -> Result<Config, SdxlError> {
    let found: Value = glyph_design::read_json(path).map_err(|error| SdxlError::file(path, error))?;
    for (key, assumed) in assumed.as_object().into_iter().flatten() {
        let same =
            |value: &Value| value == assumed || value.as_f64().is_some_and(|number| Some(number) == assumed.as_f64());
        if let Some(value) = found.get(key).filter(|value| !value.is_null() && !same(value)) {
            return Err(SdxlError::file(path, format!("`{key}` is {value}, and only {assumed} is supported")));
        }
    }
    serde_json::from_value(found).map_err(|error| SdxlError::file(path, format!("not as expected: {error}")))
}
