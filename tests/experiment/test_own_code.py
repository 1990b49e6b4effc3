"""A recipe's own networks, corpus scripts and stages."""

import pkgutil

import pytest
from broken_runs import TINY, Running
from support import config_of, copy_recipe, run_sh, run_stages, run_through
from test_freshness import run
from torch.utils.data import DataLoader

from frametk import parts
from frametk.errors import UserError
from frametk.experiment.experiment import Job
from frametk.training import batches

WIDE = """
from frametk.models.convnet import ConvNet

from {package}.sizes import FACTOR


class Wide(ConvNet):
    def __init__(self, shape, channels: int, **others):
        super().__init__(shape, channels=FACTOR * channels, **others)
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_network(folder):
    write(folder / "wide.py", WIDE.format(package=folder.name))
    write(folder / "sizes.py", "FACTOR = 1\n")
    return f"events.model._target_={folder.name}.wide.Wide"


@pytest.fixture
def recipe(tmp_path):
    return copy_recipe("events", tmp_path)


def add_stages(recipe, lines, before="run_stages"):
    write(recipe / "run.sh", (recipe / "run.sh").read_text().replace(before, f"{lines}\n{before}"))


@pytest.mark.parametrize("package", ["local", "mine"])
def test_editing_a_network_or_what_it_imports_makes_it_stale(recipe, frametk, monkeypatch, package):
    root = recipe if package == "local" else recipe.parent / "code"
    target = write_network(root / package)
    monkeypatch.syspath_prepend(recipe.parent / "code")
    run(recipe, target)
    write(root / package / "unrelated.py", "")
    assert run(recipe) == []
    write(root / package / "sizes.py", "FACTOR = 2\n")
    status = frametk("status", cwd=recipe).out
    assert "4 labels     done" in status
    assert f"6 frames     stale (the code in {package}/sizes.py changed)" in status


def test_what_a_corpus_script_imports_counts_and_can_be_imported(recipe, frametk):
    write(
        recipe / "local/mine.py",
        "from local.helper import make\n\ndef download(folder, downloads, **_): make(folder)\n",
    )
    write(recipe / "local/helper.py", "def make(folder): (folder / 'made').touch()\n")
    run_through(frametk, recipe, [0], "corpus.script=mine")
    assert (recipe / "exp/default/stages/download/made").exists()
    write(recipe / "local/helper.py", "")
    assert "download   stale (the code in local/helper.py changed)" in frametk("status", cwd=recipe).out


@pytest.mark.parametrize(
    ("name", "option", "message"),
    [
        (
            "meetings",
            "colour=red",
            "Unknown setting 'corpus.options.colour'. local/meetings.py takes no options.",
        ),
        ("meetings", "url=a", "takes no options"),
        ("meetings", "channel=1", "Did you mean 'corpus.channel'?"),
        ("ami", "microfone=distant", "Did you mean 'corpus.options.microphone'?"),
    ],
)
def test_an_option_that_the_corpus_script_does_not_take_is_refused(tmp_path, frametk, name, option, message):
    done = run_stages(frametk, copy_recipe(name, tmp_path), [0], f"+corpus.options.{option}")
    assert done.status == 1 and message in done.log


def test_a_recipe_can_change_its_script_and_leave_the_former_ones_options(recipe):
    assert run(recipe, "corpus.script=meetings", stages=[0]) == ["download"]
    write(recipe / "conf/config.yaml", (recipe / "conf/config.yaml").read_text() + "    colour: red\n")
    with pytest.raises(UserError, match=r"corpus\.options\.colour"):
        run(recipe)


@pytest.mark.parametrize(
    ("use", "takes_any"),
    [
        ("reading.options['a']", False),
        ("reading.options.get('a', 1)", False),
        ("dict(reading.options)", True),
    ],
)
def test_options_that_prepare_reads_are_taken(recipe, use, takes_any):
    write(
        recipe / "local/events.py",
        f"def download(a, b, synthetic_clips): ...\ndef prepare(_, reading): {use}\n",
    )
    assert run(recipe, "+corpus.options.a=1", stages=[0]) == ["download"]
    if takes_any:
        assert run(recipe, "+corpus.options.b=1", stages=[0]) == ["download"]
    else:
        with pytest.raises(UserError, match="takes a, synthetic_clips"):
            run(recipe, "+corpus.options.b=1", stages=[0])


def test_the_arguments_of_a_recipes_own_class_are_checked(recipe, frametk):
    done = frametk(
        "check", "--stages", 0, write_network(recipe / "local"), "events.model.channels=a", cwd=recipe
    )
    assert "events.model.channels is 'a', but must be a whole number" in done.err


@pytest.mark.parametrize(
    ("executor", "start"),
    [("local", "fork"), ("local", "spawn"), pytest.param("submitit_local", None, marks=pytest.mark.slow)],
)
def test_workers_import_the_recipes_code(tmp_path, monkeypatch, executor, start):
    monkeypatch.setattr("frametk.experiment.executors._START_METHOD", start)
    write(tmp_path / "local/box.py", "class Box:\n    def __init__(self, number): self.twice = 2 * number\n")
    job = Job(config_of("demo", "runtime.jobs=2", f"runtime.executor={executor}"), {}, tmp_path, tmp_path)
    with parts.code_of(tmp_path):
        boxes = list(job.map(pkgutil.resolve_name("local.box.Box"), [1, 2], ""))
    assert [box.twice for box in boxes] == [2, 4]


@pytest.mark.slow
def test_spawned_batch_workers_import_the_recipes_code(tmp_path, monkeypatch):
    write(tmp_path / "local/ones.py", "import torch\ndef batch(rng): return {'inputs': torch.ones(2)}\n")
    monkeypatch.setattr(
        batches,
        "DataLoader",
        lambda *own, **named: DataLoader(*own, **named | {"multiprocessing_context": "spawn"}),
    )
    with parts.code_of(tmp_path):
        made = batches.Batches(pkgutil.resolve_name("local.ones.batch"), 0, range(2), [0]).stream(1, 1)
        assert [batch["inputs"].tolist() for batch in made] == [[1, 1]] * 2


@pytest.mark.slow
def test_a_recipes_own_network_trains_under_torchrun(recipe):
    target = write_network(recipe / "local")
    run_sh(recipe, "--stop-stage", 8, *TINY["events"], target, "runtime.processes=2", "accumulation=2")
    assert "local.wide.Wide" in (recipe / "exp/default/stages/frames/model/network.json").read_text()


def test_own_stages_run_in_their_place_with_the_folder_and_config_until_one_fails(recipe):
    run(recipe, "name=mine", "seed=7")
    write(recipe / "local/early.sh", 'grep "^seed" "$2" > "$1/notes"')
    write(recipe / "local/status.py", "STATUS = 5")
    write(
        recipe / "local/late.py",
        "import sys\nfrom local.status import STATUS\nprint(sys.argv[1])\nsys.exit(STATUS)",
    )
    write(recipe / "local/never.sh", "touch never")
    write(recipe / "exp/mine/RESULTS.md", "the results")
    add_stages(recipe, 'stage 2 early "a note"', before="stage 3 ")
    add_stages(recipe, 'stage 11 late "it fails"\nstage 120 never')
    done = run_sh(recipe, "name=mine", check=False)
    assert (recipe / "exp/mine/notes").read_text() == "seed: 7\n"
    assert (done.returncode, done.stdout.split("\n")[:2]) == (5, ["the results", str(recipe / "exp/mine")])
    assert done.stderr.index("Stage 2: early") < done.stderr.index("Stage 3: features")
    assert "--stage 11" in done.stderr and not (recipe / "never").exists()


def test_own_stages_run_in_a_sweep(recipe):
    for seed in (1, 2):
        run(recipe, f"name=seed_{seed}", f"seed={seed}")
        (recipe / f"exp/seed_{seed}/results.json").resolve().unlink()
        (recipe / f"exp/seed_{seed}/stages/score/results.json").unlink()
    write(recipe / "local/note.sh", 'grep "^seed" "$2" >> notes')
    add_stages(recipe, "stage 11 note")
    run_sh(recipe, "-m", "seed=1,2")
    assert (recipe / "notes").read_text() == "seed: 1\nseed: 2\n"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [("stage 11 absent", 1, "local/absent.sh"), ("stage 9 mine", 2, "a free one")],
)
def test_a_stage_that_cannot_run_is_refused_before_any_work(recipe, line, status, message):
    add_stages(recipe, line)
    done = run_sh(recipe, check=False)
    assert done.returncode == status and message in done.stderr and not (recipe / "store").exists()


@pytest.mark.slow
def test_a_run_keeps_its_settings_and_a_second_one_waits(recipe):
    """The first is held in a stage of its own, while the second starts and conf/ is edited."""
    write(recipe / "run.sh", (recipe / "run.sh").read_text().split("stage 0")[0])
    with (recipe / "run.sh").open("a") as script:
        script.write('stage 11 hold\nstage 0 download\nstage 12 note\nrun_stages "$@"\n')
    write(recipe / "local/hold.sh", "touch held; while [ ! -e go ]; do sleep 0.01; done")
    write(recipe / "local/note.sh", 'echo $(grep -E "^  (threshold|min_confidence):" "$2") >> notes')
    with Running(recipe, "corpus.options.synthetic_clips=1", "detect.threshold=0.1") as first:
        first.wait_until((recipe / "held").exists)
        with Running(recipe, "detect.threshold=0.2") as second:
            second.wait_until(lambda: "is running already; waiting" in second.log)
            with (recipe / "conf/config.yaml").open("a") as file:
                file.write("detect: {min_confidence: 0.5}\n")
            (recipe / "go").touch()
            first.finish()
            second.finish()
    assert (recipe / "notes").read_text() == "".join(
        f"threshold: {own} min_confidence: null\n" for own in (0.1, 0.2)
    )
