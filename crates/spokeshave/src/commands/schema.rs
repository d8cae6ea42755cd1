use spokeshave_recipe::{Recipe, Toolchain};

use crate::{
    failure::{Exit, Result},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kind of file
    #[arg(value_enum, default_value = "recipe")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Recipe,
    Toolchain,
}

pub(super) fn run(args: &Args) -> Result {
    let schema = match args.format {
        Format::Recipe => Recipe::schema(),
        Format::Toolchain => Toolchain::schema(),
    };
    output::json(schema.as_value());
    Ok(Exit::Done)
}
