// Starts the console: signs in, then shows the page that the address names.

import { call, get, hasStatus, isTransient, Problem } from "./api.js";
import { connection, isOnline, watchConnection } from "./connection.js";
import { fill, h } from "./dom.js";
import { live } from "./live.js";
import { signInPage } from "./pages/sign-in.js";
import { empty, failure } from "./parts/notice.js";
import { rememberPlace } from "./place.js";
import { go, routeOf } from "./route.js";
import { Shell } from "./shell.js";
import { askOtherTabs, currentToken, dropToken, keepToken, lastSignOut, shareWithOtherTabs, takeTokenFromLink } from "./token.js";

/** @type {[RegExp, () => Promise<{default: (visit: Visit) => Promise<Child>}>][]} */
const routes = [
  [/^\/$/, () => import("./pages/overview.js")],
  [/^\/runs$/, () => import("./pages/runs.js")],
  [/^\/runs\/([^/]+)$/, () => import("./pages/run.js")],
  [/^\/rules$/, () => import("./pages/rules.js")],
  [/^\/suppressions$/, () => import("./pages/suppressions.js")],
  [/^\/templates$/, () => import("./pages/templates.js")],
  [/^\/templates\/([^/]+)$/, () => import("./pages/template.js")],
  [/^\/templates\/([^/]+)\/history$/, () => import("./pages/history.js")],
  [/^\/templates\/([^/]+)\/edit$/, () => import("./pages/editor.js")],
  [/^\/new-template$/, () => import("./pages/editor.js")],
  [/^\/inbox(?:\/([^/]+))?$/, () => import("./pages/inbox.js")],
  [/^\/try$/, () => import("./pages/try.js")],
];

/** @type {Shell | undefined} */
let shell;
let currentVisit = new AbortController();
// A browser does not fetch a failed module twice, and after an upgrade this tab's modules are gone from the server.
let needsReload = false;

/** Stops all that the page before was doing. */
function beginVisit() {
  currentVisit.abort();
  currentVisit = new AbortController();
  return currentVisit.signal;
}

/**
 * @param {string} token
 * @param {string} givenAfter is the last sign-out before the token was given. A later one ends the attempt.
 */
async function signIn(token, givenAfter = lastSignOut()) {
  const session = await call("GET", ["session"], { token });
  if (givenAfter !== lastSignOut()) return askForToken();
  keepToken(token);
  shell = new Shell(session);
  fill(document.body, shell.elements);
  await showPage(shell);
}

/** @param {unknown} [error] */
function askForToken(error) {
  beginVisit();
  shell = undefined;
  document.title = "Sign in · Couchbell";
  fill(document.body, signInPage(signIn, error));
  document.querySelector("input")?.focus();
}

async function start() {
  const token = takeTokenFromLink() || currentToken();
  if (!token) {
    askOtherTabs();
    return askForToken();
  }
  const givenAfter = lastSignOut();
  try {
    await signIn(token, givenAfter);
  } catch (error) {
    if (hasStatus(error, 401) && token === currentToken()) dropToken();
    askForToken(error);
    if (isTransient(error)) live(currentVisit.signal, 2000, () => signIn(token, givenAfter));
  }
}

/**
 * The old page stays until the new one is ready, so that nothing flashes.
 * @param {Shell} into
 */
async function showPage(into) {
  const signal = beginVisit();
  const { path, query } = routeOf(location.hash);
  into.showLoading();
  const page = await loadPage(path, { query, signal, session: into.session }).catch((error) => errorPage(error, signal));
  if (!signal.aborted) into.show(path, page);
}

/**
 * @param {string} path
 * @param {Omit<Visit, "name">} visit
 */
async function loadPage(path, visit) {
  for (const [pattern, load] of routes) {
    const match = pattern.exec(path);
    if (match) return (await load().catch(explainMissingModule)).default({ ...visit, name: decodeURIComponent(match[1] ?? "") });
  }
  return [h("h1", {}, "Not found"), empty("The console has no such page", h("a", { href: "#/" }, "Go to the overview"))];
}

/** @returns {never} */
function explainMissingModule() {
  needsReload = true;
  throw new Problem(0, "Couchbell's API did not answer with this part of the console.");
}

/**
 * @param {unknown} error
 * @param {AbortSignal} signal
 */
function errorPage(error, signal) {
  // A reload that got no answer would leave the browser's own error page, which does not recover.
  const retry = async () => (needsReload ? get(["healthz"]).then(() => location.reload()) : go());
  return [
    h("h1", {}, hasStatus(error, 404) ? "Not found" : "This page did not load"),
    failure(error),
    isTransient(error) && [live(signal, 3000, retry), h("p", { class: "muted" }, "It will load by itself as soon as it can.")],
  ];
}

/** A restart may have brought another configuration. */
async function reloadSession() {
  if (shell && isOnline()) Object.assign(shell.session, await get(["session"]).catch(() => ({})));
}

addEventListener("hashchange", ({ oldURL }) => {
  if (oldURL && !shell?.isLoading()) rememberPlace(new URL(oldURL).hash);
  if (location.hash.startsWith("#token=")) start();
  else if (shell) showPage(shell);
});
connection.addEventListener("change", () => {
  shell?.showConnection();
  reloadSession();
});
addEventListener("unauthorized", () => {
  dropToken();
  askForToken(new Error("The API no longer accepts this tab's token."));
});
addEventListener("keydown", (event) => {
  const search = /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"));
  if (event.key !== "/" || !search || document.activeElement?.matches("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  search.focus();
});
shareWithOtherTabs(start);
watchConnection(() => Boolean(currentToken()));
start();
