// The Search tab.

import { h, live, prose } from "../dom.js";
import { fieldsOf } from "../fields.js";
import { sentence } from "../format.js";
import { isDirty, state } from "../state.js";
import { chainCard } from "./chain.js";
import { optionsCard } from "./options.js";
import { searxngCard } from "./searxng.js";
import { trialCard } from "./trial.js";
import { welcome } from "./welcome.js";

const list = new Intl.ListFormat("en");

export function searchTab() {
  const master = fieldsOf("Search", ["search"])("enabled", "Web search", { description: "" });
  return [
    h("header.lede", h("div", live(h("h1"), headline), live(h("p.muted"), whereQueriesGo, prose)), master),
    welcome(),
    h(".workbench", chainCard(), h("aside", trialCard()), optionsCard(), searxngCard()),
  ];
}

const isOn = (form) => form.search?.enabled !== false;

function headline() {
  const verb = isOn(state.form) === isOn(state.saved.form) ? "is" : "will be";
  if (!isOn(state.form)) return `Search ${verb} off`;
  return state.routing.upstreams.every(({ refusal }) => refusal) ? "Search is withdrawn" : `Search ${verb} on`;
}

function whereQueriesGo() {
  if (!isOn(state.form)) return "Models get no search or fetch tool. Everything else is relayed as usual.";
  if (!state.isValid) return "Complete the form to see where queries will go.";
  const { chain, upstreams } = state.routing;
  if (upstreams.every(({ refusal }) => refusal)) return `${sentence(upstreams[0].refusal)}.`;
  const isUsed = ({ id }) => upstreams.some(({ why_not }) => !why_not[id]);
  const hosts = [...new Set(chain.filter(isUsed).map(({ host }) => host))];
  const lead = isDirty() ? "Once saved, queries go" : "Queries go";
  return `${lead} only to ${list.format(hosts)}.`;
}
