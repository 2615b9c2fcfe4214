import numpy as np
import pytest
from lightning.pytorch import Trainer
from stock_training import QUIET

from wamitrack.callbacks import LogAttentionMaps, attention_maps
from wamitrack.datamodules import WamiDataModule
from wamitrack.evaluation.figures import Example, choose_examples
from wamitrack.lightning_modules import KeypointTransformer, VqVae


def example(name, scene="a", place=None, vehicles=3, coverage=1.0):
    return Example(scene, name, list, place or (name,), vehicles, coverage)


def test_whole_tiles_with_vehicles_are_shown_first_and_from_different_scenes_and_places():
    examples = [
        example("empty", vehicles=0),
        example("padded", scene="c", vehicles=9, coverage=0.3),
        example("busy", place=(0, 0), vehicles=6),
        example("busy again", place=(0, 0), vehicles=5),
        example("elsewhere"),
        example("other scene", scene="b", vehicles=1),
    ]
    order = ["busy", "other scene", "elsewhere", "padded", "busy again", "empty"]
    assert [each.caption for each in choose_examples(examples, 9)] == order
    assert [each.caption for each in choose_examples(examples, 2)] == order[:2]


@pytest.fixture
def drawn(traffic_data, tmp_path, monkeypatch):
    """Test a module with the shipped weights; return its figure, and the axes of its first two rows."""

    def draw(kind, columns):
        figures, save = [], attention_maps.save_figure
        monkeypatch.setattr(
            attention_maps, "save_figure", lambda *both: figures.append(both[0]) or save(*both)
        )
        trainer = Trainer(**QUIET, default_root_dir=tmp_path, callbacks=[LogAttentionMaps(samples=2)])
        trainer.test(kind(init="shipped"), WamiDataModule(root=traffic_data, num_workers=0), verbose=False)
        return figures[0], np.reshape(figures[0].axes[: 2 * columns], (2, columns))

    return draw


def test_attention_maps_are_named_share_one_scale_and_show_the_predicted_points(drawn, tmp_path):
    figure, rows = drawn(KeypointTransformer, columns=10)
    assert sorted(path.name for path in (tmp_path / "media").iterdir()) == [
        "attention-test.pdf",
        "attention-test.png",
    ]
    assert all(row[0].get_ylabel().startswith("flight_001\nframe") for row in rows)
    (limits,) = {axes.images[0].get_clim() for axes in rows[:, 2:].ravel()}
    assert figure.axes[-1].get_xlim() == limits
    assert "attention" in figure.axes[-1].get_xlabel()
    labels, _, predicted = (line.get_xydata() for line in rows[0, 0].lines)
    assert len(labels) and len(predicted)
    column, row = np.rint(predicted).astype(int).T
    assert rows[0, 1].images[0].get_array()[row, column].min() > KeypointTransformer(init="shipped").threshold
    np.testing.assert_array_equal(rows[0, 2].lines[0].get_xydata(), predicted)


def test_a_reconstruction_shares_its_inputs_grey_scale_beside_its_error_and_the_code_use(drawn):
    figure, rows = drawn(VqVae, columns=6)
    for given, rebuilt, error in rows.reshape(-1, 3):
        given, rebuilt, error = (axes.images[0] for axes in (given, rebuilt, error))
        assert given.get_clim() == rebuilt.get_clim()
        np.testing.assert_allclose(error.get_array(), np.abs(given.get_array() - rebuilt.get_array()))
    groups = [patch.get_data().values for patch in figure.axes[-1].patches]
    assert np.sum(groups, axis=1) == pytest.approx([100] * 4)
