// Every search and page option, grouped by what it is for.

import { h } from "../dom.js";
import { fieldsOf, grid } from "../fields.js";
import { words } from "../format.js";
import { keysOf } from "../schema.js";
import { card, fold } from "../widgets.js";

const SHOWN_ELSEWHERE = ["enabled", "active", "fallback", "providers", "custom_providers", "pages"];

// Each field is its key, its label and what differs from the schema.
const GROUPS = [
  ["Results", "How many, in what language", [
    ["default_num_results", "Results by default"],
    ["max_results", "Results at most"],
    ["language", "Language"],
    ["safe_search", "Safe search"],
  ]],
  ["Domains", "Allow and block lists", [
    ["allowed_domains", "Allowed domains", { wide: true, placeholder: "docs.python.org, wikipedia.org" }],
    ["blocked_domains", "Blocked domains", { wide: true, placeholder: "None" }],
  ]],
  ["Timing", "Timeouts, failover, cache", [
    ["timeout_ms", "Provider timeout (ms)"],
    ["hedge_after_ms", "Hedge after (ms)"],
    ["approval_timeout_ms", "Approval timeout (ms)"],
    ["cache_ttl_s", "Cache for (s)"],
    ["failover", "Fail over to the next provider"],
  ]],
  ["Limits", "Daily budget, searches a turn", [
    ["budget_usd_per_day", "Daily budget ($)", { placeholder: "No limit" }],
    ["max_per_turn", "Searches a turn"],
    ["max_chars_per_turn", "Characters a turn"],
  ]],
  ["Model and clients", "Injection, captured tools, template", [
    ["inject", "Inject search"],
    ["summarize", "Summarize"],
    ["capture_tools", "Captured tools", { wide: true, placeholder: "None" }],
    ["template", "Passage template", { wide: true, multiline: true }],
  ]],
];

const PAGE_FIELDS = [
  ["count", "Pages to read"],
  ["chars", "Characters a page"],
  ["timeout_ms", "Reading timeout (ms)"],
  ["max_passages", "Passages a page", { placeholder: "No limit" }],
  ["select", "Passage selection"],
  ["model", "Embedding model"],
  ["allow_private", "Private hosts allowed", { placeholder: "None" }],
  ["environment_class", "Environment class of pages"],
];

export function optionsCard() {
  const search = (fields) => gridOf("Search", ["search"], fields);
  const folds = GROUPS.map(([title, about, fields]) => fold(title, about, search(fields)));
  const pages = gridOf("Pages", ["search", "pages"], [...PAGE_FIELDS, ...unlisted("Pages", PAGE_FIELDS)]);
  folds.splice(1, 0, fold("Page reading", "Passages from the top results", pages));
  const others = unlisted("Search", [...GROUPS.flatMap(([, , fields]) => fields), ...SHOWN_ELSEWHERE.map((key) => [key])]);
  return card("Options", {}, h("div", folds, others.length && fold("Other", "", search(others))));
}

function gridOf(section, path, fields) {
  const field = fieldsOf(section, path);
  return grid(fields.map((listed) => field(...listed)));
}

/** A key added to the schema gets a field even before it is given a group and a label. */
function unlisted(section, fields) {
  return keysOf(section).filter((key) => !fields.some(([listed]) => listed === key)).map((key) => [key, words(key)]);
}
