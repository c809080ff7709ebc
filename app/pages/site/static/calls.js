
// Forms make the service's public calls. Each says what it does in its attributes:
//   data-call     the method and the path, in which {name} stands for a field
//   data-body     JSON, which the fields join
//   data-confirm  a question to ask first
//   data-then     where to go next, with {id} from the answer; or data-show, a view in answers.js
//   data-upload   the key in the page's query under which a file's data set is chosen

// Naming a page's type too gets errors worded by the server, as its pages word them.
const ACCEPT = "application/json, application/xhtml+xml;q=0.1";

class Refusal extends Error {
  constructor(words) {
    super();
    this.words = words;
  }
}

async function send(method, path, body) {
  // No other site's page can add a header, so it shows the origin where a proxy has hidden the port.
  const headers = { Accept: ACCEPT, "X-Requested-With": "fetch" };
  const response = await fetch(address(path), { method, body, headers });
  if (response.ok) return response.status === 204 ? {} : response.json();
  const words = parsed(await response.text()).getElementById("problem")?.childNodes;
  throw new Refusal(words ?? [`The service answered with the status ${response.status}.`]);
}

const filledIn = (pattern, values) => pattern.replace(/{(\w+)}/g, (_, key) => encodeURIComponent(values[key]));

// The form stays busy until the next page has come, so a second press starts no second job.
function leaveFor(path) {
  location.assign(address(path));
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

// A name that ends in [] makes a list, and one with a dot goes into an inner object.
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.elements) {
    if (!field.name || !field.value || (field.type === "checkbox" && !field.checked)) continue;
    const value = field.type === "number" || "number" in field.dataset ? Number(field.value) : field.value;
    const [outer, inner] = field.name.split(".");
    if (outer.endsWith("[]")) (body[outer.slice(0, -2)] ??= []).push(value);
    else if (inner) (body[outer] ??= {})[inner] = value;
    else body[outer] = value;
  }
  return body;
}

async function call(form) {
  const [method, pattern] = form.dataset.call.split(" ");
  const body = bodyOf(form);
  const path = filledIn(pattern, body);
  for (const [, key] of pattern.matchAll(/{(\w+)}/g)) delete body[key];
  const answer = await send(method, path, form.dataset.body && JSON.stringify(body));
  if (form.dataset.show) form.querySelector(".answer").replaceChildren(...VIEWS[form.dataset.show](answer, form.dataset));
  else if (form.dataset.then) await leaveFor(filledIn(form.dataset.then, answer));
  else await refresh();
}

const uploads = new WeakMap();

async function upload(form) {
  const [file] = form.querySelector("[type=file]").files;
  if (!file) throw new Refusal(["Choose a file first."]);
  const query = new URLSearchParams({ name: file.name });
  for (const { name, value, dataset } of form.querySelectorAll("[name]")) {
    const values = "list" in dataset ? value.split(";") : [value];
    for (const one of values) if (one.trim()) query.append(name, one.trim());
  }
  const earlier = uploads.get(file);
  // If this file is refused, the last one must not pass for it.
  if (!earlier && !form.dataset.then) await pick(form.dataset.upload, "");
  const stored = await send("POST", `v1/datasets?${query}`, file).catch((error) => {
    if (error instanceof Refusal) form.querySelector("details").open = true;
    throw error;
  });
  if (form.dataset.then) return leaveFor(filledIn(form.dataset.then, stored));
  uploads.set(file, stored.id);
  // The earlier reading of the same file was a mistake. It stays only if a job has begun to use it.
  if (earlier) await send("DELETE", `v1/datasets/${earlier}`).catch(() => {});
  await pick(form.dataset.upload, stored.id);
}

async function attempt(form, work) {
  const said = form.querySelector(".said");
  said.replaceChildren();
  form.ariaBusy = "true";
  try {
    await work(form);
  } catch (error) {
    said.replaceChildren(...(error.words ?? [`That did not reach the service. ${error.message}`]));
  } finally {
    form.ariaBusy = null;
  }
}

// Files are read in the order in which they were chosen, so the last one wins.
let reading = Promise.resolve();
const read = (form) => (reading = reading.then(() => attempt(form, upload)));

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  if (form.dataset.upload) read(form);
  else attempt(form, "console" in form.dataset ? tryOut : call);
});

const used = new WeakSet();

// Options that suited the last file, such as a line to leave out, would silently misread this one.
function readNewFile(form) {
  if (used.has(form)) for (const option of form.querySelectorAll("details [name]")) option.value = "";
  used.add(form);
  read(form);
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.pick) attempt(target.closest(".choice"), () => pick(target.dataset.pick, target.value));
  else if (target.form?.dataset.upload && target.files?.length) readNewFile(target.form);
});
