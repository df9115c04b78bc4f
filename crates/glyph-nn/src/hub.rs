//! Models by their name on Hugging Face, in the cache that its Python library uses. Its own Rust client would bring an
//! async runtime and hundreds of crates for two requests.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use ureq::config::{Config, RedirectAuthHeaders};
use ureq::http::{Method, Request, Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use xxhash_rust::xxh3::xxh3_128;

use crate::write_whole;

/// How far a file from Hugging Face has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// Such as `facebook/dinov2-base`.
    pub model: &'a str,
    /// Its path in the model.
    pub file: &'a str,
    /// The bytes so far.
    pub bytes: u64,
    /// All its bytes, if the server has said. The last report always does.
    pub total: Option<u64>,
}

type Watcher = Box<dyn Fn(Download) + Send + Sync>;
static WATCHER: OnceLock<Watcher> = OnceLock::new();

/// Has `watch` told of every download in this process. Only the first call counts.
pub fn watch_downloads(watch: impl Fn(Download) + Send + Sync + 'static) {
    WATCHER.get_or_init(|| Box::new(watch));
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where the variable `name` says, or else `usual` in Hugging Face's own folder.
fn place(name: &str, usual: &str) -> PathBuf {
    let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".cache"));
    path(name).unwrap_or_else(|| path("HF_HOME").unwrap_or_else(|| caches().join("huggingface")).join(usual))
}

/// A model on Hugging Face.
#[derive(Clone, Debug)]
pub struct Repository {
    name: String,
    cache: PathBuf,
}

impl Repository {
    /// If the path has the form `owner/name`.
    pub fn named(path: &Path) -> Option<Self> {
        let part = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
        };
        let (owner, name) = path.to_str()?.split_once('/').filter(|(owner, name)| part(owner) && part(name))?;
        let cache = place("HF_HUB_CACHE", "hub").join(format!("models--{owner}--{name}"));
        Some(Self { name: format!("{owner}/{name}"), cache })
    }

    /// All its files come from one commit: the first that was seen.
    fn known_commit(&self) -> Option<String> {
        Some(std::fs::read_to_string(self.cache.join("refs/main")).ok()?.trim().into())
    }

    /// Where a file is, if it has been downloaded.
    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        Some(self.cache.join("snapshots").join(self.known_commit()?).join(file)).filter(|path| path.is_file())
    }

    /// Nothing if the model has no such file.
    pub fn download(&self, file: &str) -> io::Result<Option<PathBuf>> {
        if variable("HF_HUB_OFFLINE").is_some_and(|it| ["1", "on", "yes", "true"].contains(&&*it.to_lowercase())) {
            return Err(io::Error::other("it is not in the cache, and HF_HUB_OFFLINE is set"));
        }
        let commit = match self.known_commit() {
            Some(commit) => commit,
            None => {
                let Some(answer) = self.ask(Method::HEAD, "main", file, 0)? else { return Ok(None) };
                let commit = answer.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
                let commit = commit.filter(|it| it.len() == 40 && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
                commit.ok_or_else(|| io::Error::other("it named no commit; has the model been renamed?"))?.into()
            }
        };
        let path = self.cache.join("snapshots").join(&commit).join(file);
        let partial = format!("blobs/{:032x}.incomplete", xxh3_128(format!("{commit}/{file}").as_bytes()));
        if !self.fetch(&commit, file, &self.cache.join(partial), &path)? {
            return Ok(None);
        }
        write_whole(&self.cache.join("refs/main"), commit.as_bytes()).map(|()| Some(path))
    }

    /// Goes on with whatever is in `partial`, and moves that to `path` when it is whole.
    fn fetch(&self, commit: &str, file: &str, partial: &Path, path: &Path) -> io::Result<bool> {
        partial.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
        let lock = File::create(self.cache.join("blobs/.lock"))?;
        lock.lock()?;
        if path.is_file() {
            return Ok(true);
        }
        // The last byte is asked for again, since a range may not be empty.
        let kept = partial.metadata().map_or(0, |it| it.len().saturating_sub(1));
        let Some(answer) = self.ask(Method::GET, commit, file, kept)? else { return Ok(false) };
        let mut bytes = if answer.status() == StatusCode::PARTIAL_CONTENT { kept } else { 0 };
        let total = answer.body().content_length().map(|rest| bytes + rest);
        File::options().write(true).create(true).truncate(false).open(partial)?.set_len(bytes)?;
        let (mut body, mut out) = (answer.into_body().into_reader(), File::options().append(true).open(partial)?);
        let mut buffer = vec![0; 1 << 20];
        loop {
            let cut =
                |error| io::Error::other(format!("the download broke off ({error}); run this again to resume it"));
            let count = body.read(&mut buffer).map_err(cut)?;
            out.write_all(&buffer[..count])?;
            bytes += count as u64;
            let total = if count == 0 { Some(bytes) } else { total };
            WATCHER.get().inspect(|watch| watch(Download { model: &self.name, file, bytes, total }));
            if count == 0 {
                out.sync_all()?;
                path.parent().into_iter().try_for_each(std::fs::create_dir_all)?;
                return std::fs::rename(partial, path).map(|()| true);
            }
        }
    }

    /// The token goes to the hub alone, and not to the hosts that it points to for the bytes.
    fn ask(&self, method: Method, revision: &str, file: &str, from: u64) -> io::Result<Option<Response<ureq::Body>>> {
        let config = Config::builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(300)))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            // Only the first answer names the commit.
            .max_redirects(if method == Method::HEAD { 0 } else { 10 });
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let url = format!("{}/{}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'), self.name);
        let mut request = Request::builder().method(method).uri(url);
        if let Some(token) =
            variable("HF_TOKEN").or_else(|| std::fs::read_to_string(place("HF_TOKEN_PATH", "token")).ok())
        {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        if from > 0 {
            request = request.header("range", format!("bytes={from}-"));
        }
        match config.build().new_agent().run(request.body(()).map_err(io::Error::other)?) {
            Ok(answer) => Ok(Some(answer)),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => Err(io::Error::other(format!(
                "it answered {status}; check the name, and for a gated or private model set HF_TOKEN"
            ))),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}
