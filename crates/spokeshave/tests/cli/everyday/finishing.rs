//! What follows the backend, on each system. `gate/` has the details.

use super::fixtures::{PLAIN, shop_with, text_in};

#[test]
fn a_wheel_is_edited_and_then_tested_by_settings_from_an_extended_file() {
    let settings = r#"
        [wheel]
        exclude = "*/words.txt"
        steps = [["python", "add.py", "{wheel}"]]
        [verify]
        test = ["python", "{src}/check.py"]
    "#;
    let shop = shop_with("plain", "extends = 'common/plain.toml'");
    shop.recipe("common/plain", &format!("{PLAIN}{settings}"));
    shop.write(
        "plain/add.py",
        "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'a') as file: file.writestr('added.py', 'A = 1')",
    );
    let cell = &shop.write("plain/check.py", "import added; print('it is', added.A)").build("--recipe plain")[0];
    assert!(!text_in(cell, "/RECORD").contains("words.txt"));
    assert!(crate::support::provenance_of(cell).to_string().contains("it is 1"));
}
