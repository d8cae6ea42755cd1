//! A web server on the loopback address: single files, folders, or an index of stand-in packages behind a password.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use camino::{Utf8Path, Utf8PathBuf};
use spokeshave_digest::Sha256;

use crate::support::{PROGRAM, Run, Shop};

pub(crate) const PASSWORD: &str = "opensesame";
/// `user:opensesame`, as HTTP's basic scheme spells it.
pub(super) const ENCODED: &str = "dXNlcjpvcGVuc2VzYW1l";

#[derive(Default)]
struct State {
    files: BTreeMap<String, Vec<u8>>,
    /// Each folder serves the paths that have a certain start.
    folders: Vec<(String, Utf8PathBuf)>,
    requests: Vec<String>,
    bytes_sent: BTreeMap<String, u64>,
    breaks_after: Option<u64>,
}

pub(crate) struct Server {
    pub(crate) address: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || answer(&stream, &state));
            }
        });
        server
    }

    pub(crate) fn serve(&self, path: &str, bytes: Vec<u8>) -> String {
        self.state.lock().unwrap().files.insert(path.to_owned(), bytes);
        format!("http://{}{path}", self.address)
    }

    /// Serves each path that starts so from the same path below `top`.
    pub(crate) fn serve_from(&self, top: &Utf8Path, start: &str) -> &Self {
        self.state.lock().unwrap().folders.push((start.to_owned(), top.to_owned()));
        self
    }

    /// Ends the next longer answer after this many bytes.
    pub(super) fn break_once_after(&self, bytes: u64) {
        self.state.lock().unwrap().breaks_after = Some(bytes);
    }

    pub(crate) fn bytes_sent(&self, path: &str) -> u64 {
        self.state.lock().unwrap().bytes_sent.get(path).copied().unwrap_or(0)
    }

    pub(crate) fn requests(&self) -> usize {
        self.state.lock().unwrap().requests.len()
    }

    pub(crate) fn was_asked_for(&self, name: &str) -> bool {
        self.state.lock().unwrap().requests.iter().any(|path| path.contains(name))
    }

    /// Makes `file` the only release of `name` on the index.
    pub(crate) fn release(&self, name: &str, file: &str, bytes: Vec<u8>) {
        let link = format!("<a href=\"/simple/files/{file}#sha256={}\">{file}</a>", Sha256::of(&bytes));
        self.serve(&format!("/simple/{name}/"), link.into_bytes());
        self.serve(&format!("/simple/files/{file}"), bytes);
    }

    /// Releases a wheel that has a real package's name, and holds only `files`.
    pub(crate) fn stand_in(&self, name: &str, version: &str, files: &[(&str, &str)]) {
        self.release(name, &format!("{name}-{version}-py3-none-any.whl"), stand_in(name, version, "", files));
    }

    /// Adds an empty stand-in to the releases of `name`, with more lines of metadata.
    pub(crate) fn add_release(&self, name: &str, version: &str, headers: &str) {
        let page = format!("/simple/{name}/");
        let earlier = self.state.lock().unwrap().files.remove(&page).unwrap_or_default();
        self.release(name, &format!("{name}-{version}-py3-none-any.whl"), stand_in(name, version, headers, &[]));
        self.state.lock().unwrap().files.get_mut(&page).unwrap().extend(earlier);
    }

    /// Runs the program for a user who named this index in pip's configuration, and nowhere else.
    pub(crate) fn run(&self, shop: &Shop, args: &str) -> Run {
        let (pip, uv) = (shop.top.join("pip.conf"), shop.top.join("uv.toml"));
        let settings = format!("[install]\nindex-url = http://user:{PASSWORD}@{}/simple\n", self.address);
        std::fs::write(&pip, settings).unwrap();
        std::fs::write(&uv, "").unwrap();
        let mut command: Command = shop.command(PROGRAM);
        let others = "UV_DEFAULT_INDEX UV_INDEX_URL UV_INDEX UV_EXTRA_INDEX_URL PIP_INDEX_URL PIP_EXTRA_INDEX_URL";
        for name in others.split(' ') {
            command.env_remove(name);
        }
        command.env("PIP_CONFIG_FILE", pip).env("UV_CONFIG_FILE", uv).env("UV_CACHE_DIR", shop.top.join("uv-cache"));
        Run::of(command.env("NO_PROXY", "127.0.0.1").args(args.split_whitespace()))
    }
}

pub(crate) fn stand_in(name: &str, version: &str, headers: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: A stand-in\n{headers}");
    let tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
    let own = ["METADATA", "WHEEL", "RECORD"].map(|file| format!("{name}-{version}.dist-info/{file},,\n")).concat();
    let record = files.iter().map(|(path, _)| format!("{path},,\n")).collect::<String>() + &own;
    let info = [("METADATA", metadata.as_str()), ("WHEEL", tags), ("RECORD", &record)];
    let info = info.map(|(file, text)| (format!("{name}-{version}.dist-info/{file}"), text));
    let mut wheel = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files.iter().map(|&(path, text)| (path.to_owned(), text)).chain(info) {
        // Not compressed, so that a large member makes a large wheel.
        wheel
            .start_file(
                path,
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )
            .unwrap();
        wheel.write_all(text.as_bytes()).unwrap();
    }
    wheel.finish().unwrap().into_inner()
}

trait Body: Read + Seek {}
impl<T: Read + Seek> Body for T {}

impl State {
    /// A path's contents, and its ETag.
    fn open(&self, path: &str) -> Option<(Box<dyn Body>, String)> {
        if let Some(bytes) = self.files.get(path) {
            return Some((Box::new(Cursor::new(bytes.clone())), Sha256::of(bytes).to_string()));
        }
        let (_, top) = self.folders.iter().find(|(start, _)| path.starts_with(start))?;
        let page = if path.ends_with('/') { "index.html" } else { "" };
        Some((Box::new(File::open(format!("{top}{path}{page}")).ok()?), "unchanging".to_owned()))
    }
}

/// The bytes that a request's `Range` header asks for.
fn range_in(head: &[String], size: u64) -> Option<std::ops::Range<u64>> {
    let asked = head.iter().find_map(|line| line.to_lowercase().strip_prefix("range: bytes=").map(str::to_owned))?;
    let (first, last) = asked.split_once('-')?;
    Some(match (first.parse().ok(), last.parse::<u64>().ok()) {
        (Some(first), last) => first..last.map_or(size, |last| size.min(last + 1)),
        (None, length) => size.saturating_sub(length?)..size,
    })
}

fn answer(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let head: Vec<String> =
        BufReader::new(stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.iter().take(1).flat_map(|line| line.split(' '));
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default().replace("%2B", "+"));
    let path =
        path.split_once('?').filter(|(file, _)| file.contains("/page.")).map_or(&*path, |(file, _)| file).to_owned();
    let mut state = state.lock().unwrap();
    state.requests.push(path.clone());
    let refused = path.starts_with("/simple/") && !head.iter().any(|line| line.ends_with(ENCODED));
    let Some((mut body, tag)) = state.open(&path).filter(|_| !refused) else {
        let status = if refused { "401 Unauthorized" } else { "404 Not Found" };
        return write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    };
    let size = body.seek(SeekFrom::End(0))?;
    let (status, range) = match range_in(&head, size) {
        Some(range) => {
            (format!("206 Partial Content\r\nContent-Range: bytes {}-{}/{size}", range.start, range.end - 1), range)
        }
        None => ("200 OK".to_owned(), 0..size),
    };
    let length = range.end - range.start;
    let whole = if method == "HEAD" { 0 } else { length };
    let sent = state.breaks_after.take_if(|limit| *limit < whole).unwrap_or(whole);
    *state.bytes_sent.entry(path.clone()).or_default() += sent;
    drop(state);
    let kinds = [("/", "text/html"), (".css", "text/css"), (".js", "text/javascript")];
    let kind =
        kinds.iter().find(|(ending, _)| path.ends_with(ending)).map_or("application/octet-stream", |(_, kind)| kind);
    let headers =
        format!("Content-Type: {kind}\r\nContent-Length: {length}\r\nAccept-Ranges: bytes\r\nETag: \"{tag}\"");
    write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n")?;
    body.seek(SeekFrom::Start(range.start))?;
    io::copy(&mut BufReader::with_capacity(1 << 20, body.take(sent)), &mut stream).map(drop)
}
