// The shell: signing in, the bar at the top, and which page an address shows.
import * as api from "./api.js";
import { approvalPage, inboxPage } from "./approvals.js";
import { budgetsPage } from "./budgets.js";
import { el, fill, form } from "./dom.js";
import { pipelinesPage } from "./pipelines.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { workersPage } from "./workers.js";

const THEME_KEY = "troupe.theme";
const SECTIONS = {
  Runs: "/",
  Pipelines: "/pipelines",
  Approvals: "/approvals",
  Budgets: "/budgets",
  Workers: "/workers",
};

/** @type {[RegExp, keyof typeof SECTIONS, (visit: Visit) => HTMLElement][]} */
const PAGES = [
  [/^\/runs\/([^/]+)$/, "Runs", runPage],
  [/^\/pipelines(?:\/([^/]+))?$/, "Pipelines", pipelinesPage],
  [/^\/approvals\/([^/]+)$/, "Approvals", approvalPage],
  [/^\/approvals$/, "Approvals", inboxPage],
  [/^\/budgets$/, "Budgets", budgetsPage],
  [/^\/workers$/, "Workers", workersPage],
  [/./, "Runs", runsPage],
];

let session = new AbortController();

function switchTheme() {
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const wasDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark;
  // Going back to the system's choice is to follow it again.
  root.dataset.theme = wasDark !== systemIsDark ? "" : wasDark ? "light" : "dark";
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}

/** A link that was mangled on its way here names nothing, and its page says so.
 * @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function brand() {
  return [el("img", { src: "/dashboard/icon.svg", alt: "", width: "22", height: "22" }), "troupe"];
}

function signOut() {
  api.setToken(null);
  start();
}

/** @param {string} problem */
function askForToken(problem) {
  session.abort();
  const input = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const signIn = () => {
    api.setToken(input.value.trim());
    start();
  };
  const advice = el(
    "p",
    "dim",
    el("code", {}, "troupe web"),
    " prints its owner's token. The owner makes yours with ",
    el("code", {}, "troupe tokens add NAME --role approver"),
  );
  const card = form(
    { class: "card sign-in" },
    signIn,
    el("h1", "brand", ...brand()),
    el("label", {}, "Token", input),
    problem && el("p", { class: "notice trouble", role: "alert" }, problem),
    el("button", "primary", "Sign in"),
    advice,
  );
  fill(document.body, el("main", {}, card));
  input.focus();
}

/** A page is empty until its data comes, so the place is sought as it grows.
 * @param {HTMLElement} main @param {number} top @param {AbortSignal} signal */
function returnTo(main, top, signal) {
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) observer.disconnect();
  });
  observer.observe(main);
  const done = AbortSignal.any([signal, AbortSignal.timeout(5000)]);
  done.addEventListener("abort", () => observer.disconnect());
}

/** @param {MouseEvent} event @param {(address: string) => void} open */
function followLink(event, open) {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey)
    return;
  event.preventDefault();
  open(link.href);
}

/** @param {Me} me @param {AbortSignal} signal */
function openDashboard(me, signal) {
  const main = el("main", { tabindex: "-1" });
  const waiting = el("span", "count");
  const banner = el("p", { class: "banner", role: "alert" });
  const links = Object.entries(SECTIONS).map(([name, href]) =>
    el("a", { href }, name, name === "Approvals" && waiting),
  );
  const account = el(
    "div",
    "account",
    el("span", "dim", `${me.name} · ${me.role}`),
    el("button", { class: "quiet", click: switchTheme }, "Theme"),
    el("button", { class: "quiet", click: signOut }, "Sign out"),
  );
  const home = el("a", { class: "brand", href: "/" }, ...brand());
  const bar = el("header", "top", home, el("nav", {}, ...links), account);
  fill(document.body, bar, banner, main, el("div", { id: "toasts", role: "status" }));

  let [visit, section] = [new AbortController(), ""];
  function setTitle() {
    document.title = `${waiting.textContent && `(${waiting.textContent}) `}${section} · troupe`;
  }
  /** @param {string} address */
  function open(address) {
    history.replaceState({ top: scrollY }, "");
    history.pushState(null, "", address);
    route();
    scrollTo(0, 0);
  }
  /** @param {string} address */
  function redirect(address) {
    history.replaceState(null, "", address);
    route();
  }
  /** @param {string} text */
  function name(text) {
    section = text;
    setTitle();
  }
  function route() {
    visit.abort();
    visit = new AbortController();
    const path = location.pathname.replace(/(.)\/$/, "$1");
    const [pattern, title, page] = PAGES.find(([each]) => each.test(path)) ?? PAGES[0];
    const id = decoded(path.match(pattern)?.[1] ?? "");
    const left = AbortSignal.any([signal, visit.signal]);
    name(title);
    for (const link of links) link.ariaCurrent = link.pathname === SECTIONS[title] ? "page" : null;
    fill(main, page({ me, id, signal: left, open, redirect, setTitle: name }));
    main.focus({ preventScroll: true });
    if (history.state?.top) returnTo(main, history.state.top, left);
  }
  const showReach = () => fill(banner, api.trouble && `Out of date: ${api.trouble}. Trying again.`);
  api.news.addEventListener("reach", showReach, { signal });
  addEventListener("popstate", route, { signal });
  addEventListener("click", (event) => followLink(event, open), { signal });
  api.poll(signal, 2000, async () => {
    /** @type {ApprovalPage} */
    const page = await api.get("approvals", signal);
    fill(waiting, page.approvals.length > 0 && `${page.approvals.length}${page.next ? "+" : ""}`);
    setTitle();
  });
  route();
}

async function start() {
  session.abort();
  const { signal } = (session = new AbortController());
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (given) {
    api.setToken(decoded(given));
    history.replaceState(null, "", location.pathname + location.search);
  }
  if (!api.token()) return askForToken("");
  try {
    openDashboard(await api.get("me", signal), signal);
  } catch (error) {
    if (!signal.aborted)
      askForToken(error instanceof api.ApiError ? error.message : "The gateway does not answer.");
  }
}

history.scrollRestoration = "manual";
document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
api.news.addEventListener("signed-out", () =>
  askForToken("That token is unknown, or was revoked."),
);
addEventListener("hashchange", start);
start();
