import json
import subprocess
import sys

import pytest

from thinktap_detectors import Settings
from thinktap_detectors.models import ModelError, Models, ModelTier, Trace

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TRACE = Trace(reasoning="The shorter road is closed, so we take the longer one.")


def check(**keys):
    return ModelTier(Models(**keys), Settings()).check([TRACE])


@pytest.fixture
def tiny(tmp_path):
    """A folder with a whole but untrained model, as wide as the real one."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "ferry"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=384, num_hidden_layers=1, intermediate_size=8
    )
    transformers.BertModel(config).save_pretrained(tmp_path)
    return tmp_path


def test_a_model_that_the_head_was_not_fitted_on_is_refused(tiny):
    with pytest.raises(ModelError, match="not the model that the head was fitted on"):
        check(encoder=str(tiny))


def test_pickled_weights_are_refused(tiny):
    weights = transformers.AutoModel.from_pretrained(tiny).state_dict()
    torch.save(weights, tiny / "pytorch_model.bin")
    (tiny / "model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"cannot load .*safetensors"):
        check(encoder=str(tiny))


def test_a_models_own_code_is_never_run(tiny):
    (tiny / "own.py").write_text(f"open({str(tiny / 'ran')!r}, 'w').close()\n")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tiny / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(ModelError, match="custom code"):
        check(encoder=str(tiny))
    assert not (tiny / "ran").exists()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"cannot load the model '.*absent'; give a hub name"):
        check(encoder=str(tmp_path / "absent"))


def test_a_gpu_that_is_not_there_is_named():
    with pytest.raises(ModelError, match=r'models\.device is "cuda:99"'):
        check(device="cuda:99")


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"pip install 'thinktap\[models\]'"):
        check()


def test_a_disabled_detector_loads_no_model(tmp_path):
    tier = ModelTier(Models(str(tmp_path)), Settings(disabled=("rationalization",)))
    assert tier.detectors == ()
    assert tier.check([TRACE])[0].checks == {}


def test_nothing_heavy_is_imported_before_the_first_check():
    code = (
        "import sys, thinktap_detectors as d, thinktap_detectors.models as m\n"
        "m.ModelTier(m.Models(), d.Settings())\n"
        "print({'torch', 'transformers', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
