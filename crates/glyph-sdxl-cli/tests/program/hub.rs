//! Models by name, from a stand-in for Hugging Face on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use glyph_tests::{fixtures, save_ones};

use crate::Desk;

const COMMIT: &str = "0123456789012345678901234567890123456789";
const DRAW: &str = "generate --prompt dusk --size 64x64 --steps 1 --no-metadata";

/// Serves the fixtures' SDXL under any name, to those who have the token. Weights come from another host's name, and the
/// UNet's break off unless they are being resumed. It returns the request.
fn answer(mut stream: TcpStream) -> String {
    let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let request = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let (port, url) = (stream.local_addr().unwrap().port(), request.split(' ').nth(1).unwrap());
    let (is_storage, file) =
        url.strip_prefix("/storage/").map_or_else(|| (false, url.splitn(6, '/').last().unwrap()), |it| (true, it));
    let from = request.split_once("range: bytes=").map(|(_, rest)| rest.split('-').next().unwrap().parse().unwrap());
    let (status, body) = match std::fs::read(fixtures().join("sdxl").join(file)) {
        _ if !is_storage && !request.contains("authorization: bearer secret") => ("401 No".into(), Vec::new()),
        Err(_) => ("404 No".into(), Vec::new()),
        Ok(_) if !is_storage && file.ends_with("safetensors") => {
            (format!("302 There\r\nlocation: http://localhost:{port}/storage/{file}"), Vec::new())
        }
        Ok(bytes) => (if from.is_some() { "206 Part" } else { "200 Ok" }.into(), bytes[from.unwrap_or(0)..].to_vec()),
    };
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\nx-repo-commit: {COMMIT}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
    );
    let sent = match (request.starts_with("head"), is_storage && file.starts_with("unet") && from.is_none()) {
        (true, _) => 0,
        (_, true) => length / 2,
        _ => length,
    };
    stream.write_all(&[head.as_bytes(), &body[..sent]].concat()).unwrap();
    request
}

/// A desk that uses such a server, and the requests that it has had.
fn online() -> (Desk, Arc<Mutex<Vec<String>>>) {
    let (server, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (mut desk, log) = (Desk::with(&[]), requests.clone());
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    desk.variables.extend([("HF_HUB_OFFLINE", "0".into()), ("HF_ENDPOINT", endpoint), ("NO_PROXY", "*".into())]);
    std::thread::spawn(move || server.incoming().for_each(|stream| log.lock().unwrap().push(answer(stream.unwrap()))));
    (desk, requests)
}

#[test]
fn a_model_is_downloaded_with_the_token_resumed_and_then_used_offline() {
    let ((mut desk, requests), named) = (online(), format!("{DRAW} -o named.png --model someone/tiny"));
    assert!(desk.run(&named, &[]).errors.contains("for a gated or private model set HF_TOKEN"));
    desk.variables.push(("HF_TOKEN", "secret".into()));
    desk.succeed("check --prompt dusk --model someone/tiny", &[]);
    assert!(!requests.lock().unwrap().concat().contains("safetensors"));

    let broken = desk.run(&named, &[]);
    assert!(broken.status == 1 && broken.errors.contains("run this again to resume it"), "{}", broken.errors);
    assert!(desk.succeed(&named, &[]).errors.starts_with("downloading unet/diffusion_pytorch_model.safetensors from"));
    assert!(desk.path(&format!("hf/hub/models--someone--tiny/snapshots/{COMMIT}/unet/config.json")).exists());
    let all = std::mem::take(&mut *requests.lock().unwrap());
    assert!(all.iter().all(|request| !(request.contains("/storage/") && request.contains("secret"))));

    desk.succeed(&named, &[]);
    desk.variables.push(("HF_HUB_OFFLINE", "1".into()));
    desk.succeed(&named, &[]);
    desk.succeed(&format!("{DRAW} -o local.png --model"), &[&fixtures().join("sdxl")]);
    assert_eq!(desk.pixels("named.png"), desk.pixels("local.png"));
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn a_mistyped_path_is_not_asked_for() {
    let (desk, requests) = online();
    std::fs::create_dir(desk.path("models")).unwrap();
    for path in ["models/absent", "absent/sdxl.safetensors"] {
        assert!(desk.run(&format!("{DRAW} -o a.png --model {path}"), &[]).errors.contains("No such file"));
    }
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn a_lone_single_file_takes_its_settings_from_the_hub() {
    let ((mut desk, requests), check) = (online(), "check --prompt dusk --model all.safetensors");
    save_ones(&desk.path("all.safetensors"), &["conditioner.embedders.1.model.ln_final.bias"]);
    assert!(desk.run(check, &[]).errors.contains("put SDXL's tokenizer/ and tokenizer_2/ beside it"));
    glyph_sdxl::write_whole(&desk.path("hf/token"), b"secret\n").unwrap();
    desk.succeed(check, &[]);
    let wanted = format!("/stabilityai/stable-diffusion-xl-base-1.0/resolve/{COMMIT}/unet/config.json");
    assert!(requests.lock().unwrap().concat().contains(&wanted));
    desk.variables.push(("HF_HUB_OFFLINE", "1".into()));
    desk.succeed(check, &[]);
}
