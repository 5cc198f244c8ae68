"""Between the core and the outside: ROS messages, bags and files."""
