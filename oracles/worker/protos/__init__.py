"""Between plain data and TensorFlow's protos, and what its registries say of ops."""
