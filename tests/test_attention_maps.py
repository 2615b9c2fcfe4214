from types import SimpleNamespace

import numpy as np

from wamitrack.callbacks import LogAttentionMaps, attention_maps
from wamitrack.evaluation.validation import Panel


def test_empty_tiles_give_way_to_later_ones_with_vehicles(monkeypatch, tmp_path):
    drawn, asked = [], []
    monkeypatch.setattr(
        attention_maps, "_draw", lambda rows, path: drawn.extend(row[0].title for row in rows)
    )

    def figures(batch):
        asked.append(batch)
        truth = {"empty": np.empty((0, 2)), "outside": np.array([[40.0, 4]])}.get(batch, np.full((1, 2), 4.0))
        return {"attention": [[Panel(batch, np.zeros((8, 8)), truth=truth)]] * 2}

    trainer = SimpleNamespace(
        is_global_zero=True,
        sanity_checking=False,
        state=SimpleNamespace(fn=None),
        default_root_dir=tmp_path,
        loggers=[],
    )
    callback, module = LogAttentionMaps(samples=3), SimpleNamespace(figures=figures)
    for number, batch in enumerate(["empty", "outside", "first", "second", "needless"]):
        callback.on_validation_batch_end(trainer, module, None, batch, number)
    callback.on_validation_epoch_end(trainer, module)
    assert drawn == ["first", "first", "second"]
    assert "needless" not in asked
