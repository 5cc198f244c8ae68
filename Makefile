PYTHON ?= python3
BIN := .venv/bin

.PHONY: help setup test lint format bench

help:  ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 8

setup: .venv/.ready  ## Install the package and all that the tests need into .venv

.venv/.ready: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev,onnxruntime]'
	@# OpenCV 4's Darknet runner is the detector's oracle. It stays apart from the OpenCV in use.
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/opencv4 'opencv-python-headless<5'
	touch $@

test: setup  ## Run the tests
	$(BIN)/pytest

lint: setup  ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup  ## Format the code, and regenerate config/default.yaml
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/gaze-fusion settings > config/default.yaml

bench: setup  ## Measure speed, accuracy and memory on the reference data in ../shared
	$(BIN)/python -m benchmarks.replay
	$(BIN)/python -m benchmarks.detection
