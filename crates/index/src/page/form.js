// The form, and the link that holds its choice.

const form = document.getElementById("choice");
const fields = form.elements;
const byId = (id) => document.getElementById(id);
/** The interpreter is left out: it is personal, and a stranger's link must not choose the program that a command runs. */
const IN_LINK = ["os", "python", "torch", "sdk", "gpu", "shell"];
const guessedSystem = navigator.userAgent.includes("Windows") ? "windows" : "";
let shown;

/** A version that the index lacks becomes an option, so that the page can say how it differs. */
function setField(name, value) {
  const field = fields[name];
  field.value = value;
  if (field.value !== value && /^\w[\w.+* ]*$/.test(value) && ["python", "torch", "sdk"].includes(name)) {
    field.add(new Option(value, value, false, true), 1);
  }
  field.value ||= "";
}

function offerShells(wanted) {
  const os = fields.os.value || "linux";
  const shells = Object.keys(SHELLS).filter((name) => SHELLS[name].os === os);
  fields.shell.replaceChildren(...shells.map((name) => new Option(name, name, false, name === wanted)));
  fields.interpreter.placeholder = INTERPRETERS[os][0];
  byId("interpreters").replaceChildren(...INTERPRETERS[os].map((path) => new Option(path)));
}

/** A torch without a label is for the SDK of the index's wheels for it, if they agree. */
function followTorch() {
  const torch = fields.torch.value;
  const listed = unique(wheels.filter((wheel) => wheel.torch === torch && wheel.sdk).map((wheel) => sdkName(wheel.sdk)));
  setField("sdk", sdkOfTorch(torch) ?? (listed.length === 1 ? listed[0] : ""));
}

function readChoice() {
  const typed = Object.fromEntries(new FormData(form));
  const card = typed.gpu.trim() ? cardOf(typed.gpu) : undefined;
  // Windows' "Copy as path" adds quotation marks.
  const interpreter = typed.interpreter.trim().replace(/^"(.*)"$/, "$1") || fields.interpreter.placeholder;
  return { ...typed, interpreter, card, gpu: card?.target, isCardUnknown: Boolean(typed.gpu.trim()) && !card };
}

function cardStatus({ card, isCardUnknown }) {
  if (isCardUnknown) return "That card is not known. Pick it from the list, or type its target, such as gfx1201 or sm_89.";
  return card ? `Understood as ${card.name ? `${card.name} (${card.target})` : card.target}` : "";
}

/** The pip index of every wheel that runs with the chosen SDK, torch and card. `card_groups.rs` names them. */
function cardIndex({ sdk, torch, gpu }) {
  const nameFor = (label) => ["for", sdk.toLowerCase().replace(" ", ""), label && `torch${label}`, gpu?.replace("_", "")].filter(Boolean).join("-").replace(/[^\w-]/g, ".");
  const labelOf = (wheel) => wheel.torch.replace(/\.\*$/, "").replace(" and later", ".stable");
  // The closest pin first, since its index also has the wheels of the looser ones.
  const serving = (pin) => unique(wheels.filter((wheel) => wheel.pin === pin && servesTorch(wheel, torch)).map(labelOf)).reverse();
  const labels = [/^\d/.test(torch) && torch.split("+")[0], ...serving("series"), ...serving("stable")];
  const name = labels.map(nameFor).find((name) => data.cardIndexes.includes(name));
  const url = address(`simple/${name}/`);
  return name ? ["One pip index for your SDK, torch and card: ", link(url, url)] : [];
}

function show() {
  const choice = readChoice();
  // Most letters of a card's name change nothing.
  if (shown === JSON.stringify(choice)) return;
  shown = JSON.stringify(choice);
  Object.assign(byId("status"), { textContent: cardStatus(choice), className: choice.isCardUnknown ? "unknown" : "" });
  byId("ask").replaceChildren(commandBox(versionsCommand(choice)));
  byId("address").replaceChildren(...cardIndex(choice));
  byId("packages").replaceChildren(...[...byName.keys()].map((name) => section(name, choice)));
}

function changed() {
  show();
  const chosen = IN_LINK.map((name) => [name, fields[name].value]).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
}

function fill(values) {
  for (const [name, value] of Object.entries(values)) setField(name, value);
  if (values.torch && !values.sdk) followTorch();
  offerShells(values.shell ?? fields.shell.value);
}

function followLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  const values = Object.fromEntries(IN_LINK.map((name) => [name, given.get(name) ?? ""]));
  // Links from release 0.1.0 spell a torch without a label as "2.11.0, CUDA 13.0".
  const [torch, sdk] = values.torch.split(", ");
  fill({ ...values, os: values.os || guessedSystem, torch, sdk: values.sdk || (sdk ?? "") });
  show();
}

function takePasted() {
  const text = byId("pasted").value;
  const values = readPasted(text);
  const titles = { os: "System", python: "Python", torch: "torch", sdk: "SDK", gpu: "GPU" };
  const missing = Object.keys(titles).filter((name) => !values[name]).map((name) => titles[name]);
  byId("read").textContent = !Object.keys(values).length
    ? text.trim() && "No versions are in that text. Paste the log from its start."
    : `The form is filled in${missing.length ? `, except for ${missing.join(", ")}` : ""}.`;
  fill(values);
  changed();
}

function start() {
  const offer = (name, values) => fields[name].append(new Option("choose", ""), ...values.map((value) => new Option(value)));
  const listed = (part) => unique(wheels.map(part.of).filter(Boolean)).reverse();
  offer("os", ["linux", "windows"]);
  offer("python", data.pythons);
  offer("torch", [...listed(TORCH), OTHER, NONE]);
  offer("sdk", [...listed(SDK), OTHER, NONE]);
  byId("cards").append(...data.cardTable.cards.map((card) => new Option(card.target, card.name)));
  form.oninput = ({ target }) => {
    if (target === fields.torch) followTorch();
    if (target === fields.os) offerShells();
    changed();
  };
  form.onsubmit = (event) => event.preventDefault();
  byId("pasted").oninput = takePasted;
  byId("finder").open = !location.hash;
  addEventListener("hashchange", followLink);
  followLink();
}

start();
