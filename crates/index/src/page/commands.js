// The commands that a visitor copies. Text from wheels, links and logs reaches them only through a shell's `quote`.

const isPlain = (text) => /^\w[\w./-]*$/.test(text) || /^--?[a-z][a-z-]*$/.test(text);
const isPlainOnWindows = (text) => isPlain(text.replaceAll("\\", "/"));
const oneLine = (text) => text.replace(/[\x00-\x1f]/g, " ");

// cmd expands `%NAME%` even inside quotes, so a percent sign leaves them and gets a caret. No name starts with a digit.
const cmdQuote = (text) => `"${oneLine(text).replaceAll('"', "").replace(/\\+(?=%\D|$)/g, "$&$&").replace(/%(?=\D)/g, '"^%"')}"`;
const shQuote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
// PowerShell also takes typographic quotes for quotes.
const powerShellQuote = (text) => `'${text.replace(/['\u2018-\u201b]/g, "$&$&")}'`;

const SHELLS = {
  sh: {
    os: "linux",
    word: (text) => (isPlain(text) ? text : shQuote(text).replace(/^'~\//, "~/'")),
    start: "",
    set: (name, value) => `export ${name}=${shQuote(value)}`,
  },
  "Command Prompt": {
    os: "windows",
    word: (text) => (isPlainOnWindows(text) ? text : cmdQuote(text)),
    start: "",
    set: (name, value) =>
      value === oneLine(value)
        ? `set ${name}=${value.replace(/(?<=%).|[\^&|<>()"]/g, "^$&")}`
        : `rem ${name} has several lines, and can only be set in PowerShell`,
  },
  PowerShell: {
    os: "windows",
    word: (text) => (isPlainOnWindows(text) && !/^\d/.test(text) ? text : powerShellQuote(text)),
    start: "& ",
    set: (name, value) => `$env:${name} = ${powerShellQuote(value)}`,
  },
};

/** The first is the default: on Windows, that of ComfyUI's portable edition. */
const INTERPRETERS = {
  windows: ["python_embeded\\python.exe", ".venv\\Scripts\\python.exe", "venv\\Scripts\\python.exe", "python"],
  linux: ["python", ".venv/bin/python", "venv/bin/python"],
};

const line = ({ shell }, ...words) => words.map(SHELLS[shell].word).join(" ");

/** An embedded Python is run without the user's own packages, as ComfyUI runs it. */
function python(choice, ...words) {
  const alone = /python_embedd?ed/i.test(choice.interpreter) ? ["-s"] : [];
  return SHELLS[choice.shell].start + line(choice, choice.interpreter, ...alone, ...words);
}

/** It prints the lines of ComfyUI's own log. The card comes last, since asking for it can crash a broken driver. */
function versionsCommand(choice) {
  const code = [
    "import sys,importlib.metadata as m",
    "print('Platform:',sys.platform)",
    "print('Python version:',sys.version)",
    "print('Python executable:',sys.executable)",
    "print('pytorch version:',m.version('torch'))",
    "import torch as t",
    "print('ROCm version:',t.version.hip)",
    "print('CUDA version:',t.version.cuda,flush=True)",
    "c=max(map(t.cuda.get_device_properties,range(t.cuda.device_count())),key=lambda c:c.multi_processor_count,default=0)",
    "c and print('GPU:',c.name,':',c.gcnArchName if t.version.hip else f'sm_{c.major}{c.minor}')",
  ];
  // The code holds nothing that any of the shells reads inside double quotes.
  return `${python(choice, "-c")} "${code.join(";")}"`;
}

/** What the wheels require on the chosen system, apart from each other and torch. */
function requirementsOf(all, choice) {
  const applies = ({ name, on }) => name !== "torch" && !all.some((one) => one.name === name) && (!on || on.includes(`${choice.os} ${choice.python}`));
  return unique(all.flatMap((one) => one.requires.filter(applies).map(({ text }) => text))).filter((text) => /^\w/.test(text));
}

function installCommand(wheel, choice) {
  const { all } = withNeeds(wheel, choice);
  const pip = (...words) => python(choice, "-m", "pip", "install", ...words);
  const lines = [pip("--no-deps", ...all.map((one) => `${address(one.url)}#sha256=${one.sha256}`))];
  // With torch pinned, pip fails sooner than replace it.
  const torch = wheel.pin === "exact" ? wheel.torch : /^\d/.test(choice.torch) && choice.torch;
  const requirements = requirementsOf(all, choice);
  if (requirements.length) lines.push(pip(...requirements, ...(torch ? [torch.replace(/^(.*) and later$/, "torch>=$1").replace(/^(\d[^+]*).*/, "torch==$1")] : [])));
  const variables = Object.entries(Object.assign({}, ...all.map((one) => one.variables).reverse()));
  return [...lines, ...variables.map(([name, value]) => SHELLS[choice.shell].set(name, value))].join("\n");
}

const keyOption = (wheel) => (wheel.key ? ["--key", wheel.key.split("/").pop()] : []);

const reproduceCommand = (wheel, choice) => line(choice, "spokeshave", "reproduce", address(wheel.url), ...keyOption(wheel));

function buildCommand(wheel, choice) {
  const card = choice.gpu ? ["--gpu", choice.gpu] : [];
  return line(choice, "spokeshave", "select", wheel.name, "--index", address("."), "--python", choice.interpreter, ...card, ...keyOption(wheel), "--build", "--install");
}
