"""Writes the trained model as the files that the demo publishes.

    python demo/export.py CHECKPOINTS

Afterwards, lock the assets and approve the goldens again (docs/demo.md).
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import scenes
import torch
import train

WEIGHTS = Path(__file__).parent.parent / "farm" / "demo" / "weights"
STEPS = range(6, 13)
INT16_SCALE = 16 / 32768  # The range of the activations that the tables are added to.

ENTER = """
    entered = MatMul(input, enter_w)  biased = Add(entered, enter_b)  x = Add(biased, context)
"""
BLOCK = """
    shift, scale, gate, shift2, scale2, gate2 = Split(modulation)
    normal = LayerNormalization(x, ones)  scaled = Mul(normal, scale)  h = Add(scaled, shift)
    projected = MatMul(h, qkv_w)  qkv = Add(projected, qkv_b)  apart = Reshape(qkv, by_head)
    heads = Transpose<perm=[1, 2, 0, 3]>(apart)  q, k, v = Split(heads)
    kt = Transpose<perm=[0, 1, 3, 2]>(k)  dots = MatMul(q, kt)  scores = Mul(dots, temperature)
    attention = Softmax(scores)  attended = MatMul(attention, v)
    tokens = Transpose<perm=[0, 2, 1, 3]>(attended)  joined = Reshape(tokens, by_token)
    mixed = MatMul(joined, mix_w)  update = Add(mixed, mix_b)  gated = Mul(update, gate)
    x2 = Add(x, gated)
    normal2 = LayerNormalization(x2, ones)  scaled2 = Mul(normal2, scale2)
    h2 = Add(scaled2, shift2)  raised = MatMul(h2, up_w)  wide = Add(raised, up_b)
    open = Sigmoid(wide)  active = Mul(wide, open)  lowered = MatMul(active, down_w)
    update2 = Add(lowered, down_b)  gated2 = Mul(update2, gate2)  y = Add(x2, gated2)
"""
LEAVE = "left = MatMul(y, leave_w)  output = Add(left, leave_b)"
RESAMPLE = """
    {0}_moved = Sub({0}s, {0})  {0}_size = Exp({0}_log)  {0}_at = Div({0}_moved, {0}_size)
    {0}_inside = Clip({0}_at, minus_one, one)  {0}_texel = Mul({0}_inside, half_sprite)
    {0}_gap = Sub({0}_texel, texels)  {0}_far = Abs({0}_gap)  {0}_near = Sub(one, {0}_far)
    {0}_weights = Relu({0}_near)
"""
# Each layer shows where it is opaque and all those in front of it are clear.
DECODER = f"""
    spread_out = Mul(input, spread)  flat = Add(spread_out, mean)  latent = Unsqueeze(flat, pixel)
    x, y, x_log, y_log, tint, light, kinds = Split<axis=1>(latent, features)
    kind_rows = Flatten(kinds)  kind = ArgMax<axis=1, keepdims=0>(kind_rows)
    chosen = Gather(atlas, kind)  levels = Cast<to=1>(chosen)  scale = Gather(atlas_scale, kind)
    sprites = Mul(levels, scale)
    {RESAMPLE.format("x")} {RESAMPLE.format("y")}
    columns = Transpose<perm=[0, 1, 3, 2]>(x_weights)
    tall = MatMul(y_weights, sprites)  placed = MatMul(tall, columns)
    base, mask, opacity = Split<axis=1>(placed, channels)
    tinted = Mul(mask, tint)  unlit = Add(base, tinted)  colour = Mul(unlit, light)
    logit = Add(opacity, solid_sky)  cover = Softplus(logit)
    in_front = CumSum<exclusive=1, reverse=1>(cover, zero)
    own = Sub(logit, cover)  log_shown = Sub(own, in_front)  shown = Exp(log_shown)
    parts = Mul(colour, shown)  output = ReduceSum<keepdims=0>(parts, first)
"""


def to_int8(values, axes):
    scale = np.abs(values).max(axes, keepdims=True) / 127
    return np.rint(values / scale).astype(np.int8), scale.ravel()


def save_graph(path, signature, body, constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> {path.stem} {signature} {{ {body} }}'
    )
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.checker.check_model(model, full_check=True)
    save(path, model.SerializeToString())


def save(path, data):
    (WEIGHTS / path).parent.mkdir(parents=True, exist_ok=True)
    (WEIGHTS / path).write_bytes(data)


def export_block(dit, index, precision):
    first, last = index == 0, index == train.BLOCKS - 1
    layers = dict(dit.blocks[index].named_children())
    layers |= {"enter": dit.enter} if first else {"leave": dit.leave} if last else {}
    body = ""
    constants = {
        "ones": np.ones(train.DIM),
        "by_head": [scenes.LAYERS, 3, train.HEADS, -1],
        "by_token": [scenes.LAYERS, -1],
        "temperature": (train.DIM // train.HEADS) ** -0.5,
    }
    for name, layer in layers.items():
        weight, constants[f"{name}_b"] = layer.weight.numpy().T, layer.bias.numpy()
        if precision == "fp16":
            constants[f"{name}_stored"] = weight.astype(np.float16)
            body += f" {name}_w = Cast<to=1>({name}_stored) "
        else:
            constants[f"{name}_stored"], constants[f"{name}_scale"] = to_int8(weight, 0)
            body += f" {name}_w = DequantizeLinear<axis=1>({name}_stored, {name}_scale) "
    body += ENTER if first else "x = Identity(input)"
    body += BLOCK + (LEAVE if last else "output = Identity(y)")
    context = ", float[?, ?] context" if first else ""
    signature = f"(float[?, ?] input, float[6, ?] modulation{context}) => (float[?, ?] output)"
    save_graph(Path(f"graphs/{precision}/dit{index}.onnx"), signature, body, constants)


def export_decoder(dit, decoder):
    atlas, scale = to_int8(decoder.atlas.numpy(), (2, 3))
    constants = {
        "mean": dit.mean.numpy(),
        "spread": dit.spread.numpy(),
        "atlas": atlas,
        "atlas_scale": (scale.reshape(-1, 5) * np.float32([1, 1, 1, 1, 8]))[..., None, None],
        "features": [1, 1, 1, 1, 3, 3, len(scenes.KINDS)],
        "channels": [3, 1, 1],
        "texels": np.arange(train.SPRITE) - (train.SPRITE - 1) / 2,
        "half_sprite": (train.SPRITE - 1) / 2,
        "solid_sky": 30 * np.eye(scenes.LAYERS)[0].reshape(-1, 1, 1, 1),
        "pixel": [2, 3],
        "first": [0],
        "zero": 0,
        "one": 1.0,
        "minus_one": -1.0,
    }
    signature = "(float[?, ?] input, float[W, 1] xs, float[H, 1] ys) => (float[3, H, W] output)"
    save_graph(Path("graphs/vae.onnx"), signature, DECODER, constants)


def export_tables(dit):
    tables = {f"position_{w}x{scenes.HEIGHT}": train.position_table(w) for w in scenes.WIDTHS}
    tables |= {f"steps_{n}": dit.modulation(1 - torch.arange(n) / n) for n in STEPS}
    for name, table in tables.items():
        save(f"tables/fp16/{name}.bin", table.numpy().astype("<f2").tobytes())
        levels = np.rint(table.numpy() / INT16_SCALE)
        save(f"tables/w8a16/{name}.bin", levels.astype("<i2").tobytes())


def main(checkpoints):
    dit, decoder = train.DiT().requires_grad_(False), train.Decoder().requires_grad_(False)
    dit.load_state_dict(torch.load(checkpoints / "dit.pt"))
    decoder.load_state_dict(torch.load(checkpoints / "decoder.pt"))
    for precision in ("fp16", "w8a16"):
        for index in range(train.BLOCKS):
            export_block(dit, index, precision)
    export_decoder(dit, decoder)
    export_tables(dit)
    np.save(WEIGHTS / "text_encoder.npy", dit.words.numpy())
    config = {
        "words": [list(group) for group in (scenes.SUBJECTS, scenes.COLOURS, scenes.TIMES)],
        "latent": [scenes.LAYERS, scenes.FEATURES],
        "int16_scale": INT16_SCALE,
    }
    save("config.json", json.dumps(config).encode() + b"\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
