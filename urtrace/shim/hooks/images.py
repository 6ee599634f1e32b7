"""The hooks of native/kernel/images.c: the images and samplers that kernels are checked against."""

from urtrace.api.model import Shape
from urtrace.api.overlay import word_for
from urtrace.shim.hooks.part import EffectPart, is_any
from urtrace.shim.hooks.wrapper import Wrapper

# The operands that are an image's sizes, by its type.
_AXES = {
    "1d": ("width",),
    "1d array": ("width", "layers"),
    "2d": ("width", "height"),
    "2d array": ("width", "height", "layers"),
    "3d": ("width", "height", "depth"),
}


def add_image_hooks(w: Wrapper, table: str, part: EffectPart) -> None:
    handle, operands = part.value("handle"), part.operands
    match part.kind, part.noun:
        case "NewImage", _:
            given = (part.value(name) for name in ("host_pointer", "part_of"))
            has_contents = "true" if "imported" in operands else " || ".join(given)
            w.succeeded("images_add", handle, _shape(w, part), has_contents)
            w.succeeded("images_share", part.value("part_of"))
        case "NewSampler", _ if made := w.handle("sampler", is_output=True):
            w.succeeded("images_add_sampler", table, f"HANDLE_AT({made})")
        case "Retain", "mem" | "sampler":
            w.succeeded("images_count", handle, "+1")
        case "Release", "mem" | "sampler":
            w.before("images_count", handle, "-1")
        case "Export", "mem":
            w.succeeded("images_share", handle)
        case "ImageAccess", _ if operands.get("writes") or any(e.kind == "Map" for e in w.parts):
            box = (_address(part, name) for name in ("origin", "region"))
            w.before("images_write", part.value("image"), *box)


def _shape(w: Wrapper, part: EffectPart) -> str:
    def shape_of(type: str) -> str:
        sizes = [*map(part.value, _AXES[type]), "1", "1"][:3]
        fields = len(_AXES[type]), int("array" in type), f"{{{', '.join(sizes)}}}"
        return f"(struct image_shape){{{', '.join(map(str, fields))}}}"

    if not (path := part.path("type")):
        return shape_of(str(part.operands["type"]).removeprefix("="))
    name, shape = path.field.type, "(struct image_shape){0}"
    type = w.api.types[name]
    for word in _AXES:
        if numbers := [each for each in type.enumerators if word_for(name, type, each) == word]:
            shape = f"{is_any(part.value('type') + ' ==', numbers)} ? {shape_of(word)} : {shape}"
    return f"{part.value('mip_levels')} > 1 ? (struct image_shape){{0}} : {shape}"


def _address(part: EffectPart, name: str) -> str:
    path = part.path(name)
    return "&" * bool(path and path.field.shape is Shape.VALUE) + part.name(name)
