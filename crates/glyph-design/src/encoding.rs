/// The text of a user's file, in UTF-8 or, with a byte order mark, UTF-16. The error says what to do about any other.
pub fn decode_text(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into()),
        _ => Err("its encoding is not UTF-8; save it as that"),
    }
}
