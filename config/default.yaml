# Settings of gaze_fusion_ros. A file of your own needs only those that you change.
/**:
  ros__parameters:
    format_version: 1

    # The topic of each input. Empty finds it by message type, and "none" switches it off.
    topics:
      # The road camera's images or compressed video, or Detection2DArray from your own detector.
      camera: ""
      # CameraInfo of the road camera.
      camera_info: ""
      # GazeSample, or PointStamped in pixels of the road or the scene camera, NaN while lost.
      gaze: ""
      # Image or CompressedImage from the scene camera of the glasses.
      scene: ""
      # CameraInfo of the scene camera.
      scene_info: ""
      # Image or CompressedImage from the only eye camera, or the right one.
      eye0: ""
      # The same from the left one.
      eye1: ""
      # Pupil, from the pupil node.
      pupils: ""
      # NavSatFix or GPSFix.
      fix: ""
      # The GNSS receiver's velocity: a twist with x east and y north, or GPSFix.
      velocity: ""
      # Imu.
      imu: ""
      # TwistStamped, TwistWithCovarianceStamped or Autoware's VelocityReport.
      twist: ""
      # Odometry.
      odometry: ""
      # Autoware's TurnIndicatorsReport.
      turn_signal: ""
      # Autoware's SteeringReport.
      steering: ""
      # Detection3DArray, or Autoware's DetectedObjects or TrackedObjects.
      objects: ""
      # RadarTracks.
      radar: ""
      # A further camera, of any type that topics.camera takes. It is used only if it is named.
      camera2: ""
      # Its CameraInfo. Empty takes the one beside its topic.
      camera2_info: ""
      # A third camera.
      camera3: ""
      # Its CameraInfo.
      camera3_info: ""
      # A fourth camera.
      camera4: ""
      # Its CameraInfo.
      camera4_info: ""

    # The road camera, where CameraInfo or /tf_static is missing or wrong.
    camera:
      # A ROS camera calibration YAML file to use in place of CameraInfo.
      calibration_file: ""
      # A video's field of view from left to right, without a calibration. 0 assumes a lens.
      fov_deg: 0.0
      # Height above the road. Each of these six that you give overrules /tf_static or the guess.
      height_m: 0.0
      # Distance ahead of the rear axle.
      forward_m: 0.0
      # Distance left of the centre line.
      left_m: 0.0
      # Positive when the camera's right side is lower.
      roll_deg: 0.0
      # Positive when the camera looks down.
      pitch_deg: 0.0
      # Positive when the camera looks left.
      yaw_deg: 0.0

    # The road camera, where CameraInfo or /tf_static is missing or wrong.
    camera2:
      # A ROS camera calibration YAML file to use in place of CameraInfo.
      calibration_file: ""
      # A video's field of view from left to right, without a calibration. 0 assumes a lens.
      fov_deg: 0.0
      # Height above the road. Each of these six that you give overrules /tf_static or the guess.
      height_m: 0.0
      # Distance ahead of the rear axle.
      forward_m: 0.0
      # Distance left of the centre line.
      left_m: 0.0
      # Positive when the camera's right side is lower.
      roll_deg: 0.0
      # Positive when the camera looks down.
      pitch_deg: 0.0
      # Positive when the camera looks left.
      yaw_deg: 0.0

    # The road camera, where CameraInfo or /tf_static is missing or wrong.
    camera3:
      # A ROS camera calibration YAML file to use in place of CameraInfo.
      calibration_file: ""
      # A video's field of view from left to right, without a calibration. 0 assumes a lens.
      fov_deg: 0.0
      # Height above the road. Each of these six that you give overrules /tf_static or the guess.
      height_m: 0.0
      # Distance ahead of the rear axle.
      forward_m: 0.0
      # Distance left of the centre line.
      left_m: 0.0
      # Positive when the camera's right side is lower.
      roll_deg: 0.0
      # Positive when the camera looks down.
      pitch_deg: 0.0
      # Positive when the camera looks left.
      yaw_deg: 0.0

    # The road camera, where CameraInfo or /tf_static is missing or wrong.
    camera4:
      # A ROS camera calibration YAML file to use in place of CameraInfo.
      calibration_file: ""
      # A video's field of view from left to right, without a calibration. 0 assumes a lens.
      fov_deg: 0.0
      # Height above the road. Each of these six that you give overrules /tf_static or the guess.
      height_m: 0.0
      # Distance ahead of the rear axle.
      forward_m: 0.0
      # Distance left of the centre line.
      left_m: 0.0
      # Positive when the camera's right side is lower.
      roll_deg: 0.0
      # Positive when the camera looks down.
      pitch_deg: 0.0
      # Positive when the camera looks left.
      yaw_deg: 0.0

    # The test vehicle.
    vehicle:
      # The frame on the ground under the middle of the rear axle.
      base_frame: "base_link"
      # Width of the body.
      width_m: 1.82
      # Distance from the rear axle to the front bumper.
      front_m: 3.65
      # Distance from the rear axle to the rear bumper.
      rear_m: 1.0
      # The wheelbase, which turns a steering angle into a curvature.
      front_axle_m: 2.7
      # Height of the bonnet's front edge. What a box shows below that line is not trusted.
      bonnet_height_m: 1.0
      # The GNSS antenna's distance ahead of the rear axle, where /tf_static lacks its frame.
      antenna_forward_m: 0.0
      # Its distance left of the centre line.
      antenna_left_m: 0.0

    # The road user detector.
    detector:
      # A name, or a .weights or .onnx file. Empty is yolov4 on a GPU and yolov4-tiny on a CPU.
      model: ""
      # What runs the network. auto takes the fastest one present.
      backend: "auto"
      # Where it runs. auto takes the GPU where the back end can use one.
      device: "auto"
      # auto is fp16 on a GPU. On a CPU it is int8 given a calibration table, else fp32.
      precision: "auto"
      # The longer side at which the network sees the whole image. 0 suits the model.
      input_side_px: 0
      # Search a magnified band round the horizon too, for far road users.
      focus: true
      # About how many images a second are searched, at most. 0 is 10 on a CPU, and all on a GPU.
      search_rate_hz: 0.0
      # Detections that score less never reach the tracker.
      min_score: 0.1

    # The eye tracker.
    gaze:
      # The standard deviation of its direction on each axis, unless a calibration measures it.
      sigma_deg: 1.5
      # A shorter gap is a blink. After a longer one, awareness is unknown.
      lost_after_s: 0.5
      # The driver's file from `gaze-fusion calibrate`. It may change while the node is active.
      calibration_file: ""
      # A ROS camera calibration YAML file of the scene camera, in place of its CameraInfo.
      scene_calibration_file: ""
      # Slip of the glasses is corrected up to this angle. Beyond it, calibrate again.
      max_slip_deg: 3.0
      # X0,Y0,SCALE for a rig with no scene images: road pixel = (gaze pixel - (X0, Y0)) * SCALE.
      fixed_map: ""
      # Mirrors and instruments, each as `name: azimuth from, to, elevation from, to;`. In degrees
      # to the left and upwards, such as `left mirror: 35, 55, -15, -5; radio: ...`.
      regions: ""
      # What a region that is a mirror shows, each as `name: forward, left, azimuth from, to;`. Its
      # place in `base_link` in metres, and its field in degrees to the left, such as `left mirror:
      # 2.1, 1.0, 158, 180`. Otherwise the name gives UN Regulation 46's least field.
      mirrors: ""

    # The bridge node to Pupil Capture.
    pupil_core:
      # Start it with `gaze-fusion run`. The launch files have the argument pupil_core.
      enabled: false
      # The address of Pupil Remote.
      endpoint: "tcp://127.0.0.1:50020"
      # Gaze of a lower confidence counts as lost.
      min_confidence: 0.6
      # Publish the eye images in place of the tracker's gaze, for our own pupil tracker.
      eye_images: false

    # The road users' tracks.
    tracking:
      # A detection that scores less can continue a track, but not start one.
      start_score: 0.25
      # A track is published only while it mostly scores more. People need 1.25 times this.
      clutter_score: 0.4
      # How long a road user that is no longer detected keeps its id.
      memory_s: 2.0
      # Let the gaze direction update the track that the driver's eyes follow.
      fuse_gaze: true
      # The fitted constants of tracking, warnings and the look gate. Empty takes the bundled ones.
      # `gaze-fusion train tracker` writes such a file for your own detector and camera.
      parameters_file: ""

    # What counts as having noticed a road user.
    awareness:
      # fixation_rule: the gaze stayed within radius_deg of it for more than dwell_s.
      method: "classifier"
      # The classifier's file, from `gaze-fusion train awareness`. The default model is trained in
      # simulation, and its accuracy says nothing about people.
      model: ""
      # Let the classifier claim no more than a recent look at the road user supports.
      gate: true
      # Measured from the edge of the road user's box. 2.5 is the fovea.
      radius_deg: 2.5
      # The time that it takes to recognise something in the fovea.
      dwell_s: 0.12
      # How long a look counts for the fixation rule.
      window_s: 10.0

    # Where a driver would look, for planners. It never counts as the driver's awareness.
    predicted_attention:
      # `bundled`, or a generator's file from `gaze-fusion train attention`. Empty predicts none.
      model: ""

    # When the driver is warned.
    warnings:
      # For studies: gaze-blind warns as if there were no gaze, and shadow makes no sound.
      mode: "gaze-aware"
      # A road user that the driver may have missed is pointed out from this time to collision.
      advisory_ttc_s: 4.0
      # An alert leaves this long to react before hard braking must begin.
      reaction_s: 1.2

    # The glance measures, after ISO 15007. They change no warning.
    study:
      # The gaze must rest on a target for this long. A shorter stay is part of a transition.
      shortest_glance_s: 0.1
      # A longer glance counts as a long one.
      long_glance_s: 2.0

    # The perception node.
    live:
      # Configure and activate at once. If false, the node waits for a lifecycle manager.
      autostart: true
      # How inputs are subscribed to. best_effort hears either kind of publisher. Raw images are
      # still taken reliably where their publisher allows it.
      reliability: "best_effort"
      # A longer time without an image, or without a result, is an error in the diagnostics.
      timeout_s: 0.35

    # What the perception node gives to planners besides its own messages, and the blur.
    outputs:
      # Publish PredictedObjects, where autoware_perception_msgs is installed.
      autoware: true
      # The frame of PredictedObjects. The vehicle's localisation must give it on /tf.
      map_frame: "map"
      # Publish our odometry on /tf, unless the vehicle has its own odometry or transform.
      ego_transform: true
      # Publish each result as msgpack on a ZeroMQ PUB socket.
      zeromq: false
      # Where that socket binds. It has no authentication, so open it only to a trusted network.
      zeromq_endpoint: "tcp://127.0.0.1:5557"
      # Blur people and vehicles in the overlay and a replay's pictures, as far as detected.
      blur: false

    # Recording a live drive, so that a replay gives the warnings that the driver got.
    recording:
      # Each activation writes a new MCAP file here. Empty records nothing.
      folder: ""
      # Record the camera's topic too. A replay does not need it, and it is most of the file.
      images: true
      # The node keeps its settings here, with the camera's extrinsics as it finds them.
      extrinsics_file: ""

    # The sounds for advisory, alert and fault.
    tones:
      # Play them. This needs ALSA's aplay.
      enabled: true
      # The ALSA device, as `aplay -L` lists them.
      device: "default"
      # The alert's share of full scale. The other tones are softer.
      volume: 0.8

    # The page in the car, for the driver and the operator.
    page:
      # Serve it, on this machine's loopback address only.
      enabled: false
      # Its port. 0 takes any free one.
      port: 8750
