"""One set's ranking: which pairs count, their scores, and the statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np

from iqagl_plugin.data.datasets import RatedSet
from iqagl_plugin.data.pairs import Pair
from iqagl_plugin.data.splits import reference_hashes
from iqagl_plugin.evaluation.bootstrap import LEAST_REFERENCES, bootstrap
from iqagl_plugin.evaluation.scorer import Outcome, score_pairs
from iqagl_plugin.evaluation.statistics import Agreement, Values, agreement
from iqagl_plugin.leaderboard.config import BoardConfig
from iqagl_plugin.leaderboard.contestants import Contestant
from iqagl_plugin.toolbox.peers import TRAINED_ON

_FIGURES = ("srcc", "krcc", "plcc", "plcc_fitted", "rmse_fitted")


@dataclass(frozen=True)
class Standing:
    """One metric on one set."""

    metric: str
    figures: Agreement
    notes: list[str]
    milliseconds: float | None = None
    interval: tuple[float, float] | None = None
    by_distortion: dict[str, float | None] | None = None
    scores: Values | None = None
    """On the board's pairs, turned so that higher is better. None for several checkpoints."""
    lower_better: bool = False


@dataclass(frozen=True)
class Board:
    """The standings on a set, best first."""

    rated: RatedSet
    """With only the pairs that are ranked."""
    references: int
    notes: list[str]
    standings: list[Standing]
    p_values: dict[tuple[str, str], float]
    outcomes: dict[str, list[tuple[Pair, Outcome]]]

    @property
    def title(self) -> str:
        """The set's name, and whether it is a sample or rebuilt."""
        return self.rated.name + (f" ({self.rated.caveat})" if self.rated.caveat else "")


def direction(lower_better: bool) -> int:
    """The factor that turns values so that higher is better, and turns them back."""
    return -1 if lower_better else 1


def upright(rated: RatedSet, pairs: Sequence[Pair]) -> Values:
    """The ratings, turned so that higher is better."""
    return np.array([pair.score for pair in pairs]) * direction(rated.lower_better)


def rank_set(
    rated: RatedSet, contestants: Sequence[Contestant], config: BoardConfig, store: Path
) -> Board:
    """Score and rank. All metrics get the same pairs, except checkpoints of several splits."""
    hashes = reference_hashes(rated.pairs)
    present, notes = set(hashes.values()), []
    single = [p for c in contestants if len(c.judges) == 1 for p in c.provenance.values()]
    seen = present & {reference for provenance in single for reference in provenance.seen}
    if seen:
        fate = "included, which favours those weights" if config.include_seen else "left out"
        notes.append(
            f"{len(seen)} of {len(present)} references were used to train or select weights on "
            f"this board, and are {fate}."
        )
    common = present if config.include_seen else present - seen
    allowed = {name: common for contestant in contestants for name in contestant.judges}
    for contestant in (c for c in contestants if len(c.judges) > 1):
        for name, provenance in contestant.provenance.items():
            if present & provenance.seen:
                allowed[name] = present & set(provenance.held_out)
    judges = {name: judge for c in contestants for name, judge in c.judges.items()}
    results = score_pairs(
        rated.pairs, judges, store, lambda name, pair: hashes[pair.reference] in allowed[name]
    )
    outcomes = {
        name: [
            (pair, outcome)
            for pair, outcome in zip(rated.pairs, found, strict=True)
            if hashes[pair.reference] in allowed[name]
        ]
        for name, found in results.items()
    }
    ranked = replace(rated, pairs=[p for p in rated.pairs if hashes[p.reference] in common])
    standings = [_standing(contestant, ranked, outcomes) for contestant in contestants]
    standings.sort(key=lambda s: 2 if s.figures.srcc is None else -s.figures.srcc)
    usable = {s.metric: s.scores for s in standings if s.scores is not None}
    owners = [hashes[pair.reference] for pair in ranked.pairs]
    found = bootstrap(usable, upright(ranked, ranked.pairs), owners, config.resamples)
    if len(common) < LEAST_REFERENCES:
        notes.append(
            f"Intervals and significance need {LEAST_REFERENCES} references; {len(common)} are "
            "too few."
        )
    if found:
        standings = [replace(s, interval=found.intervals.get(s.metric)) for s in standings]
    return Board(ranked, len(common), notes, standings, found.p_values if found else {}, outcomes)


def _standing(
    contestant: Contestant, rated: RatedSet, outcomes: dict[str, list[tuple[Pair, Outcome]]]
) -> Standing:
    title, sign = contestant.entry.title, direction(contestant.lower_better)
    if contestant.unavailable:
        return Standing(title, Agreement(0), [f"unavailable ({contestant.unavailable})"])
    runs = [outcomes[name] for name in contestant.judges]
    scores = [sign * np.array([outcome.score for _, outcome in run]) for run in runs]
    ratings = [upright(rated, [pair for pair, _ in run]) for run in runs]
    each = [agreement(x, y) for x, y in zip(scores, ratings, strict=True)]
    notes = list(dict.fromkeys(figures.problem for figures in each if figures.problem))
    notes += [outcome.error for run in runs for _, outcome in run if outcome.error][:1]
    if TRAINED_ON.get(contestant.entry.name) == rated.name:
        notes.append("trained on this set")
    seconds = [outcome.seconds for run in runs for _, outcome in run if outcome.error is None]
    milliseconds = 1000 * float(np.mean(seconds)) if seconds else None
    if len(runs) > 1:
        return Standing(title, _median(each, notes), notes, milliseconds)
    if each[0].srcc is None:
        return Standing(title, each[0], notes, milliseconds)
    kinds = np.array([pair.distortion or "" for pair in rated.pairs])
    by_distortion = {
        str(kind): agreement(scores[0][kinds == kind], ratings[0][kinds == kind], fit=False).srcc
        for kind in np.unique(kinds)
        if kind
    }
    return Standing(
        title, each[0], notes, milliseconds, None, by_distortion, scores[0], contestant.lower_better
    )


def _median(each: list[Agreement], notes: list[str]) -> Agreement:
    """The median of each figure that every checkpoint has. The spread goes into `notes`."""
    columns = {name: [getattr(figures, name) for figures in each] for name in _FIGURES}
    medians = {name: median(values) for name, values in columns.items() if None not in values}
    if "srcc" in medians:
        notes.append(
            f"median of {len(each)} checkpoints, each on its own test split if it was trained on "
            f"this set; SRCC {min(columns['srcc']):.4f} to {max(columns['srcc']):.4f}"
        )
    return Agreement(int(median(figures.n for figures in each)), **medians)
