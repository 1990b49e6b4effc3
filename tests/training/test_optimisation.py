"""Optimisers, schedules and per-part learning rates from the config, against plain torch."""

import copy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import config_of
from torch import nn
from torch.optim import lr_scheduler
from toy import CONFIG, Regression, train

from frametk import parts
from frametk.errors import UserError
from frametk.models.network import Shape, build_network
from frametk.training.optimizer import Optimisation
from frametk.workflows.steps.training import check_training

SGD = {"_target_": "torch.optim.SGD", "momentum": 0.9}
OWN_CODE = """
import numpy as np
import torch

class Jumpy(torch.optim.lr_scheduler.LRScheduler):
    def __init__(self, optimizer, spread):
        self.draw = lambda rng=np.random.default_rng(0): np.exp(rng.normal(0, spread))
        super().__init__(optimizer)

    def get_lr(self):
        return [group["lr"] * self.draw() for group in self.optimizer.param_groups]
"""


def schedule(name, **arguments):
    return {"_target_": f"torch.optim.lr_scheduler.{name}", **arguments}


def rates(steps=10, errors=(), **optim):
    """How far plain SGD moves a weight whose gradient is 1, at each step."""
    optim = {"optimizer": SGD | {"momentum": 0}, "weight_decay": 0, "warmup_share": 0} | optim
    settings = replace(
        CONFIG.osd, optim=replace(CONFIG.osd.optim, **optim), train=replace(CONFIG.osd.train, steps=steps)
    )
    layer, moves = nn.Linear(1, 1).double(), []
    optimisation = Optimisation("toy", settings, layer, layer)
    for step in range(1, steps + 1):
        before, layer.bias.grad = layer.bias.item(), torch.ones_like(layer.bias)
        optimisation.update(step)
        optimisation.advance()
        if errors:
            optimisation.advance(errors[step - 1])
        moves.append(before - layer.bias.item())
    return moves


def test_by_default_the_rate_warms_up_and_decays():
    assert rates(lr=9, warmup_share=0.2) == pytest.approx([4.5, 9, 8, 7, 6, 5, 4, 3, 2, 1])


def test_the_warm_up_and_a_parts_share_multiply_any_schedule():
    cosine = (1 + np.cos(np.pi * np.arange(10) / 10)) / 2
    found = rates(
        lr=2, warmup_share=0.4, lr_shares={"bias": 3}, schedule=schedule("CosineAnnealingLR", T_max=10)
    )
    assert found == pytest.approx(6 * cosine * np.minimum(1, np.arange(1, 11) / 4))


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_plateau_on_dev_lowers_the_rate(mode):
    plateau = schedule("ReduceLROnPlateau", factor=0.5, patience=0, mode=mode)
    assert rates(5, [0.5, 0.4, 0.4, 0.3, 0.3], lr=1, schedule=plateau) == pytest.approx([1, 1, 1, 0.5, 0.5])


def test_sgd_with_one_cycle_gives_the_weights_of_a_plain_torch_loop(tmp_path):
    task = Regression(scripted=[1])
    task.module[2].p = 0
    oracle = copy.deepcopy(task)
    optim = {"optimizer": SGD, "schedule": schedule("OneCycleLR", total_steps=12), "warmup_share": 0}
    train(task, tmp_path, optim=optim | {"lr_shares": {"3": 0.25}}, lr_share=0.5, steps=12, evaluations=1)

    first, norm, _, last = oracle.module
    groups = [[first.weight], [first.bias, norm.weight, norm.bias], [last.weight], [last.bias]]
    decays = [CONFIG.osd.optim.weight_decay, 0] * 2
    sgd = torch.optim.SGD([{"params": g, "weight_decay": d} for g, d in zip(groups, decays, strict=True)])
    cycle = lr_scheduler.OneCycleLR(sgd, [0.015, 0.015, 0.00375, 0.00375], total_steps=12)
    for step in range(1, 13):
        sgd.zero_grad()
        oracle.loss(oracle.batch(np.random.default_rng([0, step, 0])))[0].backward()
        nn.utils.clip_grad_norm_(oracle.module.parameters(), CONFIG.osd.optim.clip_norm)
        sgd.step()
        cycle.step()
    torch.testing.assert_close(task.weights(), oracle.weights())


def test_a_share_of_0_freezes_weights_and_statistics_and_the_longest_prefix_counts(tmp_path):
    task = Regression()
    before = copy.deepcopy(task.module.state_dict())
    train(
        task, tmp_path, optim={"lr_shares": {"0.bias": 1, "0": 0, "1": 0, "3": {"bias": 0}}}, accumulation=3
    )
    changed = {name for name, value in task.module.state_dict().items() if not value.equal(before[name])}
    assert changed == {"0.bias", "3.weight"}


def test_freezing_all_that_the_loss_uses_is_refused(tmp_path):
    task = Regression()
    task.module.spare = nn.Parameter(torch.ones(1))
    with pytest.raises(UserError, match="freezes all that the toy loss depends on"):
        train(task, tmp_path, optim={"lr_shares": {"0": 0, "1": 0, "3": 0}})


class Weighted(Regression):
    """Its criterion has weights and statistics of its own."""

    def __init__(self, **options):
        super().__init__(**options)
        self.criterion = nn.BatchNorm1d(16)

    def loss(self, batch):
        return super().loss(batch)[0] + (
            self.criterion(batch["x"]) - self.module(batch["x"])
        ).square().mean(), {}


@pytest.mark.parametrize(
    "optim",
    [
        {"schedule": schedule("OneCycleLR", total_steps=40)},
        {"schedule": schedule("CosineAnnealingLR", T_max=40), "optimizer": SGD, "lr_shares": {"0": 0.5}},
        {"schedule": schedule("ReduceLROnPlateau", patience=0, threshold=0.99)},
        {"schedule": {"_target_": "local.jumpy.Jumpy", "spread": 0.1}},
    ],
)
def test_schedules_and_the_weights_of_a_loss_resume_exactly(tmp_path, optim):
    (tmp_path / "local").mkdir()
    (tmp_path / "local/jumpy.py").write_text(OWN_CODE)
    unbroken, resumed = Weighted(), Weighted()
    with parts.code_of(tmp_path):
        train(unbroken, tmp_path / "unbroken", optim=optim)
        with pytest.raises(KeyboardInterrupt):
            train(Weighted(fail_after=27), tmp_path / "broken", optim=optim)
        train(resumed, tmp_path / "broken", optim=optim)
    assert resumed.steps == 15
    assert torch.equal(resumed.seen[-1], unbroken.seen[-1])
    torch.testing.assert_close(
        resumed.criterion.state_dict(), unbroken.criterion.state_dict(), rtol=0, atol=0
    )
    assert (resumed.criterion.weight != 1).all()


def test_a_checkpoint_of_version_0_1_resumes_to_that_versions_weights(tmp_path):
    """That version made both files from this task: the checkpoint after step 25, and the weights after 40."""
    released, task = Path(__file__).parent / "released", Regression(scripted=[2, 1])
    task.module[0].bias = None  # its gradient is rounding error, which differs between processors
    shutil.copy(released / "checkpoint.pt", tmp_path)
    train(task, tmp_path)
    assert task.steps == 15
    np.testing.assert_allclose(task.weights(), np.load(released / "final_weights.npy"), atol=1e-5)


def check(name, *overrides):
    settings = getattr(config_of("demo", *overrides), name)
    check_training(name, settings, build_network(settings.model, Shape(16000, 1, 80, 3)))
    return settings


def test_the_command_line_names_the_parts():
    settings = check(
        "osd",
        "osd.optim.optimizer={_target_:torch.optim.Adam,betas:[0.8,0.9]}",
        "+osd.optim.schedule._target_=torch.optim.lr_scheduler.CosineAnnealingLR",
        "+osd.optim.schedule.T_max=${osd.train.steps}",
        "+osd.optim.lr_shares.stem.0=0",
        "osd.criterion={_target_:torch.nn.BCEWithLogitsLoss,pos_weight:[1,2,2]}",
    )
    assert settings.optim.schedule["T_max"] == 450


ONE_CYCLE, BCE = "_target_:torch.optim.lr_scheduler.OneCycleLR", "_target_:torch.nn.BCEWithLogitsLoss"
MISTAKES = {
    "osd.optim.optimizer={momentum:0.9}": r"optimizer\._target_ is missing",
    "osd.optim.optimizer={_target_:torch.optim.SDG}": "optimizer: Cannot import 'torch.optim.SDG'",
    "osd.optim.optimizer={_target_:torch.nn.Linear}": "not a subclass of torch.optim",
    "osd.optim.optimizer={_target_:torch.optim.SGD,momentun:1}": "'momentun'.*SGD takes lr, momentum",
    "osd.optim.optimizer={_target_:torch.optim.SGD,lr:1}": "set only osd.optim.lr",
    "osd.optim.optimizer={_target_:torch.optim.Rprop}": "Set osd.optim.weight_decay=0",
    "osd.optim.optimizer={_target_:torch.optim.SparseAdam} osd.optim.weight_decay=0": "dense gradients",
    f"osd.optim.schedule={{{ONE_CYCLE},total_steps:100}}": "must last for 450 steps",
    f"osd.optim.schedule={{{ONE_CYCLE},total_steps:450,max_lr:1}}": "set only osd.optim.lr",
    "osd.optim.lr_shares={ste:0}": "'ste'. Choose from stem, stem.0, stem.1, body",
    "osd.optim.lr_shares={stem:-1}": "at least 0",
    "osd.optim.lr_shares={stem:0,body:0,head:0}": "freezes the whole network",
    "osd.criterion={_target_:torch.nn.CrossEntropyLoss}": "it is for a softmax",
    f"osd.criterion={{{BCE},reduction:none}}": "must give one number",
    f"osd.criterion={{{BCE},pos_weight:[1,2]}}": r"\(rows, 3\) logits",
    f"osd.criterion={{{BCE},pos_weight:3}} osd.loss.pos_weight=2": "set only osd.loss.pos_weight",
    "osd.criterion={_target_:torch.nn.MSELoss} osd.loss.balance=class_weights": "Set osd.loss.balance=none",
    f"sond.criterion={{{BCE}}}": "class numbers",
    "sond.spec_augment={colour:0.1}": "this SOND sees none",
}


@pytest.mark.parametrize("overrides", MISTAKES)
def test_a_mistake_gets_one_line_that_names_its_key(overrides):
    with pytest.raises(UserError, match=MISTAKES[overrides]) as refusal:
        check(overrides.partition(".")[0], *overrides.split())
    assert str(refusal.value).startswith(overrides.partition("=")[0]) and "\n" not in str(refusal.value)
