import pytest

from benchmarks.fixtures.reference_data import ROOT
from gaze_fusion_ros.adapters.settings_file import (
    load_settings,
    settings_from_parameters,
    settings_text,
)
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.dotted_settings import dotted

DEFAULT_FILE = ROOT / "config/default.yaml"


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, *overrides, encoding="utf-8"):
        (tmp_path / "rig.yaml").write_text(text, encoding=encoding)
        return load_settings(tmp_path / "rig.yaml", overrides)

    return write_and_load


def test_the_default_file_is_the_codes_defaults():
    assert DEFAULT_FILE.read_text() == settings_text(Settings()), "run `make format`"
    assert load_settings(DEFAULT_FILE, None) == Settings()


def test_every_setting_is_described_and_fits_a_ros_parameter():
    for _, section in Settings():
        assert all(field.description for field in type(section).model_fields.values())
    assert all(isinstance(value, str | int | float) for value in dotted(Settings()).values())


@pytest.mark.parametrize(
    "text",
    [
        "/**:\n  ros__parameters:\n    use_sim_time: true\n    vehicle:\n      width_m: 2",
        "gaze_fusion:\n  perception:\n    ros__parameters:\n      vehicle.width_m: 2e0",
        "lidar:\n  ros__parameters: {rpm: 600}\n/**:\n  ros__parameters: {vehicle.width_m: 2.0}",
        "/**/lidar:\n  ros__parameters: {rpm: 6}\n/*/*:\n  ros__parameters: {vehicle.width_m: 2}",
        (
            "/gaze_fusion/perception:\n  ros__parameters: {vehicle.width_m: 2}\n"
            "/**:\n  ros__parameters: {vehicle.width_m: 3, outputs.zeromq: off}"
        ),
        "vehicle: {width_m: 2}\r\ncamera:\r\n",
        "format_version: '1'\nvehicle.width_m: 2\npupil_core.enabled: off\n---\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_ways_of_writing_a_file_give_the_same_settings(load, text, encoding):
    assert load(text, encoding=encoding) == load("", "vehicle.width_m=2") != Settings()


def test_a_later_file_overrules_an_earlier_one_and_keeps_the_rest_of_it(tmp_path):
    files = [tmp_path / "fleet.yaml", tmp_path / "car.yaml"]
    files[0].write_text("vehicle: {width_m: 2, rear_m: 1.5}")
    files[1].write_text("vehicle: {width_m: 2.5}")
    vehicle = load_settings(files, None).vehicle
    assert (vehicle.width_m, vehicle.rear_m) == (2.5, 1.5)


def test_an_override_beats_the_file_and_text_stays_text(load):
    settings = load("vehicle: {width_m: 2}", "vehicle.width_m=2.5", "detector.model=608")
    assert (settings.vehicle.width_m, settings.detector.model) == (2.5, "608")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vehicle: {widht_m: 2}", r"no setting vehicle\.widht_m\. Did you mean vehicle\.width_m\?"),
        ("vehicle: {widht_m: }", r"no setting vehicle\.widht_m"),
        ("vehicle: {width_m: }", r"vehicle\.width_m is None"),
        ("vehicle: {width_m: -2}", r"vehicle\.width_m is -2, but it should be greater than 0"),
        ("vehicle: {width_m: .nan}", r"vehicle\.width_m is nan"),
        ("vehicle: {width_m: true}", r"vehicle\.width_m is True"),
        ("vehicle:\n  width_m: 1,9", r"vehicle\.width_m is '1,9'"),
        ("detector: {backend: cuda}", r"detector\.backend is 'cuda'.*'tensorrt'"),
        ("vehicle: {width_m: 2, width_m: 3}", "duplicate key"),
        ("vehicle: [", "not valid YAML"),
        ("just words", "holds no settings"),
        ("lidar:\n  ros__parameters: {rpm: 600}", "only for other nodes"),
        (
            "/**:\n  ros__parameters: {}\nperception:\n  ros__parameters: {vehicle.width_m: 2}",
            "for perception, which is not one of our nodes",
        ),
        ("vehicle: {width_m: 2024-13-45}", "not valid YAML"),
        ("gaze: {fixed_map: '480, 10'}", r"gaze\.fixed_map has '480, 10' where 3 numbers"),
        ("gaze: {regions: 'mirror: 1,5 2 3 4'}", r"gaze\.regions has .* where 4 numbers"),
        ("gaze: {regions: '1, 2, 3, 4'}", "needs a name"),
        ("gaze: {regions: 'a: 1, 2, 3, 4, b: 1, 2, 3, 4'}", "where 4 numbers"),
        ("format_version: 2", "Upgrade"),
        ("vehicle: {width_m: 2}\nvehicle.width_m: 3", "to 2 and to 3"),
        ("vehicle:\n\twidth_m: 2", "line 2, .*plain spaces"),
        ("vehicle: {width_m: 2}\n---\nvehicle: {width_m: 3}", "several YAML documents"),
        ('gaze: {calibration_file: "drivers\\07.json"}', "single quotes"),
        ("vehicle: &v {again: *v}", "aliases"),
        ("".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9 if n else 0}]\n" for n in range(30)), "aliases"),
        ("[" * 2000, "line 1 is over 32 levels deep"),
        ("vehicle: !!bool maybe", "not valid YAML"),
        ("%YAML 1.3\n---\na: 1", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(GazeFusionError, match=message):
        load(text)


@pytest.mark.parametrize(
    "name",
    [
        *("wheel_radius", "wheel_base", "vehicle_height", "vehicle_width", "max_steer_angle"),
        *("base_frame", "map_frame", "model", "camera", "lidar.enabled", "lidar.height_m"),
        *("vehicle.wheel_base", "vehicle.model", "camera.frame_id", "topics.lidar"),
    ],
)
def test_another_nodes_parameter_is_ignored(load, name):
    ours = load("", "vehicle.width_m=2")
    assert load(f"/**:\n  ros__parameters: {{{name}: 0.4, vehicle.width_m: 2}}") == ours
    assert settings_from_parameters({name: 0.4, "vehicle.width_m": 2}) == ours
    with pytest.raises(GazeFusionError, match="there is no setting"):
        load("", f"{name}=0.4")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *(
            (name, "vehicle.width_m")
            for name in (
                *("vehicle.widht_m", "vehicel.width_m", "Vehicle.Width_M", "vehicle.width"),
                *("vehicle.width_cm", "vehicle_width_m", "width_m", "camera.width_m"),
                "gaze_fusion.vehicle.width_m",
            )
        ),
        ("warning.mode", "warnings.mode"),
        ("warnings.mdoe", "warnings.mode"),
        ("camera.pitch_rad", "camera.pitch_deg"),
        ("tones", "tones.enabled"),
    ],
)
def test_a_near_miss_is_refused_among_other_nodes_parameters(load, name, meant):
    with pytest.raises(GazeFusionError, match=rf"no setting {name}\. Did you mean {meant}\?"):
        load(f"/**:\n  ros__parameters: {{wheel_radius: 0.4, {name}: 2}}")
