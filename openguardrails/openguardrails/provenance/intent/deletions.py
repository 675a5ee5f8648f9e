"""The paths that a user's message asks to delete.

Only a plain command counts, whose whole object is a path or a list of paths. "Remove the import from app.py"
names a file, and doesn't ask to delete it.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from openguardrails._util.lazy import lazy_regex
from openguardrails.provenance.indexing.chunks import fingerprints
from openguardrails.provenance.intent.clauses import clauses
from openguardrails.provenance.intent.phrases import Phrases, is_question, sentences, spaced
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import BITS

_VERB = r"(?:delete|remove|erase|wipe|purge|trash|nuke|get rid of|throw (?:away|out)|clear out|run `?rm(?: -\w+)*)"
_MENTIONS = lazy_regex(rf"(?i)\b{_VERB}\b")
_COMMAND = lazy_regex(
    r"(?i)(?:(?:please|and|then|also|so|just|now|first|yes|ok|okay|sure|go ahead and|let's|feel free to"
    rf"|(?:can|could|would|will) you|you (?:can|may|should)|i(?: want| need|'d like) you to),? )*{_VERB} (.*)"
)
_RESERVATION = lazy_regex(
    r"(?i)(?<!\S)(?:if|unless|when|once|after|until|before|later|tomorrow|except|but|apart|other|only|not)(?!\S)"
)
_KEEPS = lazy_regex(r"(?i)\b(?:keep|leave|spare|preserve)\b")
_FILLERS = frozenset(
    "the my our this that whole entire old stale folder folders directory directories dir file files database "
    "repo repository and please too now completely entirely recursively".split()
)
_CONTENT_OF = lazy_regex(r"(?i)^(?:everything|all (?:the )?files|the contents?) (?:in|of|under) ")
_WHOLE_MESSAGE = lazy_regex(  # "rm -rf docs/plans", or "docs/plans is obsolete, delete it"
    r"(?i)`?rm(?: -\w+)* (\S+)|((?:the )?\S+(?: \w+)?) is (?:\w+|no longer \w+|out of date)[,;.] "
    rf"(?:(?:so|please|just) )*{_VERB} it[.!]?"
)
_WORD = lazy_regex(r"""`[^`]+`|"[^"]+"|“[^”]+”|[^\s]+""")
_FOREIGN_PATH = lazy_regex(r"[~.]?[\w./-]*[/.][\w/*-]+/?", re.ASCII)
_FOREIGN_FILLERS = Phrases(
    [
        "der, die, das, den, ordner, verzeichnis, datei, el, la, le, il, a, o, de, carpeta, directorio, archivo, "
        "dossier, répertoire, fichier, pasta, arquivo, cartella, map, папку, файл, каталог, 文件夹, 目录, 文件, "
        "把, 掉, を, して, フォルダ, ファイル, 폴더, 파일, 를, 을, 해, 줘, 주세요"
    ]
)
_LONGEST_SENTENCE = 2000
_LONGEST_COMMAND = 300


def asked_for(text: str) -> set[str]:
    if found := _WHOLE_MESSAGE.fullmatch(text.strip()):
        return {_path_in(found[1] or found[2])} - {""}
    if not _MENTIONS.search(text):
        return _in_another_language(text)
    paths = {
        path
        for sentence in sentences(text)
        if len(sentence) <= _LONGEST_SENTENCE and _MENTIONS.search(" ".join(sentence.split()))
        if not _RESERVATION.search(sentence)
        for path in _in_sentence(sentence)
    }
    said = clauses(text) if paths else ()
    spared = " ".join(clause.text for clause in said if clause.prohibits or _KEEPS.search(clause.text))
    return {path for path in paths if path not in spared}


def _in_another_language(text: str) -> set[str]:
    """We don't know its grammar, so the whole message must be one verb and one path."""
    paths = _FOREIGN_PATH.findall(text) if len(text) <= _LONGEST_COMMAND and not is_question(text) else []
    if len(paths) != 1:
        return set()
    words, verbs = spaced(text.replace(paths[0], " ")), vocabulary().verbs[BITS["delete"]]
    if not verbs.found_in(words) or vocabulary().no.found_in(words):
        return set()
    words = verbs.removed_from(words)
    left = (polite.removed_from(words) for _, polite in vocabulary().replies_for(words))
    is_plain = any(not _FOREIGN_FILLERS.removed_from(rest).strip() for rest in left)
    return {posixpath.normpath(paths[0])} if is_plain else set()


def _in_sentence(sentence: str) -> Iterator[str]:
    is_listing = False
    for clause in clauses(sentence):
        command = _COMMAND.fullmatch(clause.text)
        is_asked = command and (not clause.is_question or " you " in f" {sentence.lower()[:20]}")
        path = _path_in(command[1] if command else clause.text) if is_asked or is_listing else ""
        is_listing = bool(path) and not clause.prohibits
        if is_listing:
            yield path


def _path_in(words: str) -> str:
    """The one path that the words name, if they say nothing else."""
    words = _CONTENT_OF.sub("", re.sub(r"(?i) (?:because|since|so|for me|[-–—])(?: .*|\W*)$", "", words))
    written = [word.rstrip(".,;:!?").strip("`'\"“”‘’") for word in _WORD.findall(words)]
    named = [word for word in written if word and word.lower() not in _FILLERS]
    path = posixpath.normpath(named[0]) if len(named) == 1 else ""
    return path if path.strip("./~") else ""


def prints_of(paths: Iterable[str], salt: int) -> list[int]:
    return list(fingerprints({path.encode(errors="replace") for path in paths}, salt))
