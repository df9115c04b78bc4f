//! Writing a file so that nobody ever sees part of it.

use std::fs::File;
use std::io;
use std::path::Path;

/// Starts the name of the folder in which a file is written. Only a killed process leaves one behind.
pub const UNFINISHED: &str = ".unfinished-file-";

/// Puts `bytes` at `path`, whole or not at all, and makes missing folders. A failure leaves an existing file as it was.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_whole(path, |temporary| std::fs::write(temporary, bytes))
}

/// The same for whatever `write` puts at the path that it is given.
pub(crate) fn replace_whole(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let hidden = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(folder)?;
    let temporary = hidden.path().join("file");
    // A writer may put a private file of its own there. The result gets the user's usual permissions all the same.
    let usual = File::create(&temporary)?.metadata()?.permissions();
    write(&temporary)?;
    std::fs::set_permissions(&temporary, usual)?;
    File::options().write(true).open(&temporary)?.sync_all()?;
    std::fs::rename(temporary, path)
}
