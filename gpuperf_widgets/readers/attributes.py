"""The coordinates that Nsight Compute records as metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpuperf_widgets.schema import Floats, objects


def device_coordinates(
    value: Floats, index: Mapping[str, int], texts: Sequence[Mapping[str, str]]
) -> dict[str, Any]:
    """Return each row's `gpu`, `cc` and `device`, or the default where it was not recorded."""

    def whole(*names: str) -> Any:
        found = np.full(len(value), -1)
        for name in reversed(names):
            if name in index:
                cells = value[:, index[name]]
                valid = (cells >= 0) & (cells < 2**31)
                found[valid] = cells[valid]
        return found

    major, minor = (whole(f"device__attribute_compute_capability_{x}") for x in ("major", "minor"))
    versions = list(zip(major.tolist(), minor.tolist(), strict=True))
    labels = {pair: "{}.{}".format(*pair) if min(pair) >= 0 else "" for pair in set(versions)}
    return {
        "gpu": objects(text.get("device__attribute_display_name", "") for text in texts),
        "cc": objects(labels[pair] for pair in versions),
        "device": whole("launch__device_id", "device__attribute_device_index"),
    }
