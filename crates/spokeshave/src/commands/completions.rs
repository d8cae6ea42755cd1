use crate::{
    context::Context,
    failure::{Exit, Result},
    output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell that will load it
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args, context: &Context) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut (context.command_line)(), "spokeshave", &mut script);
    let script = String::from_utf8_lossy(&script).replace('\t', "    ");
    if context.json {
        output::json(&serde_json::json!({ "script": script }));
    } else {
        output::line(script.trim_end());
    }
    Ok(Exit::Done)
}
