//! Public models by their name on Hugging Face. Its own Rust client would bring an async runtime and hundreds of crates
//! for two requests.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

use crate::whole_file::replace_whole;
use crate::{WeightsError, write_whole};

/// The first of `files` that `model` has. It is a folder, or else a name such as `facebook/dinov2-base`, whose file is
/// downloaded once into the cache that Hugging Face's Python library uses.
pub fn model_file(model: &Path, files: &[&str]) -> Result<PathBuf, WeightsError> {
    let fail = |reason: String| WeightsError::File { path: model.into(), reason };
    let among = |folder: &Path| files.iter().map(|file| folder.join(file)).find(|path| path.exists());
    if model.is_dir() {
        return among(model).ok_or_else(|| fail(format!("it has no {}", files.join(" or "))));
    }
    let name = hub_name(model).ok_or_else(|| fail("it is neither a folder nor a name on Hugging Face".into()))?;
    let repository = cache().join(format!("models--{}", name.replace('/', "--")));
    let known = std::fs::read_to_string(repository.join("refs/main")).ok();
    if let Some(path) = known.as_ref().and_then(|commit| among(&repository.join("snapshots").join(commit))) {
        return Ok(path);
    }
    let fetch = |file| download(name, file, &repository, known.as_deref());
    let first = files[1..].iter().fold(fetch(files[0]), |found, file| found.or_else(|_| fetch(file)));
    first.map_err(|error| fail(format!("there is no such folder, and Hugging Face did not give it: {error}")))
}

/// Makes a model's path start from `folder`, unless nothing is there and it could be a name on Hugging Face.
pub fn anchor_model(model: &Path, folder: &Path) -> PathBuf {
    Some(folder.join(model)).filter(|path| path.exists() || hub_name(model).is_none()).unwrap_or_else(|| model.into())
}

/// The path as text, if it has the form `owner/name`.
fn hub_name(path: &Path) -> Option<&str> {
    let part = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    path.to_str().filter(|text| text.split_once('/').is_some_and(|(owner, name)| part(owner) && part(name)))
}

fn cache() -> PathBuf {
    let places = [("HF_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")];
    let chosen = places.into_iter().find_map(|(name, rest)| Some(Path::new(&std::env::var_os(name)?).join(rest)));
    chosen.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache/huggingface/hub"))
}

/// A model's files all come from one commit: the `known` one, or else the newest.
fn download(name: &str, file: &str, repository: &Path, known: Option<&str>) -> io::Result<PathBuf> {
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let url = |revision: &str| format!("{}/{name}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'));
    let config = ureq::config::Config::builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    let agent = config.build().new_agent();
    let newest = || {
        // The answer that names the commit may point elsewhere for the bytes.
        let answer = agent.head(url("main")).config().max_redirects(0).build().call().map_err(io::Error::other)?;
        let commit = answer.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
        let commit = commit.filter(|it| it.len() == 40 && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
        commit.map(String::from).ok_or_else(|| io::Error::other("it named no commit; has the model been renamed?"))
    };
    let commit = known.map_or_else(newest, |commit| Ok(commit.into()))?;
    let mut body = agent.get(url(&commit)).call().map_err(io::Error::other)?.into_body().into_reader();
    let path = repository.join("snapshots").join(&commit).join(file);
    replace_whole(&path, |temporary| io::copy(&mut body, &mut std::fs::File::create(temporary)?).map(drop))?;
    write_whole(&repository.join("refs/main"), commit.as_bytes()).map(|()| path)
}
