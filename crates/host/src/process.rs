//! Describes commands as data, and runs them.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use crate::sys::{self, Tree};
use crate::{Env, FileLock, HostError, cancel, raw_text, redact, supervisor};

/// How long a child's pipes may stay open after it exits, before we end whatever holds them.
const STRAGGLER_GRACE: Duration = Duration::from_secs(1);
/// How many of stderr's last lines an error quotes.
const QUOTED_LINES: usize = 20;
/// A child that prints faster than we take it has to wait, so that its output does not pile up in memory.
const CHUNKS_IN_FLIGHT: usize = 16;
/// The bytes of a line, or of an output's end, that are held in memory.
const KEPT_OF_OUTPUT: usize = 1 << 20;

/// A command to run. `env` is the child's whole environment.
#[derive(Clone)]
pub struct Invocation {
    pub program: Utf8PathBuf,
    pub args: Vec<String>,
    pub env: Env,
    pub cwd: Utf8PathBuf,
    /// Positions in `args` that Windows gets unquoted.
    raw: BTreeSet<usize>,
    input: Input,
    /// Set to run the command under a supervisor, which ends it and removes these paths, in order, when we die.
    supervised: Option<Vec<Utf8PathBuf>>,
    /// How many of the first words are a sandbox's launcher and its arguments, which messages leave out.
    launcher_words: usize,
}

#[derive(Clone)]
enum Input {
    Nothing,
    Ours,
    Bytes(Vec<u8>),
    Lock(Arc<File>),
}

/// A finished command's exit code and output. `code` is `None` if a signal ended it.
#[derive(Clone, Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// One of a command's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Output {
    fn collect(run: impl FnOnce(OnBytes) -> Result<Option<i32>, HostError>) -> Result<Self, HostError> {
        let mut printed = [Vec::new(), Vec::new()];
        let code = run(&mut |stream, bytes| printed[stream as usize].extend_from_slice(bytes))?;
        let [stdout, stderr] = printed;
        Ok(Self { code, stdout, stderr })
    }

    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    /// The last lines of stderr, redacted, to quote in an error.
    pub fn stderr_end(&self) -> String {
        let text = self.stderr_text();
        let lines: Vec<&str> = text.trim().lines().collect();
        redact(&lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n"))
    }
}

impl Invocation {
    pub fn new(program: impl AsRef<Utf8Path>, env: &Env, cwd: impl AsRef<Utf8Path>) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            env: env.clone(),
            cwd: cwd.as_ref().to_owned(),
            raw: BTreeSet::new(),
            input: Input::Nothing,
            supervised: None,
            launcher_words: 0,
        }
    }

    pub fn arg(self, arg: impl AsRef<str>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// An argument that Windows gets unquoted, for `cmd /c`.
    pub fn raw_arg(mut self, arg: impl AsRef<str>) -> Self {
        self.raw.insert(self.args.len());
        self.arg(arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.env.set(name, value.as_ref());
        self
    }

    /// What the child reads, instead of nothing. Replaces [`Invocation::holding`].
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Input::Bytes(bytes.into());
        self
    }

    /// Lets the child read our stdin even in a workspace, which otherwise passes its lock as stdin.
    pub fn with_our_stdin(mut self) -> Self {
        self.input = Input::Ours;
        self
    }

    /// The child inherits the lock as its empty stdin, so that if we are killed our orphans keep it until they end.
    pub fn holding(mut self, lock: &FileLock) -> Self {
        self.input = Input::Lock(Arc::clone(&lock.file));
        self
    }

    /// This command as the last arguments of a launcher, which must enter its folder and set its variables. The
    /// launcher itself gets none: it runs outside the sandbox, where a recipe's `LD_PRELOAD` must not take effect.
    pub(crate) fn through(mut self, launcher: &Utf8Path, mut args: Vec<String>) -> Self {
        let launcher_words = args.len() + 1;
        args.push(std::mem::replace(&mut self.program, launcher.to_owned()).into_string());
        args.append(&mut self.args);
        Self { args, cwd: "/".into(), env: Env::native(), launcher_words, ..self }
    }

    /// Has a supervisor end the command and remove `leftovers` when we die, while the command holds their `lock`.
    pub(crate) fn supervised(mut self, leftovers: Vec<Utf8PathBuf>, lock: &FileLock) -> Self {
        // A command with an input of its own is the user's shell, whose edits must outlive us.
        if !matches!(self.input, Input::Nothing) {
            return self;
        }
        self.supervised = Some(leftovers);
        self.holding(lock)
    }

    /// Like [`Invocation::output`], but keeps only about the last megabyte of each stream, however much there is.
    pub fn output_end(&self) -> Result<Output, HostError> {
        let mut printed = [Vec::new(), Vec::new()];
        let code = self.run_piped(Tree::detached, None, &mut |stream, bytes| {
            let kept = &mut printed[stream as usize];
            kept.extend_from_slice(bytes);
            if kept.len() > 2 * KEPT_OF_OUTPUT {
                kept.drain(..kept.len() - KEPT_OF_OUTPUT);
            }
        })?;
        let [stdout, stderr] = printed;
        Ok(Output { code, stdout, stderr })
    }

    /// Runs the command and collects what it prints. A failing exit code is not an error.
    pub fn output(&self) -> Result<Output, HostError> {
        Output::collect(|on_bytes| self.run_piped(Tree::detached, None, on_bytes))
    }

    /// Runs the command and hands over what it prints as it comes. Asks `may_go_on` many times a second, with the bytes
    /// of memory that the command and its descendants hold, and ends them all if it says no. Servers that the command
    /// leaves behind live on.
    pub fn relay(&self, may_go_on: Watcher, on_bytes: OnBytes) -> Result<Option<i32>, HostError> {
        self.run_piped(Tree::measured, Some(may_go_on), on_bytes)
    }

    fn run_piped(
        &self,
        track: fn(u32) -> Tree,
        watcher: Option<Watcher>,
        on_bytes: OnBytes,
    ) -> Result<Option<i32>, HostError> {
        let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
        let child = self.start(self.detached()?.stdout_file(stdout_end).stderr_file(stderr_end), track)?;
        child.drain([(Stream::Stdout, stdout), (Stream::Stderr, stderr)], watcher, on_bytes)
    }

    /// Runs the command for its trimmed stdout. A failure is an error that quotes the end of stderr.
    pub fn read(&self) -> Result<String, HostError> {
        let output = self.output()?;
        if !output.success() {
            return Err(HostError::Failed {
                command: self.to_string(),
                code: output.code,
                stderr: output.stderr_end(),
            });
        }
        Ok(output.stdout_text().trim().to_owned())
    }

    /// Runs the command and hands over each line of stdout and stderr, merged, with its ending. A line of
    /// more than a megabyte comes in pieces.
    pub fn stream(&self, on_line: &mut dyn FnMut(&[u8])) -> Result<Option<i32>, HostError> {
        let mut line = Vec::new();
        let code = self.stream_bytes(&mut |bytes| {
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") || line.len() > KEPT_OF_OUTPUT {
                    on_line(&line);
                    line.clear();
                }
            }
        });
        if !line.is_empty() {
            on_line(&line);
        }
        code
    }

    /// Runs the command and hands over stdout and stderr, merged, as they come.
    pub fn stream_bytes(&self, on_bytes: &mut dyn FnMut(&[u8])) -> Result<Option<i32>, HostError> {
        let (pipe, pipe_end) = io::pipe()?;
        let expression = self.detached()?.stdout_file(pipe_end.try_clone()?).stderr_file(pipe_end);
        self.start(expression, Tree::detached)?.drain([(Stream::Stdout, pipe)], None, &mut |_, bytes| on_bytes(bytes))
    }

    /// Runs the command with our own stdin, stdout, stderr and process group.
    pub fn passthrough(&self) -> Result<Option<i32>, HostError> {
        self.start(self.expression()?, Tree::attached)?.wait()
    }

    fn expression(&self) -> io::Result<duct::Expression> {
        // Looked up here so that the child's `PATH` decides on every OS.
        let is_bare = !self.program.as_str().contains(std::path::is_separator);
        let found = is_bare.then(|| self.env.which(self.program.as_str())).flatten();
        let mut program = found.as_ref().unwrap_or(&self.program).as_str();
        let (mut args, raw) = (self.args.iter().map(raw_text::to_os).collect::<Vec<_>>(), self.raw.clone());
        // A missing program is started without one, for the sake of the error.
        let supervised = self.supervised.as_ref().filter(|_| self.cwd.join(program).is_file());
        if let Some(first) = supervised.and_then(|leftovers| supervisor::arguments(leftovers)) {
            args.splice(0..0, first.iter().map(String::as_str).chain([program]).map(raw_text::to_os));
            program = supervisor::PROGRAM;
        }
        #[allow(clippy::disallowed_methods, reason = "the one place that starts processes")]
        let expression = duct::cmd(program, [""; 0])
            .before_spawn(move |command| {
                for (position, arg) in args.iter().enumerate() {
                    if raw.contains(&position) {
                        sys::push_raw_arg(command, arg);
                    } else {
                        command.arg(arg);
                    }
                }
                Ok(())
            })
            .full_env(self.env.iter().map(|(name, value)| (raw_text::to_os(name), raw_text::to_os(value))))
            .dir(raw_text::to_os(&self.cwd))
            .unchecked();
        Ok(match &self.input {
            Input::Nothing | Input::Ours => expression,
            Input::Bytes(bytes) => expression.stdin_bytes(bytes.clone()),
            Input::Lock(file) => match sys::inheritable_lock(file)? {
                Some(file) => expression.stdin_file(file),
                None => expression,
            },
        })
    }

    fn detached(&self) -> io::Result<duct::Expression> {
        // In duct the inner redirection wins, so the null stdin is only a default.
        let (expression, is_supervised) = (self.expression()?, self.supervised.is_some());
        Ok(if matches!(self.input, Input::Ours) { expression } else { expression.stdin_null() }.before_spawn(
            move |command| {
                sys::detach(command);
                if !is_supervised {
                    sys::end_with_us(command);
                }
                Ok(())
            },
        ))
    }

    /// Takes the expression by value because it owns our copies of the pipes' writing ends, which must close.
    fn start(&self, expression: duct::Expression, track: fn(u32) -> Tree) -> Result<Child, HostError> {
        let mut running = cancel::running();
        cancel::check()?;
        let handle = expression.start().map_err(|source| {
            let program = self.program.clone();
            if source.kind() == io::ErrorKind::NotFound && self.cwd.is_dir() && !program.is_file() {
                HostError::MissingProgram { program }
            } else {
                HostError::Spawn { program, cwd: self.cwd.clone(), source }
            }
        })?;
        let pid = *handle.pids().first().ok_or_else(|| io::Error::other("the child has no process id"))?;
        running.insert(pid, track(pid));
        Ok(Child { handle, pid })
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = std::iter::once(self.program.as_str()).chain(self.args.iter().map(String::as_str));
        f.write_str(&words.skip(self.launcher_words).map(|word| quote(redact(word))).collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}` in `{}`", self.cwd)
    }
}

fn quote(word: String) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=/\\.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

type Watcher<'a> = &'a mut dyn FnMut(u64) -> bool;
type OnBytes<'a> = &'a mut dyn FnMut(Stream, &[u8]);

/// A started command, registered so that `cancel` can kill it.
struct Child {
    handle: duct::Handle,
    pid: u32,
}

impl Child {
    /// Passes on what comes out of the pipes, until the child is done.
    fn drain<const N: usize>(
        &self,
        pipes: [(Stream, PipeReader); N],
        mut watcher: Option<Watcher>,
        on_bytes: OnBytes,
    ) -> Result<Option<i32>, HostError> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        let abandoned = Arc::new(AtomicBool::new(false));
        for (stream, pipe) in pipes {
            let (sender, abandoned) = (sender.clone(), Arc::clone(&abandoned));
            std::thread::Builder::new().spawn(move || pump(stream, pipe, &sender, &abandoned))?;
        }
        drop(sender);
        let (mut exited, mut measured) = (None::<Instant>, Instant::now());
        while !cancel::is_cancelled() {
            match chunks.recv_timeout(cancel::POLL) {
                Ok((stream, bytes)) => {
                    let began = Instant::now();
                    on_bytes(stream, &bytes);
                    // Time that a slow reader takes does not count, or the end of the output would be lost.
                    exited = exited.map(|time| time + began.elapsed());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if let Some(may_go_on) = watcher.as_mut().filter(|_| exited.is_none() && measured.elapsed() >= cancel::POLL)
            {
                measured = Instant::now();
                let memory = cancel::running().get(&self.pid).map(Tree::memory);
                if memory.is_some_and(|memory| !may_go_on(memory)) {
                    self.end_tree();
                }
            }
            match exited {
                None => exited = self.handle.try_wait()?.map(|_| Instant::now()),
                Some(time) if time.elapsed() < STRAGGLER_GRACE => {}
                // Leave the pipe's holder running: it may be MSVC's symbol server, which other compiles use.
                Some(_) if watcher.is_some() => break,
                Some(_) => {
                    self.end_tree();
                    break;
                }
            }
        }
        abandoned.store(true, Ordering::SeqCst);
        chunks.try_iter().for_each(|(stream, bytes)| on_bytes(stream, &bytes));
        self.wait()
    }

    fn wait(&self) -> Result<Option<i32>, HostError> {
        let code = self.handle.wait()?.status.code();
        cancel::check()?;
        Ok(code)
    }

    fn end_tree(&self) {
        let tree = cancel::running().remove(&self.pid);
        if let Some(tree) = tree {
            tree.end();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // The child is still running only after an error or a panic.
        if matches!(self.handle.try_wait(), Ok(None)) {
            self.end_tree();
            let _ = self.handle.kill();
        }
        cancel::running().remove(&self.pid);
    }
}

fn pump(stream: Stream, mut pipe: PipeReader, sender: &SyncSender<(Stream, Vec<u8>)>, abandoned: &AtomicBool) {
    let mut buffer = vec![0; 64 * 1024];
    while !abandoned.load(Ordering::SeqCst) {
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(length) if length > 0 && sender.send((stream, buffer[..length].to_vec())).is_ok() => {}
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_as_a_shell_line_without_credentials() {
        let command = Invocation::new("uv", &Env::native(), ".").args(["--index=https://u:p@h/x", "it's", "a b", ""]);
        assert_eq!(command.to_string(), r"uv --index=https://h/x 'it'\''s' 'a b' ''");
    }

    #[test]
    fn a_missing_program_is_told_from_a_missing_folder() {
        let run = |cwd| Invocation::new("no-such-program", &Env::native(), cwd).output().unwrap_err();
        assert!(matches!(run("."), HostError::MissingProgram { .. }));
        assert!(matches!(run("no-such-folder"), HostError::Spawn { .. }));
    }
}
