
// Forms make the service's public calls. Each says what it does in its attributes:
//   data-call     the method and the path, in which {name} stands for a field
//   data-body     JSON, which the fields join
//   data-confirm  a question to ask first
//   data-then     where to go next, with {id} from the answer; or data-show, a view in answers.js
//   data-draft    its fields live in the page's address, from which the server makes data-body, or says in data-lacking why not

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

// A name with a dot goes into an inner object.
function bodyOf(form, query) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of form.elements) {
    if (!field.name || !field.value || (field.type === "checkbox" && !field.checked)) continue;
    const value = field.type === "number" || "number" in field.dataset ? Number(field.value) : field.value;
    const [outer, inner] = field.name.split(".");
    if (field.closest("[data-in=query]")) query.set(field.name, value);
    else if (inner) (body[outer] ??= {})[inner] = value;
    else body[outer] = value;
  }
  return body;
}

async function draftedBody(form) {
  rememberDraft(form);
  const { body, lacking } = (await refresh()).getElementById(form.id)?.dataset ?? { lacking: "Choose the tables first." };
  if (lacking) throw new Refusal([lacking]);
  return JSON.parse(body);
}

async function call(form) {
  const [method, pattern] = form.dataset.call.split(" ");
  const query = new URLSearchParams();
  const body = "draft" in form.dataset ? await draftedBody(form) : bodyOf(form, query);
  const path = `${filledIn(pattern, body)}?${query}`;
  for (const [, key] of pattern.matchAll(/{(\w+)}/g)) delete body[key];
  const answer = await send(method, path, form.dataset.body && JSON.stringify(body));
  if (form.dataset.show) form.querySelector(".answer").replaceChildren(...VIEWS[form.dataset.show](answer, form.dataset));
  else if (form.dataset.then) await leaveFor(filledIn(form.dataset.then, answer));
  else await refresh();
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

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  if (form.dataset.upload) readAgain(form);
  else if (form.dataset.call) attempt(form, "console" in form.dataset ? tryOut : call);
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-draft]")) rememberDraft(target.form);
});

document.addEventListener("change", ({ target }) => {
  if (!target.form?.matches("[data-draft]")) return;
  rememberDraft(target.form);
  refresh().then(() => true, () => false).then((answers) => (document.getElementById("offline").hidden = answers));
});
