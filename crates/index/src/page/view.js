// Each package's section. Text from wheels reaches the page only as text nodes.

const MOST_ROWS = 6;
const COPIED_MILLISECONDS = 2000;
const FOREIGN = "It was built elsewhere, so nothing proves what it was built from.";
const COLUMNS = [GPU, PYTHON, TORCH, SDK, SYSTEM];
/** The packages whose every row the visitor has asked for. */
const unfolded = new Set();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

const paragraph = (...children) => element("p", {}, ...children);
const quiet = (...children) => element("p", { className: "quiet" }, ...children);

function link(url, text, properties) {
  const isSafe = /^https?:/.test(url) || url.startsWith(address("."));
  return isSafe ? element("a", { href: url, ...properties }, text) : text;
}

function commandBox(command) {
  const text = element("pre", {}, command);
  const copy = element("button", { type: "button", ariaLive: "polite" }, "Copy");
  let reset;
  copy.onclick = async () => {
    clearTimeout(reset);
    getSelection().selectAllChildren(text);
    // Only a page served over HTTPS has the clipboard.
    const isCopied = await (navigator.clipboard?.writeText(command).then(() => true, () => false) ?? document.execCommand("copy"));
    copy.textContent = isCopied ? "Copied" : "Not copied: the browser refused. Press Ctrl+C";
    if (isCopied) reset = setTimeout(() => (copy.textContent = "Copy"), COPIED_MILLISECONDS);
  };
  return element("div", { className: "command" }, text, copy);
}

function pythonsText(pythons) {
  const isUnbroken = pythons.length > 3 && data.pythons.join().includes(pythons.join());
  return isUnbroken ? `${pythons[0]} to ${pythons.at(-1)}` : pythons.join(", ");
}

/** One row for the wheels that differ only in their Python or revision. */
function table(name, verdicts, redraw) {
  const keyOf = ({ wheel }) => (wheel.row ??= [wheel.release, wheel.recipe, wheel.yanked !== null, ...PARTS.map((part) => part !== PYTHON && part.of(wheel))].join());
  const row = (same) => {
    const [{ wheel, misfits, fits }] = same;
    const cell = (title, text, differs) => {
      const made = element("td", { className: differs ? "differs" : "" }, differs && "✗\u00a0", text);
      made.dataset.title = title;
      return made;
    };
    const textOf = (part) => (part === PYTHON ? pythonsText(unique(same.flatMap((one) => one.wheel.pythons))) : part.of(wheel) || "any");
    const isYanked = wheel.yanked !== null;
    return element(
      "tr",
      { className: fits ? "fits" : "" },
      element("td", {}, fits && "✓"),
      COLUMNS.map((part) => cell(part.title, textOf(part), misfits.includes(part))),
      cell("Version", [wheel.release, wheel.isForeign && "built elsewhere", isYanked && "withdrawn"].filter(Boolean).join(", "), isYanked),
    );
  };
  const rows = [...groupBy(verdicts, keyOf).values()];
  const shown = unfolded.has(name) ? rows : rows.slice(0, MOST_ROWS);
  const titles = ["", ...COLUMNS.map((part) => part.title), "Version"].map((title) => element("th", {}, title));
  const more = element("button", { type: "button", onclick: () => redraw(unfolded.add(name)) }, `Show all ${rows.length} rows`);
  return [element("table", {}, element("thead", {}, element("tr", {}, titles)), element("tbody", {}, shown.map(row))), shown.length < rows.length && more];
}

const canBeRebuilt = (wheel, choice) => withNeeds(wheel, choice).all.every((one) => one.origin.source);

function sourceOf({ source, commit }) {
  const [, sdist] = /^pkg:pypi\/(.*)/.exec(source) ?? [];
  if (!source || sdist) return source ? `the sdist of ${sdist.replace("@", " ")} on PyPI` : "a folder on the publisher's machine";
  const isArchive = /\.(zip|t[a-z]z2?|tar(\.\w+)?)$/.test(source);
  const commitUrl = `${source.replace(/(\.git)?\/?$/, "")}/commit/${commit}`;
  return [link(source, source), commit && " at ", commit && (isArchive ? commit : link(commitUrl, commit))];
}

const keyLink = (wheel) => link(address(wheel.key), wheel.key.split("/").pop(), { download: "" });

function facts(wheel, choice) {
  const { patches, toolchain, tools, checks } = wheel.origin;
  const url = address(wheel.url);
  const results = [...groupBy(Object.entries(checks), ([, result]) => result)];
  const key = wheel.key && [", by the key ", keyLink(wheel)];
  const ofAny = {
    Withdrawn: wheel.yanked === null ? null : wheel.yanked || "no reason was given",
    "SHA-256": wheel.sha256,
  };
  const ofBuild = {
    Signature: wheel.signed ? [link(`${url}.sigstore.json`, "signed"), key] : "none",
    Source: sourceOf(wheel.origin),
    Patches: patches.join(", ") || "none",
    Toolchain: [toolchain, ...Object.entries(tools).map((tool) => tool.join(" "))].join(", "),
    Checks: results.map(([result, own]) => element("div", {}, `${result}: ${own.map(([name]) => name).join(", ")}`)),
    Files: [link(url, "wheel"), ", ", link(`${url}.provenance.json`, "provenance, with the recipe and patches")],
  };
  const index = address(`simple/${wheel.group}/`);
  const listed = { ...ofAny, ...(wheel.isForeign ? { Files: link(url, "wheel") } : ofBuild), "pip index": link(index, index) };
  const list = Object.entries(listed).filter(([, value]) => value).map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  const how = `This builds it again from its provenance, and compares the bytes. It runs the source's code.${wheel.key ? " Save the key first." : ""}`;
  const rebuild = canBeRebuilt(wheel, choice)
    ? [paragraph(how), commandBox(reproduceCommand(wheel, choice))]
    : [paragraph(wheel.isForeign ? FOREIGN : "Only its publisher can rebuild it, since a source that it needs is not public.")];
  return [element("dl", {}, list), ...rebuild];
}

function details(wheel, choice) {
  const made = element("details", {}, element("summary", {}, `Check or rebuild ${wheel.file}`));
  made.firstChild.addEventListener("click", () => made.append(...facts(wheel, choice)), { once: true });
  return made;
}

function installBox(wheel, choice) {
  const { all } = withNeeds(wheel, choice);
  const requirements = requirementsOf(all, choice);
  const notes = [
    wheel.isForeign && FOREIGN,
    choice.interpreter === INTERPRETERS.windows[0] && "Run it in the folder that holds python_embeded.",
    requirements.length ? `The second line adds what it needs: ${requirements.join(", ")}.` : "It changes no other package.",
    all.some((one) => Object.keys(one.variables).length) && "Set the variables wherever you start ComfyUI.",
    wheel.sdk && choice.sdk === NONE && `It runs only once ${sdkName(wheel.sdk)} is installed.`,
  ];
  return [element("h3", {}, `Install ${wheel.version}`), commandBox(installCommand(wheel, choice)), quiet(notes.filter(Boolean).join(" "))];
}

function whyNot([nearest, ...others], choice) {
  const { wheel, misfits, unmet, distance } = nearest;
  const peers = [nearest, ...others.filter((other) => other.distance === distance)];
  const offered = (part) => unique(peers.map((peer) => part.of(peer.wheel))).slice(0, MOST_ROWS).join("; ");
  const reasons = misfits.map((part) => `${part.title}: you chose ${part.chosen(choice)}, and the nearest wheels are for ${offered(part)}.`);
  if (wheel.yanked !== null) reasons.push(`The wheel was withdrawn: ${wheel.yanked || "no reason was given"}`);
  if (unmet) reasons.push(`It needs ${nameAndVersion(unmet)}, which is not published for your system and Python.`);
  const usable = [nearest, ...others].find((other) => other.wheel.yanked === null)?.wheel;
  const how = ["spokeshave can try to build yours from that wheel's recipe.", wheel.key && [" Save the key ", keyLink(wheel), " first."]];
  const build = wheel.yanked === null && canBeRebuilt(wheel, choice) && [element("p", {}, how), commandBox(buildCommand(wheel, choice))];
  return [
    element("h3", {}, "No wheel fits"),
    element("ul", {}, reasons.map((reason) => element("li", {}, reason))),
    usable && paragraph(`The nearest ${usable === wheel ? "wheel" : "other wheel"} is ${usable.file}`),
    build,
  ];
}

function section(name, choice) {
  const verdicts = ranked(byName.get(name), choice);
  const [{ wheel, open, distance, fits }] = verdicts;
  const advice = () => paragraph(`Choose your ${open.map((part) => part.title).join(", ")} to get the command.`);
  const made = element(
    "section",
    {},
    element("h2", {}, name),
    element("p", { className: "summary" }, wheel.summary),
    table(name, verdicts, () => made.replaceWith(section(name, choice))),
    fits ? installBox(wheel, choice) : distance ? whyNot(verdicts, choice) : advice(),
    withNeeds(wheel, choice).all.map((one) => details(one, choice)),
  );
  return made;
}
