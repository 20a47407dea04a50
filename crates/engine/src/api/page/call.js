// Calling the API.

const API = location.origin + location.pathname.replace(/\/?$/, "/");
const TIMEOUT = 5000;
let lastCall = Promise.resolve();

/** Calls take turns, so that a list read before a change cannot arrive after it. */
function call(method, path) {
  const reply = lastCall.then(() => send(method, path));
  lastCall = reply.catch(() => {});
  return reply;
}

async function send(method, path) {
  const doubt = method === "GET" ? "" : ", so the change may or may not have been made";
  const reply = await fetch(API + path, { method, signal: AbortSignal.timeout(TIMEOUT) }).catch(error => {
    throw new Error((error.name === "TimeoutError" ? `no reply in ${TIMEOUT / 1000} s` : "no connection") + doubt);
  });
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(body?.error ?? `status ${reply.status}, without the API's JSON${doubt}`);
  return body;
}
