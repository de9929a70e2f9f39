"""A figure as the bytes of a PNG."""

import io

from matplotlib.figure import Figure


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, pil_kwargs={"compress_level": 3})
    return picture.getvalue()
