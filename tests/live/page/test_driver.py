import pytest

from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.live import tones
from gaze_fusion_ros.live.page.driver import DriverView, Hazard
from gaze_fusion_ros.live.status import Report
from tests.live.page.car import result, warning

PATIENT = settings_from({"live.timeout_s": 10})
ALERT = warning("alert", "left", 30)


def state_after(sent, reports=(), settings=PATIENT):
    view = DriverView(settings)
    view.update(reports, settings)
    if sent:
        view.warn(sent)
    return view.state()


@pytest.mark.parametrize(
    ("sent", "reports", "shows"),
    [
        (result(), [], "clear"),
        (result(), [Report("gaze", "WARN", ""), Report("recording", "ERROR", "")], "clear"),
        (result(camera="absent", sources=(("objects", "ok"),)), [], "clear"),
        (None, [], "warnings-off"),
        (result(camera="covered"), [], "sensor-fault"),
        (result(camera="lost", sources=(("objects", "ok"),)), [], "sensor-fault"),
        (result(sources=(("radar", "lost"),)), [], "sensor-fault"),
        (result(), [Report("results", "ERROR", "stamps jump")], "sensor-fault"),
        (result(ALERT, camera="dazzled"), [Report("camera", "ERROR", "")], "hazard"),
    ],
)
def test_the_road_is_clear_only_while_every_sensor_sees_it(sent, reports, shows):
    assert state_after(sent, reports).shows == shows


def test_an_old_result_shows_neither_a_hazard_nor_a_clear_road(monkeypatch):
    monkeypatch.setattr(tones, "_SILENCE_S", 0)
    state = state_after(result(ALERT), settings=settings_from({"live.timeout_s": 1e-9}))
    assert (state.shows, state.hazards) == ("warnings-off", ())


@pytest.mark.parametrize("sent", [None, result(), result(ALERT), result(camera="dark")])
def test_shadow_mode_tells_the_driver_nothing(sent):
    state = state_after(sent, settings=settings_from({"warnings.mode": "shadow"}))
    assert (state.shows, state.hazards) == ("nothing", ())


@pytest.mark.parametrize(
    ("side", "bearing_deg", "sector_deg"),
    [
        ("ahead", 20, 0),
        ("left", 6, 45),
        ("right", -80, -90),
        ("left", 170, 135),
        ("behind", -175, 180),
    ],
)
def test_a_hazard_lights_a_sector_on_its_own_side(side, bearing_deg, sector_deg):
    state = state_after(result(warning("advisory", side, bearing_deg)))
    assert state.hazards == (Hazard("advisory", sector_deg),)


def test_alerts_hide_advisories_and_share_a_sector():
    warnings = ALERT, warning("advisory", "right", -20), warning("alert", "left", 40)
    assert state_after(result(*warnings)).hazards == (Hazard("alert", 45),)
