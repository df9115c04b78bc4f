//! Tesseract, as child processes that stay loaded between lines.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use glyph_design::Language;
use image::{GrayImage, RgbImage, imageops};

use crate::{Judge, OcrError};

const PACKS: [&str; 10] = ["eng", "fra", "spa", "deu", "por", "ita", "rus", "chi_sim", "jpn", "kor"];
/// Each holds up to 100 MB.
const IDLE_LIMIT: usize = 32;
/// What is this far from the ink to the background is taken for background.
const WHITE_POINT: f32 = 0.8;
const POISONED: &str = "nothing panics while it holds the list";

/// The usual judge. Several threads may use one at once.
pub struct Tesseract {
    version: String,
    installed: Vec<String>,
    /// Loading a pack takes ten times as long as reading a line.
    idle: Mutex<Vec<Process>>,
}

fn ask(flag: &str) -> Result<String, OcrError> {
    match Command::new("tesseract").arg(flag).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(OcrError::NoTesseract),
        output => Ok(String::from_utf8_lossy(&output?.stdout).into()),
    }
}

impl Tesseract {
    /// The `tesseract` on the path.
    pub fn find() -> Result<Self, OcrError> {
        let version =
            ask("--version")?.split_whitespace().nth(1).unwrap_or_default().trim_start_matches('v').to_string();
        // Version 4 ends each page with a form feed, where 5 puts one between pages.
        if version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_none_or(|major| major < 5) {
            return Err(OcrError::NoTesseract);
        }
        let installed = ask("--list-langs")?.lines().skip(1).map(String::from).collect();
        Ok(Self { version, installed, idle: Mutex::default() })
    }

    /// Fails unless each of `packs`, which are joined by `+`, is installed.
    pub fn require(&self, packs: &str) -> Result<(), OcrError> {
        let missing = packs.split('+').find(|pack| !self.installed.iter().any(|it| it == pack));
        missing.map_or(Ok(()), |pack| Err(OcrError::NoPack(pack.into())))
    }

    /// Reads a line with any packs.
    pub fn read_with(&self, line: &RgbImage, packs: &str) -> Result<String, OcrError> {
        self.require(packs)?;
        let loaded = {
            let mut idle = self.idle.lock().expect(POISONED);
            idle.iter().rposition(|process| process.packs == packs).map(|at| idle.remove(at))
        };
        let mut process = loaded.map_or_else(|| Process::start(packs), Ok)?;
        let reading = process.read(&black_on_white(line))?;
        let mut idle = self.idle.lock().expect(POISONED);
        idle.push(process);
        if idle.len() > IDLE_LIMIT {
            idle.remove(0);
        }
        Ok(reading)
    }
}

impl Judge for Tesseract {
    fn name(&self) -> String {
        format!("Tesseract {}", self.version)
    }

    fn check(&self, language: Language) -> Result<(), OcrError> {
        self.require(PACKS[language as usize])
    }

    fn read(&self, line: &RgbImage, languages: &[Language]) -> Result<String, OcrError> {
        self.read_with(line, &languages.iter().map(|&it| PACKS[it as usize]).collect::<Vec<_>>().join("+"))
    }
}

/// Left to itself, Tesseract reads light text twice, and is put off by a background that is not flat. The rim of a line
/// shows whether that is light or dark.
fn black_on_white(line: &RgbImage) -> GrayImage {
    let mut grey = imageops::grayscale(line);
    let mean = |values: &[u8]| values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64;
    let (values, width) = (grey.as_raw(), line.width() as usize);
    if mean(&[&values[..width], &values[values.len() - width..]].concat()) < mean(values) {
        imageops::invert(&mut grey);
    }
    let mut values = grey.to_vec();
    let [ink, ground] =
        [values.len() / 100, values.len() * 2 / 3].map(|rank| f32::from(*values.select_nth_unstable(rank).1));
    let range = (WHITE_POINT * (ground - ink)).max(1.0);
    grey.iter_mut().for_each(|value| *value = (255.0 * (f32::from(*value) - ink) / range) as u8);
    grey
}

struct Process {
    packs: String,
    child: Child,
    names: ChildStdin,
    pages: BufReader<ChildStdout>,
    has_read: bool,
    folder: tempfile::TempDir,
}

impl Process {
    fn start(packs: &str) -> Result<Self, OcrError> {
        let folder = tempfile::tempdir()?;
        GrayImage::new(1, 1).save(folder.path().join("blank.png")).map_err(std::io::Error::other)?;
        // Mode 13 takes the picture for one line, and does not look for a page's layout in it.
        let mut child = Command::new("tesseract")
            .args(["stdin", "stdout", "--oem", "1", "--psm", "13", "-l", packs])
            .args(["-c", "stream_filelist=1", "-c", "tessedit_do_invert=0"])
            .env("OMP_THREAD_LIMIT", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(folder.path().join("errors.txt"))?)
            .spawn()?;
        let (names, pages) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self { packs: packs.into(), child, names, pages: BufReader::new(pages), has_read: false, folder })
    }

    fn read(&mut self, line: &GrayImage) -> Result<String, OcrError> {
        let [picture, blank] = ["line.png", "blank.png"].map(|name| self.folder.path().join(name));
        line.save(&picture).map_err(std::io::Error::other)?;
        // A page's end shows only when the next one starts, so a blank one follows each line.
        let asked = writeln!(self.names, "{}\n{}", picture.display(), blank.display());
        let mut page = Vec::new();
        for _ in 0..=usize::from(std::mem::replace(&mut self.has_read, true)) {
            page.clear();
            self.pages.read_until(b'\x0c', &mut page)?;
        }
        if asked.is_err() || page.pop() != Some(b'\x0c') {
            let errors = std::fs::read_to_string(self.folder.path().join("errors.txt"))?;
            let cause = errors.lines().rfind(|line| !line.starts_with("Page ")).unwrap_or("no reason given");
            return Err(OcrError::Failed(format!("tesseract stopped: {cause}")));
        }
        Ok(String::from_utf8_lossy(&page).trim().into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
