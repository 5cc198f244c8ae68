"""A script named aplay stands in for the sound card, and keeps what it is given."""

import os
import time
from dataclasses import replace

import pytest
from rclpy.parameter import Parameter

from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.formats.ros.outputs import OUTPUT_TYPES, STATUS, WARNINGS
from gaze_fusion_ros.live.tones import ADVISORY, ALERT, FAULT
from gaze_fusion_ros.nodes.message_classes import PARTS
from tests.cli.command import COMMAND
from tests.live.bench import install_aplay

PROGRAM = COMMAND.with_name("gaze-fusion-tones")


def test_advisory_alert_and_silence_each_have_their_tone(probe, tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, f'cat > "{tmp_path}/$$.wav"')
    publisher = probe.offer(WARNINGS, OUTPUT_TYPES[WARNINGS])

    def warn(level):
        warning = PARTS["gaze_fusion_msgs/DriverWarning"](
            road_user_id=1, level=level, bearing_rad=0.5
        )
        publisher.publish(PARTS["gaze_fusion_msgs/DriverWarningArray"](warnings=[warning]))

    def has_played(tone):
        return lambda: tone.wav(0.5) in [path.read_bytes() for path in tmp_path.glob("*.wav")]

    with Process(PROGRAM, "--ros-args", "-p", "tones.volume:=0.5") as node:
        advisory, alert = (replace(tone, bearing_rad=0.5) for tone in (ADVISORY, ALERT))
        probe.until(has_played(advisory), lambda: warn(1))
        assert not has_played(alert)()
        probe.until(has_played(alert), lambda: warn(2))
        probe.until(has_played(FAULT))
        assert node.stop() == 0


def test_in_its_own_process_it_follows_the_volume_and_the_namespace(probe, tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, f'cat > "{tmp_path}/$$.wav"')
    publisher = probe.offer("/bus/warnings", OUTPUT_TYPES[WARNINGS])
    alert = PARTS["gaze_fusion_msgs/DriverWarning"](level=2)
    warnings = PARTS["gaze_fusion_msgs/DriverWarningArray"](warnings=[alert])
    namespace = "--ros-args", "-r", "__ns:=/bus"

    def hear_alert_at(volume):
        probe.until(
            lambda: ALERT.wav(volume) in [path.read_bytes() for path in tmp_path.glob("*.wav")],
            lambda: publisher.publish(warnings),
        )

    perception = COMMAND.with_name("gaze-fusion-perception"), *namespace
    with Process(PROGRAM, *namespace), Process(*perception, "-p", "live.autostart:=false"):
        hear_alert_at(0.8)
        change = [Parameter("tones.volume", value=0.25).to_parameter_msg()]
        service = "rcl_interfaces/srv/SetParameters", "/bus/perception/set_parameters"
        assert probe.call(*service, parameters=change).results[0].successful
        hear_alert_at(0.25)


@pytest.mark.parametrize("state", ["CAMERA_COVERED", "CAMERA_ABSENT"])
def test_a_blind_camera_sounds_the_fault_though_a_further_one_works(
    probe, tmp_path, monkeypatch, state
):
    install_aplay(monkeypatch, tmp_path, f'cat > "{tmp_path}/$$.wav"')
    warnings, status = (probe.offer(topic, OUTPUT_TYPES[topic]) for topic in (WARNINGS, STATUS))
    kind = PARTS["gaze_fusion_msgs/InputStatus"]
    rear = PARTS["gaze_fusion_msgs/SourceStatus"](role="camera2", state=kind.STATE_OK)

    def send(camera=state):
        warnings.publish(PARTS["gaze_fusion_msgs/DriverWarningArray"]())
        status.publish(kind(camera=getattr(kind, camera), sources=[rear]))

    def has_played():
        return FAULT.wav(0.5) in [path.read_bytes() for path in tmp_path.glob("*.wav")]

    # The long timeout keeps a slow test from passing for silence.
    with Process(PROGRAM, "--ros-args", "-p", "tones.volume:=0.5", "-p", "live.timeout_s:=1.5"):
        probe.until(status.get_subscription_count)
        # This ends the patience of the start. Best effort loses the first messages.
        until_s = time.monotonic() + 1
        probe.until(lambda: time.monotonic() > until_s, lambda: send("CAMERA_OK"))
        probe.until(has_played, send)


def test_run_reports_a_missing_sound_card_before_any_warning(probe, tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, 'echo "cannot open $2" >&2; exit 1')
    with Process(COMMAND, "run", "--set", "tones.device=cabin"):
        probe.until(probe.says("tones", "ERROR", "cannot open --device=cabin"))


@pytest.mark.parametrize("command", [[COMMAND, "run"], [PROGRAM]], ids=["run", "alone"])
def test_without_aplay_the_diagnostics_say_so_and_the_nodes_go_on(probe, tmp_path, command):
    with Process(*command, env=os.environ | {"PATH": str(tmp_path)}) as node:
        probe.until(probe.says("tones", "ERROR", "apt install alsa-utils"))
        assert probe.reports["tones"][1].startswith("The driver hears nothing")
        assert node.stop() == 0
        assert "Traceback" not in node.output
