#!/usr/bin/env bash
# Runs the README's ROS install over the Python packages of an Ubuntu release, then drives the result.
# ROS itself comes from Jazzy's wheels, so apt and `ros2` are not run.
# Usage: check.sh UBUNTU PYTHON
set -eo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
packages=$checkout/tests/install/ubuntu-$1.txt
scratch=$(mktemp -d)
echo "Working in $scratch, which stays if a step fails."
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
unset PYTHONPATH AMENT_PREFIX_PATH
export PIP_QUIET=1 PIP_COMPILE=0 ROS_LOG_DIR=$scratch/log XDG_CACHE_HOME=$scratch/cache
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_STATIC_PEERS='' ROS_DOMAIN_ID=$((1 + $$ % 100))

micromamba create --quiet --yes --prefix "$scratch/usr" --channel conda-forge "python=$2" pip
PATH=$scratch/usr/bin:$PATH
python -m pip install -r "$packages" colcon-bash colcon-ros
# Ubuntu's packages leave their bounds on NumPy to apt, where pip cannot see them.
sed -i '/^Requires-Dist: numpy/d' "$scratch"/usr/lib/python"$2"/site-packages/{pandas,scipy}-*/METADATA

mkdir "$scratch/checkout"
git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -c | tar -C "$scratch/checkout" -x
cd "$scratch/checkout"

readme() {  # Run the line of the README that begins so.
    local line
    line=$(grep -m1 "^$1" README.md)
    echo "+ $line"
    line=${line//\~/$scratch}
    eval "${line// && /; }"  # `set -e` overlooks a failure on the left of &&.
}

readme 'python3 -m venv'
pip install $(grep -E '^(pip|setuptools)==' "$packages")  # What Ubuntu's venv begins with.
readme 'pip install'
gaze-fusion doctor --model demo
python -c 'import sklearn.linear_model'  # Only training loads it, and it loads the system's pandas.
PIP_QUIET=0 pip list | grep -iE '^(coverage|numba|numpy|opencv[a-z-]*|scipy) '

pip install '.[ros-jazzy]'
python gaze_fusion_msgs/build_for_wheels.py  # Mends the wheels, and builds what they lack.
export AMENT_PREFIX_PATH=$VIRTUAL_ENV CMAKE_PREFIX_PATH=$VIRTUAL_ENV  # As sourcing ROS does.
readme 'python -m colcon'
gaze-fusion doctor --model demo

gaze-fusion simulate left-turn --out drive
gaze-fusion run --record recorded --model demo &
gaze-fusion play drive/bag
kill $!
wait $!
gaze-fusion replay recorded/*.mcap --out out --report
grep -q '"level":"alert"' out/frames.jsonl
rm -rf "$scratch"
echo "The install works over Ubuntu $1's packages."
