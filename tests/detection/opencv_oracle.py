"""Runs OpenCV 4's Darknet importer. A script, since the project's own OpenCV may be version 5."""

import sys

import cv2
import numpy as np

cfg, weights, image_file, output_file = sys.argv[1:]
network = cv2.dnn.readNetFromDarknet(cfg, weights)
network.setInput(cv2.dnn.blobFromImage(np.load(image_file), 1 / 255, swapRB=True))
np.save(output_file, np.vstack(network.forward(network.getUnconnectedOutLayersNames())))
