import gr_fhadv
from gr_fhadv.attacks import StreamSettings
from gr_fhadv.evaluation import OverAirSweep, Runner


def test_a_sweep_prepares_a_set_for_a_model_that_has_none():
    model = gr_fhadv.load_model("compact-hardened")
    sweep = OverAirSweep([model], [StreamSettings("prepared")], bursts=1, trials=1, patterns=1, prepare_steps=3)
    (row,) = (row for row in sweep.run(Runner()) if (row["attack"], row["class"]) == ("prepared", "all"))
    assert (row["bursts"], row["bursts_to_generator"], row["bursts_lost"]) == (4, 0, 0)
    assert -11 < row["psr_db"] <= -10
