"use strict";
const { cases, parts, changes } = JSON.parse(document.getElementById("data").textContent);
const [search, state, tag, change, count, list, more] = ["search", "status", "tag", "change", "count", "list", "more"]
  .map((id) => document.getElementById(id));
const PAGE = 100;
const repeated = cases.some((item) => item.repeat > 0);
let matches = [];

// Strings are only ever appended as text nodes, so nothing in the data is read as markup.
function element(name, className, children = []) {
  const node = document.createElement(name);
  if (className) node.className = className;
  for (const child of [children].flat()) if (child) node.append(child);
  return node;
}

function part(number) {
  const [kind, label, text] = parts[number];
  if (kind === "image") return Object.assign(element("img"), { src: text, alt: label });
  if (kind === "text") return element("p", "text", text);
  if (kind === "tool") return element("details", "", [element("summary", "", label), element("pre", "", text)]);
  return element("pre", kind, [element("b", "", label), " ", text]);
}

const block = ([title, numbers]) => element("div", "block", [element("h3", "", title), ...numbers.map(part)]);
const stack = (title, children) => element("div", "stack", [element("h3", "", title), ...children]);

function metric({ name, status, value, reason, notes }) {
  return element("div", `metric ${status}`, [
    element("p", "", [element("b", "", name), " ", value]),
    element("p", "text", reason),
    element("p", "muted", notes),
  ]);
}

function outcome(title, result) {
  return stack(`${title} · ${result.status} · ${result.facts}`, [
    ...result.response.map(block),
    result.error && element("p", "metric errored text", result.error),
    ...result.metrics.map(metric),
  ]);
}

function detail(item) {
  return element("div", "detail", [
    element("div", "columns", [
      stack("Conversation", item.messages.map(block)),
      item.contexts.length && stack("Contexts", item.contexts.map(block)),
    ]),
    element("div", "columns", [outcome("Response", item), item.baseline && outcome("Baseline", item.baseline)]),
  ]);
}

function row(item) {
  const why = item.error || item.metrics.find((one) => one.status === item.status && one.status !== "passed")?.reason;
  const changed = item.baseline && item.baseline.status !== item.status;
  const node = element("details", "case", element("summary", "", [
    element("span", `pill ${item.status}`, item.status),
    element("b", "", repeated ? `${item.name} #${item.repeat + 1}` : item.name),
    element("span", "why muted", why?.slice(0, 300)),
    changed && element("span", "tag", `${item.baseline.status} before`),
    ...item.tags.map((name) => element("span", "tag", name)),
  ]));
  node.addEventListener("toggle", () => node.append(detail(item)), { once: true });
  return node;
}

const fold = (text) => text.normalize("NFC").toLowerCase();
let foldedParts;

function searcher(word) {
  foldedParts ??= parts.map(([kind, label, text]) => fold(kind === "image" ? label : `${label} ${text}`));
  const found = foldedParts.map((text) => text.includes(word));
  return (item) => {
    item.text ??= fold([item.name, item.error, ...item.tags, ...item.metrics.map((one) => one.reason)].join("\n"));
    return item.text.includes(word) || [item.messages, item.response, item.contexts]
      .some((blocks) => blocks.some(([, numbers]) => numbers.some((number) => found[number])));
  };
}

function showMore() {
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(row));
  more.hidden = list.children.length === matches.length;
}

function filter() {
  const tests = fold(search.value).split(/\s+/).filter(Boolean).map(searcher);
  const changed = new Set(changes[change.value]);
  if (state.value) tests.push((item) => item.status === state.value);
  if (tag.value) tests.push((item) => item.tags.includes(tag.value));
  if (change.value) tests.push((item) => changed.has(item.name));
  matches = cases.filter((item) => tests.every((test) => test(item)));
  count.textContent = `${matches.length} of ${cases.length}`;
  list.replaceChildren();
  showMore();
}

for (const name of [...new Set(cases.flatMap((item) => item.tags))].sort()) tag.add(new Option(name, name));
for (const [label, names] of Object.entries(changes)) {
  const listed = !["Only in the baseline", "Metrics not compared"].includes(label);
  const title = element(listed ? "button" : "b", "", `${label} (${names.length})`);
  const shown = listed && names.length > 12 ? [...names.slice(0, 12), "…"] : names;
  document.getElementById("changes").append(element("div", "", [title, element("span", "muted", shown.join(", "))]));
  if (!listed) continue;
  change.add(new Option(label, label));
  title.addEventListener("click", () => {
    search.value = state.value = tag.value = "";
    change.value = label;
    filter();
    document.getElementById("cases").scrollIntoView();
  });
}
for (const select of [tag, change]) select.hidden = select.length === 1;
for (const control of [search, state, tag, change]) control.addEventListener("input", filter);
more.addEventListener("click", showMore);
const order = { errored: 0, failed: 1, passed: 2 };
cases.sort((a, b) => order[a.status] - order[b.status]);
filter();
