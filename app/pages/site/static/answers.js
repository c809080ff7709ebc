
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

const ends = (interval) => interval?.map(figure).join(" to ") ?? figure(null);
const scrolling = (wide) => Object.assign(element("div", "scroll", wide), { tabIndex: 0 });

// As `of_difference` in core/models/reports/verdicts.py.
function standing({ interval }, rises) {
  const [low, high] = interval ?? [null, null];
  if (low === null || high === null || (low <= 0 && high >= 0)) return element("span", "status unsure", "no clear difference");
  return low > 0 === rises ? element("span", "status good", "better") : element("span", "status bad", "worse");
}

function comparison({ rows, metrics, difference }, titles, rising) {
  const known = Object.entries(difference).filter(([name, { value }]) => value !== null && metrics[name].value !== null);
  const lines = known.map(([name, gap]) => [
    element("div", "", titles[name], element("small", "", standing(gap, rising.includes(name)))),
    figure(metrics[name].value),
    figure(metrics[name].value - gap.value),
    element("div", "", figure(gap.value), element("small", "", ends(gap.interval))),
  ]);
  return scrolling(table([`On the same ${rows.toLocaleString("en")} rows`, "This", "Other", element("div", "", "Difference", element("small", "", "95% interval"))], lines));
}

function bySegment(segments, titles, rising) {
  const names = ["accuracy", "log_loss", "rmse", "mae"].filter((name) => name in segments[0].metrics);
  const scores = ({ metrics, difference }, name) => {
    const versus = difference?.[name] ? [element("small", "", standing(difference[name], rising.includes(name)))] : [];
    return element("div", "", figure(metrics[name]?.value ?? null), element("small", "", ends(metrics[name]?.interval)), ...versus);
  };
  const lines = segments.map((one) => [
    String(Object.values(one.segment)[0] ?? "(empty)"),
    one.rows.toLocaleString("en"),
    ...names.map((name) => scores(one, name)),
  ]);
  return scrolling(table([Object.keys(segments[0].segment)[0], "Rows", ...names.map((name) => titles[name])], lines));
}

const VIEWS = {
  evaluate: (found, dataset) => {
    const { rows, metrics, warnings, difference, segments } = found;
    const [titles, rising] = [JSON.parse(dataset.titles), dataset.rising.split(" ")];
    const lines = Object.entries(metrics).map(([name, { value, interval }]) => [titles[name], figure(value), ends(interval)]);
    return [
      listWarnings(warnings),
      difference
        ? comparison(found, titles, rising)
        : table([`On ${rows.toLocaleString("en")} rows`, "Value", "95% interval"], lines),
      ...(segments?.length ? [bySegment(segments, titles, rising)] : []),
    ];
  },
  drift: ({ verdict, columns, pairs, expected, warnings }) => {
    const moved = columns.filter(({ shifted }) => shifted).map(({ name }) => name);
    const named = new Intl.ListFormat("en").format(moved.length > 4 ? [...moved.slice(0, 3), `${moved.length - 3} more`] : moved);
    return [
      listWarnings(warnings),
      verdict === "shifted"
        ? element("p", "status bad", `These rows differ from those that the model was made for${named && `, in ${named}`}.`)
        : element("p", "status good", "No drift was found."),
      ...(expected ? [element("p", "", expected.sentence)] : []),
      ...pairs.slice(0, 3).map((pair) => element("p", "", `${pair.join(" and ")} no longer go together as they did.`)),
      table(
        ["Column", "Gap, from 0 to 1", "Shifted"],
        columns
          .filter(({ shifted }, at) => shifted || at < 10)
          .map(({ name, gap, shifted }) => [name, gap.toFixed(2), shifted ? element("span", "status bad", "yes") : "no"]),
      ),
    ];
  },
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
