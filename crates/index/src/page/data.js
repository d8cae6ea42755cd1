// The index's wheels, from the form that `data.rs` writes.

const data = JSON.parse(document.getElementById("data").textContent);

/** By package, and then newest first. */
const wheels = data.wheels.digests.map((sha256, place) => {
  const wheel = { sha256 };
  for (const [field, { values, rows }] of Object.entries(data.wheels.columns)) wheel[field] = values[rows[place]];
  wheel.file = wheel.tags === null ? wheel.stem : `${wheel.stem}-${wheel.version}-${wheel.tags}`;
  wheel.url ??= wheel.shelf + wheel.file.replaceAll("+", "%2B");
  wheel.release = wheel.version.split("+")[0];
  wheel.isForeign = !wheel.recipe;
  return wheel;
});

const natural = new Intl.Collator("en", { numeric: true }).compare;
const unique = (values) => [...new Set(values)].sort(natural);
const address = (path) => new URL(path, location.href).href;
const nameAndVersion = (file) => file.split("-", 2).join("-");
const byName = groupBy(wheels, (wheel) => wheel.name);
const byVersion = groupBy(wheels, (wheel) => nameAndVersion(wheel.file));

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}
