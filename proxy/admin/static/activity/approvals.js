// Searches that are held until someone allows or denies them.

import { call } from "../api.js";
import { h, live, refresh, shownWhen } from "../dom.js";
import { state } from "../state.js";
import { button, card, toast } from "../widgets.js";

export function approvals(isWanted = () => true) {
  const pending = () => state.status.approvals.filter(isWanted);
  const list = live(h("ul.approvals"), pending, (all) => all.map(row));
  const section = card("Waiting for approval", { about: "Nothing is sent until you allow it." }, list);
  section.classList.add("lit");
  return shownWhen(() => pending().length, section);
}

function row({ id, query, provider, client, model, expires }) {
  const decide = (allow) => async () => {
    await call("POST", `approvals/${encodeURIComponent(id)}`, { allow });
    state.status.approvals = state.status.approvals.filter((approval) => approval.id !== id);
    toast(allow ? "Allowed." : "Denied.");
    refresh();
  };
  const left = () => `${Math.max(0, Math.round(expires - Date.now() / 1000))} s left`;
  return h(
    "li",
    h(
      "div",
      h("strong", query),
      h("p.muted", [`To ${provider}`, client, model].filter(Boolean).join(" · "), " · ", live(h("span"), left)),
    ),
    h(
      ".tools",
      button("", "Deny", decide(false), { "aria-description": query }),
      button(".primary", "Allow", decide(true), { "aria-description": query }),
    ),
  );
}
