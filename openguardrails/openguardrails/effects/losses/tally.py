"""Sort what would be lost into what a copy covers, and what a person must be asked about."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from openguardrails.contract import limits
from openguardrails.contract.effects import Effect
from openguardrails.contract.losses import Cause, Concern, Losses, LostFile
from openguardrails.effects.losses import worth
from openguardrails.effects.losses.survey import Found, Survey, Unpushed, Unreadable, Unsaved

_SNIFFED_FILES = 200


class Tally:
    def __init__(self, survey: Survey, altered: Collection[str]) -> None:
        """The action may write to the `altered` files before it deletes them."""
        self._survey, self._altered = survey, altered
        self.concerns: list[Concern] = []
        self._files: dict[str, bool] = {}  # whether each is rewritten in place
        self._asked_about: set[str] = set()
        self._loose: dict[Effect, list[Unsaved]] = {}  # named one by one, and harmless while they are few
        self._sniffs_left = _SNIFFED_FILES

    def copy(self, found: Iterable[Found], *, in_place: bool) -> None:
        for one in found:
            if isinstance(one, Unsaved):
                self._files[one.path] = in_place or self._files.get(one.path, one.path in self._altered)

    def weigh(self, effect: Effect, found: Sequence[Found], cause: Cause | None) -> None:
        """With a `cause`, a single file that matters is worth a question."""
        files = {one.path: one for one in found if isinstance(one, Unsaved)}
        data = {one.path: one for one in self._data_among(files.values())}
        work = [one for path, one in files.items() if not (one.is_minor or path in data)]
        earlier_concerns = len(self.concerns)
        if subjects := tuple(
            subject for one in found if isinstance(one, Unpushed) for subject in one.subjects
        ):
            self.concerns.append(Concern((effect,), "commits", subjects))
        if closed := tuple(one.path for one in found if isinstance(one, Unreadable)):
            self.concerns.append(Concern((effect,), "unreadable", closed))
        self._ask([effect], "data", list(data.values()))
        if cause:
            self._ask([effect], cause, work)
        elif work:
            self._loose[effect] = work
        if len(self.concerns) > earlier_concerns:
            self._asked_about.update(files)

    def losses(self, in_case: Iterable[str]) -> Losses:
        """No verdict relies on a copy of the files that are kept `in_case`."""
        batch = {one.path: one for some in self._loose.values() for one in some}
        self._ask(self._loose, "files", list(batch.values()), tolerated=limits.FEW_FILES)
        files = dict.fromkeys(in_case, True) | self._files
        return Losses(
            tuple(map(LostFile._make, files.items())),
            tuple(self.concerns),
            relies_on_copy=not self._asked_about.issuperset(self._files),
        )

    def _data_among(self, files: Collection[Unsaved]) -> Iterator[Unsaved]:
        names = [worth.name_of(one.path) for one in files]
        telling = worth.may_be_data(names) if len(names) > self._sniffs_left else ()
        for one, name in zip(files, names, strict=True):
            if (
                (self._sniffs_left > 0 or name in telling)
                and not one.is_probably_own
                and self._is_data(one.path)
            ):
                yield one

    def _is_data(self, path: str) -> bool:
        if worth.is_throwaway(worth.name_of(path)):
            return False
        self._sniffs_left -= 1
        return worth.is_named_like_data(path) or (self._sniffs_left >= 0 and worth.holds_data(path))

    def _ask(
        self, effects: Iterable[Effect], cause: Cause, files: Sequence[Unsaved], *, tolerated: int = 0
    ) -> None:
        if len(files) > tolerated:
            files = self._survey.without_familiar(files)
        if len(files) > tolerated:
            paths, standings = sorted(one.path for one in files), frozenset(one.standing for one in files)
            self.concerns.append(Concern(tuple(effects), cause, tuple(paths), standings))
            self._asked_about.update(paths)
