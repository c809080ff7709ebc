// A page follows the server by fetching itself again. Nodes are changed in place, so that the keyboard's
// focus, open sections and whatever has been typed all stay.

const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

// `fetch` refuses an address that holds a password, as the page's own may.
function address(path) {
  const url = new URL(path, document.baseURI);
  url.username = url.password = "";
  return url;
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const picked = fresh.matches("select[data-pick]") ? fresh.value : null;
  const ids = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const staying = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    // Whatever stands before a node that stays has gone. Moving the node itself would take its focus.
    const kept = child.id && staying.get(child.id);
    while (kept && next && next !== kept) next = removed(next);
    if (isSame(next, child)) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  while (next) next = removed(next);
  if (picked !== null) old.value = picked;
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// What was typed or ticked must not pass to a field that means something else.
const meaning = (node) =>
  JSON.stringify([node.nodeName, node.id, node.dataset?.call, node.getAttribute?.("name"), isChoice(node) && node.value]);
const isChoice = (node) => node.matches?.("option, [type=checkbox], [type=radio]");
const isSame = (old, fresh) => old !== null && meaning(old) === meaning(fresh);

let latest = 0;

async function refresh() {
  const turn = ++latest;
  const response = await fetch(address(location.href), { headers: { Accept: "text/html" } });
  const fresh = parsed(await response.text());
  if (response.status >= 500 || !fresh.querySelector("main")) throw new Error(response.statusText);
  if (turn !== latest) return fresh;
  const main = document.querySelector("main");
  const focused = document.activeElement;
  morph(main, fresh.querySelector("main"));
  document.title = fresh.title;
  if (!focused.isConnected) main.focus({ preventScroll: true });
  return fresh;
}

// Choices live in the address, so that a half-made job survives a reload and can be passed on.
function remember(names, pairs) {
  const url = new URL(location.href);
  for (const name of names) url.searchParams.delete(name);
  for (const [name, value] of pairs) url.searchParams.append(name, value);
  history.replaceState(null, "", url);
}

function pick(key, value) {
  remember([key], value ? [[key, value]] : []);
  return refresh();
}

// An empty label is a choice too, where one would otherwise be filled in.
function rememberDraft(form) {
  const names = [...form.elements].map(({ name }) => name);
  remember(names, [...new FormData(form)].filter(([name, value]) => value || name === "label"));
}

async function follow() {
  for (let pause; (pause = document.querySelector("main").dataset.live); ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

follow();
