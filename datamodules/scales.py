"""The scales that frames are prepared at: as the user states, or else as the weights were trained."""

from typing import Any, Literal

from wamitrack.errors import require_positive

# For weights that are new. At 0.8 m a pixel, a car is about six pixels long.
DEFAULT_WORKING_GSD = 0.8
# For a detail branch that is new. At 0.3 m a pixel, a car has a roof and windows.
DEFAULT_DETAIL_GSD = 0.3

StatedGsd = float | Literal["auto"] | None


def stated_preparation(
    working_gsd: StatedGsd, detail_gsd: StatedGsd, refine_registration: bool | None
) -> dict[str, Any]:
    stated: dict[str, Any] = {
        name: None if gsd is None else require_positive(f"data.{name}", gsd)
        for name, gsd in (("working_gsd", working_gsd), ("detail_gsd", detail_gsd))
        if gsd != "auto"
    }
    return stated if refine_registration is None else stated | {"refine_registration": refine_registration}


def frame_preparation(stated: dict[str, Any], of_weights: dict[str, Any], has_branch: bool) -> dict[str, Any]:
    usual = {
        "working_gsd": DEFAULT_WORKING_GSD,
        "refine_registration": True,
        "detail_gsd": DEFAULT_DETAIL_GSD if has_branch else None,
    } | of_weights
    # Whoever asks for another working scale means it for fine footage too.
    if stated.get("working_gsd", usual["working_gsd"]) != usual["working_gsd"]:
        usual["detail_gsd"] = None
    return usual | stated
