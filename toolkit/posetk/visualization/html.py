"""Self-contained HTML pages: no scripts, and every image embedded."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from posetk.io.atomic import write_atomically

_JPEG_QUALITY = 85


def encode_data_uri(image: Image.Image, image_format: str = "jpeg") -> str:
    """Return `image` as a `data:` URI, in the format `jpeg` or `png`, without its metadata."""
    buffer = BytesIO()
    pixels = image.convert("RGB")
    pixels.info = {}
    pixels.save(buffer, image_format, quality=_JPEG_QUALITY)
    return f"data:image/{image_format};base64,{b64encode(buffer.getvalue()).decode()}"


def write_page(path: Path, template_path: Path, **variables: object) -> None:
    """Render a Jinja template, which may extend `page.html`, to `path`. Variables are escaped."""
    environment = Environment(
        loader=FileSystemLoader([template_path.parent, Path(__file__).parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template_path.name).render(variables)
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8", errors="backslashreplace")
