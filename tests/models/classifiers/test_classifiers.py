from dataclasses import replace
from functools import partial

import pytest
import torch

from h2o_former.errors import InputError
from h2o_former.models.classifiers.fast import FastClassifier
from h2o_former.models.classifiers.lstm import LSTMClassifier
from h2o_former.models.classifiers.single_image import SingleImageClassifier
from h2o_former.models.classifiers.vit import ViTClassifier
from h2o_former.registry import ConfigError
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.labels import H2O_LABELS, LabelSet
from h2o_former.structures.skeleton import SLOTS
from tests.random_clips import FEATURE_WIDTH, batch_of, random_clip

INPUTS = (*SLOTS, "object_class", "verb", "features")
MODELS = {
    "fast": partial(FastClassifier, width=16, layers=1),
    "vit": partial(ViTClassifier, width=16, layers=1, heads=2, segments=8),
    "lstm": partial(LSTMClassifier, width=16),
    "plain lstm, normalised": partial(LSTMClassifier, width=16, interaction=False, normalise=True),
}
each_model = pytest.mark.parametrize("name", MODELS)
CLIPS = [random_clip(length, seed=length) for length in (9, 4, 1)]


def build(name, inputs=INPUTS, **settings):
    """A model that has seen one training batch, so its running figures are set."""
    torch.manual_seed(0)
    model = MODELS[name](labels=H2O_LABELS, feature_width=FEATURE_WIDTH, inputs=inputs, **settings)
    model.loss(batch_of(CLIPS, actions=[0, 1, 2]))
    return model.eval()


def with_other(clip, name):
    """`clip` with one input's values taken from another clip."""
    other = random_clip(len(clip), seed=99)
    if name in SLOTS:
        chosen = torch.tensor([slot == name for slot in SLOTS])
        xyz = torch.where(chosen[:, None, None], other.xyz, clip.xyz)
        return replace(clip, xyz=xyz, scores=torch.where(chosen, other.scores, clip.scores))
    field = {"object_class": "object_probs", "verb": "verb_probs", "features": "features"}[name]
    return replace(clip, **{field: getattr(other, field)})


@each_model
@pytest.mark.parametrize("inputs", [*([name] for name in INPUTS), ["object", "left", "verb"], INPUTS])
def test_exactly_the_named_inputs_matter(name, inputs):
    model = build(name, inputs)
    before = model.predict(batch_of(CLIPS[:1]))
    after = {each: model.predict(batch_of([with_other(CLIPS[0], each)])) for each in INPUTS}
    assert {each for each in INPUTS if not torch.equal(after[each], before)} == set(inputs)


@each_model
def test_padding_and_neighbours_in_a_batch_have_no_effect(name):
    model = build(name)
    alone = torch.cat([model.predict(batch_of([clip])) for clip in CLIPS])
    torch.testing.assert_close(model.predict(batch_of(CLIPS)), alone)


@each_model
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("score", [0, 1])
def test_one_frame_of_zeros_trains_and_predicts(name, bf16, score):
    zeros = random_clip(1).map(torch.zeros_like)
    batch = batch_of([replace(zeros, scores=zeros.scores + score)], actions=[3])
    model = MODELS[name](labels=H2O_LABELS, feature_width=FEATURE_WIDTH, inputs=INPUTS)
    with torch.autocast("cpu", enabled=bf16):
        losses = model.loss(batch)
        probs = model.eval().predict(batch).detach()
    sum(losses.values()).backward()
    assert all(key.startswith("loss_") and loss.dtype == torch.float32 for key, loss in losses.items())
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    assert (probs.shape, probs.dtype) == ((1, 36), torch.float32) and float(probs.sum()) == pytest.approx(1)


@each_model
def test_a_state_dict_carries_the_whole_model(name):
    model = build(name)
    copy = MODELS[name](labels=H2O_LABELS, feature_width=FEATURE_WIDTH, inputs=INPUTS).eval()
    copy.load_state_dict(model.state_dict())
    assert torch.equal(copy.predict(batch_of(CLIPS)), model.predict(batch_of(CLIPS)))


def lifts(count, seed):
    """Clips of an object that rises (action 0), and the same frames backwards (action 8)."""
    clips = []
    for index in range(count):
        clip = random_clip(8, seed + index)
        clip.xyz[:, 2, :, 1] -= torch.linspace(-0.3, 0.3, 8)[:, None]
        clips += [clip, clip.map(lambda tensor: tensor.flip(0))]
    return clips, [0, 8] * count


@each_model
def test_order_in_time_is_learned_and_shuffling_hides_it(name):
    model = build(name, ["object"]).train()
    optimiser = torch.optim.Adam(model.parameters(), 1e-2)
    clips, actions = lifts(32, seed=0)
    batch = batch_of(clips, "uniform", actions=actions)
    for _ in range(120):
        optimiser.zero_grad()
        sum(model.loss(batch).values()).backward()
        optimiser.step()
    clips, actions = lifts(50, seed=100)

    def accuracy(kind):
        probs = model.eval().predict(batch_of(clips, kind))
        return (probs.argmax(1) == torch.tensor(actions)).float().mean()

    assert accuracy("uniform") >= 0.95 and 0.35 < accuracy("shuffled") < 0.65


def test_fast_ignores_what_absent_slots_hold():
    clip, other = random_clip(9), random_clip(9, seed=1)
    clip.scores[:, 0] = 0.4
    clip.scores[[0, 4, 5], 1:] = 0.1
    absent = ~clip.present[..., None]
    xyz = torch.where(absent[..., None], 100 * other.xyz, clip.xyz)
    guessed = replace(clip, xyz=xyz, features=torch.where(absent, other.features, clip.features))
    model = build("fast")
    assert torch.equal(model.predict(batch_of([guessed])), model.predict(batch_of([clip])))


def test_fast_takes_verb_and_object_targets_from_the_label_set():
    model = build("fast", mixup=0, label_smoothing=0, auxiliary_weight=0.5)
    logits = torch.cat([torch.arange(1.0, count + 1).log() for count in (36, 11, 8)])
    model.head.register_forward_hook(lambda *_: logits[None])
    losses = model.loss(batch_of(CLIPS[:1], actions=[H2O_LABELS.actions.index("close milk")]))
    # The 21st action, 4th verb and 5th object; class k has a probability in proportion to k.
    assert float((-losses["loss_action"]).exp()) == pytest.approx(21 / 666, rel=1e-4)
    assert float((-2 * losses["loss_verb"]).exp()) == pytest.approx(4 / 66, rel=1e-4)
    assert float((-2 * losses["loss_object"]).exp()) == pytest.approx(5 / 36, rel=1e-4)


@pytest.mark.parametrize("lengths", [[1], [5, 5, 5], [2, 9, 1, 9, 4, 30, 3], [1, 2, 3, 4, 5, 6, 7, 8]])
def test_the_lstms_training_shortcut_gives_the_outputs_and_gradients_of_the_padded_batch(lengths):
    model, clips = build("lstm"), [random_clip(length, seed) for seed, length in enumerate(lengths)]
    batch, results = batch_of(clips, actions=list(range(len(clips)))), []
    for training in (True, False):
        loss = model.train(training).loss(batch)["loss_action"]
        results.append((model(batch), torch.autograd.grad(loss, list(model.parameters()))))
    torch.testing.assert_close(*results)


def test_the_lstm_has_the_papers_size():
    model = LSTMClassifier(H2O_LABELS, 0, ["right", "object"])
    mlp, layer, head = 127 * 512, 4 * 512 * (512 + 512 + 2), 513 * 36
    assert sum(parameter.numel() for parameter in model.parameters()) == mlp + 2 * layer + head


@pytest.mark.parametrize("interaction", [False, True])
def test_importance_marks_the_points_that_the_first_layer_reads(interaction):
    model = build("lstm", ["verb", "object", "right"], interaction=interaction)
    weight = model.interaction.weight if interaction else model.lstm.weight_ih_l0
    with torch.no_grad():
        weight[:, : 2 * 63] = 0
        weight[:, 8 * 3 + 1] = -3
        weight[:, 63 + 2] = 1
    expected = torch.zeros(3, 21)
    expected[1, 8], expected[2, 0] = 0.75, 0.25
    torch.testing.assert_close(model.input_importance(), expected)
    batch = batch_of(CLIPS)
    batch.keypoints.xyz.requires_grad_()
    model.predict(batch)[:, 0].sum().backward()
    assert torch.equal(batch.keypoints.xyz.grad.abs().sum((0, 1, 4)) > 0, expected > 0)


def test_single_image_multiplies_verb_by_object_in_each_frame():
    labels = LabelSet.from_actions([("a", "open", "milk"), ("b", "open", "jar"), ("c", "pour", "milk")])
    objects, verbs = torch.tensor([[0.5, 0.5], [1, 0]]), torch.tensor([[0.8, 0.2], [0.1, 0.9]])
    clip = Keypoints(torch.zeros(2, 3, 21, 3), torch.zeros(2, 3), objects, verbs)
    model = SingleImageClassifier(labels, 0)
    probs = model.predict(batch_of([clip, clip[:1], clip.map(torch.zeros_like)]))
    expected = [[5 / 19, 4 / 19, 10 / 19], [4 / 9, 4 / 9, 1 / 9], [1 / 3] * 3]
    torch.testing.assert_close(probs, torch.tensor(expected))
    assert float((-model.loss(batch_of([clip], actions=[2]))["loss_action"]).exp()) == pytest.approx(10 / 19)
    assert not list(model.parameters())


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (FastClassifier, dict(inputs=[]), "model.inputs"),
        (FastClassifier, dict(inputs="right"), "give a list"),
        (FastClassifier, dict(width=30), "does not divide"),
        (FastClassifier, dict(mixup=-1), "model.mixup"),
        (FastClassifier, dict(label_smoothing=2), "model.label_smoothing"),
        (ViTClassifier, dict(inputs=["features"]), "gives none"),
        (ViTClassifier, dict(segments=0), "model.segments"),
        (LSTMClassifier, dict(inputs=["hand"]), "'hand'"),
        (SingleImageClassifier, dict(inputs=["verb"]), "takes"),
    ],
)
def test_wrong_settings_are_refused(model, settings, message):
    with pytest.raises(ConfigError, match=message):
        model(labels=H2O_LABELS, feature_width=0, **settings)


@each_model
def test_a_batch_that_lacks_something_is_refused(name):
    model = build(name)
    with pytest.raises(InputError, match="'verb'"):
        model.predict(batch_of([replace(CLIPS[0], verb_probs=None)]))
    with pytest.raises(InputError, match="no action labels"):
        model.loss(batch_of(CLIPS))


def test_fast_trains_under_muon_which_takes_only_matrices():
    model, batch = build("fast").train(), batch_of(CLIPS, actions=[5, 17, 30])
    optimiser = torch.optim.Muon(model.parameters(), 0.02, adjust_lr_fn="match_rms_adamw")
    for _ in range(40):
        optimiser.zero_grad()
        sum(model.loss(batch).values()).backward()
        optimiser.step()
    assert model.eval().predict(batch).argmax(1).tolist() == [5, 17, 30]


@each_model
def test_appearance_matters_where_it_is_an_input(name):
    first, second = (replace(CLIPS[0], appearance=random_clip(9, seed).features[:, 0]) for seed in (1, 2))
    model = MODELS[name](labels=H2O_LABELS, feature_width=FEATURE_WIDTH, inputs=["right", "appearance"])
    model.loss(batch_of([first, second], actions=[0, 1]))
    assert not torch.equal(*model.eval().predict(batch_of([first, second])))
