"""AHC, spectral clustering and VBx, against independent calculations and on made-up voices."""

import itertools
import tracemalloc
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from support import RATE, config_of
from untrained import bursts, pack_diarizer

from frametk import UserError, load
from frametk.diarization.clustering.base import Segments, build_clusterer
from frametk.diarization.clustering.switching import with_clusterer
from frametk.diarization.clustering.vbx import estimates
from frametk.speaker.embedder import unit
from frametk.timeline import labels_of

each = pytest.mark.parametrize("name", ["ahc", "spectral", "vbx"])


def segments_of(embeddings):
    count = len(embeddings)
    return Segments(unit(embeddings).astype(np.float32), np.arange(float(count)), np.ones(count), 0.1)


def conversation(speakers, count, shared=0.0, size=64):
    """Turns of eight seconds. `shared` is the weight of a direction that all embeddings have."""
    random = np.random.default_rng(speakers)
    who, voices = np.arange(count) // 8 % speakers, random.normal(size=(speakers + 1, size))
    return segments_of(voices[who] + shared * voices[-1] + 0.8 * random.normal(size=(count, size))), who


def cluster(name, segments, fewest=1, most=None, **arguments):
    clusterer = build_clusterer({"_target_": name} | arguments)
    return clusterer(segments, clusterer.threshold, fewest, most)


@each
@pytest.mark.parametrize("speakers", [1, 2, 5])
@pytest.mark.parametrize("shared", [0, 5])
def test_the_usual_threshold_finds_the_voices_at_any_scale_of_cosines(name, speakers, shared):
    segments, who = conversation(speakers, 160, shared)
    assert adjusted_rand_score(who, cluster(name, segments)) == 1


@each
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 40), st.integers(1, 4), st.sampled_from([0, 0.3, 3]), st.integers(1, 30), st.data())
def test_the_count_is_within_its_bounds(name, count, voices, noise, fewest, data):
    most = data.draw(st.sampled_from([None, fewest, fewest + 2]))
    random = np.random.default_rng(count)
    embeddings = random.normal(size=(voices, 8))[random.integers(voices, size=count)]
    segments = segments_of(embeddings + noise * random.normal(size=(count, 8)))
    arguments = {"most_segments": data.draw(st.sampled_from([2, 10, 100]))}
    labels = cluster(name, segments, fewest, most, **arguments)
    assert labels.shape == (count,) and labels.min() >= 0
    assert min(fewest, count) <= len(set(labels)) <= (most or count)
    assert (labels == cluster(name, segments, fewest, most, **arguments)).all()


@each
def test_too_low_a_bound_joins_whole_voices(name):
    segments, who = conversation(4, 160)
    labels = cluster(name, segments, 3, 3)
    assert len(set(labels)) == 3
    assert len(set(zip(who, labels, strict=True))) == 4


@each
@pytest.mark.slow
def test_hours_take_little_memory(name):
    segments, who = conversation(6, 15_000)
    tracemalloc.start()
    labels = cluster(name, segments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(who, labels) == 1
    assert peak < 150e6  # all pairs' distances would take 900 MB


@pytest.mark.parametrize("method", ["average", "complete"])
def test_ahc_agrees_with_scikit_learn(method):
    segments = segments_of(np.random.default_rng(0).normal(size=(60, 5)))
    distance = np.mean(1 - (segments.embeddings[1:] * segments.embeddings[:-1]).sum(axis=1))
    peer = AgglomerativeClustering(None, metric="cosine", linkage=method, distance_threshold=0.7 * distance)
    ours = build_clusterer({"_target_": "ahc", "method": method, "least_speaker_seconds": 0})
    assert adjusted_rand_score(peer.fit_predict(segments.embeddings), ours(segments, 0.7, 1, None)) == 1
    assert peer.n_clusters_ > 3
    fixed = replace(ours, unit_distance=distance / 2)
    assert adjusted_rand_score(peer.labels_, fixed(segments, 1.4, 1, None)) == 1


def test_ahc_makes_no_speaker_of_a_cough():
    segments, _ = conversation(2, 64)
    segments.embeddings[20] = unit(np.ones(64))
    assert len(set(cluster("ahc", segments))) == 2
    assert len(set(cluster("ahc", segments, least_speaker_seconds=0))) == 3


def test_vbx_does_not_split_a_voice_because_it_goes_on_for_long():
    segments, _ = conversation(1, 3000)
    moods = np.random.default_rng(0).normal(size=(2, 64))[np.arange(3000) // 50 % 2]
    segments = segments_of(segments.embeddings + 0.15 * unit(moods))
    assert len(set(cluster("vbx", segments))) == 1
    assert len(set(cluster("vbx", segments, long_seconds=36000))) == 2


def by_every_path(x, phi, posteriors, priors, fa, fb, loop):
    """An iteration from the model's definition: x = V y + noise, with standard normal y and noise."""
    (count, size), speakers, v = x.shape, len(priors), np.diag(phi**0.5)
    expected, divergence = np.empty((count, speakers)), 0
    for speaker, weights in enumerate(fa / fb * posteriors.T):
        covariance = np.linalg.inv(np.eye(size) + weights.sum() * v.T @ v)
        mean = covariance @ v.T @ (weights @ x)
        expected[:, speaker] = multivariate_normal(v @ mean).logpdf(x) - np.trace(v @ covariance @ v.T) / 2
        divergence += (np.trace(covariance) + mean @ mean - size - np.linalg.slogdet(covariance)[1]) / 2
    total, states, draws = 0, np.zeros((count, speakers)), np.zeros(speakers)
    for path in map(np.array, itertools.product(range(speakers), repeat=count)):
        for drawn in map(np.array, itertools.product([True, False], repeat=count - 1)):
            steps = np.where(drawn, (1 - loop) * priors[path[1:]], loop * (path[1:] == path[:-1]))
            weight = priors[path[0]] * steps.prod() * np.exp(fa * expected[range(count), path].sum())
            total += weight
            states[range(count), path] += weight
            np.add.at(draws, path[np.append(True, drawn)], weight)
    return states / total, draws / draws.sum(), np.log(total) - fb * divergence


@pytest.mark.parametrize(("fa", "fb", "loop"), [(1, 1, 0.9), (0.3, 2.5, 0.6), (0.7, 0.4, 0)])
def test_vbx_agrees_with_a_sum_over_every_path(fa, fb, loop):
    random = np.random.default_rng(0)
    x, phi, posteriors = 2 * random.normal(size=(4, 2)), np.array([3, 0.7]), random.dirichlet([1] * 3, 4)
    priors, constant = np.ones(3) / 3, fa * multivariate_normal(np.zeros(2)).logpdf(x).sum()
    for ours in itertools.islice(estimates(x, phi, posteriors, fa, fb, loop), 4):
        posteriors, priors, elbo = by_every_path(x, phi, posteriors, priors, fa, fb, loop)
        assert ours.posteriors == pytest.approx(posteriors)
        assert ours.priors == pytest.approx(priors)
        assert ours.elbo + constant == pytest.approx(elbo)


@each
def test_the_yaml_has_the_values_that_the_command_uses(name):
    spec = config_of("librispeech", f"diarize/clustering={name}").diarize.clustering
    assert spec == {"_target_": name} | asdict(build_clusterer({"_target_": name}))


@pytest.mark.parametrize(("key", "value"), [("loop_probability", 2), ("loop", 0.5)])
def test_a_wrong_argument_is_named(key, value):
    with pytest.raises(UserError, match=rf"diarize\.clustering\.{key} is"):
        build_clusterer({"_target_": "vbx", key: value})


@each
def test_a_packed_model_takes_another_clusterer_and_is_packed_with_it(tmp_path, name):
    model = load(pack_diarizer(tmp_path / "plain", sond=None)).frame_model()
    assert with_clusterer(model.diarizer, "centroid") is model.diarizer
    with pytest.raises(UserError, match="centroid, ahc, spectral, vbx"):
        with_clusterer(model.diarizer, "kmeans")
    model.diarizer = with_clusterer(model.diarizer, name)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert again.diarizer().clusterer == (expected := build_clusterer({"_target_": name}))
    assert again.diarizer().decisions.merge_threshold == expected.threshold
    assert labels_of(again.diarize(bursts(12), RATE, num_speakers=2).turns) == ["speaker1", "speaker2"]
