"""Times, durations, ticks and emoji, from every form of rows to a model's answers."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import steelyard
from steelyard.core import storable
from steelyard.core.align.reconcile import reconcile
from steelyard.core.errors import InputError
from steelyard.core.features.encoders.text import words
from steelyard.core.tables.frames import as_table
from steelyard.core.tables.options import ReadOptions
from steelyard.core.tables.typing.times import seconds_in

N = 300
OPTIONS = np.array(["email", "phone", "post", "chat", "app", "radio", "tv", "shop"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def train(cells, y, method="pooled"):
    rows = pd.DataFrame({"c": cells, "y": y})
    params = {"learner": "linear"} if method == "pooled" else {}
    model = steelyard.train(rows[:200], rows[200:], label="y", method=method, params=params)
    return storable.from_bytes(storable.to_bytes(model))


def answers(model, cells, folder):
    """The one answer that a frame, its files, JSON rows and single rows all get."""
    frame, rows = pd.DataFrame({"c": cells, "other": 1}), [{"c": cell} for cell in cells]
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_parquet(folder / "rows.parquet")
    first = model.predict(frame).output
    for form in folder / "rows.csv", folder / "rows.parquet", rows:
        assert model.predict(form).output == pytest.approx(first, abs=1e-5)
    for row, expected in zip(rows[:10], first, strict=False):
        assert model.predict([row]).output[0] == pytest.approx(expected, abs=1e-5)
    return first.squeeze()


def field_of(*files, **options):
    tables = {at: as_table(pd.DataFrame({"c": one}), ReadOptions(**options)) for at, one in enumerate(files)}
    return reconcile("c", tables)[0]


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "1:23:45": 5025,
        "12:30": 750,
        "1:02.5": 62.5,
        "2h 30m": 9000,
        "1 hour and 5 mins": 3900,
        "1,5 h": 5400,
        "250ms": 0.25,
        "P1DT2H0M3.5S": 93_603.5,
        "0 days 01:02:03": 3723,
        "-1 days +23:59:00": -60,
        "2 days, 0:00:01": 172_801,
        "12:05 AM": 300,
        "12 p.m.": 43_200,
        "10h30": 37_800,
        "P3M": None,
        "P": None,
        "1:75": None,
        "5 miles": None,
    }.items(),
)
def test_the_seconds_in_a_text(text, seconds):
    assert seconds_in(text, "duration") == seconds


def test_times_of_day_are_a_cycle_however_they_are_written(rng, tmp_path):
    minutes = rng.permutation(1440)[:N].tolist()
    times, y = [dt.time(*divmod(one, 60)) for one in minutes], np.cos(np.array(minutes) * np.pi / 720)
    model = train([f"{time:%H:%M}" for time in times], y)
    for form in "%H:%M", "%H:%M:%S", "%I:%M %p", None:
        cells = [time.strftime(form) if form else time for time in times]
        assert answers(model, cells, tmp_path) == pytest.approx(y, abs=0.05)
    assert model.drift([{"c": time} for time in times])["verdict"] == "no_shift"
    assert model.drift([{"c": time} for time in times if time.hour < 12])["verdict"] == "shifted"
    with pytest.raises(InputError, match=r"Row 2, column 'c': 'noonish' is not a time of day"):
        model.predict([{"c": "10:00"}, {"c": "noonish"}])


@pytest.mark.parametrize(("form", "lost"), [("%H%M", int), ("%H.%M", float), ("%H:%M Uhr", str)])
def test_other_ways_to_write_a_time(rng, tmp_path, form, lost):
    minutes = rng.permutation(1440)[:N]
    cells, y = [dt.time(*divmod(one, 60)).strftime(form) for one in minutes], np.cos(minutes * np.pi / 720)
    model = train(cells, y)
    for sent in cells, list(map(lost, cells)):
        assert answers(model, sent, tmp_path) == pytest.approx(y, abs=0.05)
    assert not field_of([f"{code:04}" for code in range(0, 2400, 7)]).written_as


def test_a_label_may_be_a_duration(rng):
    seconds = rng.integers(9000, size=N)
    spans = [str(dt.timedelta(seconds=one)) for one in seconds.tolist()]
    model = train(seconds + 0.5, spans)
    assert model.predict([{"c": 600}]).output == pytest.approx(600, abs=60)
    assert model.evaluate(pd.DataFrame({"c": seconds, "y": spans}))["metrics"]["rmse"]["value"] < 60
    rows = pd.DataFrame({"x": rng.normal(size=N), "y": spans})
    [outcome] = steelyard.weigh(rows, margins={"x": {"mean": 0}}, outcomes=["y"]).report["outcomes"]
    assert outcome["before"] == pytest.approx(seconds.mean())


def test_two_digit_years_of_birth_keep_their_order(rng, tmp_path):
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(days := rng.integers(25_000, size=N), "D")
    model = train(list(born.strftime("%d/%m/%y")), days / 25_000)
    for form in "%d/%m/%y", "%Y-%m-%d":
        assert answers(model, list(born.strftime(form)), tmp_path) == pytest.approx(days / 25_000, abs=0.03)
    assert field_of(pd.date_range("1970", "2068", 50)).last_year is None


@pytest.mark.parametrize("written", [str, pd.Timedelta.isoformat, lambda span: span])
def test_durations_are_seconds_whether_text_or_not(rng, tmp_path, written):
    seconds = rng.integers(200_000, size=N)
    spans = list(pd.to_timedelta(seconds, "s"))
    model = train(list(map(written, spans)), seconds / 1e5)
    for cells in spans, list(map(str, spans)), [span.isoformat() for span in spans]:
        assert answers(model, cells, tmp_path) == pytest.approx(seconds / 1e5, abs=0.05)


def test_files_decide_together_what_is_a_time():
    early = [f"{minute}:30" for minute in range(20)]
    assert field_of([*early, "unknown"], early).written_as == "time"
    assert field_of(early, ["45:10", "1:02:03"]).written_as == "duration"
    assert field_of(early, pd.to_timedelta(range(1, 20), "min")).written_as == "duration"
    assert field_of(early[:4] * 5).type == field_of(early, types="c:category").type == "category"


@pytest.mark.parametrize("join", [";".join, " | ".join, ", ".join, " ".join, list])
def test_each_tick_counts_in_any_order_and_combination(rng, tmp_path, join):
    ticked = rng.random((N + 50, len(OPTIONS))) < np.repeat([0.25, 0.7], [N, 50])[:, None]
    lists, y = [rng.permutation(OPTIONS[row]).tolist() for row in ticked], ticked @ np.arange(8.5, 1, -1)
    model = train(list(map(join, lists[:N])), y[:N])
    for form in join, list:
        assert answers(model, list(map(form, lists[-70:])), tmp_path) == pytest.approx(y[-70:], abs=0.7)
    assert model.predict([{"c": []}]).output == pytest.approx(0, abs=0.5)
    assert [note.code for note in model.predict([{"c": join(["fax", "tv"])}]).notes] == ["unseen_values"]
    assert model.drift([{"c": one} for one in lists[:N]])["verdict"] == "no_shift"
    assert model.drift([{"c": one} for one in lists[N:]])["verdict"] == "shifted"


def test_commas_that_part_no_ticks(rng):
    def pairs(first, second):
        return [f"{rng.choice(first)}, {rng.choice(second)}" for _ in range(N)]

    answers = ["Yes, always", "Yes, at times", "No, never", "No"] * 20
    rankings = [";".join(rng.permutation(OPTIONS[:4])) for _ in range(N)]
    prose = [f"parcel {at} came, and box {at} broke" for at in range(N)]
    titles = [f"{rank} {job}" for rank in ("junior", "senior", "chief") for job in OPTIONS] * 5
    for cells in answers, rankings, prose, titles, pairs(["Lee", "Ng", "Roe", "Orr"], ["Al", "Bo", "Cy"]):
        assert not field_of(cells).separators
    with_commas = [";".join(rng.choice(["Bus, tram", "Car", "Bike, or on foot"], 2)) for _ in range(N)]
    assert field_of(with_commas).separators == ";|\n"


def test_the_tone_of_a_text_may_be_in_its_emoji(rng, tmp_path):
    y = rng.integers(2, size=N)
    faces = [["😞", "👎🏽", " :("], ["🎉", "❤️", " :-)"]]
    texts = [f"parcel {at} came on day {at % 7}{rng.choice(faces[one])}" for at, one in enumerate(y)]
    assert (answers(train(texts, y), texts, tmp_path).argmax(axis=1) == y).all()
    assert words("❤️love 👍🏽 f(x):(a)") == ["❤", "love", "👍", "f", "x", "a"]
    assert words("❤️love", with_emoji=False) == ["\ufe0flove"]


def test_auto_serves_and_explains_times_and_ticks(rng):
    minutes, ticked = rng.integers(1440, size=N), rng.random((N, len(OPTIONS))) < 0.4
    rows = pd.DataFrame({"at": [f"{one // 60}:{one % 60:02}" for one in minutes]})
    rows["by"], rows["noise"] = [";".join(OPTIONS[row]) for row in ticked], rng.normal(size=N)
    y = np.sin(minutes * np.pi / 720) + 2 * ticked[:, 3]
    model = steelyard.train(rows.assign(y=y)[:250], rows.assign(y=y)[250:], label="y")
    answer = model.predict(rows, explain=2)
    assert answer.output.ravel() == pytest.approx(y, abs=0.3)
    chart = next(one for one in model.report["distributions"] if one["name"] == "by")
    assert chart["target"][chart["values"].index("chat")] == pytest.approx(ticked[250:, 3].mean())
    assert {one["name"] for one in model.report["important_columns"][:2]} == {"at", "by"}
