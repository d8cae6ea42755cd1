// Which wheel fits a visitor's choice. `fit.rs` and `select.rs` decide the same for the program.

const NONE = "not installed";
const OTHER = "another version";
const VENDORS = { rocm: "ROCm", cuda: "CUDA", cpu: "CPU" };
const sdkName = (sdk) => `${VENDORS[sdk.backend]} ${sdk.version}`.trim();

/** The SDK that a torch version's label names, if it does. */
function sdkOfTorch(torch) {
  const [, rocm, major, minor, cpu] = /\+(?:(?:dev)?rocm(?:sdk)?(.+)|cu(\d+)(\d)$|(cpu))/.exec(torch) ?? [];
  return rocm ? `ROCm ${rocm}` : major ? `CUDA ${major}.${minor}` : cpu && "CPU";
}

function runsWith(wheel, sdk) {
  const [own, chosen] = [sdkName(wheel.sdk), sdk].map((name) => name.split(".", wheel.torch && wheel.pin !== "stable" ? 2 : 1));
  return sdk === NONE || own.every((part, place) => part === (chosen[place] ?? part));
}

/** `torch` may also be what another wheel is for, such as `2.13.*`, and then stands for all its releases. */
function servesTorch(wheel, torch) {
  if (wheel.pin === "exact") return [torch, torch.split("+")[0]].includes(wheel.torch);
  const [[, own], [, series, rest]] = [wheel.torch, torch].map((text) => /^(\d+\.\d+)([^+ ]*)/.exec(text) ?? []);
  if (!series || (torch.endsWith(" and later") && wheel.pin !== "stable")) return false;
  const [order, isEarly] = [natural(series, own), /a|b|rc|dev/.test(rest)];
  return (order === 0 && !isEarly) || (order > 0 && wheel.pin === "stable");
}

/**
 * From the hardest for a user to change to the easiest. `of` is what a wheel is for, and is empty if any will do.
 * `chosen` is empty until the visitor has said.
 */
const PARTS = [
  { title: "System", of: (wheel) => wheel.os, chosen: ({ os }) => os, fits: (wheel, os) => wheel.os === os },
  { title: "GPU", of: (wheel) => wheel.targets.join(", "), chosen: ({ gpu }) => gpu, fits: (wheel, gpu) => wheel.gpus.includes(gpu) },
  { title: "SDK", of: (wheel) => wheel.sdk && sdkName(wheel.sdk), chosen: ({ sdk }) => sdk, fits: runsWith },
  { title: "torch", of: (wheel) => wheel.torch, chosen: ({ torch }) => torch, fits: servesTorch },
  { title: "Python", of: (wheel) => wheel.pythons.join(", "), chosen: ({ python }) => python, fits: (wheel, python) => wheel.pythons.includes(python) },
];
const [SYSTEM, GPU, SDK, TORCH, PYTHON] = PARTS;

const differs = (part, wheel, choice) => part.chosen(choice) && part.of(wheel) && !part.fits(wheel, part.chosen(choice));

/** The wheel and those to install with it, and the file name of a need that no wheel meets on this machine. */
function withNeeds(wheel, choice) {
  const all = new Set([wheel]);
  let unmet;
  for (const one of all) {
    for (const file of one.needs) {
      const versions = byVersion.get(nameAndVersion(file)) ?? [];
      const group = versions.find((other) => other.file === file)?.group;
      const serves = (other) => (!group || other.group === group) && ![SYSTEM, PYTHON].some((part) => differs(part, other, choice));
      const rank = (other) => 2 * (other.yanked !== null) + (other.file !== file);
      const [best] = versions.filter(serves).sort((first, second) => rank(first) - rank(second));
      best ? all.add(best) : (unmet ??= file);
    }
  }
  return { all: [...all], unmet };
}

function judge(wheel, choice) {
  const misfits = PARTS.filter((part) => differs(part, wheel, choice));
  const isYanked = wheel.yanked !== null;
  const unmet = misfits.length || !wheel.needs.length ? undefined : withNeeds(wheel, choice).unmet;
  // The system decides the command and the requirements, even for a wheel that runs on any.
  const open = PARTS.filter((part) => !part.chosen(choice) && (part === SYSTEM || part.of(wheel) || (part === GPU && choice.isCardUnknown)));
  const faults = [...PARTS.map((part) => misfits.includes(part)), isYanked, Boolean(unmet)];
  const distance = faults.reduce((sum, fault) => 2 * sum + fault, 0);
  return { wheel, misfits, unmet, open, distance, fits: !distance && !open.length };
}

/** A package's wheels with how each fits, nearest first: then the newest release, provenance, this very GPU, the revision. */
function ranked(own, choice) {
  const releases = [...new Set(own.map((wheel) => wheel.release))];
  const shared = (target) => [...`${target} `].findIndex((letter, place) => letter !== choice.gpu?.[place]);
  const rank = (wheel) => 100 * releases.indexOf(wheel.release) + 50 * wheel.isForeign - Math.max(0, ...wheel.targets.map(shared));
  const verdicts = own.map((wheel) => ({ ...judge(wheel, choice), rank: rank(wheel) }));
  return verdicts.sort((one, other) => one.distance - other.distance || one.rank - other.rank);
}
