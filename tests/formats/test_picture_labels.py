import pytest

from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.tables.picture_labels import PictureLabels, read_picture_labels

HEADER = "image,group,hazard,hazard_x1,hazard_y1,hazard_x2,hazard_y2,affordance,anomaly"


def read(folder, text, encoding="utf-8"):
    for name in ("a.jpg", "b c.jpg"):
        (folder / name).touch()
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return read_picture_labels(folder)


def test_an_empty_cell_is_an_unknown_label_and_a_picture_is_its_own_group(tmp_path):
    first, second = read(tmp_path, f"{HEADER}\na.jpg,town,Car,1,2,30.5,40,,no\nb c.jpg,,,,,,,yes")

    assert first == PictureLabels(
        tmp_path / "a.jpg", "town", "car", (1, 2, 30.5, 40), anomaly=False
    )
    assert second == PictureLabels(tmp_path / "b c.jpg", second.group, affordance=True)
    assert second.group != first.group


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spreadsheets_table_reads_as_a_clean_one(tmp_path, encoding):
    saved = HEADER.replace(",", "; ").replace("_", " ").title()
    saved += "\r\na.jpg ; town; car; 1; 2; 30,5; 40; WAHR; FALSCH\r\n;;;;;;;;\r\n"

    clean = read(tmp_path, f"{HEADER}\na.jpg,town,car,1,2,30.5,40,yes,no\n")

    assert read(tmp_path, saved, encoding) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file\na.jpg", "no column image"),
        (HEADER, "no images"),
        (f"{HEADER}\nz.jpg", r"Line 2 .* there is no .*z\.jpg"),
        (f"{HEADER}\n,town", "line 2 .* image is empty"),
        (f"{HEADER}\na.jpg,town\n./a.jpg,country", "line 3 .* that of line 2"),
        (f"{HEADER}\na.jpg,,car,1,2,30", "are no box"),
        (f"{HEADER}\na.jpg,,car,40,2,30,40", "are no box"),
        (f"{HEADER}\na.jpg,,,,,,,maybe", "is no answer"),
        ("image,afordance\na.jpg,yes", "Write affordance"),
        (
            "image,anomaly,anomaly_x1,anomaly_y1,anomaly_x2,anomaly_y2\na.jpg,no,1,1,2,2",
            "no anomaly, but it has a box",
        ),
    ],
)
def test_a_fault_is_named_with_its_remedy(tmp_path, text, message):
    with pytest.raises(GazeFusionError, match=message):
        read(tmp_path, text)
