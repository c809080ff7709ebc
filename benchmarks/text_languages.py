"""From support messages in English to those in another language, with no target labels.

A language model wrote the messages. They are not translations of each other.
"""

import json
import sys
from pathlib import Path

import numpy as np

import steelyard


def main(languages: list[str]) -> None:
    written = json.loads(Path(__file__).with_suffix(".json").read_text())
    tables = {
        language: [{"message": text, "topic": topic} for topic, texts in topics.items() for text in texts]
        for language, topics in written.items()
    }
    source = tables.pop("English")
    print("| Target | Accuracy | Warnings |\n| --- | --- | --- |")
    for language in languages or tables:
        target = [{"message": row["message"]} for row in tables[language]]
        model = steelyard.train(source, target, label="topic")
        right = np.equal(model.predict(target).predictions, [row["topic"] for row in tables[language]])
        codes = ", ".join(warning["code"] for warning in model.report["warnings"])
        print(f"| {language} | {right.mean():.2f} | {codes} |")


if __name__ == "__main__":
    main(sys.argv[1:])
