"""Models and results that users hand over, damaged at random: each works, or is refused with the file's name."""

import contextlib
import json

import numpy as np
import pytest
import yaml
from faults.test_fuzzed_files import altered, mutated
from funasr_models import write_models
from known_errors import DEAF_TO_OVERLAP, run_stage_9
from support import RATE, ROOT
from untrained import bursts, pack_diarizer, pack_events, pack_speakers

from frametk import UserError, load
from frametk.files import read_json
from frametk.packing.funasr import import_funasr
from frametk.report.comparison import Run, compare, comparison_sections
from frametk.report.render import as_markdown
from frametk.report.results import read_results
from frametk.report.sweep_table import SweepRow, means_section, sweep_section
from frametk.workflows.steps.score import score_events

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SOUND = bursts(1)


def fuzz(file, damaged, use, count):
    """`damaged` gives the file's content for a seed."""
    refused, faults = 0, []
    for seed in range(count):
        file.write_bytes(damaged(seed))
        try:
            use()
        except UserError as error:
            refused += 1
            if file.name not in str(error) or "\n" in str(error):
                faults.append((seed, str(error)[-200:]))
        except Exception as error:
            faults.append((seed, repr(error)[:200]))
    assert not faults and refused, "\n".join(map(str, faults))


def altering(tree, dump=json.dumps):
    return lambda seed: dump(altered(tree, np.random.default_rng(seed))).encode()


def without_checksums(folder):
    """As a user leaves a model after an edit. Returns its model.json."""
    manifest = read_json(folder / "model.json") | {"files": {}}
    del manifest["checksum"]
    (folder / "model.json").write_text(json.dumps(manifest))
    return manifest


RUNS = {
    pack_events: lambda model: model.detect(SOUND, RATE),
    pack_speakers: lambda model: json.dumps(model.identify(SOUND, RATE), allow_nan=False),
    pack_diarizer: lambda model: model.diarize(SOUND, RATE),
}


@pytest.mark.parametrize("pack", RUNS)
def test_an_edited_manifest(pack, tmp_path):
    manifest = without_checksums(pack(tmp_path))
    fuzz(tmp_path / "model.json", altering(manifest), lambda: RUNS[pack](load(tmp_path)), 80)


@pytest.mark.parametrize("name", ["frames/frames.json", "sond/sond.json"])
def test_the_edited_settings_of_a_network(name, tmp_path):
    without_checksums(pack_diarizer(tmp_path))
    fuzz(
        tmp_path / name, altering(read_json(tmp_path / name)), lambda: RUNS[pack_diarizer](load(tmp_path)), 60
    )


def test_damaged_profiles(tmp_path):
    without_checksums(pack_speakers(tmp_path))
    valid = (file := tmp_path / "profiles.safetensors").read_bytes()

    def damaged(seed):
        rng, data = np.random.default_rng(seed), bytearray(valid)
        data[rng.integers(len(data))] = rng.choice([0x7F, 0xFF, *b"12FI"])
        return data if seed % 3 else mutated(valid, seed)

    fuzz(file, damaged, lambda: RUNS[pack_speakers](load(tmp_path)), 100)


@pytest.mark.parametrize("task", ["events", "speakers"])
def test_altered_results_in_a_sweep_and_a_comparison(task, tmp_path, monkeypatch):
    monkeypatch.setattr("frametk.scoring.bootstrap.DRAWS", 10)
    file = run_stage_9(tmp_path, {"": DEAF_TO_OVERLAP}, step=score_events) / "results.json"
    valid = {key: own for key, own in read_json(file).items() if key not in ("training", "tuned", "protocol")}
    valid["task"] = task
    file.write_text(json.dumps(valid | {"provenance": {"config": {"seed": 1}}}))
    other, run = read_results(file), Run.of_experiment("other", file)

    def use():
        rows = [SweepRow("a", {"seed": "0"}, read_results(file)), SweepRow("b", {"seed": "1"}, other)]
        as_markdown([sweep_section(rows), means_section(rows)])
        own = Run.of_experiment("own", file)
        with contextlib.suppress(UserError):  # of results that are whole, but do not belong together
            as_markdown(comparison_sections(compare([own, run], [own])))

    fuzz(file, altering(valid | {"provenance": {"config": {"seed": 0}}}), use, 100)


@pytest.fixture
def published(tmp_path, monkeypatch):
    monkeypatch.setattr("frametk.packing.packed.PackedModel.save", lambda *_: None)
    shapes = read_json(ROOT / "tests/diarization/funasr_tiny.json")["shapes"]
    return write_models(tmp_path, shapes, tiny=True)


@pytest.mark.parametrize("name", ["sond.yaml", "sv.yaml"])
def test_damaged_settings_of_funasr(published, name):
    valid = (file := published / name).read_bytes()
    edited = altering(yaml.safe_load(valid), yaml.safe_dump)
    fuzz(
        file,
        lambda n: mutated(valid, n) if n % 2 else edited(n),
        lambda: import_funasr(published, published),
        60,
    )


# Nine levels of nine aliases each stand for 400 million values.
LAUGHS = "[&a0 [1], " + ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9)) + "]"


@pytest.mark.parametrize(
    "line",
    [
        f"frontend: {LAUGHS}",
        f"token_list: {LAUGHS}",
        "token_list: &a [*a]",
        "token_list: {2020-01-01: 1}",
        f"token_list: ['{'9' * 5000}']",
        "token_list: ['4294967295']\nmodel_conf: {max_spk_num: 32}",
        "decoder_conf: {fsmn_num_layers: 8000, filter_size: 31}",
        "encoder_conf: {pooling_type: window_shift, filters_in_block: [8000]}",
        f"encoder_conf: {{pooling_type: window_shift, layers_in_block: {[1] * 20}}}",
        "frontend_conf: {frame_length: 1, fs: 10}",
    ],
    ids=lambda line: line[:30],
)
def test_absurd_settings_of_funasr_are_refused_before_they_take_memory(published, line):
    with (published / "sond.yaml").open("a") as file:
        file.write(line)
    with pytest.raises(UserError, match=r"sond\.yaml"):
        import_funasr(published, published)
