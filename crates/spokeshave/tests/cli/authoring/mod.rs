//! Writing recipes, and files as people save them.

mod check;
mod extends;
mod hostile;
mod manual;
mod new;
mod shell;
mod spelling;
mod upstream;

use crate::support::{PROGRAM, Run, Shop, output};

/// Runs shell lines in the root, where `git` needs no settings and `spokeshave` is the program.
pub(crate) fn sh(shop: &Shop, lines: &str) -> String {
    output(shop.command("sh").args(["-ec", &script(lines)]))
}

fn script(lines: &str) -> String {
    format!(
        "git() {{ command git -c user.name=A -c user.email=a@a.test \"$@\"; }}\n\
         spokeshave() {{ '{PROGRAM}' \"$@\"; }}\n{lines}"
    )
}

/// Runs shell lines in a recipe's cell.
fn in_cell(shop: &Shop, recipe: &str, lines: &str) -> Run {
    Run::of(shop.command(PROGRAM).args(["shell", "--recipe", recipe, "--", "sh", "-c", lines]))
}
