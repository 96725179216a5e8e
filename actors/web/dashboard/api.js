// The gateway's API. The token travels only in a header: a cookie would go to every other port of
// this host too, and a query to logs.
import { parse } from "./json.js";
import { remedyFor } from "./remedy.js";

const TOKEN_KEY = "troupe.token";
const RETRY_MS = 1000;
const REST_MS = 100;

/** Announces "signed-out", "changed" (by this page), and "reach" when `trouble` changes. */
export const news = new EventTarget();
export let trouble = "";

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A tab keeps the token that it signed in with, so that the name it shows is the name that is
// recorded. Signing out ends every tab's session.
let current = localStorage.getItem(TOKEN_KEY);
addEventListener("storage", ({ key, newValue }) => {
  if (key === TOKEN_KEY && !newValue) location.reload();
});

export function token() {
  return current;
}

/** @param {string | null} value */
export function setToken(value) {
  current = value;
  if (value) localStorage.setItem(TOKEN_KEY, value);
  else localStorage.removeItem(TOKEN_KEY);
}

/** @param {Me} me @param {Role} role */
export function may(me, role) {
  return me.role === "operator" || me.role === role;
}

/** @param {string} text */
function setTrouble(text) {
  if (text === trouble) return;
  trouble = text;
  news.dispatchEvent(new Event("reach"));
}

/** @param {string} path @param {RequestInit} options @param {Record<string, string>} [headers] */
async function request(path, options, headers) {
  const response = await fetch(`/api/${path}`, {
    ...options,
    headers: { Authorization: `Bearer ${token()}`, ...headers },
  }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The gateway does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: `The gateway cannot be reached (HTTP ${response.status})` }));
  if (response.status === 401) news.dispatchEvent(new Event("signed-out"));
  const remedy = remedyFor(body.cause);
  throw new ApiError(response.status, remedy ? `${body.error}. ${remedy}` : body.error);
}

/** @param {string} path @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function get(path, signal) {
  return parse(await (await request(path, { signal })).text());
}

/** @param {string} path */
export async function download(path) {
  return (await request(path, {})).blob();
}

/**
 * @param {string} method @param {string} path @param {object | string} body or its JSON
 * @returns {Promise<any>}
 */
export async function send(method, path, body = {}) {
  const options = { method, body: typeof body === "string" ? body : JSON.stringify(body) };
  const response = await request(path, options, { "Content-Type": "application/json" });
  const answer = await response.json();
  news.dispatchEvent(new Event("changed"));
  return answer;
}

/**
 * Runs `load` now, after each change made here, and every so often. Returns a function that asks
 * for it sooner. Two never run at once, so an old answer cannot replace a newer one.
 * @param {AbortSignal} signal @param {number} everyMs @param {() => Promise<void>} load
 */
export function poll(signal, everyMs, load) {
  let [isLoading, isWanted, timer] = [false, false, 0];
  async function refresh() {
    clearTimeout(timer);
    isWanted = isLoading;
    if (isLoading || signal.aborted) return;
    isLoading = true;
    try {
      await load();
      setTrouble("");
    } catch (error) {
      if (!signal.aborted)
        setTrouble(error instanceof ApiError ? error.message : "the gateway does not answer");
    }
    // However often it is asked for, the page gets time to breathe.
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    isLoading = false;
    timer = setTimeout(refresh, isWanted ? 0 : everyMs * (document.hidden ? 5 : 1));
  }
  news.addEventListener("changed", refresh, { signal });
  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}

/**
 * Tells of a run's events after the seq `last`, across reconnections. EventSource cannot send
 * the token, so the stream is read here.
 * @param {string} run @param {number} last @param {AbortSignal} signal
 * @param {() => void} onEvent @param {(delta: Delta) => void} onDelta
 */
export async function follow(run, last, signal, onEvent, onDelta) {
  /** @param {string} block */
  function take(block) {
    const data = block.split("\n").find((line) => line.startsWith("data: "));
    if (!data) return;
    const value = JSON.parse(data.slice("data: ".length));
    if (block.startsWith("event: delta")) return onDelta(value);
    last = value.seq;
    onEvent();
  }
  while (!signal.aborted) {
    try {
      const path = `events?deltas=true&run=${run}`;
      const { body } = await request(path, { signal }, { "Last-Event-ID": String(last) });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; (chunk = (await reader?.read())?.value) !== undefined;) {
        const blocks = (rest + chunk).split("\n\n");
        rest = blocks.pop() ?? "";
        blocks.forEach(take);
      }
    } catch (error) {
      if (error instanceof ApiError && error.status < 500) return;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
