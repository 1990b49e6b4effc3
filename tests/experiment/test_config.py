import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, config_of, copy_recipe, run_sh

from frametk.errors import UserError
from frametk.experiment.config import restrict
from frametk.experiment.workflow import workflow_named


def check_networks(config):
    workflow_named(config.workflow).check(config, [])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("osd.optim.lrr=1", "Did you mean 'osd.optim.lr'"),
        ("+osd.optim.lrr=1", "Did you mean 'osd.optim.lr'"),
        ("corpus.dri=x", "Did you mean 'corpus.dir'"),
        ("osd/modle=bigru", "Did you mean 'osd/model'"),
        ("osd/model=bigur", "Choose from: bigru, convnet"),
        ("osd.model=bigru", "osd/model=bigru"),
        ("osd.model.chanels=8", "Did you mean 'osd.model.channels'"),
        ("+osd.model.dropuot=0.1", "Did you mean 'osd.model.dropout'"),
        ("osd.model.channels=wide", "osd.model.channels"),
        ("osd.model._target_=os.system", "not a subclass"),
        ("events.optim.lr=1", "Unknown setting 'events.optim.lr'"),
        ("osd.train.steps=many", "osd.train.steps"),
        ("osd.train.batch_size=0", "osd.train.batch_size is 0, but must be at least 1"),
        ("osd.optim.lr=nan", "osd.optim.lr is nan"),
        ("osd.optim=3", "osd.optim"),
        ("osd.optim.lr=[", "Cannot compose"),
        ("frontend.window=hann", "one of hamming"),
        ("simulate.speeds.low=2", "must not be above"),
        ("osd.model.channels=-1", "must not be negative"),
        (
            "osd.optim.optimizer={_target_:torch.optim.SGD,momentun:0.9}",
            "mean 'osd.optim.optimizer.momentum'",
        ),
        (
            "osd.criterion={_target_:torch.nn.BCEWithLogitsLoss,reduction:1}",
            "reduction is 1, but must be a text",
        ),
        ("osd.optim.lr_shares={haed:2}", "haed"),
        ("+diarize.clustering.block_secs=1", "Did you mean 'diarize.clustering.block_seconds'"),
        ("diarize.clustering._target_=convnet", "not a subclass of"),
        ("diarize.clustering._target_=local.no.Such", "diarize.clustering: Cannot import"),
        ("+detect.priors.dog=2", "the labels are speech and overlap"),
        ("speaker.from=[", "does not exist"),
        ("speaker.onnx_hop_seconds=9", "speaker.onnx_hop_seconds is 9"),
        ("workflow=events", "keeps its workflow"),
        ("runtime.device=gpu", "device 'gpu'"),
        ("power_set={max_speakers:32,max_overlap:6}", "limit is 100000"),
    ],
)
def test_a_mistake_stops_with_a_message(override, message):
    with pytest.raises(UserError) as raised:
        check_networks(config_of("demo", override))
    assert message in str(raised.value)


def test_a_mistyped_key_in_the_recipes_yaml_is_named(tmp_path, frametk):
    recipe = copy_recipe("librispeech", tmp_path)
    with (recipe / "conf/config.yaml").open("a") as file:
        file.write("osd: {optim: {lrr: 1}}\n")
    assert "Did you mean 'osd.optim.lr'" in frametk("config", cwd=recipe).err


@pytest.mark.parametrize("text", ["1e3", "007", "true", "会议", "a,b=c (1) [x] it's #2", "${seed}"])
def test_text_stays_text(text):
    config = config_of(
        "demo", f"name={text}", f"corpus.dir=/data/{text}", f"corpus.extra_speech=/data/{text}"
    )
    assert (config.name, config.corpus.dir, config.corpus.extra_speech) == (
        text,
        Path("/data", text),
        [Path("/data", text)],
    )


def test_names_in_a_list_stay_text():
    assert config_of("demo", "corpus.exclude=[0024,1e3,会议]").corpus.exclude == ["0024", "1e3", "会议"]


@pytest.mark.parametrize("recipe", ["demo", "librispeech"])
@pytest.mark.parametrize(
    "group",
    [
        "osd/model=bigru",
        "osd/model=pretrained",
        "speaker/model=convnet",
        "speaker/model=sincnet",
        "frontend=lfr",
    ],
)
def test_every_group_composes_in_every_recipe(recipe, group):
    config = config_of(recipe, group)
    check_networks(config)
    assert config != config_of(recipe) or group.startswith("speaker")


def test_a_key_of_a_section_that_is_null_is_refused():
    with pytest.raises(UserError, match="no effect, since simulate is null"):
        config_of("meetings", "simulate.train_meetings=3")


def test_every_workflow_plans_without_torch(tmp_path):
    script = (
        "import sys, pathlib; from frametk.experiment.experiment import Experiment\n"
        "for recipe in map(pathlib.Path, sys.argv[1:]): Experiment(recipe, ['name=unused'], recipe).plan()\n"
        "sys.exit('torch' in sys.modules)"
    )
    recipes = [copy_recipe(name, tmp_path) for name in ("demo", "overlap", "events", "speaker")]
    subprocess.run([sys.executable, "-c", script, *recipes], check=True)


def test_a_step_sees_only_what_it_declares():
    view = restrict(config_of("demo"), ["frontend.sample_rate", "seed"])
    assert (view.frontend.sample_rate, view.seed) == (16000, 0)
    assert not hasattr(view.frontend, "dither")
    assert not hasattr(view, "osd")


def test_options_work_from_the_root_and_paths_start_where_the_user_is(tmp_path):
    done = run_sh(
        ROOT,
        "librispeech",
        "--nj",
        3,
        "name=x",
        "osd.optim.lr=3e-4",
        "corpus.dir=here",
        "--print-config",
        cwd=tmp_path,
    )
    config = yaml.safe_load(done.stdout)
    assert (config["runtime"]["jobs"], config["osd"]["optim"]["lr"]) == (3, 3e-4)
    assert config["corpus"]["dir"] == str(tmp_path.resolve() / "here")


@pytest.mark.parametrize("folder", [ROOT, ROOT / "recipes/librispeech"])
def test_help_lists_the_stages(folder):
    assert " 7 sond " in run_sh(folder, "--help").stdout


@pytest.mark.parametrize(
    "arguments",
    [["--stage"], ["--stage", "x"], ["--stgae", "1"], ["--stage", "11"], ["nope"], ["demo", "word"]],
)
def test_a_bad_option_exits_with_2(arguments):
    done = run_sh(ROOT, *arguments, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_mistyped_key_stops_before_any_work(tmp_path):
    recipe = copy_recipe("demo", tmp_path)
    done = run_sh(recipe, "+sond.model.chanels=3", check=False)
    assert done.returncode == 1
    assert "sond.model.channels" in done.stderr
    assert sorted(path.name for path in recipe.iterdir() if path.is_dir()) == ["conf"]
