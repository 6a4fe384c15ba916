import json

import pytest

from gr_fhadv import FhadvError
from gr_fhadv.evaluation.scoring import BurstScore, outcome, score_verdicts
from gr_fhadv.models import Verdict
from gr_fhadv.waveform.stream import Burst, BurstIndex

SAID = [0, 0, 1, "foreign", 1, 0, 1, "no signal", "foreign", "foreign", "not finite"]
VERDICTS = [
    Verdict(10 * n, 10, None, [0.5, 0.5], said) if isinstance(said, str) else Verdict(10 * n, 10, said, [0.5, 0.5])
    for n, said in enumerate(SAID)
]
BURSTS = [Burst(0, 45, 1), Burst(45, 35, 1), Burst(80, 30, 0)]


def test_only_filled_windows_count_and_no_reason_counts_as_wrong():
    score = score_verdicts(iter(VERDICTS), BURSTS, 2)
    assert score.totals == {"windows": 10, "right": 2, "wrong": 3, "no_signal": 1, "foreign": 3, "not_finite": 1}
    assert score.confusion_by_window == [[0, 0, 0, 2, 1], [3, 2, 1, 1, 0]]
    assert [outcome(verdict, BurstIndex(BURSTS)) for verdict in VERDICTS[1:5]] == ["wrong", "right", "foreign", None]


def test_the_truth_wins_a_tied_vote_and_a_burst_without_classes_is_not_outvoted():
    score = score_verdicts(VERDICTS, BURSTS, 2)
    stored = [BurstScore(*each) for each in json.loads(json.dumps(score.bursts))]
    assert [burst.outvoted for burst in stored] == [True, False, False]
    assert score.confusion_by_burst == [[0, 0, 0, 1, 0], [1, 1, 0, 0, 0]]


def test_a_true_class_that_the_model_lacks_is_refused():
    with pytest.raises(FhadvError, match="true class 2"):
        score_verdicts(VERDICTS, [Burst(0, 10, 2)], 2)
