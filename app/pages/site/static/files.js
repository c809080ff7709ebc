
// Forms that send a file as soon as it is chosen:
//   data-upload   the key in the page's query under which the file's data set is chosen
//   data-file     the path to which any other file goes

// By form, the last `file` that it sent, and the `id` of that file's last reading.
const sent = new WeakMap();
// The forms whose options have been changed since.
const adjusted = new WeakSet();

const optionsOf = (form) => form.querySelectorAll(".reading [name]");
const fileOf = (form) => form.querySelector("[type=file]").files[0];

function referenceOf(form) {
  const given = [...form.querySelectorAll("[data-reference]")].filter(({ value }) => value.trim());
  const reference = Object.fromEntries(given.map(({ dataset, value }) => [dataset.reference, value.trim()]));
  return reference.url && JSON.stringify(reference);
}

async function upload(form) {
  const reference = referenceOf(form);
  const file = reference ? undefined : fileOf(form);
  // A browser refuses to read a file that has changed since it was chosen.
  if (file && !(await file.slice(0, 1).arrayBuffer().catch(() => null))) {
    throw new Refusal(["The file has changed or moved since you chose it. Choose it again."]);
  }
  const query = new URLSearchParams(file && { name: file.name });
  for (const { name, value, dataset } of form.querySelectorAll("[name]")) {
    const values = "list" in dataset ? value.split(";") : [value];
    for (const one of values) if (one.trim()) query.append(name, one.trim());
  }
  // A value that a script has set outlasts the page's next refresh.
  for (const option of optionsOf(form)) option.value = `${option.value}`;
  const earlier = file && sent.get(form)?.file === file ? sent.get(form).id : undefined;
  sent.set(form, { file, id: earlier });
  adjusted.delete(form);
  // If this file is refused, the last one must not pass for it.
  if (file && !earlier && !form.dataset.then) await pick(form.dataset.upload, "");
  const stored = await send("POST", `v1/datasets?${query}`, file ?? new Blob([reference])).catch((error) => {
    if (error instanceof Refusal && file) form.querySelector(".reading").open = true;
    throw error;
  });
  if (form.dataset.then) return leaveFor(filledIn(form.dataset.then, stored));
  sent.set(form, { file, id: stored.id });
  remember([form.dataset.upload], [[form.dataset.upload, stored.id]]);
  if (earlier) await discard(earlier).catch(() => {});
  await refresh();
}

// This form's earlier reading of the same file was a mistake, unless the page or any job has a use for it.
async function discard(id) {
  if (location.search.includes(id)) return;
  const page = await fetch(address(`datasets/${id}`), { headers: { Accept: "text/html" } });
  if (!page.ok || parsed(await page.text()).getElementById("uses")) return;
  await send("DELETE", `v1/datasets/${id}`);
}

// Files are read in the order in which they were chosen, so the last one wins.
let reading = Promise.resolve();
const read = (form) => (reading = reading.then(() => attempt(form, upload)));

// The service keeps a table and not its file, so the browser is asked for one that it no longer holds.
function readAgain(form) {
  if (fileOf(form) || referenceOf(form)) return read(form);
  adjusted.add(form);
  form.querySelector(".said").replaceChildren(`Choose ${form.dataset.name || "the file"}, to read it with these options.`);
  form.querySelector("[type=file]").click();
}

function readChosen(form) {
  const [input, file] = [form.querySelector("[type=file]"), fileOf(form)];
  // Chromium fires no `change` when the same path is chosen again, however the file was edited. A copy has no path.
  const copy = new DataTransfer();
  copy.items.add(new File([file], file.name));
  input.files = copy.files;
  // Options that suited another file, such as a line to leave out, would silently misread this one.
  const last = sent.get(form)?.file?.name ?? form.dataset.name;
  if (last !== file.name && !adjusted.has(form)) for (const option of optionsOf(form)) option.value = "";
  for (const field of form.querySelectorAll("[data-reference]")) field.value = "";
  read(form);
}

async function sendFile(form) {
  const file = fileOf(form);
  form.reset();
  if (!("shares" in form.dataset)) return leaveFor(filledIn(form.dataset.then, await send("POST", form.dataset.file, file)));
  const { margins } = await send("POST", `${form.dataset.file}?${new URLSearchParams({ name: file.name })}`, file);
  const old = [...new URL(location.href).searchParams.keys()].filter((name) => /^(shares_of$|\["(share|bands)",)/.test(name));
  const pairs = Object.entries(margins).flatMap(([column, figures]) => [
    ["shares_of", column],
    ...Object.entries(figures).map(([value, figure]) => [JSON.stringify(["share", column, value]), figure]),
  ]);
  remember(old, pairs);
  await refresh();
  document.getElementById("aim-shares").reset();
}

// The file and the options that the form held belong to another table.
async function pickStored(select) {
  const form = select.closest(".choice").querySelector("form");
  await pick(select.dataset.pick, select.value);
  form.reset();
  sent.delete(form);
  adjusted.delete(form);
}

document.addEventListener("input", ({ target }) => target.closest(".reading") && adjusted.add(target.form));

document.addEventListener("change", ({ target }) => {
  if (target.dataset.pick) attempt(target.closest(".choice"), () => pickStored(target));
  else if (target.files?.length && target.form.dataset.upload) readChosen(target.form);
  else if (target.files?.length && target.form.dataset.file) attempt(target.form, sendFile);
});
