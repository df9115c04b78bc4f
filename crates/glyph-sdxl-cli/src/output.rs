//! Where posters go.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};

use crate::Usage;

/// That of nearly every file system, in bytes.
const NAME_LIMIT: usize = 255;

pub fn is_png(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
}

/// One path for each poster, from its source's file and its language's tag. They are tried now, because an SDXL poster
/// takes too long to find out afterwards. None may be a source, or one of the other `inputs`.
pub fn destinations<'a>(
    out: &Path,
    sources: &[(Option<&'a Path>, Option<&str>)],
    inputs: impl Iterator<Item = &'a Path>,
) -> anyhow::Result<Vec<PathBuf>> {
    let name = |(source, tag): &(Option<&Path>, Option<&str>)| {
        let mut name = source.and_then(Path::file_stem).unwrap_or("poster".as_ref()).to_owned();
        name.push(tag.map_or(".png".into(), |tag| format!("-{tag}.png")));
        out.join(name)
    };
    let is_png = is_png(out);
    let is_folder = out.is_dir() || out.to_string_lossy().ends_with(std::path::is_separator);
    let paths: Vec<PathBuf> = match sources.len() {
        1 if is_png && !is_folder => vec![out.into()],
        1 if !is_folder && out.extension().is_some() => {
            bail!(Usage(format!("{} is neither a .png nor a folder", out.display())))
        }
        _ if is_png && !is_folder => bail!(Usage("several posters need a folder as -o, not a .png".into())),
        _ => sources.iter().map(name).collect(),
    };
    let inputs = inputs.chain(sources.iter().filter_map(|(source, _)| *source));
    let inputs: HashSet<_> = inputs.filter_map(|input| input.canonicalize().ok()).collect();
    let mut seen = HashSet::new();
    for path in &paths {
        // Some file systems ignore case.
        if !seen.insert(path.to_string_lossy().to_lowercase()) {
            bail!(Usage(format!("two designs would both be saved as {}; rename one", path.display())));
        }
        if inputs.contains(&resolved(path)) {
            bail!(Usage(format!("{} is an input, and would be replaced; choose another -o", path.display())));
        }
        if path.is_dir() {
            bail!("cannot write {}: it is a folder", path.display());
        }
        if path.iter().any(|name| name.len() > NAME_LIMIT) {
            bail!("cannot write {}: a name in it has over {NAME_LIMIT} bytes", path.display());
        }
    }
    let folder = paths[0].ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(".".as_ref());
    tempfile::tempfile_in(folder)
        .map_err(|error| std::io::Error::from(error.kind()))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(paths)
}

/// Where a path will lead once its missing folders have been made.
fn resolved(path: &Path) -> PathBuf {
    let step = |reached: PathBuf, part| {
        let next =
            if part == Component::ParentDir { reached.parent().unwrap_or(&reached).into() } else { reached.join(part) };
        next.canonicalize().unwrap_or(next)
    };
    path.components().fold(Path::new(".").canonicalize().unwrap_or_default(), step)
}
