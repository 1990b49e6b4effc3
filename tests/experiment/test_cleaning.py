"""`frametk clean`, on steps that only note that they ran."""

import copy
import shutil

import pytest
from support import copy_recipe
from test_freshness import run

from frametk.errors import UserError
from frametk.experiment import config
from frametk.experiment.experiment import Experiment
from frametk.experiment.store import lock_of

DERIVED = {"decode", "score", "pack"}


@pytest.fixture(scope="module", autouse=True)
def compose_once():
    """Hydra would take most of these tests' time, for the same few settings."""
    compose, composed = config._compose, {}

    def remembering(recipe, overrides):
        key = (recipe / "conf/config.yaml").read_text(), *overrides
        composed[key] = composed.get(key) or compose(recipe, overrides)
        return copy.deepcopy(composed[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(config, "_compose", remembering)
        yield


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """--force has left a trained model behind, and what was made from it."""
    recipe = copy_recipe("events", tmp_path_factory.mktemp("clean"))
    run(recipe, "seed=1")
    run(recipe, "seed=2", force=True)
    return recipe


@pytest.fixture
def recipe(template, tmp_path):
    return shutil.copytree(template, tmp_path / "events", symlinks=True)


@pytest.fixture
def removed(recipe, frametk):
    """Runs the command, and returns the steps whose folders went."""

    def clean(*options):
        before = set(recipe.glob("store/[!.]*"))
        done = frametk("clean", *options, cwd=recipe)
        assert done.status == 0, done.err
        return {folder.name.split("-")[0] for folder in before if not folder.exists()}

    return clean


def old(recipe, step):
    used = (recipe / "exp/default/stages" / step).resolve()
    return next(folder for folder in recipe.glob(f"store/{step}-*") if folder.name != used.name)


def test_it_shows_then_removes_data_and_models_only_when_told(recipe, frametk, removed):
    mine = [recipe / "downloads/a.tar", recipe / "store/notes/a.txt", recipe / "elsewhere/a.txt"]
    for file in mine:
        file.parent.mkdir()
        file.touch()
    (recipe / "store/features-0123456789ab").symlink_to(recipe / "elsewhere")
    shown = frametk("clean", cwd=recipe).out
    assert f"store/{old(recipe, 'decode').name}" in shown
    assert f"{old(recipe, 'frames').name}  a trained model; as in 'default', but seed: 2 -> 1" in shown
    assert removed("--models") == set()
    assert removed("--remove") == DERIVED
    assert removed("--remove", "--models") == {"frames"}
    assert all(file.exists() for file in (*mine, recipe / "exp/default/superseded/pack-1/model"))
    assert not list(recipe.glob("store/.*.removed"))
    assert run(recipe) == []


def test_what_an_experiment_was_made_of_stays_when_it_is_stale(recipe, removed):
    with (recipe / "conf/config.yaml").open("a") as file:
        file.write("labels: {method: majority}\n")
    for link in recipe.glob("exp/default/stages/*/"):  # as in a copy that kept no links
        link.unlink()
    assert removed("--remove", "--models") == DERIVED | {"frames"}
    assert len(list(recipe.glob("store/[!.]*"))) == 9


def test_a_training_stays_while_an_experiment_would_resume_it(recipe, removed):
    with pytest.raises(KeyboardInterrupt):
        run(recipe, "name=other", "seed=3", fail="frames")
    removed("--remove", "--models")
    (draft,) = recipe.glob("store/frames-*.partial")
    shutil.rmtree(recipe / "exp/other")
    assert removed("--remove") == set()
    assert removed("--remove", "--models") == {"frames"} and not draft.exists()


def test_steps_stay_that_a_list_points_into(recipe, removed):
    holders = (recipe / "exp/default/stages/features/train", old(recipe, "decode") / "sets/dev")
    for holder, step in zip(holders, ("decode", "pack"), strict=True):
        holder.mkdir(parents=True)
        (holder / "wav.scp").write_text(f"a {old(recipe, step)}/audio/a.wav\n")
    assert removed("--remove") == {"score"}


@pytest.mark.parametrize("own", [True, False])
def test_a_step_stays_that_a_setting_points_into(recipe, removed, own):
    user = recipe if own else copy_recipe("demo", recipe.parent)
    run(user, "name=user", f"corpus.dir={old(recipe, 'pack')}", stages=[0])
    assert removed("--remove") == {"decode", "score"}


def test_recipes_that_share_a_store_both_count(recipe, removed, tmp_path):
    other = copy_recipe("events", tmp_path / "far/away")
    store = (recipe / "store").rename(tmp_path / "scratch")
    for each in (recipe, other):
        (each / "store").symlink_to(store)
    run(other, "seed=1", "report.clips=false")
    assert removed("--remove", "--models") == {"score"}
    assert run(other) == run(recipe) == []


def test_an_experiment_behind_a_link_counts(recipe, removed, tmp_path):
    (recipe / "exp").symlink_to((recipe / "exp").rename(tmp_path / "results"))
    (recipe / "exp/default").symlink_to((recipe / "exp/default").rename(tmp_path / "moved"))
    assert removed("--remove", "--models") == DERIVED | {"frames"}
    assert run(recipe) == []


def lose_the_corpus(recipe):
    (recipe / "exp/default/experiment.json").write_text(
        '{"format_version": 1, "overrides": ["corpus.dir=gone"]}'
    )


@pytest.mark.parametrize(
    "spoil",
    [
        lambda recipe: (recipe / "exp/default/experiment.json").write_text("{"),
        lambda recipe: (recipe / "exp/default/stages/frames.json").write_text(""),
        lambda recipe: (recipe / "exp/unmounted").symlink_to("/no/such/disk"),
        lose_the_corpus,
    ],
)
def test_nothing_goes_if_an_experiment_cannot_be_read(recipe, frametk, spoil):
    spoil(recipe)
    before = set(recipe.glob("store/*"))
    done = frametk("clean", "--remove", "--models", cwd=recipe)
    assert done.status == 1 and str(recipe / "exp") in done.err
    assert set(recipe.glob("store/*")) == before


def test_nothing_goes_while_a_run_that_no_experiment_explains_is_building(recipe, frametk, removed):
    (recipe / "store/labels-0123456789ab.partial").mkdir()
    with lock_of(recipe / "store/labels-0123456789ab"):
        assert "A run is building" in frametk("clean", "--remove", cwd=recipe).err
    assert removed("--remove") == DERIVED | {"labels"}


def test_it_can_run_beside_an_experiment_s_own_build(recipe, removed):
    run(recipe, "name=other", "seed=3", stages=[0])
    planned = Experiment(recipe, ["name=other"], recipe).plan()["frames"]
    planned.build(lambda out: removed("--remove", "--models"))
    assert planned.done and len(list(recipe.glob("store/frames-*"))) == 2


def test_a_step_whose_input_went_meanwhile_is_not_done(recipe):
    steps = Experiment(recipe, ["seed=3"], recipe).plan()
    with pytest.raises(UserError, match=r"labels-\w+ was deleted"):
        steps["frames"].build(lambda out: shutil.rmtree(steps["labels"].folder))
    assert not steps["frames"].done


def test_a_stopped_removal_leaves_no_half_of_a_step(recipe, frametk, removed, monkeypatch):
    folder = old(recipe, "decode")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        frametk("clean", "--remove", cwd=recipe)
    assert not folder.exists() and list(recipe.glob("store/.*.removed"))
    assert removed("--remove") == set() and not list(recipe.glob("store/.*.removed"))
