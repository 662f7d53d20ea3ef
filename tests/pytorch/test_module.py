"""`jebena.torch.Module` as PyTorch's users and real Kaldi see it. every_model.py compares its outputs."""

import copy
import pickle

import jebena
import numpy as np
import pytest
import torch
from torch.nn.utils import prune

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like a chain model")

CHAIN = "digits/chain"

# Each family, and each way in which lowering derives its weights from parameters.
NETWORKS = [
    ("nnet1/dnn.nnet", {"feature_transform": "nnet1/transform.nnet", "apply_log": True}),
    ("nnet1/blstm.nnet", {}),
    ("nnet1/frame-pooling.nnet", {}),
    ("nnet1/multi-basis.nnet", {}),
    ("nnet2/am.mdl", {"use_priors": True}),
    ("nnet2/block-affine.raw", {}),
    ("legacy/mixup.bin.mdl", {}),
    ("legacy/piecewise-linear.bin.raw", {}),
    ("nnet3/all.raw", {}),
    ("nnet3/cnn-tdnnf.mdl", {"frame_subsampling_factor": 3}),
    ("nnet3/tdnn-fast-lstmp.mdl", {"frame_subsampling_factor": 3}),
    ("nnet3/xvector.raw", {"xvector": True, "min_chunk_size": 20}),
]


def make_inputs(module, frames=24, dtype=torch.float32):
    torch.manual_seed(0)
    features = torch.randn(2, frames, module.info.input_dim, dtype=dtype)
    ivector = torch.randn(2, module.info.ivector_dim, dtype=dtype) if module.info.ivector_dim else None
    return features, ivector


def train_one_step(module):
    optimizer = torch.optim.Adam(module.parameters(), 1e-3)
    module(*make_inputs(module))[..., 0].mean().backward()
    optimizer.step()


@pytest.mark.parametrize(("path", "options"), NETWORKS)
def test_gradients_match_finite_differences(path, options):
    module = jebena.torch.load(path, **options).double()
    features, ivector = make_inputs(module, dtype=torch.float64)
    inputs = (features.requires_grad_(), ivector, [24, 17])
    mixture = torch.randn_like(module(*inputs))
    (module(*inputs) * mixture).sum().backward()

    step = 1e-7
    assert list(module.parameters())
    for name, tensor in [("features", features), *module.named_parameters()]:
        direction = torch.randn_like(tensor)
        with torch.no_grad():
            tensor += step * direction
            above = module(*inputs)
            tensor -= 2 * step * direction
            below = module(*inputs)
            tensor += step * direction
        slope = ((above - below) * mixture).sum() / (2 * step)
        assert (tensor.grad * direction).sum().item() == pytest.approx(slope.item(), rel=1e-5, abs=1e-6), name


def test_what_kaldi_does_not_train_is_a_buffer():
    module = jebena.torch.load(CHAIN)
    weights = jebena.load(CHAIN).weights()
    assert {name: tensor.tolist() for name, tensor in module.state_dict().items()} == {
        name: values.tolist() for name, values in weights.items()
    }
    is_buffer = lambda name: name.startswith(("idct.", "lda.")) or "running_" in name or "xent" in name
    assert {name for name, _ in module.named_buffers()} == set(filter(is_buffer, weights))
    assert "output-xent.affine.weight" in dict(jebena.torch.load(CHAIN, output_node="output-xent").named_parameters())
    assert "priors" in dict(jebena.torch.load("nnet2/am.mdl").named_buffers())


@pytest.mark.parametrize(
    ("path", "copy_tool"),
    [
        ("digits/nnet1/final.nnet", "nnet-copy"),
        ("digits/nnet2/final.mdl", "nnet-am-copy"),
        ("nnet3/blstm.mdl", "nnet3-am-copy"),
        ("nnet3/xvector.raw", "nnet3-copy"),
        ("digits/gmm/final.mdl", "gmm-copy"),
    ],
)
@pytest.mark.parametrize("binary", [True, False])
def test_untrained_it_saves_kaldis_copy(kaldi, tmp_path, path, copy_tool, binary):
    jebena.torch.load(path).save(tmp_path / "saved", binary=binary)
    assert (tmp_path / "saved").read_bytes() == kaldi(copy_tool, f"--binary={str(binary).lower()}", path, "-")


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("digits/nnet1/final.nnet", ["nnet-forward"]),
        ("digits/nnet2/final.mdl", ["nnet-am-compute"]),
        ("nnet3/blstm.mdl", ["nnet3-compute", "--frames-per-chunk=24"]),
    ],
)
def test_kaldi_computes_what_the_trained_module_does(kaldi, tmp_path, path, command):
    module = jebena.torch.load(path)
    features, ivector = make_inputs(module)
    before = module(features, ivector)[0].detach()
    train_one_step(module)
    after = module(features, ivector)[0].detach()
    module.save(tmp_path / "saved")

    with jebena.write_table(f"ark:{tmp_path}/features") as table:
        table["u"] = features[0]
    if ivector is not None:
        with jebena.write_table(f"ark:{tmp_path}/ivectors") as table:
            table["u"] = ivector[0]
        command = [*command, "--ivectors=ark:ivectors"]
    kaldi(*command, "saved", "ark:features", "ark:scores", cwd=tmp_path)
    [(_, scores)] = jebena.read_table(f"ark:{tmp_path}/scores")
    assert np.allclose(scores, after, atol=1e-4)
    assert not np.allclose(scores, before, atol=1e-4)


@pytest.mark.parametrize(("path", "options"), [NETWORKS[1], *NETWORKS[-3:]])
def test_it_moves_to_another_device(path, options):
    """PyTorch's device `meta` has shapes and no values. Like a GPU, it refuses most tensors that stay on the CPU."""
    module = jebena.torch.load(path, **options)
    features, ivector = make_inputs(module, frames=4)
    shape = module(features, ivector).shape
    module.to("meta")
    for lengths in [None, [4, 3]]:
        output = module(features.to("meta"), ivector, lengths)
        assert (output.device.type, output.shape) == ("meta", shape)


def test_a_copy_has_weights_of_its_own(tmp_path):
    module = jebena.torch.load(CHAIN)
    inputs = make_inputs(module)
    train_one_step(module)
    wanted = module(*inputs)
    module.save(tmp_path / "wanted")
    copies = [copy.deepcopy(module), pickle.loads(pickle.dumps(module))]
    train_one_step(module)
    for twin in [*copies, jebena.torch.load(CHAIN, weights=copies[0].state_dict())]:
        assert torch.allclose(twin(*inputs), wanted)
        twin.save(tmp_path / "got")
        assert (tmp_path / "got").read_bytes() == (tmp_path / "wanted").read_bytes()


def test_a_pruned_weight_is_saved_pruned(tmp_path):
    module = jebena.torch.load("nnet1/dnn.nnet")
    name = next(name for name, _ in module.named_parameters() if name.endswith(".weight"))
    prune.l1_unstructured(module.get_submodule(name.removesuffix(".weight")), "weight", amount=0.5)
    module.save(tmp_path / "saved")
    assert (jebena.load(tmp_path / "saved").weights()[name] == 0).mean() == pytest.approx(0.5, abs=0.01)


def test_a_component_may_have_the_name_of_a_method(tmp_path):
    jebena.load("nnet3/xvector.raw").save(tmp_path / "text", binary=False)
    (tmp_path / "renamed").write_text((tmp_path / "text").read_text().replace("tdnn1.", "forward."))
    module = jebena.torch.load(tmp_path / "renamed", xvector=True)
    assert "forward.affine.weight" in dict(module.named_parameters())
    inputs = make_inputs(module)
    assert torch.equal(module(*inputs), jebena.torch.load(tmp_path / "text", xvector=True)(*inputs))


def test_bad_arguments_are_refused(tmp_path):
    module = jebena.torch.load(CHAIN)
    features, ivector = make_inputs(module)
    for arguments, message in [
        ((features[0], ivector), r"\[batch, frames, 40\]"),
        ((features[:, :0], ivector), "at least one frame"),
        ((features,), "needs an i-vector"),
        ((features, ivector[0]), r"\[2, 30\], not \[30\]"),
        ((features, ivector, [24]), r"\[2\], not \[1\]"),
        ((features, ivector, [24, 25]), "from 0 to the 24 frames"),
    ]:
        with pytest.raises(ValueError, match=message):
            module(*arguments)
    with pytest.raises(ValueError, match="DropoutComponent.*stays random"):
        jebena.torch.load("nnet2/dropout.raw")

    module.state_dict()["output.affine.bias"][0] = np.nan
    with pytest.raises(ValueError, match="output.affine.bias holds NaN"):
        module.save(tmp_path / "saved")
    assert not (tmp_path / "saved").exists()


def test_saving_what_kaldi_has_dropped_warns(tmp_path):
    module = jebena.torch.load("legacy/piecewise-linear.bin.raw")
    with pytest.warns(UserWarning, match="PiecewiseLinearComponent.*jebena upgrade"):
        module.save(tmp_path / "saved")
