"""The manual's cycle, run as it is written."""

import json
import re
from pathlib import Path

import pandas as pd

from steelyard import Client
from tests.guides import DOCS, assert_shown, blocks
from tests.tables import customers

PAGE = DOCS / "guides" / "keeping-current.md"


def read(path):
    return pd.read_csv(path, dtype={"customer": str})


def test_the_whole_cycle(service, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STEELYARD_URL", service.url)
    truth = pd.DataFrame(customers(200, 1.5, seed=1)).assign(customer=[f"{n:04}" for n in range(200)])
    pd.DataFrame(customers(200)).to_csv("old.csv", index=False)
    truth.assign(churn=truth["churn"][:3]).to_csv("new.csv", index=False)
    pd.DataFrame(customers(300, 1.5, seed=2)).to_csv("march.csv", index=False)
    # Other tests of this service have an alias of that name.
    page = re.sub(
        r'(alias|predict|against|set|rollback|history|drift)(\("|="| )churn', r"\1\2live", PAGE.read_text()
    )
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("steelyard ", "").splitlines()
    train, predict, suggest, retrain, compare, promote, roll_back, history, drift = lines
    comparison, steps = (text for language, text in blocks(page) if language == "text")

    def served():
        return service.predict("live", customers(5))["probabilities"]

    command(train)
    command(predict)
    assert list(read("call_list.csv")["customer"]) == list(truth["customer"])
    assert {"set", "reason_2"} < set(read("call_list.csv"))
    first = served()

    command(suggest)
    chosen = read("to_label.csv")
    assert (len(chosen), chosen["churn"].count(), chosen["customer"].min() > "0002") == (40, 0, True)
    chosen[["customer"]].merge(truth[["customer", "churn"]]).to_csv("labels.csv", index=False)
    Path("new.suggested.csv").write_text("typed by hand")
    command("suggest old.csv new.csv --label churn", refused="may hold your labels")
    command(retrain)
    report = json.loads(command("report --json").out)
    assert (report["target_labels"], report["target"]["rows"], served()) == (43, 200, first)

    shown = command(compare).out
    assert_shown(comparison, shown)
    assert re.search(r"log loss .* \(-\d+%\) .* better\n", shown)
    assert re.search(r"\naccuracy [^%]* better\n", shown)
    command(promote)
    assert served() == service.predict("next", customers(5))["probabilities"] != first
    command(roll_back)
    assert served() == first
    shown = command(history).out
    assert_shown(steps, shown)
    assert ["rolled back" in line for line in shown.splitlines()[1:]] == [False, True, False]
    command(roll_back, refused="no earlier model")
    assert "No shift" in command(drift).out
    assert "target, in age." in command("drift live old.csv").out

    [program] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(program.replace("http://127.0.0.1:8000", service.url), names := {})
    with Client() as client:
        assert client.aliases()["live"] == names["job"].model_id
        assert client.rollback("live") == client.alias_history("live")[-1]["model"]
