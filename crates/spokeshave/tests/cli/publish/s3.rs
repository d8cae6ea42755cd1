//! Publishing to SeaweedFS, a real S3 server, and to a stand-in for services that differ from S3.

use std::{thread, time::Duration};

use serde_json::json;

use super::{
    Daemon, audit, build_plain, fetch, free_ports, plain_shop, publish_side_by_side, service::Service, statuses,
    statuses_of,
};
use crate::support::{Run, Shop, lab};

/// SeaweedFS with the bucket `wheels`, and a shop that has its keys.
pub(super) fn seaweed(shop: Shop) -> (Daemon, Shop) {
    let server = start(&shop);
    let shop =
        shop.env("AWS_ENDPOINT_URL_S3", &server.url).env("AWS_ACCESS_KEY_ID", "publisher").env("AWS_SESSION_TOKEN", "");
    (server, shop.env("AWS_SECRET_ACCESS_KEY", "publishers-secret"))
}

fn start(shop: &Shop) -> Daemon {
    let keys = json!({ "accessKey": "publisher", "secretKey": "publishers-secret" });
    let identities = json!({ "identities": [
        { "name": "publisher", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"] },
        { "name": "anonymous", "actions": ["Read"] },
    ] });
    shop.write("s3.json", identities.to_string()).write("data/.keep", "");
    let ports: [u16; 8] = free_ports();
    let names = ["master", "volume", "filer", "s3"]
        .into_iter()
        .flat_map(|name| [format!("-{name}.port"), format!("-{name}.port.grpc")]);
    let mut weed = shop.command(lab("publish").join("servers/bin/weed").as_str());
    weed.args(["server", "-dir=data", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=s3.json"]);
    weed.args(["-master.volumeSizeLimitMB=32", "-volume.max=50", "-volume.preStopSeconds=0", "-master.raftHashicorp"]);
    weed.args(["-s3.port.iceberg=0", "-master.telemetry=false"]);
    weed.args(names.zip(ports).map(|(name, port)| format!("{name}={port}")));
    let daemon = Daemon::listening(&mut weed, ports[6]);
    // The filer takes a file once a volume is ready, and a folder of its `buckets` is a bucket.
    let put = "import sys, urllib.request as u; u.urlopen(u.Request(sys.argv[1], b'x' * 9999, method='PUT'))";
    let ready = format!("http://127.0.0.1:{}/buckets/wheels/ready", ports[4]);
    let is_ready = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(200));
        Run::of(shop.command("python3").args(["-c", put, &ready])).code == Some(0)
    });
    assert!(is_ready, "SeaweedFS takes no file");
    daemon
}

#[test]
#[ignore = "suite: publish"]
fn two_publishers_at_once_lose_nothing() {
    let (server, shop) = seaweed(plain_shop());
    publish_side_by_side(&shop, 5, "s3://wheels/a/b");

    let public = format!("{}/wheels/a/b", server.url);
    let page = fetch(&shop, &format!("{public}/simple/any/shared/index.html"), None);
    assert_eq!(page.matches("<a ").count(), 10, "{page}");
    for link in page.split("href=\"../../..").skip(1) {
        assert!(
            fetch(&shop, &format!("{public}{}.metadata", link.split('#').next().unwrap()), None)
                .contains("Name: shared")
        );
    }
    let manifest = || fetch(&shop, &format!("{public}/manifest.json"), None);
    let before = manifest();
    assert_eq!((statuses(&shop, "left --to s3://wheels/a/b"), manifest()), (vec!["unchanged".to_owned(); 5], before));
    assert_eq!(statuses(&shop, "--to s3://wheels/a/b --yank *rev.10-*"), ["yanked"]);
    assert!(fetch(&shop, &format!("{public}/simple/any/shared/index.json"), None).contains("\"yanked\":true"));

    crate::support::output(shop.command("uv").args(["venv", "--python", "python3", "env"]));
    let installed = shop.run(&format!("select --install --python env --index {public} shared")).succeeds().json();
    assert_eq!(installed["installed"], json!([{ "name": "shared", "version": "1.0+rev.9", "previous": null }]));

    let run = shop.env("AWS_SECRET_ACCESS_KEY", "wrong").run("publish left --to s3://wheels/a/b");
    assert!(!run.fails(3, &["403", "AWS_SECRET_ACCESS_KEY"]).stderr.contains("X-Amz"));
}

#[test]
fn a_second_write_within_a_second_is_tried_again() {
    let (s3, shop) = Service::s3(plain_shop());
    s3.tell(&shop, &json!({ "one-write-a-second": true }));
    for revision in [1, 2] {
        build_plain(&shop, "plain", revision, &revision.to_string());
    }
    for folder in ["1", "2"] {
        s3.publish(&shop, folder).succeeds();
    }
    assert_eq!(audit(&shop, &s3.site), "2 listed, 0 signed");
    // Wheels that release 0.1.0 uploaded have no digest in their metadata, and are sound all the same.
    let held = s3.tell(&shop, &json!({ "overwrite": { ".whl": null } }));
    assert_ne!(held["throttled"], 0);
    assert_eq!(statuses_of(&s3.publish(&shop, "1")), ["unchanged"]);
    assert_eq!(s3.state(&shop)["writes"], held["writes"]);
}

#[test]
fn a_server_that_ignores_conditions_is_only_for_a_sole_publisher() {
    let (s3, shop) = Service::s3(plain_shop());
    shop.build("--recipe plain");
    for ignored in ["if-match", "if-none-match"] {
        s3.tell(&shop, &json!({ "ignores": [ignored] }));
        s3.publish(&shop, "dist").fails(3, &["conditional writes", "--sole-publisher"]);
        assert_eq!(s3.state(&shop)["keys"], json!(["/wheels/conditions-test"]));
    }
    s3.publish(&shop, "dist --sole-publisher").succeeds();
    assert_eq!(audit(&shop, &s3.site), "1 listed, 0 signed");
}
