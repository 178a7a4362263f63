// Calls to the API. URLs are relative, so the page also works under a path prefix.

import { byId } from "./dom.js";

const TOKEN = "thinktap-token";
let asking = null;

export async function call(path, method = "GET", body = undefined) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const response = await fetch(`api/v1/${path}`, {
      method,
      headers: token ? { Authorization: `Bearer ${asHeader(token)}` } : {},
      body: JSON.stringify(body),
    }).catch(() => {
      throw new Error("thinktap cannot be reached");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const refusal = await response.json().catch(() => ({}));
      throw new Error(refusal.error ?? `the server answered ${response.status}`);
    }
    if (token === sessionStorage.getItem(TOKEN)) await (asking ??= askForToken(Boolean(token)));
  }
}

export const read = async (...request) => (await call(...request)).json();

export const pathOf = (id) => `exchanges/${encodeURIComponent(id)}`;

// A header holds bytes, one a character.
const asHeader = (text) => String.fromCharCode(...new TextEncoder().encode(text));

function askForToken(wasRefused) {
  const dialog = byId("sign-in");
  const input = dialog.querySelector("input");
  byId("refused").hidden = !wasRefused;
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => asking && !dialog.open && dialog.showModal(); // nothing works without it
    input.form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, input.value.trim());
      input.value = "";
      asking = null;
      dialog.close();
      resolve();
    };
  });
}
