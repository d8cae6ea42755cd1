//! The parts of the manual that come from the code: schemas, tables of keys, and the page of options.

use serde_json::Value;
use spokeshave_recipe::{Recipe, Toolchain};

use crate::repository::{Repository, Result};

/// A table of keys stands between `<!-- keys: TYPE -->` and this.
const END: &str = "<!-- end -->";
const START: &str = "<!-- keys: ";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    pub(crate) check: bool,
}

pub(crate) fn run(repository: &Repository, args: &Args) -> Result {
    let read = |path: &str| fs_err::read_to_string(repository.top.join(path));
    let mut files = vec![("docs/options.md".to_owned(), options_page())];
    for (name, schema) in [("recipe", Recipe::schema()), ("toolchain", Toolchain::schema())] {
        let page = format!("docs/{name}s.md");
        files.push((page.clone(), with_tables(&read(&page)?, schema.as_value())?));
        files.push((format!("docs/schemas/{name}.json"), format!("{:#}\n", schema.as_value())));
    }
    for (path, text) in files.iter().filter(|(path, text)| read(path).ok().as_ref() != Some(text)) {
        if args.check {
            return Err(format!("`{path}` is out of date; run `cargo xtask codegen`").into());
        }
        spokeshave_host::files::write_atomic(repository.top.join(path), text.as_bytes())?;
        eprintln!("wrote {path}");
    }
    Ok(())
}

fn with_tables(page: &str, schema: &Value) -> Result<String> {
    let mut parts = page.split(START);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let ((name, _), (_, rest)) = part.split_once(" -->").zip(part.split_once(END)).ok_or("a table has no end")?;
        let table = if name == "top" { schema } else { &schema["definitions"][name] };
        let keys = table["properties"].as_object().ok_or_else(|| format!("the schema has no table `{name}`"))?;
        // What a recipe needs unless it extends another file.
        let of_whole = if name == "top" { &schema["else"] } else { &schema["else"]["properties"][name.to_lowercase()] };
        let required = || [table, of_whole].into_iter().filter_map(|rules| rules["required"].as_array()).flatten();
        let is_required = |key: &str| required().any(|other| other == key);
        let mut keys: Vec<_> = keys.iter().collect();
        keys.sort_by_key(|(key, _)| !is_required(key));
        text += &format!("{START}{name} -->\n| Key | Meaning |\n|---|---|\n");
        for (key, described) in keys {
            let meaning = described["description"].as_str().ok_or_else(|| format!("`{key}` has no doc comment"))?;
            let required = if is_required(key) { "Required. " } else { "" };
            text += &format!("| `{key}` | {required}{} |\n", meaning.replace('\n', " "));
        }
        text += &format!("{END}{rest}");
    }
    Ok(text)
}

fn options_page() -> String {
    let program = spokeshave::command_line();
    let mut text = format!(
        "# Options\n\n<!-- Written by `cargo xtask codegen`. -->\n\n\
         [Commands](commands.md) has the exit codes, JSON and variables. Every command takes these:\n\n{}",
        options_table(&program)
    );
    for command in program.get_subcommands() {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: String = examples.lines().skip(1).map(|line| format!("{}\n", line.trim())).collect();
        text += &format!("## {command}\n\n{about}.\n\n```sh\n{examples}```\n\n{}", options_table(command));
    }
    text.trim_end().to_owned() + "\n"
}

fn options_table(command: &clap::Command) -> String {
    let row = |arg: &clap::Arg| {
        let takes_value = arg.get_action().takes_values();
        let choices: Vec<String> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let value = match arg.get_value_names().and_then(<[_]>::first) {
            _ if !takes_value => String::new(),
            _ if !choices.is_empty() => choices.join("\\|"),
            Some(name) => name.to_string(),
            None => arg.get_id().as_str().to_uppercase(),
        };
        let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
        let long = arg.get_long().map(|long| format!("--{long} ")).unwrap_or_default();
        let default = arg.get_default_values().first().filter(|default| takes_value && !default.is_empty());
        let default = default.map(|default| format!(" [default: {}]", default.display())).unwrap_or_default();
        let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        format!("| `{}` | {help}{default} |\n", format!("{short}{long}{value}").trim())
    };
    let rows: String = command.get_arguments().map(row).collect();
    if rows.is_empty() { rows } else { format!("| Option | Meaning |\n|---|---|\n{rows}\n") }
}
