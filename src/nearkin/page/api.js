// Requests to the server, and the states that a view is in while it waits for them.

import { fill, h, state } from "./dom.js";

const BUSY = 429;
const RETRY_AFTER = 500;
/** Work that ends sooner than this, in milliseconds, shows no sign of waiting. */
const PATIENCE = 250;

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(path, { body, signal, method = body ? "POST" : "GET" } = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  for (;;) {
    const response = await fetch(`api/${path}`, { method, headers, body, signal }).catch(() => {
      throw new Refusal("The server does not answer. Is nearkin serve still running?");
    });
    if (response.ok) return response;
    if (response.status !== BUSY) throw new Refusal((await response.json()).error, response.status);
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
}

export const ask = async (path, body, signal) => (await request(path, { body, signal })).json();

/** A file as a request's body holds it. */
export function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split(",")[1] ?? "" });
    reader.onerror = () => reject(new Refusal(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

export const notices = (reply) => reply.notices?.map((text) => h("p.notice", text));

/**
 * A part of the page, whose `show(work)` fills it with what `work(signal)` gives.
 * Later work cancels earlier work, and so does the signal `left`.
 */
export function region(left, activity) {
  const element = h("div.region");
  const waiting = h("p.waiting", { role: "status" }, `${activity}…`);
  let current;
  left.addEventListener("abort", () => current?.abort());

  async function show(work) {
    current?.abort();
    const { signal } = (current = new AbortController());
    element.ariaBusy = "true";
    const timer = setTimeout(() => signal.aborted || element.prepend(waiting), PATIENCE);
    let content;
    try {
      content = await work(signal);
    } catch (error) {
      const again = h("button", { type: "button", onclick: () => show(work) }, "Try again");
      content = h("div.error", { role: "alert" }, state("That did not work", h("p", error.message), again));
    }
    clearTimeout(timer);
    if (signal.aborted) return;
    element.ariaBusy = "false";
    fill(element, content);
  }
  return Object.assign(element, { show });
}

/** Lets work wait for a pause in the typing. Later work cancels it meanwhile. */
export function pause(milliseconds, signal) {
  return new Promise((resolve, reject) =>
    setTimeout(() => (signal.aborted ? reject(signal.reason) : resolve()), milliseconds),
  );
}
