use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use spokeshave_digest::Sha256;
use spokeshave_host::{Blob, HostError};

use crate::Machine;

const WHOLE: &str = "200 OK\r\nContent-Length: 5\r\n\r\nhello";
const CUT: &str = "200 OK\r\nContent-Length: 50\r\n\r\nhello and more";
/// Sent, after which the connection stays open.
const STALLED: &str = "200 OK\r\nContent-Length: 5\r\n\r\nhe";
const BUSY: &str = "503 Busy\r\nContent-Length: 0\r\n\r\n";

/// Answers one connection with each response. Returns its address and the requests, in lower case.
fn serve(responses: &[&str]) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let responses: Vec<String> = responses.iter().map(ToString::to_string).collect();
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for response in responses {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let _ = sender.send(lines.collect::<Vec<_>>().join("\n").to_lowercase());
            write!(stream, "HTTP/1.1 {}", response.replacen("\r\n", "\r\nConnection: close\r\n", 1)).unwrap();
            if response == STALLED {
                stalled.push(stream);
            }
        }
    });
    (address, requests)
}

fn get(machine: &Machine, url: &str) -> Result<Blob, HostError> {
    machine.host.download(url, &|_, _| {})
}

#[test]
fn retries_from_the_start_after_cuts_stalls_and_busy_servers() {
    let mut machine = Machine::new();
    machine.host.retries.attempts = 5;
    machine.host.retries.stall = Duration::from_secs(2);
    let (address, _) = serve(&[CUT, BUSY, "429 Slow\r\nContent-Length: 0\r\n\r\n", STALLED, WHOLE]);
    let last = Cell::new((0, None));
    let blob = machine.host.download(&format!("http://{address}/x"), &|done, total| last.set((done, total))).unwrap();
    assert_eq!((blob.digest(), last.get()), (&Sha256::of("hello"), (5, Some(5))));
    let (store, sha256) = (&machine.host.store, blob.digest().clone());
    assert_eq!(store.find_blob(&sha256).unwrap(), None);
    let kept = store.keep_blob(blob).unwrap();
    assert_eq!(store.find_blob(&sha256).unwrap(), Some(kept));
}

/// The first five bytes of `hello world`, after which the connection ends.
const FIRST_HALF: &str = "200 OK\r\nETag: \"1\"\r\nContent-Length: 11\r\n\r\nhello";

fn rest(tag: &str, start: usize, end: usize) -> String {
    let (range, bytes) = (format!("{start}-{}/11", end - 1), &"hello world"[start..end]);
    format!(
        "206 Part\r\nETag: \"{tag}\"\r\nContent-Range: bytes {range}\r\nContent-Length: {}\r\n\r\n{bytes}",
        bytes.len()
    )
}

#[test]
fn a_broken_download_goes_on_in_a_later_run_and_for_as_long_as_it_gets_further() {
    let mut machine = Machine::new();
    let pieces: Vec<String> = (5..11).map(|start| rest("1", start, start + 1)).collect();
    let responses: Vec<&str> = [FIRST_HALF].into_iter().chain(pieces.iter().map(String::as_str)).collect();
    let (address, requests) = serve(&responses);
    machine.host.retries.attempts = 1;
    assert!(matches!(get(&machine, &format!("http://{address}/x")), Err(HostError::Network { .. })));
    machine.host.retries.attempts = 2;
    assert_eq!(get(&machine, &format!("http://{address}/x")).unwrap().digest(), &Sha256::of("hello world"));
    let second = requests.iter().nth(1).unwrap();
    assert!(second.contains("range: bytes=5-") && second.contains("if-range: \"1\""), "{second}");
    assert_eq!(machine.host.store.root().join("downloads").read_dir().unwrap().count(), 0);
}

#[test]
fn the_start_of_one_file_is_never_joined_to_the_rest_of_another() {
    let too_long = "416 No\r\nContent-Length: 0\r\n\r\n".to_owned();
    for answer in [rest("2", 5, 11), rest("1", 4, 11), too_long, WHOLE.to_owned()] {
        let machine = Machine::new();
        let blob = get(&machine, &format!("http://{}/x", serve(&[FIRST_HALF, &answer, WHOLE]).0)).unwrap();
        assert_eq!(std::fs::read(blob.path()).unwrap(), b"hello", "{answer}");
    }
}

#[test]
fn a_server_that_refuses_a_range_is_asked_for_the_whole_file() {
    let refusal = |status: &str| format!("{status} No\r\nContent-Length: 0\r\n\r\n");
    for (status, times) in [("403", 1), ("400", 1), ("404", 1), ("501", 3)] {
        let refusals = vec![refusal(status); times];
        let responses = [FIRST_HALF].into_iter().chain(refusals.iter().map(String::as_str)).chain([WHOLE]);
        let (address, requests) = serve(&Vec::from_iter(responses));
        assert_eq!(get(&Machine::new(), &format!("http://{address}/x")).unwrap().digest(), &Sha256::of("hello"));
        assert!(!requests.try_iter().last().unwrap().contains("range:"), "{status}");
    }
}

#[test]
fn a_rest_without_a_date_is_taken_and_a_wrong_join_or_a_cut_end_is_fetched_again() {
    let dated = "200 OK\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Length: 11\r\n\r\nhello";
    let undated = "206 Part\r\nContent-Range: bytes 5-10/11\r\nContent-Length: 6\r\n\r\n world";
    let pinned = |responses: &[&str], text: &str| {
        let (machine, url) = (Machine::new(), format!("http://{}/x", serve(responses).0));
        std::fs::read_to_string(machine.host.download_pinned(&url, &Sha256::of(text), &|_, _| {}).unwrap().path())
            .unwrap()
    };
    assert_eq!(pinned(&[dated, undated, WHOLE], "hello world"), "hello world");
    assert_eq!(pinned(&[dated, undated, WHOLE], "hello"), "hello");
    assert_eq!(pinned(&["200 OK\r\n\r\nhel", WHOLE], "hello"), "hello");
    assert_eq!(pinned(&[WHOLE, dated, undated], "hello world"), "hello", "a whole file is not fetched twice");
}

#[test]
fn gone_refused_and_down_are_different_errors() {
    let machine = Machine::new();
    let fail = |responses: &[&str]| {
        let error = get(&machine, &format!("http://me:secret@{}/x", serve(responses).0)).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("secret"));
        error
    };
    assert!(matches!(fail(&["404 No\r\n\r\n"]), HostError::Gone { .. }));
    assert!(matches!(fail(&["403 No\r\n\r\n"]), HostError::Refused { .. }));
    assert!(matches!(fail(&[BUSY, BUSY, CUT, CUT]), HostError::Network { attempts: 4, .. }));
    assert!(matches!(get(&machine, "x.tar.gz"), Err(HostError::BadUrl { .. })));
}

#[test]
fn credentials_go_as_basic_auth_to_their_own_host_only() {
    let (mirror, mirror_requests) = serve(&[WHOLE]);
    let (address, requests) = serve(&[&format!("302 Found\r\nLocation: http://{mirror}/y\r\n\r\n")]);
    get(&Machine::new(), &format!("http://me:p%40ss@{address}/x")).unwrap();
    assert!(requests.recv().unwrap().contains(&"authorization: Basic bWU6cEBzcw==".to_lowercase()));
    assert!(!mirror_requests.recv().unwrap().contains("authorization"));
}

#[test]
fn honours_the_proxy_and_its_exceptions() {
    for (exceptions, is_proxied) in [("", true), ("127.0.0.1", false), ("*", false)] {
        let ((proxy, proxied), (origin, direct)) = (serve(&[WHOLE]), serve(&[WHOLE]));
        let mut machine = Machine::new();
        machine.host.env.set("HTTP_PROXY", format!("http://{proxy}"));
        machine.host.env.set("no_proxy", exceptions);
        get(&machine, &format!("http://{origin}/x")).unwrap();
        assert_eq!((proxied.try_recv().is_ok(), direct.try_recv().is_ok()), (is_proxied, !is_proxied));
    }
}

#[test]
fn reads_file_urls() {
    let machine = Machine::new();
    std::fs::write(machine.dir.join("a b"), "hello").unwrap();
    let blob = get(&machine, &format!("file://{}/a%20b", machine.dir)).unwrap();
    assert_eq!(std::fs::read(blob.path()).unwrap(), b"hello");
    assert!(matches!(get(&machine, &format!("file://{}/absent", machine.dir)), Err(HostError::Gone { .. })));
}

#[test]
fn works_from_a_blocking_task() {
    let url = format!("http://{}/x", serve(&[WHOLE]).0);
    let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    let task = runtime.spawn_blocking(move || get(&Machine::new(), &url).map(|blob| blob.digest().clone()));
    assert_eq!(runtime.block_on(task).unwrap().unwrap(), Sha256::of("hello"));
}
