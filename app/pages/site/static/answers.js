
// Answers that the service does not store, and so has no page for.

const LONGEST_ANSWER = 20000;
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
// As core/wording.py gives them.
const figure = (value) =>
  value === null ? "–" : Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en") : digits.format(value);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function table(titles, rows) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, at) => element(tag, at ? "number" : "name", cell)));
  return element("table", "", line("th", titles), ...rows.map((cells) => line("td", cells)));
}

const listWarnings = (warnings) => element("ul", "warnings", ...warnings.map(({ message }) => element("li", "", message)));

const VIEWS = {
  evaluate: ({ rows, metrics, warnings }, { titles }) => [
    listWarnings(warnings),
    table(
      [`On ${rows.toLocaleString("en")} rows`, "Value", "95% interval"],
      Object.entries(metrics).map(([name, { value, interval }]) => [
        JSON.parse(titles)[name],
        figure(value),
        interval?.map(figure).join(" to ") ?? figure(null),
      ]),
    ),
  ],
  drift: ({ verdict, columns, pairs, expected, warnings }) => [
    listWarnings(warnings),
    verdict === "shifted"
      ? element("p", "status bad", "These rows differ from those that the model was made for.")
      : element("p", "status good", "No drift was found."),
    ...(expected ? [element("p", "", expected.sentence)] : []),
    ...pairs.slice(0, 3).map((pair) => element("p", "", `${pair.join(" and ")} no longer go together as they did.`)),
    table(
      ["Column", "Gap, from 0 to 1", "Shifted"],
      columns
        .filter(({ shifted }, at) => shifted || at < 10)
        .map(({ name, gap, shifted }) => [name, gap.toFixed(2), shifted ? "yes" : "no"]),
    ),
  ],
};

// The console of the API's page.
async function tryOut(form) {
  const [method, pattern] = form.dataset.call.split(" ");
  const given = (place) =>
    [...form.querySelectorAll(`[data-in=${place}]`)].filter(({ value }) => value).map(({ name, value }) => [name, value]);
  const url = address(filledIn(pattern, Object.fromEntries(given("path"))));
  url.search = new URLSearchParams(given("query"));
  const body = form.querySelector("[type=file]")?.files[0] ?? form.querySelector("textarea")?.value;
  const response = await fetch(url, { method, body, headers: given("header") });
  const type = response.headers.get("Content-Type") ?? "";
  const content = await response.blob();
  const text = /json|text/.test(type) ? await content.slice(0, LONGEST_ANSWER).text() : `${content.size} bytes`;
  const cut = /json|text/.test(type) && content.size > LONGEST_ANSWER ? " …" : "";
  form.querySelector(".answer").replaceChildren(element("pre", "", `${response.status} ${type}\n\n${text}${cut}`));
}
