//! Writing a file so that nobody ever sees part of it.

use std::io::{self, Write};
use std::path::Path;

/// Puts `bytes` at `path`, whole or not at all, and makes missing folders. A failure leaves an existing file as it was.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    // Opened like any new file, so that it gets the user's usual permissions and not a temporary file's.
    let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
