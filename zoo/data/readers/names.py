"""What the name of a folder, a column or a variable says about its role."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\W\d_]+")
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}
# Words that are often joined to a split's with no mark between them, as in "xtrain" or "testset".
_JOINED = re.compile(
    f"(x|y|idx|is)?({'|'.join(_SPLITS)})(x|y|idx|sets?|data|labels?|images?)?", re.IGNORECASE
)
_FILLERS = re.compile(r"\d+|(data)?sets?|data|images?|imgs?|files?|samples?|split|public|private")

_PEOPLE = "subject|subj|sub|person|patient|participant|user|writer|speaker|volunteer|individual"
# Earlier ones are preferred: a new person is a harder test than a new session of the same one.
GROUP_NAMES = ("group", _PEOPLE, "session|sess|visit", "run")
LABEL_NAMES = ("label|y|gnd|target", "class|classe|category|categorie", "event")
SPLIT_NAMES = "split|set|subset|partition|usage"
PERSON = re.compile(rf"(?<![^\W_])(?:{_PEOPLE}|^s)[-_ ]?\d+(?![^\W_])", re.IGNORECASE)
"""A person's number within a name, as in "sub-01_run-2" or "s07_left"."""


class SplitName(NamedTuple):
    """The split that a name speaks of, or "", and the name's other words."""

    split: str
    rest: tuple[str, ...]

    @property
    def is_plain(self) -> bool:
        """Whether it can mean nothing but the split: "test_set" does, "test_tube" does not."""
        return bool(self.split) and all(map(_FILLERS.fullmatch, self.rest))


@lru_cache(maxsize=4096)
def split_in(name: str) -> SplitName:
    splits: list[str] = []
    rest: list[str] = []
    for word in words(name):
        if match := _JOINED.fullmatch(word):
            splits.append(_SPLITS[match[2]])
            rest += filter(None, (match[1], match[3]))
        else:
            rest.append(word)
    return (
        SplitName(splits[0], tuple(rest)) if len(set(splits)) == 1 else SplitName("", words(name))
    )


def words(name: str) -> tuple[str, ...]:
    """The words of `snake_case`, `CamelCase` or any other spelling, in lower case."""
    return tuple(word.lower() for word in _WORDS.findall(name))


def is_called(name: str, options: str) -> bool:
    """Whether `name` is one of `options` ("a|b"), perhaps as a plural or with "id" or "name"."""
    said = "".join(split_in(name.rpartition(".")[2]).rest)
    return bool(re.fullmatch(f"(?:{options})s?(?:ids?|names?|idx|index|no|nr|number|num)?", said))


def is_group_name(name: str) -> bool:
    return any(is_called(name, options) for options in GROUP_NAMES)


def is_emnist(path: Path) -> bool:
    """EMNIST stores its pictures transposed, and only its files' names tell it from MNIST."""
    return path.name.lower().startswith("emnist")
