// The server makes every screen. This asks for them, and turns keys and clicks into requests.
// Only the server's escaped HTML is ever parsed as markup.

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const [screen, finder, query] = [$("#screen"), $("#finder"), $("#query")];
const HOLD_MS = 15000;
const RETRY_MS = 1500;
const SCREENS = {
  label: "Finding the next document…",
  doubts: "Looking for doubtful labels. In a large model, the first time takes a while…",
  document: "", class: "", try: "", progress: "",
};
const tab = crypto.getRandomValues(new Uint32Array(3)).join("-");
const decisions = []; // This tab's, for undo.
const drafts = new Map(); // Documents with unsaved ticks, while another screen is shown.
let shown = 0; // Counts screens, so that a late answer does not replace a later one.
let busy = false;
let several = false;
let pasted = "";

// The token leaves the address bar. Local storage is this address's alone, port included, and a
// new link mends the tabs that are open.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.token = given;
  history.replaceState(null, "", location.pathname + location.hash);
}

// ---- Requests

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const say = (message) => { $("#said").textContent = message; };

function trouble(message) {
  if ($("#trouble").textContent !== message) $("#trouble").textContent = message;
  $("#trouble").hidden = !message;
}

function send(path, body, options) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}` };
  if (!body) return fetch(path, { headers });
  headers["Content-Type"] = "application/json";
  return fetch(path, { method: "POST", headers, body: JSON.stringify(body), ...options });
}

/** Waits for as long as the server is away, so that a decision is saved when it is back. */
async function ask(path, body) {
  for (let waited = false; ; waited = true) {
    const response = await send(path, body).catch(() => null);
    if (response && response.status !== 401 && response.status !== 502) {
      if (waited) trouble("");
      if (response.ok) return response;
      const problem = await response.json().catch(() => ({}));
      throw new Error(problem.detail ?? `The server answered ${response.status}.`);
    }
    const kept = path === "decide" ? "Your last decision is not saved yet, so keep this tab open." : "Saved work is safe.";
    trouble(response?.status === 401
      ? `To go on, open the link that “echosql review” printed when it last started. ${kept}`
      : `The connection is lost. This page goes on when “echosql review” is back. ${kept}`);
    await pause(RETRY_MS);
  }
}

const html = async (path, body) => (await ask(path, body)).text();

/** One change at a time: a key that is pressed meanwhile must not act on the next document. */
async function alone(work) {
  if (busy) return;
  busy = true;
  screen.ariaBusy = "true";
  trouble("");
  try {
    await work();
  } catch (error) {
    trouble(error.message);
  } finally {
    busy = false;
    screen.ariaBusy = "false";
  }
}

// ---- Screens

function route() {
  const [name, search = ""] = location.hash.slice(1).split("?");
  return Object.hasOwn(SCREENS, name) ? [name, search] : ["label", ""];
}

/** What this tab has to decide on, as the server wants it. */
function turn() {
  const { queue, ref, why, modelId } = $(".card[data-ref]")?.dataset ?? {};
  return { tab, ref, why, model: modelId, queue: queue === "doubts" ? queue : "label" };
}

async function show() {
  const [name, search] = route();
  const mine = ++shown;
  for (const link of all("header nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  const slow = setTimeout(() => {
    if (mine === shown && !screen.firstElementChild) screen.textContent = SCREENS[name];
  }, 400);
  const queued = name === "label" || name === "doubts";
  try {
    const page = await html(queued ? `next?tab=${tab}&queue=${name}` : `${name}?${search}`);
    if (mine !== shown) return;
    screen.innerHTML = page;
    if (drafts.has(turn().ref)) screen.replaceChildren(drafts.get(turn().ref));
    drafts.delete(turn().ref);
  } finally {
    clearTimeout(slow);
  }
  const { title, model } = screen.firstElementChild.dataset;
  document.title = `${title} · ${model}`;
  $("#model").textContent = model;
  if ($("#several")) $("#several").checked ||= several;
  scrollTo(0, 0);
  const start = $("#pasted") ?? $("#text") ?? $("main h1");
  if (start.matches("h1")) start.tabIndex = -1;
  start.focus({ preventScroll: true });
  explain();
  if ($("#pasted") && pasted) {
    $("#pasted").value = pasted;
    tryText();
  }
  for (const part of all("[data-load]")) {
    html(part.dataset.load).then((it) => { part.innerHTML = it; }, (it) => { part.textContent = it.message; });
  }
}

async function navigate() {
  if (turn().ref && $("#choices[data-edited]")) drafts.set(turn().ref, $(".card"));
  screen.replaceChildren(); // Keys must not act on the screen that is being left.
  finder.close();
  trouble("");
  await show().catch((error) => trouble(error.message));
}

/** Runs work for the latest of quick calls, and never two at once. */
function latest(work) {
  let running = null;
  let again = false;
  return () => {
    again = true;
    return (running ??= (async () => {
      while (again) {
        again = false;
        await work().catch((error) => trouble(error.message));
      }
      running = null;
    })());
  };
}

const tryText = latest(async () => {
  const place = $("#tried");
  place.innerHTML = pasted.trim() ? await html("try", { text: pasted }) : "";
  const best = $("#tried .name");
  say(best ? `First suggestion: ${best.textContent}` : "");
  explain();
});

// ---- Deciding

const boxes = () => all("#choices input");
const ticked = () => boxes().filter((box) => box.checked);
const nameOf = (box) => box.closest("li").querySelector(".name").textContent;

/** Marks the words, and gives the reasons, of one choice; by default, of those ticked. */
function explain(choice) {
  const rows = all(".choice");
  const chosen = choice ? [choice] : all(".choice:has(:checked), .choice.predicted");
  const places = (chosen.length ? chosen : rows.slice(0, 1)).map((it) => `${rows.indexOf(it)}`);
  for (const mark of all("mark")) {
    const on = mark.classList.toggle("on", mark.dataset.for.split(" ").some((it) => places.includes(it)));
    mark.role = on ? null : "none"; // Or a screen reader would announce marks that do not show.
  }
  for (const reasons of all(".reasons")) reasons.hidden = reasons.dataset.for !== places[0];
}

function tick(box, on) {
  box.checked = on;
  $("#choices").toggleAttribute("data-edited", route()[0] !== "document");
  if (on) {
    const only = !$("#several").checked || box.value === "(none)";
    for (const other of ticked()) other.checked = other === box || !(only || other.value === "(none)");
  }
  box.focus();
  explain();
}

function add(option) {
  let box = boxes().find((it) => it.value === option.dataset.label);
  if (!box) {
    const row = $("#added").content.firstElementChild.cloneNode(true);
    box = row.querySelector("input");
    box.value = option.dataset.label;
    row.querySelector(".what").replaceWith(option.querySelector(".what").cloneNode(true));
    row.querySelector("kbd").textContent = boxes().length < 9 ? boxes().length + 1 : "";
    row.querySelector(".open").href = `#class?label=${encodeURIComponent(box.value)}`;
    $("#choices").append(row);
  }
  tick(box, true);
}

function remember() {
  const last = decisions.at(-1);
  $("#last").hidden = !last;
  if (last) $("#change").hash = `document?id=${encodeURIComponent(last.id)}`;
}

const decide = (chosen) => alone(async () => {
  const [on, card] = [turn(), $(".card")];
  const { first, queue } = card.dataset;
  const names = chosen.map(nameOf).join(", ") || "no class";
  const labels = chosen.map((box) => box.value);
  const { id } = await (await ask("decide", { ...on, labels, first })).json();
  decisions.push({ ...on, id, names, ref: queue === "document" ? "" : on.ref });
  remember();
  say(`Saved: ${names}`);
  if (!card.isConnected) return;
  if (queue === "document") actions.back();
  else await show();
});

// ---- Finding a class

let under = "";

const find = latest(async () => {
  $("#found").innerHTML = await html(`find?${new URLSearchParams({ q: query.value, under })}`);
  if (!$("#several")) $("#option-new")?.remove(); // A class is made by giving it a document.
  select($("[role=option]"));
});

function select(option) {
  if (!option) return query.removeAttribute("aria-activedescendant");
  $("[aria-selected]")?.removeAttribute("aria-selected");
  option.ariaSelected = "true";
  query.setAttribute("aria-activedescendant", option.id);
  option.scrollIntoView({ block: "nearest" });
}

function browse(label) {
  [under, query.value] = [label, ""];
  query.focus();
  return (finding = find());
}

function choose(option) {
  if (!option || !finder.open) return;
  const deciding = Boolean($("#several"));
  if (deciding && !("class" in option.dataset)) return browse(option.dataset.label);
  finder.close();
  if (deciding) add(option);
  else location.hash = `class?label=${encodeURIComponent(option.dataset.label)}`;
}

let finding = null;
query.addEventListener("input", () => { finding = find(); });
query.addEventListener("keydown", async (event) => {
  const { key } = event;
  const atEnd = query.selectionStart === query.value.length;
  const back = (key === "ArrowLeft" || key === "Backspace") && !query.value;
  const moves = ["ArrowDown", "ArrowUp", "Enter"].includes(key) || (key === "ArrowRight" && atEnd);
  if (event.isComposing || !(moves || back)) return;
  event.preventDefault();
  await finding; // A quick typist's Enter is meant for what was typed.
  const [options, option] = [all("[role=option]"), $("[aria-selected]")];
  if (back) actions.broader();
  else if (key === "Enter") choose(option);
  else if (key === "ArrowRight") option?.hasAttribute("data-parent") && browse(option.dataset.label);
  else select(options.at((options.indexOf(option) + (key === "ArrowDown" ? 1 : -1)) % options.length));
});

// ---- Actions, by click or by key

const actions = {
  save: () => ticked().length
    ? decide(ticked())
    : say("Nothing is ticked. Tick a class, add one with /, or press 0 if no class fits."),
  none: () => decide([]),
  skip: () => alone(async () => {
    await ask("skip", turn());
    say("Skipped. It comes again at the end.");
    await show();
  }),
  undo: () => decisions.length && alone(async () => {
    const { names, ...last } = decisions.at(-1);
    say("Undoing…");
    try {
      await ask("undo", last);
    } catch (error) {
      say("");
      throw error;
    }
    decisions.pop();
    remember();
    say(`Undone: ${names}`);
    if (last.ref && route()[0] !== last.queue) location.hash = last.queue;
    else await show();
  }),
  find() {
    $("#found").replaceChildren();
    finder.showModal();
    browse("");
  },
  broader: () => $("[data-up]") && browse($("[data-up]").dataset.up),
  back: () => (shown > 1 ? history.back() : (location.hash = "label")),
  reload: navigate,
  help: () => $("#help").showModal(),
  close: () => $("#help").close(),
  download: ({ format }) => alone(async () => {
    const href = URL.createObjectURL(await (await ask(`labels?format=${format}`)).blob());
    Object.assign(document.createElement("a"), { href, download: `labels.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }),
};

addEventListener("click", ({ target }) => {
  const [button, option] = [target.closest("[data-do]"), target.closest("[role=option]")];
  if (button) actions[button.dataset.do](button.dataset);
  else if (target.closest(".narrower")) browse(option.dataset.label);
  else if (option) choose(option);
});

addEventListener("input", ({ target }) => {
  if (target.matches("#choices input")) tick(target, target.checked);
  else if (target.id === "several") several = target.checked;
  else if (target.id === "shortcuts") localStorage.shortcuts = target.checked ? "" : "off";
  else if (target.id === "pasted") {
    pasted = target.value;
    tryText();
  }
});

function nextMark() {
  const text = $("#text");
  const middle = text.getBoundingClientRect().top + text.clientHeight / 2;
  const marks = all("mark.on");
  const ended = text.scrollTop + text.clientHeight >= text.scrollHeight - 1;
  const next = (!ended && marks.find((it) => it.getBoundingClientRect().top > middle + 20)) || marks[0];
  if (next) text.scrollBy(0, next.getBoundingClientRect().top - middle);
}

/** What a key does on this screen, if anything. */
function meaning(event) {
  const { target, code } = event;
  const deciding = Boolean($("#several"));
  if (target.matches("textarea")) return event.key === "Escape" && (() => target.blur());
  if (event.key === "Enter") {
    return deciding && !target.matches("a, button") && (() => event.repeat || actions.save());
  }
  if (event.key === "Escape") return ["document", "class"].includes(route()[0]) && actions.back;
  if (deciding && /^Arrow(Up|Down)$/.test(event.key)) {
    const at = boxes().indexOf(target);
    const box = boxes().at(event.key === "ArrowUp" ? Math.max(at, 0) - 1 : (at + 1) % boxes().length);
    return box && (() => { box.focus(); explain(box.closest("li")); });
  }
  if (deciding && /^Page(Up|Down)$/.test(event.key)) {
    return () => $("#text").scrollBy(0, $("#text").clientHeight * (event.key === "PageUp" ? -0.9 : 0.9));
  }
  if (localStorage.shortcuts === "off" || event.repeat || event.key.length > 1) return null;
  // By the key's place where its character is another: digits on AZERTY, letters in other scripts.
  let key = event.key.toLowerCase();
  if (!/[a-z\d/?]/.test(key) && /^(Digit|Key)/.test(code)) key = code.at(-1).toLowerCase();
  const box = /[1-9]/.test(key) && boxes()[key - 1];
  if (box) return () => busy || tick(box, !box.checked);
  if (key === "n" && $("#text")) return nextMark;
  if (key === "o") {
    const choice = target.closest(".choice") ?? $(".choice:has(:checked)") ?? $(".choice");
    return () => choice?.querySelector(".open")?.click();
  }
  const control = all("[data-key]").find((it) => it.dataset.key === key && it.checkVisibility());
  return control ? () => control.click() : key === "/" && actions.find;
}

addEventListener("keydown", (event) => {
  if (event.key === "Tab") $("#text")?.classList.add("tabbed");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  const act = meaning(event);
  if (!act) return;
  event.preventDefault();
  act();
});

// ---- Staying in touch

addEventListener("hashchange", navigate);
addEventListener("pagehide", () => send("leave", { tab }, { keepalive: true }).catch(() => {}));
addEventListener("beforeunload", (event) => busy && !$("#trouble").hidden && event.preventDefault());
$("#shortcuts").checked = localStorage.shortcuts !== "off";
await navigate();
for (;;) {
  await pause(HOLD_MS);
  if (!busy) await ask("hold", route()[0] === "document" ? { tab } : turn()).catch(() => {});
}
