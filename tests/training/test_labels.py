import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

import crackkit
from crackkit import labels
from crackkit.labels import Class
from crackkit.training.area_scores import compare_areas, summarise_areas
from crackkit.training.datasets import UNKNOWN, find_sets, read_set

SHAPE = (120, 160)
PATCH = np.s_[20:60, 40:100]
POLYGON = [[40, 20, 100, 20, 100, 60, 40, 60]]


def write_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.full(SHAPE, 120, np.uint8))


def write_coco(path, file_name, *marks):
    path.parent.mkdir(parents=True, exist_ok=True)
    coco = {
        "images": [{"id": 0, "file_name": file_name, "height": SHAPE[0], "width": SHAPE[1]}],
        "categories": [{"id": 99, "name": "road-defects"}, *({"id": i, "name": m[0]} for i, m in enumerate(marks))],
        "annotations": [{"image_id": 0, "category_id": i, **mark[1]} for i, mark in enumerate(marks)],
    }
    path.write_text(json.dumps(coco))


def patch_pixels():
    pixels = np.zeros(SHAPE, bool, order="F")
    pixels[PATCH] = True
    return pixels


@pytest.mark.parametrize("unchecked_rows", [0, 1, 60, 120])
def test_a_lane_mask_may_cover_any_share_of_its_picture(tmp_path, unchecked_rows):
    lane = np.broadcast_to(np.arange(SHAPE[0])[:, None] >= unchecked_rows, SHAPE)
    write_picture(tmp_path / "images/a.png")
    for name, mask in {"masks": patch_pixels(), "lane_masks": lane}.items():
        (tmp_path / name).mkdir()
        Image.fromarray(mask).save(tmp_path / name / "a.png")
    assert (read_set(tmp_path)[0].lane == lane).all()


def plain_runs():
    edges = np.flatnonzero(np.diff(patch_pixels().ravel("F"))) + 1
    return {"size": SHAPE, "counts": np.diff([0, *edges, np.prod(SHAPE)]).tolist()}


def packed_runs():
    return {"size": SHAPE, "counts": coco_masks.encode(patch_pixels().view(np.uint8))["counts"].decode()}


@pytest.mark.parametrize(
    ("labels_file", "picture", "file_name", "split"),
    [
        ("annotations/instances_default.json", "images/default/a.jpg", "a.jpg", None),
        ("annotations/instances_Validation.json", "images/Validation/a.jpg", "a.jpg", "val"),
        ("result.json", "images/1f-a.jpg", "../../label-studio/media/upload/3/1f-a.jpg", None),
        ("result.json", "images/1f-a.jpg", "images\\1f-a.jpg", None),
        ("valid/_annotations.coco.json", "valid/a_jpg.rf.1f.jpg", "a_jpg.rf.1f.jpg", "val"),
    ],
)
@pytest.mark.parametrize("outline", [POLYGON, plain_runs(), packed_runs(), []])
def test_each_tools_coco_export_gives_the_same_patch(tmp_path, labels_file, picture, file_name, split, outline):
    write_picture(tmp_path / picture)
    write_coco(tmp_path / labels_file, file_name, ("Patching", {"segmentation": outline, "bbox": [40, 20, 60, 40]}))
    (example,) = read_set(*find_sets(tmp_path).values())
    assert (example.marked(Class.PATCH) == patch_pixels()).all()
    assert (example.split, example.labelled) == (split, {Class.PATCH})
    assert (example.mask == UNKNOWN).all()


def test_pictures_of_one_name_keep_to_their_own_splits(tmp_path):
    for split in ("train", "test"):
        write_picture(tmp_path / split / "a.jpg")
        write_coco(tmp_path / split / "_annotations.coco.json", "a.jpg", ("patch", {"bbox": [40, 20, 60, 40]}))
    assert [(e.name, e.split) for e in read_set(tmp_path)] == [("test/a", "test"), ("train/a", "train")]


def test_cracks_lie_over_areas_and_unknown_labels_are_named(tmp_path, capsys):
    write_picture(tmp_path / "images/a.jpg")
    crack, area = {"segmentation": [[0, 30, 160, 30, 160, 34, 0, 34]]}, {"segmentation": POLYGON}
    write_coco(tmp_path / "result.json", "a.jpg", ("Transverse crack", crack), ("Fatigue", area), ("Rutting", area))
    (example,) = read_set(tmp_path)
    assert example.mask[[32, 50, 100], 70].tolist() == [labels.OPEN, UNKNOWN, labels.ROAD]
    assert "no known class: Rutting" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "result.json").write_text('{"images": ['), "not a COCO file"),
        (lambda folder: (folder / "images/a.jpg").rename(folder / "images/b.jpg"), "no pictures are named a.jpg"),
        (
            lambda folder: cv2.imwrite(str(folder / "images/a.jpg"), np.zeros((9, 9), np.uint8)),
            "160 x 120 px",
        ),
    ],
)
def test_a_spoilt_export_is_refused_with_its_cause(tmp_path, spoil, message):
    write_picture(tmp_path / "images/a.jpg")
    write_coco(tmp_path / "result.json", "a.jpg", ("patch", {"segmentation": POLYGON}))
    spoil(tmp_path)
    with pytest.raises(crackkit.CrackkitError, match=message):
        read_set(tmp_path)


@pytest.mark.parametrize("form", ["palette", "index", "spread", "boxes"])
def test_class_masks_and_boxes_give_the_same_patch(tmp_path, form):
    write_picture(tmp_path / "images/a.jpg")
    if form == "boxes":
        (tmp_path / "boxes.csv").write_text("Image;Label;XMin;YMin;XMax;YMax\na;Patches;40;20;100;60\n")
    else:
        mask = Image.fromarray(patch_pixels() * np.uint8(Class.PATCH * (30 if form == "spread" else 1)))
        if form == "palette":
            mask.putpalette(range(255, 0, -1))
        (tmp_path / "class_masks").mkdir()
        mask.save(tmp_path / "class_masks/a.png")
    assert (read_set(tmp_path)[0].marked(Class.PATCH) == patch_pixels()).all()


def test_area_scores_have_their_known_values(tmp_path):
    write_picture(tmp_path / "images/a.jpg")
    boxes = "a,patch,40,20,100,60\na,pothole,0,100,20,120\na,pothole,50,100,70,120\na,pothole,100,100,110,110\n"
    (tmp_path / "boxes.csv").write_text("stem,class,x0,y0,x1,y1\n" + boxes)
    found = np.zeros(SHAPE, np.uint8)
    found[40:80, 40:70] = Class.PATCH
    found[90:110, 0:20] = found[0:15, 140:160] = found[30:45, 140:160] = found[60:65, 140:145] = Class.POTHOLE
    assert summarise_areas([compare_areas(found, read_set(tmp_path)[0])]) == pytest.approx(
        {"patch_lane_f1": 0.5, "patch_area_ratio": 0.5, "pothole_recall": 1 / 2, "pothole_precision": 1 / 3}
    )
