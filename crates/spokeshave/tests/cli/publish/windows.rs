//! `publish` and `select` under Wine, for a Python that is embedded as ComfyUI's portable edition has it.

use spokeshave_host::files;

use super::plain_shop;
use crate::{
    support::{Run, output},
    windows::{Wine, drive_c},
};

#[test]
#[ignore = "suite: windows"]
fn a_wheel_reaches_comfyuis_embedded_python() {
    let shop = plain_shop();
    shop.build("--recipe plain");
    let python = shop.root.join("ComfyUI_windows_portable/python_embeded");
    files::link_tree(drive_c().join("Python312"), &python).unwrap();
    // This file is what makes a Python embedded: it alone decides where modules come from.
    files::write_atomic(python.join("python312._pth"), b"Lib\nDLLs\n.\n../ComfyUI\nimport site\n").unwrap();
    files::remove_tree(python.join("Lib/site-packages")).unwrap();
    let pip = ["-m", "pip", "install", "--quiet", "--target", &format!("{python}/Lib/site-packages"), "pip"]
        .map(String::from);
    output(shop.command("python3").args(pip));

    let wine = Wine::new(shop);
    wine.run("publish dist --to index").succeeds();
    let document = wine.run("select --index index --python ComfyUI_windows_portable --install plain").succeeds().json();
    assert_eq!(
        (&document["installed"][0]["name"], &document["environment"]["platform"]),
        (&"plain".into(), &"win-amd64".into())
    );
    let import = Run::of(wine.command(python.join("python.exe").as_str()).args([
        "-s",
        "-c",
        "import plain; print(plain.__path__)",
    ]));
    assert!(import.succeeds().stdout.contains("python_embeded"), "{}", import.stdout);
}
