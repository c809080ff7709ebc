
// Answers that the service does not store, and so has no page for.

const LONGEST_ANSWER = 20000;
const [USUAL_DIGITS, MOST_DIGITS] = [3, 6];

// As `number` and `apart` in core/wording.py.
function figure(value, digits = USUAL_DIGITS) {
  if (value === null) return "–";
  const isLarge = Math.abs(value) >= 10 ** (digits - 1);
  return value.toLocaleString("en", isLarge ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

function apart(one, other) {
  const [size, gap] = [Math.max(Math.abs(one), Math.abs(other)), Math.abs(one - other)];
  const differ = one !== null && other !== null && gap > size / 10 ** MOST_DIGITS;
  const needed = differ ? Math.floor(Math.log10(size)) - Math.floor(Math.log10(gap / 5)) + 1 : 0;
  return [one, other].map((value) => figure(value, Math.min(Math.max(USUAL_DIGITS, needed), MOST_DIGITS)));
}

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

const ends = (interval) => (interval ? apart(...interval).join(" to ") : figure(null));
const scrolling = (wide) => Object.assign(element("div", "scroll", wide), { tabIndex: 0 });

// As `of_difference` in core/models/reports/verdicts.py.
function standing({ interval }, rises) {
  const [low, high] = interval ?? [null, null];
  if (low === null || high === null || (low <= 0 && high >= 0)) return element("span", "status unsure", "no clear difference");
  return low > 0 === rises ? element("span", "status good", "better") : element("span", "status bad", "worse");
}

function comparison({ rows, metrics, difference }, words) {
  const known = Object.entries(difference).filter(([name, { value }]) => value !== null && metrics[name].value !== null);
  const lines = known.map(([name, gap]) => [
    element("div", "", words[name].title, element("small", "", standing(gap, words[name].higher_is_better))),
    ...apart(metrics[name].value, metrics[name].value - gap.value),
    element("div", "", figure(gap.value), element("small", "", ends(gap.interval))),
  ]);
  return scrolling(table([`On the same ${rows.toLocaleString("en")} rows`, "This", "Other", element("div", "", "Difference", element("small", "", "95% interval"))], lines));
}

function measures({ rows, metrics }, words) {
  const lines = Object.entries(metrics).map(([name, { value, interval }]) => [
    element("div", "", words[name].title, element("small", "", words[name].meaning)),
    element("div", "", figure(value), element("small", "", ends(interval))),
  ]);
  return table([`On ${rows.toLocaleString("en")} rows`, element("div", "", "Value", element("small", "", "95% interval"))], lines);
}

function bySegment(segments, words) {
  const names = ["accuracy", "log_loss", "rmse", "mae"].filter((name) => name in segments[0].metrics);
  const scores = ({ metrics, difference }, name) => {
    const versus = difference?.[name] ? [element("small", "", standing(difference[name], words[name].higher_is_better))] : [];
    return element("div", "", figure(metrics[name]?.value ?? null), element("small", "", ends(metrics[name]?.interval)), ...versus);
  };
  const lines = segments.map((one) => [
    String(Object.values(one.segment)[0] ?? "(empty)"),
    one.rows.toLocaleString("en"),
    ...names.map((name) => scores(one, name)),
  ]);
  return scrolling(table([Object.keys(segments[0].segment)[0], "Rows", ...names.map((name) => words[name].title)], lines));
}

const VIEWS = {
  evaluate: (found, dataset) => {
    const { baseline, warnings, difference, segments } = found;
    const words = JSON.parse(dataset.metrics);
    return [
      listWarnings(warnings),
      ...(baseline ? [element("p", "", baseline.sentence)] : []),
      (difference ? comparison : measures)(found, words),
      ...(segments?.length ? [bySegment(segments, words)] : []),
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
