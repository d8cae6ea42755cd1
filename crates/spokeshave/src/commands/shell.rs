use serde_json::json;
use spokeshave_build::{
    BuildError, RecipeGraph, Session,
    authoring::{Shell, Visit},
};
use spokeshave_host::Host;
use spokeshave_recipe::Os;

use crate::{
    context::Context,
    failure::{Exit, Result},
    options::InputOptions,
    output,
    progress::Progress,
    selection::Selection,
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The shell to open [default: bash, or cmd on Windows]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "command")]
    shell: Option<Kind>,
    #[command(flatten)]
    inputs: InputOptions,
    /// A program and its arguments, to run in place of a shell. Its exit code becomes ours
    #[arg(trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Bash,
    Sh,
    Cmd,
    #[value(alias = "pwsh")]
    Powershell,
}

pub(super) fn run(args: &Args, mut context: Context) -> Result {
    let loaded = args.selection.load(&context)?;
    let (options, _vendored) = args.inputs.options(&mut context)?;
    let host = &context.host;
    let (program, arguments) = match args.command.split_first() {
        Some((program, arguments)) => (program.clone(), arguments.to_vec()),
        None => find(host, args.shell)?,
    };
    // A live bar would draw over the shell.
    let progress = Progress::plain();
    let session = Session::new(host, options, &progress);
    let graph = RecipeGraph::new(&session, loaded, None).with_tree_digests()?;
    let plan = session.first_with_python(&args.selection.native_cells(graph.recipe())?)?;
    let shell = Shell::open(&graph, plan)?;
    if args.command.is_empty() {
        output::say(&format!("{}: the source is in `{}` until you `exit`", plan.cell.id, shell.source()));
    }
    signals::hand_over_terminal();
    let Visit { code, edits } = shell.run(&program, &arguments)?;

    if !edits.left_out.is_empty() {
        progress
            .say(&format!("note: not kept, as links, build products or ignored files: {}", edits.left_out.join(", ")));
    }
    if !edits.files.is_empty() {
        progress.say(&format!("edited {}", edits.files.join(", ")));
        let note = output::unsaved_edits_note(&context, graph.recipe(), args.selection.name());
        note.iter().for_each(|note| progress.say(note));
    }
    if context.json {
        output::json(&json!({ "cell": plan.cell.id, "exit": code, "edited": edits.files }));
    }
    Ok(code.map_or(Exit::Interrupted, |code| u8::try_from(code).map_or(Exit::Failed, Exit::Forwarded)))
}

/// Each starts without the user's profile, which would change the environment.
fn find(host: &Host, kind: Option<Kind>) -> std::result::Result<(String, Vec<String>), BuildError> {
    let (names, arguments): (&[&str], &[&str]) = match (kind, Os::NATIVE) {
        (Some(Kind::Bash), _) | (None, Os::Linux) => (&["bash"], &["--noprofile", "--norc"]),
        (Some(Kind::Cmd), _) | (None, Os::Windows) => (&["cmd"], &["/d"]),
        (Some(Kind::Powershell), _) => (&["pwsh", "powershell"], &["-NoLogo", "-NoProfile"]),
        (Some(Kind::Sh), _) => (&["sh"], &[]),
    };
    let program = names.iter().find_map(|name| host.env.which(name)).ok_or_else(|| {
        BuildError::missing(format!("`{}` is not on PATH", names[0]), "install it, or pick another with `--shell`")
    })?;
    Ok((program.into_string(), arguments.iter().map(|&word| word.to_owned()).collect()))
}
