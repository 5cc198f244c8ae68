"""The most that an input may hold. Each is above what users bring, and is checked before the work.

`docs/failure-modes.md` says what happens beyond them.
"""

IMAGE_PIXELS = 8192 * 8192
"""Twice an 8K camera's."""
MESSAGE_BYTES = 256 * 2**20
"""A raw 8K image of three 16-bit channels fits."""
CHUNK_BYTES = 2**30
"""Of a bag. It may hold a larger message that we do not use, such as a map's point cloud."""
PACKING_RATIO = 1000
"""How many times its size a bag's file or chunk may unpack to, once that passes `MESSAGE_BYTES`."""
LIVE_LIST_BYTES = 4 * 2**20
"""Of boxes or transforms, which the node unpacks one by one. Some 9,000 boxes fit."""
LIVE_SAMPLE_BYTES = 16 * 2**10
"""Of any other message to the node, but an image. The largest, odometry, has under 1,000."""
SAMPLES_PER_S = 4000
"""Of gaze, and of each input of ego motion. The fastest eye trackers and IMUs give 2,000."""
LATEST_NS = 2**62
"""The year 2116, later than any ROS header can say. Two such stamps add up within 64 bits."""
VIDEO_DAYS = 7
"""From a file's first frame to its last."""
MATCHED_TRACK_H = 48
"""Of a track that is aligned by its motion, which takes memory for each tenth of a second."""
GPX_BYTES = 64 * 2**20
"""Ten hours at 10 Hz fit. The file is parsed whole, into many times its size."""
SHEET_ROWS = 100_000
"""Of a table that people type, such as a study's design. It is held in memory."""
LABELLED_PICTURES = 25_000
"""That AxANet is trained on. Their features take 3 GB of the cache, and twice that of memory."""
OBJECTS_PER_FRAME = 1000
FLOW_POINTS = 10_000
"""Of a frame. Our own optical flow has about 1,000."""
LANE_MARKS = 128
"""Of a frame. The longest are kept."""
NETWORK_LAYERS = 2000
"""The full YOLOv4 has 162."""
NETWORK_WEIGHTS_BYTES = 2**30
"""Four times the full YOLOv4's."""
YAML_CHARACTERS = 1_000_000
"""Of a settings or calibration file, with its aliases written out. All our settings take 1%."""
YAML_DEPTH = 32
NETWORK_TEXT_BYTES = 4 * 2**20
"""Of each file that describes a model. The names of 20,000 classes fit."""
NETWORK_SIDE_PX = 4096
"""Of the input that a model asks for. The largest of Ultralytics' models take 1,280."""
LAYER_ACTIVATION_BYTES = 2**30
NETWORK_ACTIVATION_BYTES = 16 * 2**30
"""Of all layers' outputs together, in float32. The full YOLOv4 fits both at 2048 x 2048."""

MIN_CONFIDENCE = 0.6
"""Less confident gaze counts as lost. It is Pupil Labs' own threshold."""
