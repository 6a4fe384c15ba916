from gr_fhadv.attacks.problem import mean_logits

__all__ = ["mean_logits"]
