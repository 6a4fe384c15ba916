"""How often the zoo's modulation classifiers are wrong after a channel, with each kind of perturbation."""

import torch

import gr_fhadv
from benchmarks.common import SEED, row
from benchmarks.zoo_models import modulated, trained
from gr_fhadv.attacks import BPNTJSMA, L2PGD, WindowChannel, WindowNoise

PSR_DB, SNR_DB, TRIALS = -15, 10, 4


def main() -> None:
    torch.set_num_threads(1)
    iq, labels = modulated(300, SEED, snr_db=None)
    for name, room in (("cnn", False), ("lstm", False), ("hardened", False), ("cnn", True)):
        model, air = gr_fhadv.as_model(trained(name)), {"over_air": True, "channel": WindowChannel(room=room)}
        attacks = {
            "noise": WindowNoise(psr_db=PSR_DB),
            "digital l2-pgd": L2PGD(psr_db=PSR_DB, early_stop=False, steps=24),
            "l2-pgd": L2PGD(psr_db=PSR_DB, **air),
            "bpnt-jsma": BPNTJSMA(psr_db=PSR_DB, **air),
        }
        sent = {"none": iq} | {method: attack(model, iq, labels).iq for method, attack in attacks.items()}
        wrong = []
        for method, windows in sent.items():
            heard = WindowChannel(SNR_DB, room=room).hear(windows.repeat(TRIALS, 1), SEED, 1.0, model.sample_rate)
            wrong.append(f"{method} {(model(heard).argmax(1) != labels.repeat(TRIALS)).float().mean():.0%}")
        row(f"{name}, {'room' if room else 'cable'}", "", ", ".join(wrong))


if __name__ == "__main__":
    main()
