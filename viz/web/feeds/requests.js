// Asking the server. A page that was exported as one file carries its answers inside itself.

const PATIENCE_MS = 30_000;

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
export async function request(path, options = {}) {
  const packed = document.getElementById(path)?.textContent;
  if (packed) return new Response(Uint8Array.from(atob(packed), (c) => c.charCodeAt(0)));
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { signal, ...options }).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

/** @param {string} path @returns {Promise<any>} */
export const get = async (path) => (await request(path)).json();

/** @param {"POST" | "PUT" | "DELETE"} method @param {string} path @param {object} [body] */
export async function send(method, path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  await request(path, { method, headers, body: method === "DELETE" ? null : JSON.stringify(body) });
}

/** One event, as a scenario would write it. @param {Record<string, string>} event */
export const inject = (event) => send("POST", "api/events", event);
