// The chain as one list: `active` is its head and `fallback` the rest.

import { check, edit, read, state } from "../state.js";

const tidy = (id) => id.trim().toLowerCase();
const builtIn = () => Object.keys(read("search", "providers") ?? {});
const custom = () => read("search", "custom_providers") ?? [];

/** The `--search` flag, if it has replaced the file's chain. */
export const chainFlag = () => state.session.flags["search.active"];
export const linkOf = (id) => state.routing.chain.find((link) => link.id === id);
export const isKeyless = () => state.routing.keyless && !read("search", "active");

export function chainIds() {
  const active = read("search", "active");
  if (!active || chainFlag()) return state.routing.chain.map((link) => link.id);
  return [...new Set([active, ...(read("search", "fallback") ?? [])].map(tidy))];
}

/** Configured, but named by neither `active` nor `fallback`. */
export function spareIds() {
  const chained = chainIds();
  return [...builtIn(), ...custom().map(({ id }) => id)].map(tidy).filter((id) => !chained.includes(id));
}

/** A type named in the chain needs no entry, so `path` may lead to nothing yet. */
export function providerOf(id) {
  const index = custom().findIndex((entry) => tidy(entry.id) === id);
  if (index >= 0) return { id, type: "custom", path: ["search", "custom_providers", index] };
  const path = ["search", "providers", builtIn().find((key) => tidy(key) === id) ?? id];
  return { id, type: tidy(read(...path, "type") ?? id), path };
}

export function labelOf({ id, type, path }) {
  if (type === "custom") return read(...path, "name") ?? id;
  const label = state.session.vendors[type]?.label ?? id;
  return id === type ? label : `${label} (${id})`;
}

export function setChain([active, ...fallback]) {
  if (!chainFlag()) {
    edit(["search", "fallback"], fallback.length ? fallback : undefined);
    edit(["search", "active"], active);
  }
  return check();
}

export function moveTo(id, index) {
  return setChain(
    chainIds()
      .filter((other) => other !== id)
      .toSpliced(index, 0, id),
  );
}

export function freeId(wanted) {
  const taken = [...(isKeyless() ? [] : chainIds()), ...spareIds()];
  let id = wanted;
  for (let number = 2; taken.includes(id); number++) id = `${wanted}-${number}`;
  return id;
}

/** Joins the end of the chain, or replaces the no-key chain. */
export function add(id, type, entry) {
  const before = isKeyless() ? [] : chainIds();
  if (type === "custom") edit(["search", "custom_providers"], [...custom(), { id, ...entry }]);
  else edit(["search", "providers", id], id === type ? entry : { type, ...entry });
  setChain([...before, id]);
}

export function remove({ id, type, path }) {
  const rest = chainIds().filter((other) => other !== id);
  if (type === "custom") edit(path.slice(0, -1), custom().toSpliced(path.at(-1), 1));
  else edit(path, undefined);
  return setChain(rest);
}
