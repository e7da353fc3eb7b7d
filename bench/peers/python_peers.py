"""YOLOX from frames to boxes in Python, plainly and tuned. peers.js drives it with a line of JSON a request.

usage: python_peers.py MODEL.torchscript SIDE FRAMES.nv12 FRAMES.bgr
"""

import json
import sys
import time
from itertools import cycle

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torchvision.ops import batched_nms

WIDTH, HEIGHT = 1920, 1080
MIN_SCORE, NMS_IOU = 0.25, 0.45
MAX_CANDIDATES = 300
MODEL, SIDE = sys.argv[1], int(sys.argv[2])
SCALED = (SIDE * HEIGHT // WIDTH, SIDE)
SHAPES = {"NV12": (HEIGHT * 3 // 2, WIDTH), "BGR": (HEIGHT, WIDTH, 3)}

torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True
GRID = torch.tensor(
    [(x, y, stride) for stride in (8, 16, 32) for y in range(SIDE // stride) for x in range(SIDE // stride)],
    dtype=torch.float32,
    device="cuda",
)


def decode(output):
    """Corners in frame pixels, scores and classes, for every row."""
    rows = output[0].float()
    stride = GRID[:, 2:] * (WIDTH / SIDE)
    centres = (rows[:, :2] + GRID[:, :2]) * stride
    halves = rows[:, 2:4].exp() * stride / 2
    scores, classes = rows[:, 5:].max(1)
    return torch.cat([centres - halves, centres + halves], 1), scores * rows[:, 4], classes


def plain(network, pixel_format):
    def detect(frame):
        bgr = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12) if pixel_format == "NV12" else frame
        padded = np.full((SIDE, SIDE, 3), 114, np.uint8)
        padded[: SCALED[0]] = cv2.resize(bgr, SCALED[::-1])
        boxes, scores, classes = decode(network(torch.from_numpy(padded).cuda().permute(2, 0, 1)[None].half().contiguous()))
        good = scores > MIN_SCORE
        boxes, scores, classes = boxes[good], scores[good], classes[good]
        return boxes[batched_nms(boxes, scores, classes, NMS_IOU)].cpu()

    return detect


def resized_on_gpu(frame, pixel_format):
    def resize(planes):
        return F.interpolate(planes[None].half(), SCALED, mode="bilinear")[0]

    if pixel_format == "BGR":
        return resize(frame.permute(2, 0, 1))
    # Colour is converted after the resize, where there are twenty times fewer pixels. BT.601, limited range.
    y = (resize(frame[None, :HEIGHT])[0] - 16) * 1.164
    u, v = resize(frame[HEIGHT:].view(HEIGHT // 2, WIDTH // 2, 2).permute(2, 0, 1)) - 128
    return torch.stack([y + 2.017 * u, y - 0.392 * u - 0.813 * v, y + 1.596 * v]).clamp(0, 255)


def split_off_biases(graph):
    """As our torch backend does: a bias that is added apart from its convolution is fused with the activation."""
    for node in graph.findAllNodes("aten::_convolution") + graph.findAllNodes("aten::conv2d"):
        bias = node.inputsAt(2).toIValue()
        if bias is None:
            continue
        graph.setInsertPoint(node)
        none, column, one = map(graph.insertConstant, (None, bias.detach().view(-1, 1, 1), 1))
        node.replaceInput(2, none)
        add = graph.create("aten::add", [node.output(), column, one])
        add.insertAfter(node)
        node.output().replaceAllUsesAfterNodeWith(add, add.output())


def load_frozen(file):
    frozen = torch.jit.freeze(torch.jit.load(file, "cuda").eval())
    # As our torch backend does, since operations that work in place are not fused.
    torch._C._jit_pass_remove_mutation(frozen.graph)
    split_off_biases(frozen.graph)
    return frozen


def as_graph(work):
    for _ in range(5):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def tuned(network, pixel_format, copy):
    pinned = torch.zeros(SHAPES[pixel_format], dtype=torch.uint8).pin_memory()
    on_gpu = pinned.cuda()
    padded = torch.full((1, 3, SIDE, SIDE), 114, dtype=torch.half, device="cuda")
    best = torch.zeros((MAX_CANDIDATES, 6)).pin_memory()

    def on_device():
        on_gpu.copy_(pinned, non_blocking=True)
        padded[0, :, : SCALED[0]] = resized_on_gpu(on_gpu, pixel_format)
        boxes, scores, classes = decode(network(padded))
        scores, rows = scores.topk(MAX_CANDIDATES, sorted=False)
        best.copy_(torch.cat([boxes[rows], scores[:, None], classes[rows, None]], 1), non_blocking=True)

    graph = as_graph(on_device)
    staging, candidates = pinned.numpy(), best.numpy()

    def detect(frame, _keep_alive=on_device):
        if copy == "torch":
            pinned.copy_(torch.from_numpy(frame))
        elif copy == "numpy":
            np.copyto(staging, frame)
        graph.replay()
        torch.cuda.synchronize()
        good = candidates[candidates[:, 4] > MIN_SCORE]
        good[:, 2:4] -= good[:, :2]
        kept = cv2.dnn.NMSBoxesBatched(good[:, :4], good[:, 4], good[:, 5].astype(np.int32), MIN_SCORE, NMS_IOU)
        return good[np.asarray(kept, int)]

    detect.frame_on_gpu = on_gpu
    if copy is None:
        detect.decode_into = staging
    return detect


def serve(variants):
    """Each variant is its frames, and the function to time."""
    for title, (frames, detect) in variants.items():
        print(f"warming up Python, {title}", file=sys.stderr, flush=True)
        for _ in range(40):
            detect(next(frames))
    print(json.dumps(list(variants)), flush=True)

    for line in sys.stdin:
        request = json.loads(line)
        frames, detect = variants[request["variant"]]
        samples = []
        for _ in range(request["frames"]):
            if request["gapMs"]:
                time.sleep(request["gapMs"] / 1000)
            frame = next(frames)
            if hasattr(detect, "decode_into"):
                np.copyto(detect.decode_into, frame)
            start = time.perf_counter()
            boxes = detect(frame)
            samples.append({"totalMs": (time.perf_counter() - start) * 1000, "detections": len(boxes)})
        print(json.dumps(samples), flush=True)


def main():
    frames = {
        name: cycle([frame.copy() for frame in np.fromfile(file, np.uint8).reshape(-1, *SHAPES[name])])
        for name, file in zip(SHAPES, sys.argv[3:])
    }
    # Each copy of the network spends many seconds compiling its kernels, so the variants share them.
    eager, frozen = torch.jit.load(MODEL, "cuda").eval(), load_frozen(MODEL)
    variants = {f"plain {name}": (frames[name], plain(eager, name)) for name in SHAPES}
    for name in SHAPES:
        for copy in ("numpy", "torch"):
            variants[f"tuned {name}, {copy} copy"] = (frames[name], tuned(frozen, name, copy))
    # As if a decoder wrote into pinned memory, so that this peer saves the copy that we save.
    variants["pinned NV12, tuned with no copy"] = (frames["NV12"], tuned(frozen, "NV12", None))
    serve(variants)


if __name__ == "__main__":
    main()
