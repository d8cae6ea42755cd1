//! One cell's compiles, spread over machines that are each a store of their own.

use super::{Daemon, free_ports};
use crate::{
    cache::{self, MANY, misses},
    hip::with_sdk,
    support::{Shop, lab},
};

#[test]
#[ignore = "suite: publish"]
fn two_shards_through_redis_leave_the_last_job_no_kernel() {
    // The oldest ccache that is supported, and a recent one.
    ["ccache", lab("cache").join("tools/bin/ccache").as_str()].into_iter().for_each(shard_through_redis);
}

fn shard_through_redis(ccache: &str) {
    let machine = || {
        let shop = with_sdk(Shop::new()).env("SPOKESHAVE_CCACHE", ccache);
        let recipe = "package = { name = 'pair', version = '1.0' }\nsource.path = 'hip-pair'\n\
            matrix = { python = \"PYTHON\", gfx = 'gfx120x' }\n\
            build = { toolchain = 'rocm-system', method = 'setup.py', env = { FIRST = '-O1 -nogpuinc', SECOND = '-O2 -nogpuinc' } }";
        let text = |path: &str| crate::everyday::fixtures::read(&shop, &format!("hip-pair/{path}"));
        shop.project("hip-pair").recipe("pair", recipe);
        let kernel = "__attribute__((device)) int NAME = 1;";
        shop.write("hip-pair/first.hip", kernel).write("hip-pair/second.hip", kernel);
        std::fs::remove_file(shop.root.join("hip-pair/kernel.hip")).unwrap();
        shop.write("hip-pair/setup.py", text("setup.py").replace("\"kernel.hip\"", "f\"{name}.hip\""));
        shop
    };
    let ([port], last) = (free_ports(), machine());
    let shared = format!("--recipe pair --shared-cache redis://127.0.0.1:{port}");
    machine()
        .run(&format!("build {shared} --compile-shard 1/2"))
        .fails(3, &["did not keep an object", "--shared-cache"]);

    let mut redis = last.command(lab("publish").join("servers/bin/redis-server").as_str());
    let _redis =
        Daemon::listening(redis.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]), port);
    for (shard, file) in [(1, "first.hip"), (2, "second.hip")] {
        let shop = machine();
        let cell = &shop.build(&format!("{shared} --compile-shard {shard}/2"))[0];
        assert_eq!((&cell["status"], misses(cell)), (&"sharded".into(), vec![format!("{file}: first compile")]));
        assert!(!shop.root.join("dist").exists());
    }
    let linked = &last.build(&shared)[0];
    assert_eq!(linked["compiles"], serde_json::json!({ "run": 0, "cached": 2 }));
    assert_eq!(linked["sha256"], machine().build("--recipe pair --no-cache")[0]["sha256"]);
}

#[test]
#[ignore = "suite: publish"]
fn a_folder_does_too_and_a_shard_reports_its_own_errors() {
    let machine = || cache::shop(MANY).env("SPOKESHAVE_CCACHE", "no-such-ccache");
    let last = machine();
    let folder = last.top.join("shared objects");
    let [one, two, broken] = [(); 3].map(|()| machine().env("SPOKESHAVE_SHARED_CACHE", folder.as_str()));
    assert_eq!(misses(&one.build("--recipe many --compile-shard 1/2")[0]).len(), 2);
    assert_eq!(misses(&two.build("--recipe many --compile-shard 2/2")[0]).len(), 2);
    let last = last.env("SPOKESHAVE_SHARED_CACHE", folder);
    let linked = &last.build("--recipe many")[0];
    assert_eq!(
        (&linked["compiles"]["run"], &linked["sha256"]),
        (&0.into(), &last.build("--recipe many --no-cache")[0]["sha256"])
    );

    broken.write("many/part3.c", "not C").run("build --recipe many --compile-shard 2/2").fails(1, &["part3.c:1"]);
    assert_eq!(broken.run("build --recipe many --compile-shard 3/2").code, Some(2));
}
