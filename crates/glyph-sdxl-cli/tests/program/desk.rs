//! A place to run the program.

use std::path::{Path, PathBuf};
use std::process::Command;

/// An empty folder to work in, and the environment there.
pub struct Desk {
    pub folder: tempfile::TempDir,
    pub variables: Vec<(&'static str, String)>,
}

pub struct Outcome {
    pub status: i32,
    pub out: String,
    pub errors: String,
}

impl Desk {
    /// It is offline, with a cache of its own.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let variables = vec![("HF_HUB_OFFLINE", "1".into()), ("HF_HOME", "hf".into())];
        let desk = Self { folder: tempfile::tempdir().unwrap(), variables };
        files.iter().for_each(|(name, text)| glyph_sdxl::write_whole(&desk.path(name), text.as_bytes()).unwrap());
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn pixels(&self, name: &str) -> image::RgbImage {
        image::open(self.path(name)).unwrap().into_rgb8()
    }

    /// `words` is split at spaces, and `more` is passed as it is.
    pub fn run(&self, words: &str, more: &[&Path]) -> Outcome {
        let mut program = Command::new(env!("CARGO_BIN_EXE_glyph-sdxl"));
        ["HF_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH"].iter().for_each(|name| _ = program.env_remove(name));
        program.args(words.split(' ')).args(more).envs(self.variables.iter().cloned());
        let output = program.current_dir(&self.folder).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), out, errors }
    }

    #[track_caller]
    pub fn succeed(&self, words: &str, more: &[&Path]) -> Outcome {
        let outcome = self.run(words, more);
        assert_eq!(outcome.status, 0, "{}", outcome.errors);
        outcome
    }
}
