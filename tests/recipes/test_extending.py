"""The examples of docs/extending.md, as they stand there, in a recipe that an installed wheel copied."""

import json
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest
import yaml
from installed import install_wheel
from support import ROOT

PAGE = (ROOT / "docs/extending.md").read_text()
FILES = dict(re.findall(r"```\w+\n# ((?:local|conf)/\S+)\n(.*?)```", PAGE, re.DOTALL))
RUNS = [
    shlex.split(line, comments=True)[1:] for line in re.findall(r"^\./run\.sh name=.*", PAGE, re.MULTILINE)
]
OVERRIDES = {name.removeprefix("name="): rest for name, *rest in RUNS}
TRAINING = {"train": {"steps": 4, "batch_size": 4, "chunk_seconds": 2.0, "evaluations": 1}}
MEETINGS = {f"{split}_meetings": 2 for split in ("train", "held_out", "dev", "test")} | {
    "meeting_seconds": 12
}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    """The page's files in a copy of the demo, shrunk, whose experiment `default` has run."""
    home = tmp_path_factory.mktemp("extending")
    run, recipe = install_wheel(home), home / "mine"
    run("frametk", "new-recipe", "mine", "--from", "demo")
    for name, text in FILES.items():
        (recipe / name).parent.mkdir(parents=True, exist_ok=True)
        (recipe / name).write_text(text)
    stage = re.search(r"^stage 11 .*\n", PAGE, re.MULTILINE)[0]
    (recipe / "run.sh").write_text(
        re.sub(r"stage 10 .*\n", rf"\g<0>{stage}", (recipe / "run.sh").read_text())
    )
    config = yaml.safe_load((recipe / "conf/config.yaml").read_text())
    config["corpus"]["options"]["sentences_per_voice"] = 1
    config["simulate"] |= MEETINGS
    for model in ("speaker", "osd", "sond"):
        config[model] |= TRAINING
    (recipe / "conf/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    run("./run.sh", cwd=recipe)

    speech = shutil.copytree(recipe / "exp/default/stages/download", home / "speech")
    files = sorted(file.relative_to(speech) for file in speech.rglob("*.wav"))
    rows = [{"audio": str(file), "speaker": file.parts[1], "split": file.parts[0]} for file in files]
    (speech / "manifest.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def experiment(name, *overrides):
        log = run("./run.sh", f"name={name}", *overrides, cwd=recipe).stderr
        trained = set(re.findall(r"Stage \d: (speaker|frames|sond|decode)\n", log))
        compared = run("frametk", "compare", "default", name, cwd=recipe).stdout
        return SimpleNamespace(folder=recipe / "exp" / name, trained=trained, compared=compared)

    return SimpleNamespace(run=run, recipe=recipe, home=home, experiment=experiment, audio=speech / files[0])


@pytest.mark.slow
def test_all_the_parts_together_train_pack_and_run_without_the_recipe(mine):
    assert len(OVERRIDES) == 5
    # With its own seed, it trains nothing that the test of each part expects to see trained.
    done = mine.experiment("all", "seed=1", *(override for own in OVERRIDES.values() for override in own))
    assert re.search(r"DER.*\d+\.\d+.*\d+\.\d+", done.compared)
    config = yaml.safe_load((done.folder / "config.yaml").read_text())
    assert (config["corpus"]["script"], config["osd"]["criterion"]["gamma"]) == ("manifest", 2)
    assert config["osd"]["optim"]["schedule"]["T_max"] == 4

    model = shutil.copytree(done.folder / "model", mine.home / "sent")
    assert {file.name for file in model.glob("local/*.py")} == {"tdnn.py", "linkage.py", "spectrum.py"}
    assert "--trust-code" in mine.run("frametk", "diarize", model, mine.audio, status=1).stderr
    (mine.home / "all.rttm").write_text(f"SPEAKER {mine.audio.stem} 1 0 1 <NA> <NA> a <NA> <NA>\n")
    options = "--trust-code", "--speech", "all.rttm", "--num-speakers", "1"
    (line,) = mine.run("frametk", "diarize", model, mine.audio, *options).stdout.splitlines()
    assert float(line.split()[4]) == pytest.approx(1, abs=0.05)


@pytest.mark.slow
def test_the_added_stage_ran(mine):
    experiment = mine.recipe / "exp/default"
    stated = sum(float(line.split()[2]) for line in (experiment / "talk_time.txt").read_text().splitlines())
    turns = (experiment / "stages/decode/sets/test/sond.rttm").read_text().splitlines()
    assert stated == pytest.approx(sum(float(line.split()[4]) for line in turns), abs=0.5) != 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "redone"),
    [
        ("tdnn", {"frames", "sond", "decode"}),
        ("spectrum", {"frames", "sond", "decode"}),
        ("linkage", {"decode"}),
        ("focal", {"frames", "sond", "decode"}),
        ("manifest", {"speaker", "frames", "sond", "decode"}),
    ],
)
def test_each_part_alone_redoes_only_what_reads_it(mine, name, redone):
    done = mine.experiment(name, *OVERRIDES[name])
    assert done.trained == redone
    assert re.search(r"DER.*\d+\.\d+.*\d+\.\d+", done.compared)
