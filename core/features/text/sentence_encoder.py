"""A pretrained sentence encoder: an ONNX graph and its tokenizer, held as bytes and run on the CPU."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from steelyard.core.arrays import Floats
from steelyard.core.errors import InputError, needing
from steelyard.core.storable import Attachment, attachment, storable
from steelyard.core.threads import allowed_threads

MAX_TOKENS, MAX_CHARACTERS = 128, 2000
"""Only the start of a text is read. The rest would cost more than it adds to the text's words."""
TEXTS_PER_THREAD = 16
UNKNOWN_TOKENS = "[UNK]", "<unk>"

# A tensor that lies in another file has the key "location". Its length comes before it: 8, padded or not.
_EXTERNAL_DATA = re.compile(rb"location(?<=[\x00\x08]location)")
# The output of each layer but the last, as Hugging Face's exporter names it in BERT and its kin.
_INNER_LAYER = re.compile(
    rb"/encoder/layer\.(\d+)/output/LayerNorm/(?:Add_1|LayerNormalization)_output_0(?!\w)"
)
INNER_LAYERS = 2
"""The last layer is trained to say what a text is about. Those before it keep more of its tone."""

POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda states: states.mean(axis=0, dtype=np.float32),
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "lasttoken": lambda states: states[-1],
    "weightedmean": lambda states: np.arange(1, len(states) + 1, dtype=np.float32) @ states,
}
"""From a row for each token to one for the text, under the names that Sentence Transformers gives them."""


@storable("text_encoder")
@dataclass(frozen=True)
class TextEncoder:
    name: str
    graph: Attachment
    tokenizer: Attachment
    layers: tuple[str, ...] = ()
    """Values inside the graph that are added to its output, each averaged and of length 1 like that."""
    pooling: str = "mean"
    prefix: str = ""
    """What the encoder was trained to find before each text."""
    pools_prefix: bool = True

    @classmethod
    def of(cls, name: str, graph: bytes, tokenizer: bytes) -> Self:
        found = {int(match[1]): match[0].decode() for match in _INNER_LAYER.finditer(graph)}
        layers = tuple(found[number] for number in sorted(found)[-INNER_LAYERS:])
        return cls(name, attachment(graph), attachment(tokenizer), layers)

    def embed(self, texts: Sequence[str]) -> Floats:
        """A row of length 1 for each of one or more texts."""
        threads = min(len(texts) // TEXTS_PER_THREAD, allowed_threads()) if len(texts) > 1 else 1
        if threads <= 1:
            return np.array([self._runtime.embed(text) for text in texts])
        with ThreadPoolExecutor(threads) as pool:
            return np.array(list(pool.map(self._runtime.embed, texts)))

    def token_count(self, text: str) -> int:
        """What embedding the text costs."""
        return len(self._runtime.tokens(text))

    def pieces(self, word: str) -> int:
        return len(self._runtime.tokens(word, marked=False))

    def unknown_share(self, texts: Iterable[str]) -> float:
        """The share of these texts' tokens that stand for letters which the encoder has never seen."""
        runtime = self._runtime
        tokens = [token for text in texts for token in runtime.tokens(text, marked=False)]
        return float(np.isin(tokens, runtime.unknown).mean()) if tokens else 1.0

    @cached_property
    def _runtime(self) -> "_Runtime":
        """Made at the first use and so never before a fork, and once for all the models with this encoder."""
        key = (
            self.graph.digest,
            self.tokenizer.digest,
            self.layers,
            self.pooling,
            self.prefix,
            self.pools_prefix,
        )
        with _BUILDING:
            return _RUNTIMES.get(key) or _RUNTIMES.setdefault(key, _Runtime(self))


_BUILDING = threading.Lock()
_RUNTIMES: "WeakValueDictionary[object, _Runtime]" = WeakValueDictionary()


class _Runtime:
    def __init__(self, encoder: TextEncoder) -> None:
        layers, tokenizer = encoder.layers, encoder.tokenizer.content
        graph = encoder.graph.content + b"".join(map(_further_output, layers))
        if _EXTERNAL_DATA.search(graph):
            message = "The text encoder keeps weights in other files. It must be one ONNX file."
            raise InputError(message, code="unreadable_model")
        # Its official builds report to their makers unless this is set before the import.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        with needing("A model with a text encoder", "--group text"):
            import onnxruntime
            from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Without this, 8-bit products overflow on older x86 processors, and a model would answer otherwise.
        options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], read_config_from_model=False
            )
            # The session keeps this copy of the graph only to change providers, which is never done here.
            self._session._model_bytes = graph = b""
            editable = Tokenizer.from_str(tokenizer.decode())
            editable.padding, editable.truncation = None, Truncation(MAX_TOKENS)
            self._tokenizer = editable.compile()
            self._pool, self._prefix = POOLINGS[encoder.pooling], encoder.prefix
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            raise InputError(
                f"The text encoder cannot be loaded: {error}", code="unreadable_model"
            ) from error
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._outputs = ["sentence_embedding"] if "sentence_embedding" in outputs else [outputs[0], *layers]
        self.unknown = [at for at in map(self._tokenizer.token_to_id, UNKNOWN_TOKENS) if at is not None]
        # The prefix alone ends in a mark, which is not counted.
        self._skipped = 0 if encoder.pools_prefix or not self._prefix else len(self.tokens("")) - 1

    def tokens(self, text: str, marked: bool = True) -> list[int]:
        start = text[:MAX_CHARACTERS].encode(errors="ignore").decode()  # without half of a surrogate pair
        return list(self._tokenizer.encode(self._prefix * marked + start, add_special_tokens=marked).ids)

    def embed(self, text: str) -> Floats:
        """One text at a time: a quantised graph takes its scales from the whole batch, neighbours and all."""
        ids = np.array([self.tokens(text)], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        try:
            outputs = self._session.run(self._outputs, {name: given[name] for name in self._inputs})
            pooled = [self._pool(one[self._skipped :]) if one.ndim > 1 else one for [one] in outputs]
            return _unit(np.sum([_unit(one.astype(np.float32)) for one in pooled], axis=0))
        except Exception as error:
            raise InputError(f"The text encoder failed to run: {error}", code="unreadable_model") from error


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)


def _further_output(name: str) -> bytes:
    """A model whose graph (field 7) has one output (12) of this name (1). Joined models merge."""
    message = name.encode()[:120]  # so that each length is one byte
    for field in 1, 12, 7:
        message = bytes([field << 3 | 2, len(message)]) + message
    return message
