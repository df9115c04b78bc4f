//! Training while processes are stopped, killed, or several.
#![cfg(unix)]

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use glyph_tests::{Workshop, fixtures};

fn workshop(steps: usize) -> Workshop {
    let (workshop, vision) = (Workshop::new(glyph_sdxl::train::align), fixtures().join("dinov2"));
    let rest = format!(
        "batch = 4\n[schedule]\nsteps = {steps}\noptimizer = 'adamw'\nlearning_rate = 0.01\nwarmup_steps = 0
        decay_fraction = 0.0\ncheckpoint_every = 3\nseed = 1\n[data]\nlanguages = ['en']\n"
    );
    let encoder = "encoder.sizes = { blocks = 1, width = 16, heads = 2, head_width = 8, feed_forward = 32 }
        encoder.dropout = 0.1";
    let sdxl = format!("sdxl = {{ base = {:?}, rank = 2, train_byt5 = true }}", fixtures().join("sdxl"));
    for (stage, keys, side) in [
        ("align", format!("vision = {vision:?}\nnegatives = 3\n{encoder}"), 56),
        ("diffusion", format!("model = 'sdxl'\n{sdxl}\n{encoder}"), 64),
        ("preference", "model.base = 'embedded'".into(), 128),
        ("spo", "model.base = 'embedded'\nspo.threshold = 0.05".into(), 128),
    ] {
        std::fs::write(workshop.path(&format!("{stage}.toml")), format!("{keys}\n{rest}size = '{side}x{side}'"))
            .unwrap();
    }
    workshop
}

fn start(workshop: &Workshop, processes: usize, stage: &str, run: &str) -> Child {
    let program = env!("CARGO_BIN_EXE_glyph-sdxl");
    let mut command = Command::new(if processes == 1 { program } else { "mpirun" });
    if processes > 1 {
        // Shared memory only, so that the processes need no network.
        command.args([
            "--allow-run-as-root",
            "--oversubscribe",
            "--mca",
            "btl",
            "self,vader",
            "-n",
            &processes.to_string(),
            program,
        ]);
    }
    command.args([
        "train",
        stage,
        &format!("{stage}.toml"),
        "-o",
        run,
        "--dtype",
        "f32",
        "--device",
        "cpu",
        "--threads",
        "1",
    ]);
    command
        .current_dir(workshop.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn wait_until(mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(120), "it hangs");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Its standard error, after requiring it to have succeeded or failed.
#[track_caller]
fn finish(mut child: Child, succeeds: bool) -> String {
    wait_until(|| child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.success(), succeeds, "{errors}");
    errors
}

fn wait_for_step(workshop: &Workshop, run: &str, step: usize) {
    wait_until(|| {
        std::fs::read_to_string(workshop.path(run).join("metrics.csv")).is_ok_and(|log| log.lines().count() > step)
    });
}

fn signal(name: &str, process: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

#[test]
fn ctrl_c_and_kill_lose_nothing() {
    let workshop = workshop(100);
    finish(start(&workshop, 1, "align", "whole"), true);
    for (name, step) in [("KILL", 5), ("INT", 13), ("KILL", 21)] {
        let child = start(&workshop, 1, "align", "broken");
        wait_for_step(&workshop, "broken", step);
        signal(name, &child.id().to_string());
        assert_eq!(finish(child, false).contains("the same command goes on"), name == "INT");
    }
    finish(start(&workshop, 1, "align", "broken"), true);
    assert_eq!(workshop.checkpoint("broken").digest().unwrap(), workshop.checkpoint("whole").digest().unwrap());
}

#[cfg(feature = "mpi")]
mod several {
    use super::*;

    #[test]
    fn two_processes_make_the_update_of_one_with_both_their_samples() {
        let workshop = workshop(1);
        for stage in ["align", "diffusion", "preference", "spo"] {
            let [one, two] = ["one", "two"].map(|count| format!("{stage}-{count}"));
            finish(start(&workshop, 1, stage, &one), true);
            assert!(finish(start(&workshop, 2, stage, &two), true).contains("training in 2 processes"));
            workshop.assert_same_gradient([&one, &two]);
            // Clipping would hide a gradient that is too long.
            let [one, two] = [one, two].map(|run| {
                let log = std::fs::read_to_string(workshop.path(&run).join("metrics.csv")).unwrap();
                log.lines().nth(1).unwrap().split(',').take(4).map(|cell| cell.parse().unwrap()).collect::<Vec<f32>>()
            });
            assert!(one.iter().zip(&two).all(|(a, b)| (a - b).abs() <= 1e-4 * a.abs()), "{one:?} and {two:?}");
        }
        assert!(finish(start(&workshop, 3, "align", "three"), false).contains("does not divide among 3"));
    }

    #[test]
    fn losing_one_process_ends_the_run_and_it_resumes() {
        let workshop = workshop(300);
        let launcher = start(&workshop, 2, "align", "run");
        wait_for_step(&workshop, "run", 5);
        let children = Command::new("pgrep").args(["-P", &launcher.id().to_string()]).output().unwrap().stdout;
        signal("KILL", String::from_utf8(children).unwrap().lines().last().unwrap());
        finish(launcher, false);
        finish(start(&workshop, 2, "align", "run"), true);
        assert_eq!(std::fs::read_to_string(workshop.path("run/metrics.csv")).unwrap().lines().count(), 301);
    }

    #[test]
    fn a_failure_in_one_process_ends_them_all() {
        let workshop = workshop(1);
        std::fs::create_dir(workshop.path("run")).unwrap();
        std::fs::write(workshop.path("run/metrics.csv"), "mine").unwrap();
        assert!(finish(start(&workshop, 2, "align", "run"), false).contains("would be replaced"));
    }
}
